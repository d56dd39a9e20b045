"""`help`, which is written from the verbs that exist."""

from metamend_bot.slack import blocks as b
from metamend_bot.slack.blocks import Message
from metamend_bot.slack.routes import Routes, Verb

_GROUPS = ("Propose", "Decide", "Look", "Organise")


def register(routes: Routes) -> None:
    routes.verbs["help"] = Verb(lambda cx, call: _help(routes), "help", "this list")


def _help(routes: Routes) -> Message:
    intro = "Anyone can propose a fix to the catalog, and its owner decides."
    blocks = [b.line(intro, " Type ", b.code("/meta"), " alone for a form, or use a command:")]
    for group in _GROUPS:
        verbs = [verb for name, verb in routes.verbs.items() if name and verb.group == group]
        pieces = [
            piece
            for verb in verbs[:20]
            for piece in ("\n", b.code(verb.usage, 80), f"  {b.cut(verb.purpose, 60)}")
        ]
        if pieces:
            blocks.append(b.line(b.bold(group), *pieces))
    hints = (
        "TARGET is an asset or asset.column, by any unambiguous ending of its name.",
        "In a thread, mention me in place of /meta.",
    )
    return Message(intro, [*blocks, b.context(*hints)])
