"""Accepting and declining a person's suggestions, a page at a time."""

from collections.abc import Sequence
from datetime import timedelta

from msgspec import Struct

from metamend_core import rights
from metamend_core.context import Context
from metamend_core.org import Org
from metamend_core.people import Person
from metamend_core.refusals import Refusal
from metamend_core.tasks import SUGGESTION, ChangeRequest
from metamend_core.usecases import review, suggested, switching
from metamend_core.usecases.inbox import Result, approve_each
from metamend_core.usecases.look import look_at_task

PAGE = 25
_TOP_UP = timedelta(minutes=10)
"""Time to finish a sitting, so that one sweep brings those that were held back."""


class Page(Struct, frozen=True):
    org: Org
    tasks: list[ChangeRequest]
    total: int
    """Of all that wait for this person."""


def page(cx: Context, actor: Person, after: int = 0) -> Page:
    rights.admit(actor)
    tasks = cx.db.tasks.several(cx.db.suggestions.waiting(actor.handle, after, PAGE))
    total = cx.db.tasks.count_assigned(actor.handle).get(SUGGESTION, 0)
    return Page(cx.org, [task for task in tasks if isinstance(task, ChangeRequest)], total)


def sift(
    cx: Context, actor: Person, accepted: Sequence[tuple[int, int]], declined: Sequence[tuple[int, int]]
) -> list[Result]:
    """Takes tasks with the revisions that the person saw. Each is decided as if it were alone."""
    if any(count >= suggested.MOST_WAITING for count in cx.db.suggestions.count(actor.handle).values()):
        switching.sweep_soon(cx, _TOP_UP)
    results = approve_each(cx, actor, accepted)
    for task_id, revision in declined:
        refused = ""
        try:
            with cx.db.attempt():
                review.reject(cx, actor, task_id, revision=revision)
        except Refusal as refusal:
            refused = str(refusal)
        results.append(Result(look_at_task(cx, task_id), refused))
    return results
