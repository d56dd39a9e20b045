"""Counting what a file or a source no longer lists, and judging when that is too much to be plausible."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from metamend_core.model.documents import COLUMNS, Document

ASSETS = "assets"
"""The key under which assets are counted, next to the fields. `COLUMNS` counts entire columns."""
_FEW, _MANY, _SHARE = 10, 1_000, 10
_SCALES = {COLUMNS: 10}


def plausible_from(what: str, lost: int) -> float:
    """Return how many assets, columns or values there must have been for this loss to be plausible."""
    scale = _SCALES.get(what, 1)
    if lost <= _FEW * scale:
        return 0
    return lost * _SHARE if lost <= _MANY * scale else float("inf")


def described(what: str, lost: int, had: int) -> str:
    return f"{lost:,} of the {had:,} {what if what in (ASSETS, COLUMNS) else f'values of `{what}`'}"


def counts(document: Document) -> Counter[str]:
    """The asset's columns, and its values by field."""
    found = Counter({COLUMNS: len(document.get(COLUMNS, ()))})
    for holder in (document, *document.get(COLUMNS, {}).values()):
        for field, value in holder.items():
            if field != COLUMNS:
                found[field] += _size(value)
    return found


def blanked(old: Document, new: Document) -> Iterator[str]:
    """Yield the field of each value removed with no replacement, and `COLUMNS` for each such column."""
    for before, after in _changed_holders(old, new):
        for field, value in before.items():
            if isinstance(value, dict) or field not in after:
                yield from [field] * (_size(value) - _size(after.get(field)))


def removed(old: Document, new: Document) -> Iterator[str]:
    """Like `blanked`, but a column or a member of a set counts even if another took its place."""
    for before, after in _changed_holders(old, new):
        for field, value in before.items():
            if field not in after:
                yield from [field] * _size(value)
            elif value is not after[field] and isinstance(value, dict) and value.keys() - after[field].keys():
                left = {member.casefold() for member in after[field]}
                yield from (field for member in value if member.casefold() not in left)


def with_fields_of(
    old: Document, new: Document, unsaid: Callable[[str], bool], *, on_columns: bool
) -> Document:
    """The new document, with the old one's values for the fields that the new one says nothing about."""

    def completed(before: Document, after: Document) -> Document:
        return after | {f: value for f, value in before.items() if f not in after and unsaid(f)}

    document = completed(old, new)
    if on_columns and COLUMNS in new:
        columns = columns_by_folded_name(old)
        document[COLUMNS] = {
            name: completed(columns.get(name.casefold(), {}), column) for name, column in new[COLUMNS].items()
        }
    return document


def with_blanks_filled(old: Document, new: Document) -> Document:
    """The new document, with the columns and values that `blanked` counts put back."""

    def filled(before: Document, after: Document) -> Document:
        return after | {
            field: value | after.get(field, {}) if isinstance(value, dict) else value
            for field, value in before.items()
            if _size(value) > _size(after.get(field))
        }

    document, columns = filled(old, new), columns_by_folded_name(old)
    if COLUMNS in document:
        spelt = {name.casefold(): name for name in new.get(COLUMNS, ())}
        document[COLUMNS] = {
            name: filled(columns.get(name.casefold(), {}), column)
            for name, column in document[COLUMNS].items()
            if spelt.get(name.casefold(), name) == name
        }
    return document


def with_warehouse_of(old: Document, new: Document, commented: Callable[[str], bool]) -> Document:
    """Complete a document that was made without reading the warehouse, which column types come from.

    The old document's typed columns stay, in their order. So does the description of each column, or of the
    asset under the name "", that `commented` identifies as a warehouse comment.
    """
    documented = {name.casefold(): (name, column) for name, column in new.get(COLUMNS, {}).items()}
    columns, unseen = {}, False
    for name, before in old.get(COLUMNS, {}).items():
        if "type" in before:
            spelt, after = documented.pop(name.casefold(), (name, {}))
            unseen = unseen or "type" not in after
            kept = ("type", "description") if commented(name) else ("type",)
            columns[spelt] = {field: before[field] for field in kept if field in before} | after
    if not unseen:
        return new
    comment = {"description": old["description"]} if "description" in old and commented("") else {}
    return comment | new | {COLUMNS: columns | dict(documented.values())}


def _changed_holders(old: Document, new: Document) -> Iterator[tuple[Document, Document]]:
    """The asset, and each column that both documents have and that differs."""
    yield old, new
    if COLUMNS in new and (columns := old.get(COLUMNS, {})) != new[COLUMNS]:
        now = columns_by_folded_name(new)
        for name, before in columns.items():
            if (after := now.get(name.casefold(), before)) != before:
                yield before, after


def columns_by_folded_name(document: Document) -> dict[str, Document]:
    return {name.casefold(): column for name, column in document.get(COLUMNS, {}).items()}


def _size(value: Any) -> int:
    return len(value) if isinstance(value, dict) else int(value is not None)
