"""The values in a typed proposal. Where the words can be read in two ways, the person picks."""

import re

from metamend_bot.slack import calls, typed
from metamend_bot.slack.blocks import cut
from metamend_bot.slack.calls import Call, Misuse
from metamend_core.assets import Target
from metamend_core.context import Context
from metamend_core.documents import COLUMNS, key_in, path_to, value_at
from metamend_core.fields import Field
from metamend_core.refusals import Refusal, Unclear, quoted
from metamend_core.usecases.draft import MOST_EDITS

ROLES = ("technical", "business", "steward", "expert")
_ON_A_BUTTON = 75
_READING = "reading"
_JOINERS = ("and", "&amp;", "+")
_FILLERS = (*_JOINERS, "as", "with", "please", "pls", "thanks")
_POLITENESS = re.compile(
    r"(?:(?:please|pls|plz|thanks|thank you|for me|to me)[\s,.!?]*)+|[.!?]+", re.IGNORECASE
)
_INTRODUCTION = re.compile(r"[-–—=:] +(?=[^\n]*\Z)|as +(?=[\"“][^\"“”]*[\"”]\Z)")

Reading = tuple[Target, list[str]]


def text(cx: Context, call: Call, target: Target, raw: str) -> Reading:
    if _POLITENESS.fullmatch(raw):
        raise Misuse("“describe” sets the description, and “show” reads it.")

    def read(words: str) -> list[str]:
        introduction = _INTRODUCTION.match(words)
        return [call.text(cx, words[introduction.end() :] if introduction else words)]

    word, rest = typed.take_word(raw)
    column = _column(call, target, word) if rest else None
    if column and word.startswith("."):
        return column, read(rest)
    # `email Where receipts go` may name a column. `Email addresses of customers` is a sentence.
    if column and column.column == typed.name(word) and (word.endswith(":") or not rest[0].islower()):
        question = f"Is {quoted(typed.name(word))} the column that you mean, or the start of your text?"
        return _picked(call, question, {column.name: (column, read(rest)), target.name: (target, read(raw))})
    return target, read(raw)


def labels(cx: Context, call: Call, field: Field, target: Target, raw: str) -> Reading:
    items = typed.items(typed.unquote(raw))
    if not items or len(items) > MOST_EDITS or typed.unquote(raw) != raw:
        return target, [_label(item) for item in items]
    readings = {}
    word, rest = typed.take_word(items[0])
    column = _column(call, target, word) if rest else None
    if column and word.startswith("."):
        return labels(cx, call, field, column, typed.take_word(raw)[1])
    if column and not _is_known(cx, field, target, items[0]):
        given = [_label(item) for item in (rest, *items[1:])]
        readings[cut(f"On column {column.column}: {', '.join(given)}", _ON_A_BUTTON)] = column, given
    whole = [_label(item) for item in items]
    apart = [name for item in items for name in _parts(cx, field, target, item, alone=len(items) == 1)]
    for given in filter(None, (apart, whole)):
        count = f"{len(given)} {field.noun}s" if len(given) > 1 else f"One {field.noun}"
        readings[cut(f"{count}: {', '.join(given)}", _ON_A_BUTTON)] = target, given
    return _picked(
        call, f"I can read {quoted(typed.decode(raw))} in several ways. Which do you mean?", readings
    )


def _label(item: str) -> str:
    """A full stop ends the sentence, unless it stands inside quotes."""
    return typed.name(item.rstrip(".!") or item)


def _parts(cx: Context, field: Field, target: Target, item: str, *, alone: bool) -> list[str]:
    """The tags that an entry holds if a comma was left out. A term usually is several words."""
    words = typed.words(item)
    plain = field.name == "tags" and len(words) > 1 and typed.take_word(item.rstrip(".!"))[1]
    if plain and (alone or set(words) & set(_JOINERS)) and not _is_known(cx, field, target, item):
        return [_label(word) for word in words if word.lower() not in _FILLERS]
    return [_label(item)]


def _is_known(cx: Context, field: Field, target: Target, item: str) -> bool:
    name, asset = _label(item), target.asset
    held = value_at(asset.document, path_to(field.name, target.column)) or {}
    return bool(
        key_in(held, name)
        or key_in(cx.policy.protected_tags, name)
        or cx.db.labels.ending(asset.source, field.name, name[: field.limit + 1])
    )


def _column(call: Call, target: Target, word: str) -> Target | None:
    """The column that a word after the asset's name may mean. Under an asset's card, that is settled."""
    if target.column is not None or call.asset_id == target.asset.id:
        return None
    column = key_in(target.asset.document.get(COLUMNS, {}), typed.name(word).removeprefix("."))
    return Target(target.asset, column) if column else None


def _picked(call: Call, question: str, readings: dict[str, Reading]) -> Reading:
    if len(readings) == 1:
        return next(iter(readings.values()))
    if (picked := call.meant(_READING, "")) in readings:
        return readings[picked]
    raise Unclear(question, field=_READING, typed="", choices=list(readings))


def principals(cx: Context, raw: str) -> tuple[list[str], tuple[str, ...]]:
    """`@ann, team:sales as technical` names two owners and their role."""
    names, words, *_ = (*re.split(r"\sas\s+", raw, maxsplit=1, flags=re.IGNORECASE), "")
    roles = [
        role
        for role in re.findall(r"\w+", typed.decode(words).lower())
        if role not in ("a", "an", "the", "owner", *_FILLERS)
    ]
    if len(typed.words(names)) > 3 * MOST_EDITS:
        raise Refusal(f"One proposal can name {MOST_EDITS} owners at most. Split it up.")
    values = []
    for item in typed.items(names):
        if typed.name(item).lower().startswith("team:") and "<" not in item:
            values.append(typed.name(item))
            continue
        while item:
            word, item = typed.take_word(item)
            if word.lower() in ROLES:
                roles.append(word.lower())
            elif word.lower() not in ("owner", "is", "to", *_FILLERS):
                values.append(calls.principal_in(cx, word) or typed.name(word))
    if unknown := [role for role in roles if role not in ROLES]:
        raise Misuse(f"{quoted(unknown[0])} is not a role. The roles are {', '.join(ROLES)}.")
    return values, tuple(roles)
