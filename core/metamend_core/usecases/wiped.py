"""An ingestion can wipe what was approved. We notice, tell the approver once, and offer to apply it again."""

from collections.abc import Collection
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from metamend_core import rights
from metamend_core.assets import Asset
from metamend_core.changes import Change, Edit, Verdict
from metamend_core.context import Context
from metamend_core.documents import counted, value_at
from metamend_core.jobs import Job, Priority
from metamend_core.people import Person
from metamend_core.tasks import ChangeRequest
from metamend_core.usecases.draft import NothingToChange, Wish
from metamend_core.usecases.find import lock_task
from metamend_core.usecases.propose import Receipt, propose

WIPED = "wiped"
"""The topic of the job that tells one person. Its payload is their handle."""
GATHERING = timedelta(minutes=5)
"""An ingestion wipes asset after asset, so the message waits for more."""
QUIET = timedelta(hours=6)
"""The least time between two messages to one person. An ingestion can run for hours."""
_OFFERED_FOR = timedelta(days=90)


class Wipe(Struct, frozen=True):
    task: ChangeRequest
    change: Change
    """The part of the task that was wiped, from what the catalog was found to hold to what was approved."""
    told: bool


class _Watched(Struct, frozen=True, array_like=True):
    task_id: int
    edit: Edit


def watch(cx: Context, task: ChangeRequest) -> None:
    """For an applied task. The last write to a path is the one that counts, so an undo is no wipe."""
    paths = {edit.pointer.casefold() for edit in task.change.edits}
    others = [w for w in _watched(cx, task.asset_id) if w.edit.pointer.casefold() not in paths]
    ours = [_Watched(task.id, edit) for edit in task.change.edits]
    cx.db.memos.put(f"watched/{task.asset_id}", None, others + ours)


def contradicts(cx: Context, copy: Asset) -> bool:
    """Whether this version of an asset lacks something that we wrote to it."""
    return any(not w.edit.is_met_by(value_at(copy.document, w.edit.path)) for w in _watched(cx, copy.id))


def notice(cx: Context, fresh: Asset, approved: Collection[Edit]) -> None:
    """For a fresh read of a locked asset. A value that has changed, in whatever way, is watched no longer.

    What the `approved` edits ask for is no wipe: it may be the first part of our own write.
    """
    watched = _watched(cx, fresh.id)
    kept = []
    lost: dict[int, list[Edit]] = {}
    for each in watched:
        edit, value = each.edit, value_at(fresh.document, each.edit.path)
        verdict = Change((edit,)).check(fresh.document)
        if verdict is Verdict.DONE:
            kept.append(each)
        elif any(other.path == edit.path and other.is_met_by(value) for other in approved):
            continue
        elif verdict is Verdict.READY or (verdict is Verdict.CONFLICT and counted(value) is None):
            lost.setdefault(each.task_id, []).append(replace(edit, old=value))
    if kept != watched:
        cx.db.memos.put(f"watched/{fresh.id}", None, kept)
    for task in cx.db.tasks.several(lost):
        edits = {edit.path: edit for edit in (*_lost(cx, task.id).edits, *lost[task.id])}
        cx.db.memos.put(f"wiped/task/{task.id}", cx.now + _OFFERED_FOR, Change(tuple(edits.values())))
        if cx.org.reachable(who := task.decided_by):
            _relist(cx, who, {task.id: False})
            job = Job(topic=WIPED, key=who, lane=who, priority=Priority.BULK, payload=who)
            quiet_until = cx.db.memos.get(f"wiped/quiet/{who}", datetime) or cx.now
            cx.db.outbox.put([replace(job, not_before=max(cx.now + GATHERING, quiet_until))], cx.now)


def wipes_of(cx: Context, handle: str) -> list[Wipe]:
    """What this person approved and the catalog still lacks. A message is due if any is not `told`."""
    told = _list_of(cx, handle)
    tasks = [task for task in cx.db.tasks.several(told) if isinstance(task, ChangeRequest)]
    assets = {asset.id: asset for asset in cx.db.assets.several({task.asset_id for task in tasks})}
    wipes = (Wipe(task, _lost(cx, task.id), told[task.id]) for task in tasks)
    return [
        wipe
        for wipe in wipes
        if not (asset := assets[wipe.task.asset_id]).gone
        and wipe.change.check(asset.document) is Verdict.READY
    ]


def mark_told(cx: Context, handle: str, task_ids: Collection[int]) -> None:
    _relist(cx, handle, dict.fromkeys(task_ids, True))
    if task_ids:
        cx.db.memos.put(f"wiped/quiet/{handle}", cx.now + QUIET, cx.now + QUIET)
    mended = _list_of(cx, handle).keys() - {wipe.task.id for wipe in wipes_of(cx, handle)}
    _relist(cx, handle, dict.fromkeys(mended))


def apply_again(cx: Context, actor: Person, task_id: int, *, bundled: bool = False) -> Receipt[ChangeRequest]:
    """Propose the wiped values anew, under today's rights. A value set since the wipe is a conflict."""
    rights.admit(actor)
    task, asset = lock_task(cx, task_id)
    if not (edits := _lost(cx, task_id).edits):
        raise NothingToChange(f"Nothing of #{task_id} is waiting to be applied again.")
    receipt = propose(cx, actor, asset.id, [*map(_wish, edits)], bundled=bundled)
    cx.db.memos.forget(f"wiped/task/{task_id}")
    _relist(cx, task.decided_by, {task_id: None})
    return receipt


def _wish(edit: Edit) -> Wish:
    if edit.member is None:
        return Wish(edit.field, edit.new, edit.column, seen=edit.old)
    roles = tuple((edit.new or {}).get("roles", ()))
    return Wish(edit.field, edit.member, edit.column, remove=edit.new is None, roles=roles)


def _watched(cx: Context, asset_id: int) -> list[_Watched]:
    return cx.db.memos.get(f"watched/{asset_id}", list[_Watched]) or []


def _lost(cx: Context, task_id: int) -> Change:
    return cx.db.memos.get(f"wiped/task/{task_id}", Change) or Change(())


def _list_of(cx: Context, handle: str) -> dict[int, bool]:
    """Tasks, and whether the person has been told of each."""
    return cx.db.memos.get(f"wiped/person/{handle}", dict[int, bool]) or {}


def _relist(cx: Context, handle: str, news: dict[int, bool | None]) -> None:
    """None takes a task off the list."""
    # Writing a row locks it, so two transactions on different assets cannot lose each other's news.
    cx.db.memos.put(f"wiped/lock/{handle}", cx.now + _OFFERED_FOR, None)
    merged = {task_id: told for task_id, told in (_list_of(cx, handle) | news).items() if told is not None}
    cx.db.memos.put(f"wiped/person/{handle}", cx.now + _OFFERED_FOR, merged)
