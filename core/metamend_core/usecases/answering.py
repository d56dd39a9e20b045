"""Answering one open task from a list, which may have been drawn long ago."""

from collections.abc import Sequence

from metamend_core import decisions, rights
from metamend_core.assets import Asset
from metamend_core.batches import Value
from metamend_core.campaigns import NEW_OWNER, departed
from metamend_core.context import Context
from metamend_core.documents import members
from metamend_core.people import Person
from metamend_core.refusals import Refusal
from metamend_core.tasks import ChangeRequest, OpenTask, Status
from metamend_core.usecases import propose
from metamend_core.usecases.draft import Wish
from metamend_core.usecases.find import lock_task


class Overtaken(Refusal):
    """Someone got there before this answer, and their word stands."""


def lock_open(cx: Context, actor: Person, task_id: int) -> tuple[OpenTask, Asset]:
    rights.admit(actor)
    task, asset = lock_task(cx, task_id)
    if not isinstance(task, OpenTask):
        raise Refusal(f"#{task_id} is a proposal. Approve or reject it on its card.")
    decisions.require_no_incident(task)
    if task.status is Status.RESOLVED and not task.closed_by_link:
        raise Overtaken(f"{asset.name} has its {cx.fields[task.need.field].noun} by now, and it stays.")
    if not task.waiting:
        raise Overtaken(f"#{task_id} was closed meanwhile, so nothing was changed. {task.note}".strip())
    decisions.require_say(task, actor, cx.facts(asset))
    return task, asset


def fill(cx: Context, actor: Person, task_id: int, values: Sequence[Value]) -> ChangeRequest:
    """It fills gaps alone, so it overwrites no value that was set meanwhile or is being written."""
    task, asset = lock_open(cx, actor, task_id)
    field = task.need.field
    gaps = set(task.need.gaps_in(asset.document)) - {
        edit.column
        for other in cx.db.tasks.live_on([asset.id])
        if isinstance(other, ChangeRequest) and other.status is Status.APPLYING
        for edit in other.change.edits
        if edit.field == field and edit.new is not None
    }
    wishes = [Wish(field, value, column) for column, value in values if column in gaps]
    if not wishes:
        raise Overtaken(f"{asset.name} has that {cx.fields[field].noun} by now, or it is being written.")
    if field == NEW_OWNER.field:
        wishes += (Wish(field, o, remove=True) for o in members(asset.document, field) if departed(cx.org, o))
    return propose.propose(cx, actor, asset.id, wishes, bundled=True).task
