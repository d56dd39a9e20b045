"""Answering in bulk: the form goes from schema to schema, and one receipt follows all its batches."""

import uuid
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

import msgspec
from msgspec.structs import replace

from metamend_bot.slack import blocks as b
from metamend_bot.slack import replies
from metamend_bot.slack.blocks import Message
from metamend_bot.slack.courier import Address, address
from metamend_bot.slack.routes import Bot, Routes
from metamend_bot.slack.views import bulk as views
from metamend_bot.slack.views.bulk import BulkAction, Sheet
from metamend_bot.slack.views.digest import DigestAction
from metamend_bot.slack.visit import Visit
from metamend_bot.worker import Closing
from metamend_core.batches import Batch, Item, Reply, Value
from metamend_core.context import Context
from metamend_core.jobs import Job, Priority
from metamend_core.needs import says_something
from metamend_core.people import Person
from metamend_core.ports.outbox import Claim
from metamend_core.refusals import BadValue, listed
from metamend_core.tasks import Place
from metamend_core.usecases import bulk, groups, nudging
from metamend_core.usecases.bulk import Slot

RECEIPT = "bulk_receipt"
WATCH = "bulk_watch"
_TEXT_BOXES = 40
_SPANS = (1, 4, 15, 60, 600, 3_600)
"""Seconds between looks at a batch that its source has yet to take. They grow with its age."""
_PLAIN = {Reply.NOT_MINE: "Not mine", Reply.DROP: "Should be dropped", Reply.SPREAD: "Spread over the team"}

Ack = dict[str, Any]


def register(routes: Routes) -> None:
    routes.actions |= {DigestAction.BULK: _opened, BulkAction.GROUP: _group_picked, BulkAction.UNDO: _undone}
    routes.submissions |= {BulkAction.ANSWER: _answered, BulkAction.DETAIL: _detail_given}
    routes.jobs |= {bulk.BULK: _carry_out, RECEIPT: _draw_receipt, WATCH: _watch}


def _new_sitting() -> Slot:
    return Slot(uuid.uuid4().hex)


async def _opened(visit: Visit) -> None:
    await visit.open(views.group_form(await visit.read(groups.page), _new_sitting()))


async def _group_picked(visit: Visit) -> None:
    slot = visit.state(Sheet).slot

    def look(cx: Context, actor: Person) -> groups.Page | None:
        group = groups.group_of(cx, actor, int(visit.value))
        return groups.page(cx, actor, at=group, without=bulk.unanswered(cx, slot.sitting))

    await visit.redraw(views.group_form(await visit.read(look), slot))


async def _answered(visit: Visit) -> Ack:
    inputs = visit.inputs()
    ticks = [tick.partition(":") for name in inputs if name.startswith(views.TICKS) for tick in inputs[name]]
    suggested = {int(task_id): tier for task_id, _, tier in ticks}
    boxes = (
        block["element"]
        for block in visit.view["blocks"]
        if block.get("block_id", "").startswith(views.TICKS)
    )
    shown = [int(option["value"].partition(":")[0]) for box in boxes for option in box["options"]]
    sheet = replace(
        visit.state(Sheet),
        ticked=tuple(task_id for task_id in shown if task_id in suggested),
        unticked=tuple(task_id for task_id in shown if task_id not in suggested),
        rest=bool(inputs.get(views.REST)),
    )
    answer, task_ids = inputs["answer"], await visit.read(_meant, sheet)
    if answer == views.SUGGESTED:
        items = [Item(task_id, ((None, tier),)) for task_id in task_ids if (tier := suggested.get(task_id))]
        if not items:
            raise BadValue("None of these shows a suggestion. Pick one value for them.", field="answer")
        return await _submit(visit, sheet, f"The suggested {sheet.field}", items)
    if answer.startswith(views.CHOICE):
        choice = answer.removeprefix(views.CHOICE)
        return await _submit(visit, sheet, choice, [Item(task_id, ((None, choice),)) for task_id in task_ids])
    sheet = replace(sheet, reply=Reply(answer))
    if sheet.reply in _PLAIN:
        return await _submit(visit, sheet, _PLAIN[sheet.reply], [*map(Item, task_ids)])

    def second_step(cx: Context, actor: Person) -> b.Form:
        field = cx.fields[sheet.field]
        if sheet.reply is Reply.SET and field.prose:
            return views.text_form(sheet, groups.blanks(cx, task_ids, _TEXT_BOXES), field)
        return views.detail_form(sheet, len(task_ids), cx.org, cx.org.today(actor.handle, cx.now))

    return visit.next_form(await visit.read(second_step))


def _meant(cx: Context, actor: Person, sheet: Sheet) -> list[int]:
    shown = (*sheet.ticked, *sheet.unticked)
    rest = groups.unlisted(cx, actor, sheet.group, shown, sheet.newest) if sheet.rest else []
    if task_ids := [*sheet.ticked, *rest[: bulk.MOST_TASKS - len(shown)]]:
        return task_ids
    raise BadValue("Tick at least one asset.", field=f"{views.TICKS}0")


async def _detail_given(visit: Visit) -> Ack:
    sheet, inputs = visit.state(Sheet), visit.inputs()
    field = visit.bot.runner.policy.fields[sheet.field]
    if sheet.reply is Reply.SET and field.prose:
        return await _submit(visit, sheet, f"{field.noun.capitalize()}s", _texts(visit))
    task_ids = await visit.read(_meant, sheet)
    person = await visit.person(inputs["person"]) if inputs.get("person") else None
    if person and not person.active:
        raise BadValue(f"{person.name} is not a full member of this workspace. Pick another.", field="person")
    if sheet.reply is Reply.SNOOZE:
        until = date.fromisoformat(inputs["until"])
        return await _submit(visit, sheet, f"Snooze until {until}", [*map(Item, task_ids)], until=until)
    if sheet.reply is Reply.HAND and person:
        return await _submit(visit, sheet, f"Hand to {person.name}", [*map(Item, task_ids)], to=person.handle)
    typed = [inputs.get("team"), *(inputs.get("labels") or "").replace(";", ",").split(",")]
    named = {person.handle: person.name} if person else {}
    named |= {value.strip(): value.strip() for value in typed if value and value.strip()}
    if not 0 < len(named) <= 10:
        raise BadValue(f"Name at least one {field.noun}, and at most ten.", field="person")
    values = tuple((None, value) for value in named)
    words = f"{field.noun.capitalize()} {listed(named.values())}"
    return await _submit(visit, sheet, words, [Item(task_id, values) for task_id in task_ids])


def _texts(visit: Visit) -> list[Item]:
    written: dict[int, list[Value]] = {}
    for block_id, held in visit.view["state"]["values"].items():
        name, _, task_id = block_id.partition("#")
        for place, box in held.items():
            if not (text := (box.get("value") or "").strip()):
                continue
            if not says_something(text):
                raise BadValue("That is a placeholder. Say what it holds, or leave it empty.", field=name)
            column = None if place == "asset" else place.removeprefix("column:")
            written.setdefault(int(task_id), []).append((column, text))
    if not written:
        raise BadValue("Write at least one, or close this form.", field="text0")
    return [Item(task_id, tuple(values)) for task_id, values in written.items()]


async def _submit(
    visit: Visit, sheet: Sheet, answer: str, items: Sequence[Item], *, until: date | None = None, to: str = ""
) -> Ack:
    words = f"{b.cut(answer, 100)} for {b.counted(len(items), 'asset')} in {views.schema_words(sheet.group)}"
    slot = sheet.slot
    await visit.write(
        bulk.submit, slot, Batch(reply=sheet.reply, words=words, items=tuple(items), until=until, to=to)
    )

    def look(cx: Context, actor: Person) -> groups.Page | None:
        return groups.page(cx, actor, at=sheet.group, past=True, without=bulk.unanswered(cx, slot.sitting))

    full = slot.number + 1 >= bulk.BATCHES_A_SITTING
    following = _new_sitting() if full else replace(slot, number=slot.number + 1)
    return visit.next_form(views.group_form(await visit.read(look), following, words))


async def _undone(visit: Visit) -> None:
    sitting, _, number = visit.value.partition(":")
    await visit.write(bulk.undo, Slot(sitting, int(number)))


async def _carry_out(bot: Bot, claim: Claim) -> Closing:
    slot = msgspec.json.decode(claim.payload, type=Slot)
    await bulk.carry_out(bot.runner, slot)
    return lambda cx: _show(cx, slot.sitting)


async def _watch(bot: Bot, claim: Claim) -> Closing:
    return lambda cx: _show(cx, msgspec.json.decode(claim.payload, type=str))


def _show(cx: Context, sitting: str) -> None:
    """Redraw all that shows these batches, and look again later while any is on its way to a source."""
    tallies = [tally.undo or tally for tally in bulk.tallies(cx, sitting)]
    if not tallies:
        return
    person = cx.org.roster.people[tallies[0].batch.by]
    work = [Job(topic=RECEIPT, key=sitting, lane=person.handle, priority=Priority.REPLY)]
    if began := [
        tally.batch.at for tally in tallies if tally.batch.at and tally.batch.finished and tally.moving
    ]:
        # All who look again within one span agree on its end, so their jobs merge.
        span = next((s for s in _SPANS if s >= (cx.now - max(began)).total_seconds() / 4), _SPANS[-1])
        wait = timedelta(seconds=span - cx.now.timestamp() % span)
        key = f"{sitting}/{round((cx.now + wait).timestamp())}"
        work.append(
            Job(topic=WATCH, key=key, lane=f"{WATCH}/{sitting}", payload=sitting, not_before=cx.now + wait)
        )
    cx.db.outbox.put(work, cx.now)
    nudging.redraw_latest(cx, person.handle)
    replies.redraw_home(cx, person.id)


async def _draw_receipt(bot: Bot, claim: Claim) -> Closing | None:
    def look(cx: Context) -> tuple[Address, Message] | None:
        if not (tallies := bulk.tallies(cx, claim.key)):
            return None
        place = Place(person=cx.org.roster.people[tallies[0].batch.by].handle)
        return address(cx, claim, place), views.receipt(tallies, cx.org)

    found = await bot.runner.read(look)
    return await bot.courier.show(claim, *found) if found else None
