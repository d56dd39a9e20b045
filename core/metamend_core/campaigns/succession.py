"""Passing a leaver's assets to a successor: one person names them, and they accept or decline.

An offer is a find-an-owner task that is delegated to the successor. Each step runs as a bulk batch.
"""

from collections.abc import Collection, Sequence
from enum import Enum, auto

from more_itertools import sliced
from msgspec import Struct
from msgspec.structs import replace

from metamend_core.access import leavers, rights
from metamend_core.campaigns import answers
from metamend_core.campaigns.batches import MAX_TASKS, Batch, BatchItem, BulkAnswer, ItemResult
from metamend_core.campaigns.fill import AlreadyAnswered, fill_missing, lock_open_task
from metamend_core.campaigns.model import NEW_OWNER, has_active_owner, schema_of
from metamend_core.catalog.find import lock_task
from metamend_core.context import Context
from metamend_core.errors import BadValue, Refusal
from metamend_core.model.assets import Asset
from metamend_core.model.people import Person
from metamend_core.model.tasks import ChangeRequest, OpenTask, Status, Task
from metamend_core.reviews import review
from metamend_core.reviews.leaver_notices import LeaverNotice, task_ids_of
from metamend_core.reviews.save import save_tasks

ANSWERS = (BulkAnswer.OFFER, BulkAnswer.APPROVE, BulkAnswer.REJECT)


class Stage(Enum):
    """How far an asset has come, from one reader's point of view."""

    TO_NAME = auto()
    TO_ACCEPT = auto()
    TO_APPROVE = auto()
    OFFERED = auto()
    """It is offered to someone else, and the reader may still name another."""
    IN_REVIEW = auto()
    WRITING = auto()
    ELSEWHERE = auto()
    OWNED = auto()
    REJECTED = auto()
    CLOSED = auto()


class Entry(Struct, frozen=True):
    task: Task
    asset: Asset
    stage: Stage
    who: tuple[str, ...] = ()
    """The people whom the stage is about: who named or declined, the successor, or the owners."""

    @property
    def group(self) -> tuple[str, str]:
        """The owners who left, and the schema."""
        return ",".join(leavers.replaced_owners(self.task)), schema_of(self.asset.name)


def entries(cx: Context, notice: LeaverNotice, count: int | None = None) -> list[Entry]:
    """Return the assets of a message as they are now. `count` leaves out those that joined it later."""
    tasks = sorted(cx.db.tasks.several(task_ids_of(cx, notice)[:count]), key=lambda task: task.id)
    assets = {asset.id: asset for asset in cx.db.assets.several({task.asset_id for task in tasks})}
    proposed = cx.db.tasks.live_answers(assets, NEW_OWNER)
    takeovers = {task.asset_id: task for task in proposed if leavers.is_takeover(task, cx.org)}
    return [
        Entry(task, asset, *_stage(cx, notice.person, task, asset, takeovers.get(asset.id)))
        for task in tasks
        for asset in [assets[task.asset_id]]
    ]


def _stage(
    cx: Context, reader: str, task: Task, asset: Asset, takeover: Task | None
) -> tuple[Stage, tuple[str, ...]]:
    if task.status is Status.REJECTED:
        return Stage.REJECTED, (task.decided_by,)
    if takeover and takeover.status is Status.APPLYING:
        return Stage.WRITING, (takeover.proposer,)
    if takeover:
        asked = task == takeover and task.status is Status.OPEN and reader in task.route.assignees
        return Stage.TO_APPROVE if asked else Stage.IN_REVIEW, (takeover.proposer,)
    if not asset.gone and has_active_owner(cx.org, asset.document):
        return Stage.OWNED, tuple(cx.org.owners_of(asset.document))
    if not (isinstance(task, OpenTask) and task.waiting):
        return Stage.CLOSED, ()
    if reader in task.route.assignees:
        namer = leavers.offered_by(task, reader)
        return (Stage.TO_ACCEPT, (namer,)) if namer else (Stage.TO_NAME, task.declined_by)
    successors = tuple(who for who in task.route.assignees if leavers.offered_by(task, who))
    if successors and rights.role_in(reader, task, cx.facts(asset)):
        return Stage.OFFERED, successors
    return Stage.ELSEWHERE, tuple(task.route.assignees)


def to_name(found: Sequence[Entry]) -> list[Entry]:
    """Return the assets that lack a successor or, once all are offered, those that can be offered anew."""
    return at_stage(found, Stage.TO_NAME) or at_stage(found, Stage.OFFERED)


def at_stage(found: Sequence[Entry], stage: Stage) -> list[Entry]:
    return [entry for entry in found if entry.stage is stage]


def check_successor(cx: Context, successor: Person, chosen: Collection[Entry]) -> None:
    """Refuse a successor who could take none of these assets."""
    if not successor.active:
        why = "is not a full member of this workspace"
    elif cx.org.away(successor.handle, cx.now):
        why = f"is away until {successor.preferences.away_until}"
    elif not any(cx.org.sees(successor.handle, entry.asset.document) for entry in chosen):
        why = "is outside the restricted domain of these assets"
    else:
        return
    raise BadValue(f"{successor.name} {why}. Pick another person.", field="person")


def batches(chosen: Sequence[Entry], reply: BulkAnswer, words: str, to: str = "") -> list[Batch]:
    """Build the batches that give one answer for all these assets. `SET` makes `to` their owner."""
    if not chosen:
        raise Refusal("None of these waits for you any more. Your inbox has what does.")
    values = ((None, to),) if reply is BulkAnswer.SET else ()
    return [
        Batch(
            reply=reply,
            words=f"{words} {len(part):,} asset{'s' * (len(part) != 1)}",
            items=tuple(BatchItem(entry.task.id, values) for entry in part),
            to=to,
        )
        for part in sliced(chosen, MAX_TASKS)
    ]


def answer(cx: Context, actor: Person, batch: Batch, task_id: int) -> ItemResult:
    """Give one of `ANSWERS` for one task of a batch."""
    if batch.reply is BulkAnswer.OFFER:
        return _offer(cx, actor, task_id, batch.to)
    task, _ = lock_task(cx, task_id)
    if not (isinstance(task, ChangeRequest) and leavers.is_takeover(task, cx.org)):
        raise AlreadyAnswered(f"#{task_id} has changed meanwhile.")
    if task.status is not Status.OPEN:
        raise AlreadyAnswered(f"#{task_id} was decided meanwhile.")
    if batch.reply is BulkAnswer.APPROVE:
        return ItemResult(change_id=review.approve(cx, actor, task_id, task.revision).id)
    return ItemResult(change_id=review.reject(cx, actor, task_id).id)


def _offer(cx: Context, actor: Person, task_id: int, to: str) -> ItemResult:
    task, asset = lock_open_task(cx, actor, task_id)
    facts, successor = cx.facts(asset), cx.org.person(to)
    if successor is None or not leavers.seeks_successor(task, facts):
        raise AlreadyAnswered(f"{asset.name} needs no successor any more.")
    if to == actor.handle:
        # Nobody gains ownership by their own word, so naming oneself is a proposal that a steward decides.
        return ItemResult(change_id=fill_missing(cx, actor, task_id, [(None, to)], for_review=True).id)
    asked_anew = replace(task, declined_by=tuple(who for who in task.declined_by if who != to))
    step = answers.hand_to(asked_anew, actor, successor, facts, as_successor=True)
    save_tasks(cx, [(step, asset)], actor=actor.handle, silent=True)
    return ItemResult(before=task, to=to)
