"""From what someone wishes for to a checked change, in the catalog's own spelling."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec import UNSET, Struct
from msgspec.structs import replace
from rapidfuzz import fuzz, process

from metamend_core.assets import BUILT_IN, Asset, name_key
from metamend_core.changes import Change, Edit
from metamend_core.context import Context
from metamend_core.documents import COLUMNS, CONFIRMED, counted, key_in, locate, path_to, value_at
from metamend_core.fields import Field, Holds, noun_of, plural
from metamend_core.people import TEAM, principal
from metamend_core.ports.source import Label
from metamend_core.refusals import BadValue, Refusal, Unclear, listed, quoted

MOST_EDITS = 200


class Wish(Struct, frozen=True):
    field: str
    value: str | None
    """As typed. None clears a field that holds one value."""
    column: str | None = None
    remove: bool = False
    roles: tuple[str, ...] = ()
    """To add to those that the owner has."""
    seen: Any = UNSET
    """The value that the person had before them, if a form showed it. A newer one is then a conflict."""
    lost_roles: tuple[str, ...] = ()


class NothingToChange(Refusal):
    pass


def draft(cx: Context, asset: Asset, wishes: Sequence[Wish]) -> Change:
    if len(wishes) > MOST_EDITS:
        raise Refusal(f"One proposal can change {MOST_EDITS} values at most. Split it up.")
    notes: list[str] = []
    wanted = {edit.path: edit for wish in wishes for edit in _edits(cx, asset, wish, notes)}
    _refuse_rivals(cx, asset, wanted.values())
    edits = tuple(e for e in wanted.values() if not e.is_met_by(value_at(asset.document, e.path)))
    if not edits:
        already = " ".join(_already(cx, edit) for edit in list(wanted.values())[:3])
        raise NothingToChange(f"Nothing to change on {asset.name}. {already}".strip())
    added = dict.fromkeys(e.member for e in edits if e.field == "tags" and e.member and e.new is not None)
    new_tags = tuple(tag for tag in added if not _has_tag(cx, asset, tag))
    return vet(cx, asset, Change(edits, tuple(dict.fromkeys(notes)), new_tags))


def vet(cx: Context, asset: Asset, change: Change) -> Change:
    """What a source cannot take is refused now, and not after someone has approved it."""
    if asset.gone:
        raise Refusal(f"{asset.name} is no longer in the catalog, so it cannot be changed.")
    if asset.source == BUILT_IN:
        return change
    if asset.source not in cx.sources:
        raise Refusal(
            f"{asset.name} is from {asset.source}, which the policy file no longer names. Ask a steward."
        )
    return cx.sources[asset.source].vet(asset, change)


def check_place(field: Field, asset: Asset, column: str | None) -> None:
    if not field.fits(asset.kind):
        kinds = listed(plural(noun_of(kind)) for kind in field.kinds)
        raise BadValue(f"Only {kinds} have {field.nouns}, and {asset.name} is not one.", field=field.name)
    if column is None:
        return
    if not field.on_columns:
        raise BadValue(
            f"A column has no {field.noun} of its own. Name the asset: {asset.name}.", field=field.name
        )
    if value_at(asset.document, (COLUMNS, column)) is None:
        raise BadValue(
            f"There is no column {quoted(column)} in {asset.name}. Pick another.", field=field.name
        )


def _edits(cx: Context, asset: Asset, wish: Wish, notes: list[str]) -> Iterator[Edit]:
    field = cx.fields[wish.field]
    check_place(field, asset, wish.column)
    value = None if wish.value is None and not field.many else _text(field, wish.value or "")
    place, held = locate(asset.document, path_to(field.name, wish.column))
    if value is None or not field.many:
        if value is not None and field.holds is Holds.CHOICE:
            value = field.choose(value)
            if _listed_by_source(cx, asset, field):
                _label(cx, asset, field, value, notes)
        elif value is not None and field.holds is Holds.DOMAIN:
            value = _domain(cx, field, value)
        yield Edit(place, held if wish.seen is UNSET else wish.seen, value)
    elif wish.remove:
        name = _held_member(field, held or {}, value)
        yield Edit((*place, name), (held or {}).get(name), None)
    elif field.holds is Holds.PRINCIPAL:
        path, old = locate(asset.document, (*place, _owner(cx, asset, field, value)))
        kept = (role for role in (old or {}).get("roles", ()) if role not in wish.lost_roles)
        roles = [*dict.fromkeys((*kept, *(_text(replace(field, noun="role"), r) for r in wish.roles)))]
        yield Edit(path, old, {**(old or {}), "roles": roles})
    else:
        label = _label(cx, asset, field, value, notes)
        path, old = locate(asset.document, (*place, label.name))
        yield Edit(path, old, old if counted(old) is not None else CONFIRMED)
        if label.exclusive and counted(old) is None:
            for rival in cx.db.labels.of(asset.source, field.name):
                if rival.exclusive == label.exclusive and rival != label and rival.name in (held or ()):
                    notes.append(
                        f"{label.name} replaces {rival.name}, as the catalog allows just one of them."
                    )
                    yield Edit((*place, rival.name), held[rival.name], None)


def _domain(cx: Context, field: Field, typed: str) -> str:
    if domain := cx.org.domains.get(typed.casefold()):
        return domain.name
    names = [domain.name for domain in cx.org.domains.values()]
    message = f"There is no domain {quoted(typed)}. " + (
        "Pick one." if names else "The policy file names none."
    )
    raise Unclear(message, field=field.name, typed=typed, choices=_near(typed, names) or names[:10])


def _refuse_rivals(cx: Context, asset: Asset, edits: Iterable[Edit]) -> None:
    taken: dict[tuple[str | None, str, str], str] = {}
    for edit in edits:
        if edit.member is None or edit.new is None:
            continue
        for label in cx.db.labels.ending(asset.source, edit.field, edit.member):
            if label.exclusive and label.name == edit.member:
                other = taken.setdefault((edit.column, edit.field, label.exclusive), label.name)
                if other != label.name:
                    raise BadValue(
                        f"{other} and {label.name} exclude each other. Pick one.", field=edit.field
                    )


def _text(field: Field, typed: str) -> str:
    text = typed.replace("\r\n", "\n").strip()
    if not text:
        raise BadValue(f"The {field.noun} is empty. Type one.", field=field.name)
    if len(text) > field.limit:
        message = f"That {field.noun} has {len(text):,} characters. Shorten it to {field.limit:,}."
        raise BadValue(message, field=field.name)
    # In a name, an invisible character would make a look-alike of a protected tag.
    unwanted, allowed = (("Cc", "Cs"), "\n\t") if field.holds is Holds.TEXT else (("Cc", "Cs", "Cf"), "")
    if not text.isprintable():
        for character in text:
            if unicodedata.category(character) in unwanted and character not in allowed:
                message = (
                    f"The {field.noun} holds an invisible character (U+{ord(character):04X}). Retype it."
                )
                raise BadValue(message, field=field.name)
    return text


def _held_member(field: Field, held: dict[str, Any], typed: str) -> str:
    if exact := key_in(held, typed):
        return exact
    endings = [name for name in held if name_key(name).startswith(name_key(typed))]
    if len(endings) == 1 and field.holds is Holds.LABEL:
        return endings[0]
    if choices := endings or _near(typed, list(held)):
        raise Unclear(
            f"Which {field.noun} do you mean by {quoted(typed)}?",
            field=field.name,
            typed=typed,
            choices=choices,
        )
    return typed


def _owner(cx: Context, asset: Asset, field: Field, typed: str) -> str:
    name = principal(typed) or typed
    if team := cx.org.team(name) or cx.org.team(TEAM + name.lstrip("@")):
        name = TEAM + team.name
    elif principal(typed) is None or name.startswith(TEAM):
        teams = [TEAM + team.name for team in cx.org.teams.values()]
        if not _listed_by_source(cx, asset, field) or not name.startswith(TEAM):
            message = (
                f"{quoted(typed)} is no person or team that I know. Use an @mention, an address or team:name."
            )
            raise Unclear(message, field=field.name, typed=typed, choices=_near(name, teams))
    elif not cx.org.reachable(name):
        message = (
            f"{cx.org.name(name)} is not a full member of this workspace, so could not review. Pick another."
        )
        raise BadValue(message, field=field.name)
    return _label(cx, asset, field, name, []).name if _listed_by_source(cx, asset, field) else name


def _label(cx: Context, asset: Asset, field: Field, typed: str, notes: list[str]) -> Label:
    closed = _listed_by_source(cx, asset, field)
    found = cx.db.labels.ending(asset.source, field.name, typed)
    whole = [label for label in found if name_key(label.name) == name_key(typed)]
    found = whole or (found if closed and field.holds is Holds.LABEL else [])
    if len(found) > 1:
        message = f"{quoted(typed)} could mean {len(found)} {field.noun}s. Pick one."
        raise Unclear(message, field=field.name, typed=typed, choices=[label.name for label in found])
    if found and found[0].barred:
        raise BadValue(f"{found[0].name} cannot be used: {found[0].barred}. Pick another.", field=field.name)
    if found:
        return found[0]
    if closed:
        usable = [label.name for label in cx.db.labels.of(asset.source, field.name) if not label.barred]
        message = (
            f"{asset.source} has no {field.noun} {quoted(typed)}. Pick one that it has, or add it there."
        )
        raise Unclear(message, field=field.name, typed=typed, choices=_near(typed, usable))
    if field.name == "tags" and (protected := key_in(cx.policy.protected_tags, typed)):
        return Label(field.name, protected)
    notes.append(f"The {field.noun} {quoted(typed)} is new.")
    return Label(field.name, typed)


def _has_tag(cx: Context, asset: Asset, tag: str) -> bool:
    return any(
        name_key(each.name) == name_key(tag) for each in cx.db.labels.ending(asset.source, "tags", tag)
    )


def _listed_by_source(cx: Context, asset: Asset, field: Field) -> bool:
    return asset.source in cx.sources and field.name in cx.sources[asset.source].closed_fields


def _near(typed: str, names: list[str]) -> list[str]:
    near = process.extract(typed, names, scorer=fuzz.WRatio, processor=str.casefold, score_cutoff=70)
    return [name for name, _, _ in near]


def _already(cx: Context, edit: Edit) -> str:
    field = cx.fields[edit.field]
    if edit.member is None:
        return f"It has no {field.noun}." if edit.new is None else f"It has that {field.noun} already."
    if field.holds is Holds.PRINCIPAL:
        who = cx.org.name(edit.member)
        roles = f" ({listed(edit.new['roles'])})" if edit.new and edit.new["roles"] else ""
        return f"{who} is not an owner." if edit.new is None else f"{who} is an owner already{roles}."
    name = quoted(edit.member)
    return (
        f"It has no {field.noun} {name}." if edit.new is None else f"It has the {field.noun} {name} already."
    )
