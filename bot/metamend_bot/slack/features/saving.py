"""The message shortcut that turns someone's answer into a proposed description."""

import asyncio
from typing import Any

from metamend_bot.slack import forms, typed
from metamend_bot.slack.blocks import Form
from metamend_bot.slack.markdown import markdown_of
from metamend_bot.slack.routes import Routes
from metamend_bot.slack.sheets import Purpose, Sheet
from metamend_bot.slack.visit import Visit
from metamend_core.context import Context
from metamend_core.jobs import TryLater, Undeliverable
from metamend_core.people import Person
from metamend_core.refusals import Refusal
from metamend_core.tasks import Origin
from metamend_core.usecases.guess import guess_target
from metamend_core.usecases.slots import Slot

THREAD_SECONDS = 1.0
"""Of the three in which the form has to open."""
_MOST_READ = 30


def register(routes: Routes) -> None:
    routes.shortcuts[Purpose.SAVE] = _chosen


async def _chosen(visit: Visit) -> None:
    message, channel, thread = visit.body["message"], visit.spot.channel, visit.spot.thread
    # Nothing is read for someone who is not let in.
    await visit.read(lambda cx, actor: None)
    earlier = await _before(visit) if thread else []

    def draw(cx: Context, actor: Person) -> Form:
        people = cx.org.roster.people
        text = markdown_of(message, lambda user: people[user].name if user in people else None)
        if not text or message.get("bot_id") == visit.bot.workspace.bot_id:
            raise Refusal("That message has no words to save. Use this on a message that someone wrote.")
        author = people.get(message.get("user", ""))
        origin = Origin(
            link=""
            if channel.startswith("D")
            else visit.bot.workspace.permalink(channel, message["ts"], thread),
            author=author.handle if author and author.active else "",
        )
        question, *between = [typed.decode(each.get("text") or "") for each in earlier] or [""]
        cards = cx.db.messages.in_thread(channel, thread or message["ts"])
        tasks = cx.db.tasks.several({card.task_id for card in cards if card.task_id})
        shown = [card.asset_id for card in cards if card.asset_id] or [task.asset_id for task in tasks]
        card = cx.db.assets.get(shown[-1]) if shown else None
        target = guess_target(cx, question, [text, *reversed(between)], card)
        sheet = Sheet(purpose=Purpose.SAVE, slots=(Slot("description", wanted=(text,)),), origin=origin)
        return forms.drawn(cx, forms.aimed(cx, sheet, target))

    await visit.open(await visit.write(draw))


async def _before(visit: Visit) -> list[dict[str, Any]]:
    """The thread up to the message. It serves a guess, so the form opens without it if it must."""
    where = {"channel": visit.spot.channel, "ts": visit.spot.thread, "latest": visit.body["message"]["ts"]}
    try:
        async with asyncio.timeout(THREAD_SECONDS):
            answer = await visit.bot.web.call("conversations.replies", limit=_MOST_READ, **where)
    except (TimeoutError, TryLater, Undeliverable):
        return []
    return [each for each in answer["messages"] if each.get("bot_id") != visit.bot.workspace.bot_id]
