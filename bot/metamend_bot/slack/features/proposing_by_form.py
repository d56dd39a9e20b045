"""The form that proposes a change to any asset, and the one that asks its owner."""

from typing import Any

from msgspec.structs import replace

from metamend_bot.slack import blocks as b
from metamend_bot.slack import forms, sheets
from metamend_bot.slack.actions import Action
from metamend_bot.slack.blocks import Form
from metamend_bot.slack.calls import Call
from metamend_bot.slack.routes import Routes, Verb
from metamend_bot.slack.sheets import Purpose, Sheet
from metamend_bot.slack.tokens import ending_that_stands_alone, stands_alone, target_of, target_token, token
from metamend_bot.slack.views.form import ASSET, COLUMN, Input, question_form, value_options
from metamend_bot.slack.views.menus import Menu
from metamend_bot.slack.visit import Visit
from metamend_core.assets import Target
from metamend_core.context import Context
from metamend_core.documents import key_in
from metamend_core.fields import Holds
from metamend_core.people import Person
from metamend_core.refusals import BadValue
from metamend_core.usecases import propose
from metamend_core.usecases.offer import is_closed, known_values, linkable, matching


def register(routes: Routes) -> None:
    routes.verbs[""] = Verb(_typed, "", "the form", writes=True)
    routes.verbs["suggest"] = Verb(_typed, "suggest [TARGET]", "edit its fields in a form", "Propose", True)
    routes.shortcuts[Purpose.SUGGEST] = _asked_for
    routes.actions |= {
        Action.SUGGEST: _asked_for,
        Menu.ASSET: _target_picked,
        Menu.COLUMN: _target_picked,
        Action.ASK: _ask_clicked,
    }
    routes.options[Input.VALUE] = _value_typed
    routes.submissions |= {Purpose.SUGGEST: _submitted, Purpose.SAVE: _submitted, Action.ASK: _asked}


def _typed(cx: Context, call: Call) -> Form:
    target = None if call.asset_id is None else Target(cx.db.assets.get(call.asset_id))
    target = call.target(cx, call.rest) if call.rest else target
    return forms.drawn(cx, forms.aimed(cx, Sheet(purpose=Purpose.SUGGEST, origin=call.origin), target))


async def _asked_for(visit: Visit) -> None:
    def draw(cx: Context, actor: Person) -> Form:
        target = target_of(cx, visit.value) if visit.value else None
        return forms.drawn(cx, forms.aimed(cx, Sheet(purpose=Purpose.SUGGEST), target))

    await visit.open(await visit.write(draw))


def _as_left(cx: Context, visit: Visit) -> tuple[Sheet, str]:
    """The sheet with what was entered, and the token of what its pickers hold."""
    sheet, inputs = sheets.recall(cx, visit.state(str)), visit.inputs(skip_null=True)
    asset = inputs.get(ASSET) or (str(sheet.asset.id) if sheet.asset else "")
    column = inputs.get(COLUMN) or ""
    picked = column if column.partition(":")[0] == asset else asset
    return replace(sheet, slots=tuple(sheets.filled_in(cx, sheet, inputs))), picked


def _redrawn(cx: Context, sheet: Sheet, picked: str) -> Form:
    return forms.drawn(cx, forms.aimed(cx, sheet, target_of(cx, picked) if picked else None))


async def _target_picked(visit: Visit) -> None:
    await visit.redraw(await visit.write(lambda cx, _: _redrawn(cx, *_as_left(cx, visit))))


async def _submitted(visit: Visit) -> dict[str, Any]:
    def run(cx: Context, actor: Person) -> dict[str, Any]:
        sheet, picked = _as_left(cx, visit)
        # Submitted before the redraw arrived, so the person has not seen what would be replaced.
        if sheet.asset is None or picked != target_token(sheet.asset.id, sheet.column):
            return visit.next_form(_redrawn(cx, sheet, picked))
        result = forms.submit(
            cx,
            sheet,
            sheet.slots,
            lambda asset, wishes: propose.propose(cx, actor, asset, wishes, sheet.origin),
        )
        return forms.receipt(cx, actor, visit, result)

    return await visit.write(run)


async def _value_typed(visit: Visit) -> dict[str, Any]:
    text = visit.body["value"].strip()

    def offer(cx: Context, actor: Person) -> list[b.Element]:
        sheet = sheets.recall(cx, visit.state(str))
        slots = {sheets.input_name(index): slot for index, slot in enumerate(sheet.slots)}
        slot = slots.get(visit.body["block_id"].partition("#")[0])
        if slot is None:
            return []
        asset, field = sheets.subject(cx, sheet), cx.fields[slot.field]
        if field.holds is Holds.LINK:
            endings = map(ending_that_stands_alone, linkable(cx, asset, field, text))
            return value_options(field, list(dict.fromkeys(endings)), cx.org)
        known = known_values(cx, asset, field)
        known |= {name: name for name in slot.held if name not in known}
        options = value_options(field, matching(text, known), cx.org)
        if text and stands_alone(text) and not key_in(known, text) and not is_closed(cx, asset, field):
            options.append(b.option(text, token(text), f"A new {field.noun}"))
        return options

    return {"options": await visit.read(offer)}


async def _ask_clicked(visit: Visit) -> None:
    await visit.open(await visit.read(lambda cx, _: question_form(target_of(cx, visit.value), cx.org)))


async def _asked(visit: Visit) -> dict[str, Any]:
    given = visit.inputs()

    def run(cx: Context, actor: Person) -> dict[str, Any]:
        target = target_of(cx, given.get(COLUMN) or visit.state(str))
        field = cx.fields.called(given["field"]) if given["field"] else next(iter(cx.fields))
        if target.column is not None and not field.on_columns:
            raise BadValue(f"A column has no {field.noun} of its own. Clear this field.", field=COLUMN)
        result = propose.request(cx, actor, target.asset.id, field.name, target.column, given["words"] or "")
        return forms.receipt(cx, actor, visit, result)

    return await visit.write(run)
