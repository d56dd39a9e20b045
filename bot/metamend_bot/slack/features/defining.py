"""`define`: what a term means, and where it is used."""

from metamend_bot.slack import blocks as b
from metamend_bot.slack import typed
from metamend_bot.slack.blocks import Form, Message
from metamend_bot.slack.calls import Call, Misuse
from metamend_bot.slack.routes import Routes, Verb
from metamend_bot.slack.tokens import name_of
from metamend_bot.slack.views.glossary import Lookup, definition, undefined
from metamend_bot.slack.visit import Visit
from metamend_core.assets import NAME_LIMIT
from metamend_core.context import Context
from metamend_core.usecases import glossary

_TERM = "term"


def register(routes: Routes) -> None:
    routes.verbs["define"] = Verb(_define, "define churn", "a term, and the assets that use it")
    routes.actions[Lookup.DEFINE] = _term_clicked


def _define(cx: Context, call: Call) -> Message:
    words = typed.name(call.rest.rstrip("?"))[:NAME_LIMIT]
    if not words:
        raise Misuse("Which term?")
    names = glossary.meanings(cx, call.meant(_TERM, words))
    if not names:
        return undefined(words, glossary.near(cx, words))
    name = glossary.one_of(cx, words, names, _TERM)
    return definition(glossary.define(cx, name), cx.org)


async def _term_clicked(visit: Visit) -> None:
    after, _, value = visit.value.partition(":")
    name = name_of(value, ())
    shown = await visit.read(
        lambda cx, _: definition(glossary.define(cx, name, int(after)), cx.org, b.VIEW_BUDGET)
    )
    form = Form("Term", shown.blocks, Lookup.DEFINE)
    await (visit.redraw if visit.view.get("callback_id") == Lookup.DEFINE else visit.open)(form)
