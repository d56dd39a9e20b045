"""The forms behind a card's buttons: edit and approve, revise, and answer."""

import functools
from typing import Any

from msgspec.structs import replace

from metamend_bot.slack import forms, sheets
from metamend_bot.slack.actions import Action, task_and_revision
from metamend_bot.slack.blocks import Form
from metamend_bot.slack.deciding import decide
from metamend_bot.slack.routes import Routes
from metamend_bot.slack.sheets import Purpose, Sheet
from metamend_bot.slack.visit import Visit
from metamend_core import decisions
from metamend_core.context import Context
from metamend_core.people import Person
from metamend_core.refusals import BadValue, Outdated, Refusal
from metamend_core.tasks import ChangeRequest, OpenTask, Task
from metamend_core.usecases import propose, review
from metamend_core.usecases.find import find_task, lock_task
from metamend_core.usecases.look import in_sight
from metamend_core.usecases.slots import Slot, slots_for, slots_in


def register(routes: Routes) -> None:
    opened = {Action.EDIT: Purpose.EDIT, Action.REVISE: Purpose.REVISE, Action.ANSWER: Purpose.ANSWER}
    for action, purpose in opened.items():
        routes.actions[action] = functools.partial(_clicked, purpose=purpose)
    routes.submissions |= {Purpose.EDIT: _edited, Purpose.REVISE: _revised, Purpose.ANSWER: _answered}


async def _clicked(visit: Visit, purpose: Purpose) -> None:
    await visit.open(await visit.write(_form, purpose, task_and_revision(visit.value)[0]))


def _form(cx: Context, actor: Person, purpose: Purpose, task_id: int) -> Form:
    """Someone who may not do this hears so before they fill in a form."""
    task = find_task(cx, task_id)
    asset = cx.db.assets.get(task.asset_id)
    facts, document = cx.facts(asset), in_sight(cx, asset.document)
    decisions.require_waiting(task, facts)
    decisions.require_no_incident(task)
    sheet = Sheet(purpose=purpose, asset=forms.named(asset), task_id=task_id)
    if isinstance(task, OpenTask):
        slots = slots_for(cx.fields, task.need, document)
        return forms.drawn(
            cx, replace(sheet, purpose=Purpose.ANSWER, slots=tuple(slots), question=task.question)
        )
    slots = slots_in(cx.fields, task, document)
    # Decisions are pure, so trying one changes nothing.
    if purpose is Purpose.REVISE:
        decisions.revise(task, actor, task.change, facts)
    else:
        decisions.edit_and_approve(task, actor, task.revision, task.found or task.change, facts)
        slots = [slot for slot in slots if slot.wanted and not cx.fields[slot.field].many]
    return forms.drawn(cx, replace(sheet, slots=tuple(slots), revision=task.revision))


def _as_left(cx: Context, visit: Visit) -> tuple[Sheet, list[Slot]]:
    sheet = sheets.recall(cx, visit.state(str))
    return sheet, sheets.filled_in(cx, sheet, visit.inputs(skip_null=True))


async def _edited(visit: Visit) -> dict[str, Any] | None:
    def run(cx: Context, actor: Person) -> Task:
        sheet, slots = _as_left(cx, visit)
        pairs = zip(slots, sheet.slots, strict=True)
        edits = [replace(now, held=before.wanted) for now, before in pairs]
        if all(slot.wanted == slot.held for slot in edits):
            return review.approve(cx, actor, sheet.task_id, sheet.revision)
        return forms.submit(
            cx,
            sheet,
            edits,
            lambda _, wishes: review.edit_and_approve(cx, actor, sheet.task_id, sheet.revision, wishes),
        )

    return await decide(visit, run)


async def _revised(visit: Visit) -> dict[str, Any] | None:
    def run(cx: Context, actor: Person) -> Task:
        sheet, slots = _as_left(cx, visit)
        task, _ = lock_task(cx, sheet.task_id)
        if task.waiting and isinstance(task, ChangeRequest) and task.revision != sheet.revision:
            words = (
                f"#{task.id} has changed since you opened this form. Copy what you typed, and open it again."
            )
            raise Outdated(words, task_id=task.id)
        if tuple(slots) == sheet.slots:
            raise BadValue("That is what you proposed. Change something.", field=sheets.input_name(0))
        return forms.submit(cx, sheet, slots, lambda _, wishes: review.revise(cx, actor, task.id, wishes))

    return await decide(visit, run)


async def _answered(visit: Visit) -> dict[str, Any]:
    def run(cx: Context, actor: Person) -> dict[str, Any]:
        sheet, slots = _as_left(cx, visit)
        if not slots:
            raise Refusal(f"#{sheet.task_id} needs nothing more.")
        result = forms.submit(
            cx, sheet, slots, lambda asset, wishes: propose.propose(cx, actor, asset, wishes)
        )
        return forms.receipt(cx, actor, visit, result)

    return await visit.write(run)
