"""Drawing a sheet as a form, and turning a submitted one into wishes."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from msgspec.structs import replace

from metamend_bot.slack import sheets
from metamend_bot.slack.blocks import Form
from metamend_bot.slack.desks import catch_up_with
from metamend_bot.slack.sheets import Purpose, Sheet
from metamend_bot.slack.views import answers
from metamend_bot.slack.views.form import sheet_form
from metamend_bot.slack.visit import Visit
from metamend_core.assets import Asset, AssetName, Target
from metamend_core.context import Context
from metamend_core.documents import COLUMNS
from metamend_core.people import Person
from metamend_core.refusals import BadValue, Refusal
from metamend_core.tasks import Task
from metamend_core.usecases.draft import NothingToChange, Wish, draft
from metamend_core.usecases.look import in_sight, look_at_task
from metamend_core.usecases.propose import Receipt
from metamend_core.usecases.slots import Slot, slots_at

T = TypeVar("T")


def named(asset: Asset) -> AssetName:
    return AssetName(asset.id, asset.name, asset.kind)


def drawn(cx: Context, sheet: Sheet) -> Form:
    """It writes, to keep the sheet."""
    sheets.keep(cx, sheet)
    has_columns = bool(sheet.asset and cx.db.assets.get(sheet.asset.id).document.get(COLUMNS))
    return sheet_form(sheet, cx.org, has_columns=has_columns)


def aimed(cx: Context, sheet: Sheet, target: Target | None) -> Sheet:
    """The sheet for another asset or column, with what was entered so far."""
    if target is None:
        return sheet
    # A saved answer goes along even from an asset that has those very words.
    before = {s.field: replace(s, held=()) if sheet.purpose is Purpose.SAVE else s for s in sheet.slots}
    seen = replace(target.asset, document=in_sight(cx, target.asset.document))
    slots = tuple(
        slot.with_edits_of(before[slot.field], cx.fields[slot.field]) if slot.field in before else slot
        for slot in slots_at(cx.fields, replace(target, asset=seen))
        if sheet.purpose is not Purpose.SAVE or slot.field in before
    )
    return replace(sheet, asset=named(target.asset), column=target.column, slots=slots)


def submit(cx: Context, sheet: Sheet, slots: Sequence[Slot], case: Callable[[int, list[Wish]], T]) -> T:
    """Run `case` on the asset's id and the slots' wishes, and pin a bad value on the input that holds it."""
    if sheet.asset is None:
        raise Refusal("Pick an asset.")
    wishes = [list(slot.wishes(cx.fields[slot.field])) for slot in slots]
    if not any(wishes):
        raise BadValue("That is what the catalog has now. Change something.", field=sheets.input_name(0))
    try:
        with cx.db.attempt():
            return case(sheet.asset.id, [wish for its in wishes for wish in its])
    except BadValue as bad:
        asset = cx.db.assets.get(sheet.asset.id)
        suspects = [i for i, slot in enumerate(slots) if slot.field == bad.field and wishes[i]]
        culprit = next((i for i in suspects if _is_refused(cx, asset, wishes[i])), next(iter(suspects), 0))
        bad.field = sheets.input_name(culprit)
        raise


def _is_refused(cx: Context, asset: Asset, wishes: Sequence[Wish]) -> bool:
    try:
        draft(cx, asset, wishes)
    except Refusal as refusal:
        return not isinstance(refusal, NothingToChange)
    return False


def receipt(cx: Context, actor: Person, visit: Visit, result: Receipt[Task]) -> dict[str, Any]:
    """The form turns into the task's card, since it may have been opened where there is no channel."""
    catch_up_with(cx, result.task, actor.handle)
    shown = answers.receipt(look_at_task(cx, result.task.id), actor.handle, joined=result.joined)
    return visit.next_form(Form(f"Task #{result.task.id}", shown.blocks))
