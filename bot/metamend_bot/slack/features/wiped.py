"""Telling an approver that a catalog's ingestion has wiped what they approved."""

from collections import Counter
from collections.abc import Sequence

import msgspec

from metamend_bot.slack import blocks as b
from metamend_bot.slack.blocks import Message
from metamend_bot.slack.courier import Address, address
from metamend_bot.slack.replies import reply
from metamend_bot.slack.routes import Bot, Routes
from metamend_bot.slack.views.diff import summary
from metamend_bot.slack.visit import Visit
from metamend_bot.worker import Closing
from metamend_core.context import Context
from metamend_core.jobs import Job, Priority
from metamend_core.org import Org
from metamend_core.people import Person
from metamend_core.ports.outbox import Claim
from metamend_core.refusals import Refusal, listed
from metamend_core.tasks import Place, Status
from metamend_core.usecases import wiped
from metamend_core.usecases.wiped import Wipe

TELL = "tell_wiped"
APPLY_AGAIN = "apply_again"
_LISTED = 10
_AT_ONCE = 200
_ENDS = {Status.APPLYING: "on the way to the catalog", Status.OPEN: "sent for review"}


def register(routes: Routes) -> None:
    routes.jobs |= {wiped.WIPED: _gather, TELL: _tell}
    routes.actions[APPLY_AGAIN] = _apply_again_clicked


async def _gather(bot: Bot, claim: Claim) -> Closing:
    """Fixes what one message covers, so that sending it can be tried again without changing it."""
    handle = msgspec.json.decode(claim.payload, type=str)

    def gather(cx: Context) -> None:
        news = [wipe.task.id for wipe in wiped.wipes_of(cx, handle) if not wipe.told]
        wiped.mark_told(cx, handle, news)
        if news:
            key = f"{handle}/{cx.now.timestamp()}"
            cx.db.outbox.put(
                [Job(topic=TELL, key=key, lane=handle, priority=Priority.BULK, payload=(handle, news))],
                cx.now,
            )

    return gather


async def _tell(bot: Bot, claim: Claim) -> Closing | None:
    handle, task_ids = msgspec.json.decode(claim.payload, type=tuple[str, set[int]])

    def look(cx: Context) -> tuple[Address, Message] | None:
        to = address(cx, claim, Place(person=handle))
        wipes = [wipe for wipe in wiped.wipes_of(cx, handle) if wipe.task.id in task_ids]
        return (to, message(wipes, cx.org)) if wipes else None

    found = await bot.runner.read(look)
    return await bot.courier.show(claim, *found) if found else None


def message(wipes: Sequence[Wipe], org: Org) -> Message:
    words = f"The catalog has lost {b.counted(len(wipes), 'change')} that you approved."
    items = [
        (b.code(w.task.asset, 120), f" {summary(w.change, org, 120)} (#{w.task.id})") for w in wipes[:_LISTED]
    ]
    more = [(f"and {len(wipes) - _LISTED:,} more",)] if len(wipes) > _LISTED else []
    advice = "An ingestion run has probably overwritten them, and may do so again."
    return Message(
        words,
        [
            b.rich(b.paragraph(b.bold(words)), b.bullets([*items, *more])),
            b.context(advice),
            b.actions(b.button("Apply again", APPLY_AGAIN, style="primary")),
        ],
    )


async def _apply_again_clicked(visit: Visit) -> None:
    def apply(cx: Context, actor: Person) -> None:
        wipes = [wipe for wipe in wiped.wipes_of(cx, actor.handle) if wipe.told]
        if not wipes:
            raise Refusal("Nothing that you approved is missing any more.")
        ends: Counter[str] = Counter()
        reasons = []
        for wipe in wipes[:_AT_ONCE]:
            try:
                with cx.db.attempt():
                    task = wiped.apply_again(cx, actor, wipe.task.id, bundled=len(wipes) > 1).task
                ends[_ENDS.get(task.status, task.status.value)] += 1
            except Refusal as refusal:
                ends["refused"] += 1
                reasons.append(f"#{wipe.task.id}: {refusal}")
        words = f"{listed(f'{count} {end}' for end, count in ends.items())}."
        blocks = [b.line(words), *(b.context(reason, limit=300) for reason in reasons[:5])]
        if len(wipes) > _AT_ONCE:
            blocks.append(
                b.context(f"{len(wipes) - _AT_ONCE:,} are left. Press the button again when these are in.")
            )
        reply(cx, visit.spot, Message(words, blocks))

    await visit.write(apply)
