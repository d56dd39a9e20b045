"""Blanking the messages that show an asset to people from whom it is now hidden."""

from metamend_bot.slack.courier import is_exposed
from metamend_bot.slack.desks import catch_up
from metamend_bot.slack.routes import Bot, Routes
from metamend_bot.slack.views.news import BLANK
from metamend_bot.worker import Closing
from metamend_core.context import Context
from metamend_core.jobs import Job
from metamend_core.ports.messages import BLANKED, Posted
from metamend_core.ports.outbox import Claim
from metamend_core.usecases import concealing

BLANK_OUT = "blank"


def register(routes: Routes) -> None:
    routes.jobs |= {concealing.CONCEAL: _conceal, BLANK_OUT: _blank}


async def _conceal(bot: Bot, claim: Claim) -> Closing:
    def look(cx: Context, after: str) -> tuple[str, list[Job]]:
        page = concealing.messages_after(cx, after)
        # In the lane of its place, so that no redraw that was read earlier lands after it.
        work = [Job(topic=BLANK_OUT, key=m.key, lane=m.place) for m in page if is_exposed(cx, m)]
        return page[-1].key if page else "", work

    last = ""
    while True:
        last, work = await bot.runner.read(look, last)
        if work:
            await bot.runner.write(lambda cx, jobs: cx.db.outbox.put(jobs, cx.now), work)
        if not last:
            break
    await concealing.forget_labels(bot.runner)
    return catch_up


async def _blank(bot: Bot, claim: Claim) -> Closing | None:
    def look(cx: Context) -> Posted | None:
        posted = cx.db.messages.get(claim.key)
        return posted if posted and posted.drawn != BLANKED and is_exposed(cx, posted) else None

    posted = await bot.runner.read(look)
    return await bot.courier.blank(posted, BLANK) if posted else None
