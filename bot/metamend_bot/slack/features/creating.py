"""`new`: proposing a term, a data product, or an asset of a kind that the policy file declares."""

import re
from typing import Any

from msgspec.structs import replace

from metamend_bot.slack import forms, sheets, typed
from metamend_bot.slack.blocks import Form, Message
from metamend_bot.slack.calls import Call
from metamend_bot.slack.features.proposing import answer
from metamend_bot.slack.routes import TERMS_AND_PRODUCTS, Routes, Verb
from metamend_bot.slack.sheets import Purpose, Sheet
from metamend_bot.slack.tokens import name_of
from metamend_bot.slack.views.glossary import Lookup
from metamend_bot.slack.visit import Visit
from metamend_core.context import Context
from metamend_core.documents import key_in
from metamend_core.fields import TERM, Kind
from metamend_core.people import Person
from metamend_core.refusals import BadValue, Unclear, listed
from metamend_core.tasks import Origin
from metamend_core.usecases import creating, glossary
from metamend_core.usecases.creating import GLOSSARY
from metamend_core.usecases.draft import Wish
from metamend_core.usecases.integrity import NAME
from metamend_core.usecases.slots import Slot

_LONGEST_KIND = 4
_DEFINED_AS = re.compile(r":\s+|\s+[=–—-]\s+")


def register(routes: Routes) -> None:
    nouns = listed((kind.noun for kind in routes.policy.fields.kinds.values()), "or")
    routes.verbs["new"] = Verb(_typed, "new term [name]", f"propose a {nouns}", TERMS_AND_PRODUCTS, True)
    routes.actions[Lookup.PROPOSE] = _propose_clicked
    routes.submissions[Purpose.CREATE] = _submitted


def _typed(cx: Context, call: Call) -> Message | Form | None:
    """`new term Churn: A customer who left` needs no form, as a term requires no more."""
    kind, raw = _kind_in(cx, call)
    name, words, *_ = (*_DEFINED_AS.split(raw, maxsplit=1), "")
    name, description, within = typed.name(name), call.text(cx, words), ""
    if kind.name == TERM and key_in(cx.policy.glossaries, name.partition(".")[0]) and "." in name:
        within, _, name = name.partition(".")
    if not description or set(kind.required) - {"description"}:
        return _form(cx, kind, name, within, description, call.origin)
    wishes, within = [Wish("description", description)], call.meant(GLOSSARY, within)
    return answer(cx, call, creating.create(cx, call.actor, kind, name, wishes, within, call.origin))


def _kind_in(cx: Context, call: Call) -> tuple[Kind, str]:
    """A kind may be several words. Where none is named, all the words are the name."""
    for words, rest in typed.openings(call.rest, _LONGEST_KIND):
        try:
            return creating.kind_called(cx, words), rest
        except Unclear:
            continue
    return creating.kind_called(cx, call.meant("kind", "")), call.rest


def _form(cx: Context, kind: Kind, name: str, within: str, description: str, origin: Origin) -> Form:
    slots = tuple(
        Slot(field.name, wanted=(description,) if description and field.name == "description" else ())
        for field in creating.fields_for(cx, kind)
    )
    sheet = Sheet(purpose=Purpose.CREATE, kind=kind.name, name=name, glossary=within, slots=slots)
    return forms.drawn(cx, replace(sheet, origin=origin))


async def _propose_clicked(visit: Visit) -> None:
    name = name_of(visit.value, ())
    await visit.open(
        await visit.write(lambda cx, _: _form(cx, cx.fields.kinds[TERM], name, "", "", Origin()))
    )


async def _submitted(visit: Visit) -> dict[str, Any]:
    def run(cx: Context, actor: Person) -> dict[str, Any]:
        sheet, inputs = sheets.recall(cx, visit.state(str)), visit.inputs(skip_null=True)
        slots = sheets.filled_in(cx, sheet, inputs)
        wishes = [wish for slot in slots for wish in slot.wishes(cx.fields[slot.field])]
        kind, name = creating.kind_called(cx, sheet.kind), inputs.get(NAME) or sheet.name
        picked = inputs.get(GLOSSARY)
        within = name_of(picked, glossary.glossaries(cx)) if picked else sheet.glossary
        try:
            result = creating.create(cx, actor, kind, name, wishes, within, sheet.origin)
        except BadValue as bad:
            inputs_by_field = {slot.field: sheets.input_name(index) for index, slot in enumerate(slots)}
            bad.field = inputs_by_field.get(bad.field, bad.field)
            raise
        return forms.receipt(cx, actor, visit, result)

    return await visit.write(run)
