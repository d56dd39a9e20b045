"""A script never tires, so what it may ask of people is bounded."""

from datetime import timedelta

from msgspec.structs import replace

from metamend_core.context import Context
from metamend_core.events import Happened
from metamend_core.ownership import Facts
from metamend_core.patches import Conflict
from metamend_core.routing import route
from metamend_core.tasks import ChangeRequest
from metamend_core.tokens import Token

CARDS_A_DAY = 3
"""From one token to one person. Its other proposals wait in their inbox and digest."""
REJECTION_STANDS = timedelta(days=90)
_EVENTS_READ = 500


def restrained(cx: Context, token: Token, task: ChangeRequest, facts: Facts) -> ChangeRequest:
    """A token's new task as it is to be stored."""
    if not task.waiting:
        return replace(task, bundled=True)
    _refuse_repeat(cx, token, task)
    asked = sorted(route(task, facts).assignees)
    return replace(task, bundled=not all(_take_card(cx, token, who) for who in asked))


def _take_card(cx: Context, token: Token, handle: str) -> bool:
    day = f"cards/{token.handle}/{handle}/{cx.org.today(handle, cx.now)}"
    return any(cx.db.memos.claim(f"{day}/{n}", cx.now + timedelta(days=2)) for n in range(CARDS_A_DAY))


def _refuse_repeat(cx: Context, token: Token, task: ChangeRequest) -> None:
    events = cx.db.events.of_asset(task.asset_id, _EVENTS_READ)
    recent = (e for e in events if e.what is Happened.REJECTED and cx.now - e.at < REJECTION_STANDS)
    for earlier in cx.db.tasks.several({event.task_id for event in recent if event.task_id}):
        if earlier.fingerprint == task.fingerprint and token.handle in earlier.askers:
            reason = f": {earlier.note}" if earlier.note else "."
            raise Conflict(f"{cx.org.name(earlier.decided_by)} rejected this in #{earlier.id}{reason}")
