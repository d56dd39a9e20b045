"""The verbs that propose: one or two for each row of the field table, and `request`."""

import functools
import re

from metamend_bot.slack import typed, values
from metamend_bot.slack.blocks import Message
from metamend_bot.slack.calls import Call, Misuse
from metamend_bot.slack.desks import catch_up_with
from metamend_bot.slack.routes import Routes, Verb
from metamend_bot.slack.views import answers
from metamend_core.assets import Target, name_key
from metamend_core.context import Context
from metamend_core.documents import COLUMNS, key_in
from metamend_core.fields import Field, Holds
from metamend_core.refusals import Refusal, Unclear, quoted
from metamend_core.tasks import Task
from metamend_core.usecases import propose
from metamend_core.usecases.draft import Wish
from metamend_core.usecases.look import look_at_task
from metamend_core.usecases.propose import Receipt

_SUBJECT = "subject"
_EXAMPLES = {Holds.TEXT: "text", Holds.LABEL: "a, b", Holds.PRINCIPAL: "@person"}


def register(routes: Routes) -> None:
    for field in routes.policy.fields:
        target = "TARGET" if field.on_columns else "ASSET"
        value = _EXAMPLES.get(field.holds) or next(iter(field.choices), "value")
        roles = " [as technical]" if field.holds is Holds.PRINCIPAL and field.many else ""
        purpose = f"add {field.noun}s" if field.many else f"set the {field.noun}"
        run = functools.partial(_propose, field=field)
        routes.verbs[field.verb] = Verb(
            run, f"{field.verb} {target} {value}{roles}", purpose, "Propose", True
        )
        if verb := field.remove_verb:
            run = functools.partial(_propose, field=field, remove=True)
            routes.verbs[verb] = Verb(
                run, f"{verb} {target} {value}", f"remove {field.noun}s", "Propose", True
            )
    usage = "request TARGET description [why]"
    routes.verbs["request"] = Verb(_request, usage, "ask the owner for a value", "Propose", True)


def _propose(cx: Context, call: Call, field: Field, remove: bool = False) -> Message | None:
    if not call.rest:
        raise Misuse("Which asset?" if call.asset_id is None else f"The {field.noun} is missing.")
    target, raw = _subject(cx, call, field)
    if not raw:
        raise Misuse(f"The {field.noun} is missing.")
    roles: tuple[str, ...] = ()
    if field.holds is Holds.PRINCIPAL:
        given, roles = values.principals(cx, raw)
    elif field.holds is Holds.TEXT:
        target, given = values.text(cx, call, target, raw)
    elif field.many:
        target, given = values.labels(cx, call, field, target, raw)
    else:
        given = [typed.name(raw).rstrip(".!")]
    if not given:
        raise Misuse(f"The {field.noun} is missing.")
    wishes = [Wish(field.name, call.meant(field.name, each), target.column, remove, roles) for each in given]
    return _answer(cx, call, propose.propose(cx, call.actor, target.asset.id, wishes, call.origin))


def _request(cx: Context, call: Call) -> Message | None:
    if not call.rest and call.asset_id is None:
        raise Misuse("Which asset?")
    target, raw = _subject(cx, call, None)
    word, question = typed.take_word(re.sub(r"^(an?|the)\s+", "", raw, flags=re.IGNORECASE))
    field = cx.fields.called(call.meant("field", typed.name(word).rstrip(".?")) or "description")
    receipt = propose.request(
        cx, call.actor, target.asset.id, field.name, target.column, call.text(cx, question), call.origin
    )
    return _answer(cx, call, receipt)


def _answer(cx: Context, call: Call, receipt: Receipt[Task]) -> Message | None:
    catch_up_with(cx, receipt.task, call.actor.handle)
    if call.origin.thread and not receipt.joined:
        return None
    view = look_at_task(cx, receipt.task.id)
    if call.origin.thread:
        return answers.refusal(
            f"That was asked for already, as #{receipt.task.id}, whose card is in this thread."
        )
    return answers.receipt(view, call.actor.handle, joined=receipt.joined)


def _subject(cx: Context, call: Call, field: Field | None) -> tuple[Target, str]:
    """The target and the words after it. Under an asset's card, the asset need not be named."""
    word, rest = typed.take_word(call.rest)
    if call.asset_id is None:
        return call.target(cx, word), rest
    asset, name = cx.db.assets.get(call.asset_id), typed.name(word)
    if not rest:
        return Target(asset), call.rest
    column = key_in(asset.document.get(COLUMNS, {}), name.removeprefix("."))
    if column and (field is None or field.on_columns) and not word.endswith((",", ";")):
        whole = Target(asset, column)
        picked = call.meant(_SUBJECT, name)
        if field is None or field.holds is not Holds.TEXT or name.startswith(".") or picked == whole.name:
            return whole, rest
        if picked != asset.name:
            question = f"Is {quoted(name)} the column that you mean, or the start of your text?"
            raise Unclear(question, field=_SUBJECT, typed=name, choices=[whole.name, asset.name])
    elif "." in name.strip(".") or (field is not None and field.holds is not Holds.TEXT):
        try:
            target = call.target(cx, word)
        except Refusal:
            if name_key(asset.name).startswith(name_key(name)):
                return Target(asset), rest
            if name_key(asset.name).startswith(name_key(name.rpartition(".")[0] or "\n")):
                raise
        else:
            if "." in name or target.asset.id == asset.id:
                return target, rest
    return Target(asset), call.rest
