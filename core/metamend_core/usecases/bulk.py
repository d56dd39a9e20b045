"""Answering many open tasks at once.

A click only stores the batch. A job then answers its tasks a few at a time, each as if it had been
answered alone, and keeps what came of each, so that it can go on after a crash and be undone.
"""

from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from itertools import count

from msgspec import Struct
from msgspec.structs import replace

from metamend_core import answers, rights
from metamend_core.assets import Asset
from metamend_core.batches import Batch, Item, Reply, Result
from metamend_core.context import Context, Runner
from metamend_core.jobs import Job
from metamend_core.people import Person
from metamend_core.refusals import BadValue, Refusal
from metamend_core.tasks import OpenTask, Status
from metamend_core.usecases import nudging
from metamend_core.usecases.answering import Overtaken, fill, lock_open
from metamend_core.usecases.groups import colleagues
from metamend_core.usecases.record import record_all
from metamend_core.usecases.retracting import take_back

BULK = "bulk"
MOST_TASKS = 2_000
BATCHES_A_SITTING = 10
LONGEST_SNOOZE = timedelta(days=365)
KEPT = timedelta(days=30)
_AT_ONCE = 10


class Slot(Struct, frozen=True, omit_defaults=True):
    """Where a batch is kept. A *sitting* is a run of batches from one form, which share a receipt."""

    sitting: str
    number: int = 0
    undo: bool = False

    @property
    def key(self) -> str:
        return f"{BULK}/{self.sitting}/{self.number}{'/undo' * self.undo}"


class Tally(Struct, frozen=True):
    """How a batch stands now."""

    slot: Slot
    batch: Batch
    statuses: Counter[Status]
    """Of the changes that it made."""
    undo: "Tally | None" = None

    @property
    def moving(self) -> bool:
        return not self.batch.finished or self.statuses[Status.APPLYING] > 0

    @property
    def undoable(self) -> bool:
        return not (self.moving or self.undo or all(result.refused for result in self.batch.results))


def submit(cx: Context, actor: Person, slot: Slot, batch: Batch) -> None:
    """A form that is submitted twice makes one batch."""
    rights.admit(actor)
    if len(batch.items) > MOST_TASKS:
        raise Refusal(f"One answer can cover {MOST_TASKS:,} assets at most.")
    today = cx.org.today(actor.handle, cx.now)
    if batch.until and not today < batch.until <= today + LONGEST_SNOOZE:
        raise BadValue("Pick a day after today, and within a year.", field="until")
    if batch.to and not cx.org.reachable(batch.to):
        raise BadValue("Pick a full member of this workspace.", field="person")
    if cx.db.memos.claim(slot.key, cx.now + KEPT, replace(batch, by=actor.id, at=cx.now)):
        cx.db.outbox.put([Job(topic=BULK, key=slot.key, lane=f"{BULK}/{actor.id}", payload=slot)], cx.now)
    elif (first := cx.db.memos.get(slot.key, Batch)) and (first.words, first.items) != (
        batch.words,
        batch.items,
    ):
        raise Refusal(f"This form was submitted already: {first.words}. Close it, and open it again.")


def undo(cx: Context, actor: Person, slot: Slot) -> None:
    batch = cx.db.memos.get(slot.key, Batch)
    if batch is None:
        raise Refusal(f"A batch can be undone for {KEPT.days} days. Change each asset by itself now.")
    if batch.by != actor.id:
        raise Refusal("Only the person who answered can undo their batch.")
    if _tally(cx, slot, batch).moving:
        raise Refusal("This batch is still being written. Undo it once that is done.")
    submit(cx, actor, replace(slot, undo=True), replace(batch, results=(), until=None, to=""))


async def carry_out(runner: Runner, slot: Slot) -> None:
    while await runner.write(_advance, slot):
        pass


def tallies(cx: Context, sitting: str) -> list[Tally]:
    return [_tally(cx, slot, batch) for slot, batch in _batches(cx, sitting)]


def unanswered(cx: Context, sitting: str) -> list[int]:
    """The tasks that the job has yet to reach."""
    return [item.task_id for _, batch in _batches(cx, sitting) for item in batch.items[len(batch.results) :]]


def _batches(cx: Context, sitting: str) -> Iterator[tuple[Slot, Batch]]:
    for slot in (Slot(sitting, number) for number in count()):
        if (batch := cx.db.memos.get(slot.key, Batch)) is None:
            return
        yield slot, batch


def _tally(cx: Context, slot: Slot, batch: Batch) -> Tally:
    changes = cx.db.tasks.several([result.change_id for result in batch.results if result.change_id])
    back = replace(slot, undo=True)
    undoing = None if slot.undo else cx.db.memos.get(back.key, Batch)
    statuses = Counter(change.status for change in changes)
    return Tally(slot, batch, statuses, _tally(cx, back, undoing) if undoing else None)


def _advance(cx: Context, slot: Slot) -> bool:
    batch = cx.db.memos.get(slot.key, Batch)
    original = cx.db.memos.get(replace(slot, undo=False).key, Batch) if slot.undo else batch
    if batch is None or original is None or batch.finished:
        return False
    actor, results = cx.org.roster.people[batch.by], list(batch.results)
    cx.narrow(actor.handle)
    for item in batch.items[len(results) : len(results) + _AT_ONCE]:
        try:
            with cx.db.attempt():
                if slot.undo:
                    result = take_back(cx, actor, batch.reply, original.results[len(results)])
                else:
                    result = _answer(cx, actor, batch, item, results)
        except Refusal as refusal:
            result = Result(refused=str(refusal), overtaken=isinstance(refusal, Overtaken))
        results.append(result)
    for handle in {result.to for result in results[len(batch.results) :] if result.to}:
        nudging.look_again(cx, handle)
    cx.db.memos.put(slot.key, cx.now + KEPT, replace(batch, results=tuple(results)))
    return True


def _answer(cx: Context, actor: Person, batch: Batch, item: Item, earlier: list[Result]) -> Result:
    if batch.reply is Reply.SET:
        return Result(change_id=fill(cx, actor, item.task_id, item.values).id)
    task, asset = lock_open(cx, actor, item.task_id)
    facts = cx.facts(asset)
    to = _least_loaded(cx, task, asset, earlier) if batch.reply is Reply.SPREAD else batch.to
    if person := cx.org.person(to):
        step = answers.hand_to(task, actor, person, facts)
    elif batch.until:
        step = answers.snooze(task, actor, batch.until, facts)
    elif batch.reply is Reply.DROP:
        step = answers.should_be_dropped(task, actor, facts)
    else:
        step = answers.not_mine(task, actor, facts)
    record_all(cx, [(step, asset)], actor=actor.handle, silent=task.bundled)
    return Result(before=task, to=to)


def _least_loaded(cx: Context, task: OpenTask, asset: Asset, earlier: list[Result]) -> str:
    barred = (*task.askers, *task.declined_by)
    people = [who for who in colleagues(cx.org, asset) if who not in barred and not cx.org.away(who, cx.now)]
    if not people:
        raise Refusal("No team with members who are here owns it. Hand it to a person instead.")
    given = Counter(result.to for result in earlier)
    fewest = min(given[who] for who in people)
    # What does not divide evenly goes to those who hold the least, so that it evens out over batches.
    due = (who for who in people if given[who] == fewest)
    return min(due, key=lambda who: cx.db.tasks.count_assigned(who).get(OpenTask.kind, 0))
