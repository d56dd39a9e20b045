"""Missing values: what an open task asks for, and whether a document has it."""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Any

from msgspec import Struct

from metamend_core.model.documents import COLUMNS, Document, members, path_to, value_at
from metamend_core.model.fields import Fields

DEPENDENCY = "need:upstream/"
"""The start of the fingerprint of a need to stop depending on something deprecated."""
CONFIRM = "confirm/"
"""The start of the fingerprint of a need to confirm a value."""
_PLACEHOLDERS = frozenset(
    {"", "tbd", "tba", "tbc", "todo", "na", "none", "null", "unknown", "fixme", "xxx", "placeholder"}
    | {"nodescription", "description", "tobedefined", "tobedetermined", "tobedone", "comingsoon"}
    | {"nil", "nan", "wip", "notavailable", "notapplicable", "undocumented", "loremipsum", "adddescription"}
    | {"descriptionhere", "descriptiongoeshere", "nodescriptionavailable", "nodescriptionprovided"}
)
_REMINDER = re.compile(r"\W*(?:(?i:tbd|todo|fixme)\s*[:(]|(?:TBD|TODO|FIXME)\b)")
"""Matches "TODO: ask Ann". It needs the colon or capitals, so "todo items" is a real description."""
FAILED_FORMULA = re.compile(r"#(?:REF!|VALUE!|NAME\?|DIV/0!|NUM!|ERROR!|SPILL!|CALC!)")


def is_meaningful(value: Any) -> bool:
    """Whether a value is real content, and not empty or a placeholder such as "TBD", "n/a" or "-"."""
    if isinstance(value, str):
        return len(value) > 40 or not _is_placeholder(value)
    return bool(value)


@lru_cache(maxsize=16_384)
def _is_placeholder(text: str) -> bool:
    """Cached, since a catalog's columns repeat their short descriptions."""
    return bool(
        "".join(filter(str.isalnum, text.casefold())) in _PLACEHOLDERS
        or _REMINDER.match(text)
        or FAILED_FORMULA.fullmatch(text)
    )


class Need(Struct, frozen=True, omit_defaults=True, dict=True):
    """A value that is asked for: one field of an asset, of one column, or of every column."""

    field: str
    column: str | None = None
    every_column: bool = False
    inadequate: Any = None
    """The value that was there when someone asked for a better one. It does not satisfy the need."""
    deprecated_asset: int = 0
    deprecated_column: str | None = None
    """The asset, by id, or its column, on which the task's asset should stop depending."""
    confirm: bool = False
    """Whether it asks if the value is still right. Only a person's answer meets that."""

    @cached_property
    def fingerprint(self) -> str:
        """A key that is equal for two needs of the same field and column, used to find duplicates."""
        if self.deprecated_asset:
            return f"{DEPENDENCY}{self.deprecated_asset}/{self.deprecated_column or ''}"
        suffix = "*" if self.every_column else "" if self.column is None else f"/{self.column.casefold()}"
        return f"{CONFIRM * self.confirm}need:{self.field}{suffix}"

    @cached_property
    def is_value(self) -> bool:
        """Whether a value in the document meets it. Test results and lineage decide the others."""
        return not self.deprecated_asset and self != PASSING_TESTS

    def plural(self, fields: Fields) -> str:
        """The plural noun for what is missing, such as "tiers" or "column descriptions"."""
        return f"{'column ' if self.every_column else ''}{fields[self.field].nouns}"

    def held_by(self, document: Document, column: str | None) -> Any:
        value = (
            document.get(self.field) if column is None else value_at(document, path_to(self.field, column))
        )
        return sorted(members(document, self.field, column)) if isinstance(value, dict) else value

    def missing_in(self, document: Document) -> Iterator[str | None]:
        """The columns that still lack a value. None is the asset itself."""
        if self.confirm:
            return
        for column in document.get(COLUMNS, ()) if self.every_column else (self.column,):
            value = self.held_by(document, column)
            if not is_meaningful(value) or value == self.inadequate:
                yield column

    def is_met_by(self, document: Document) -> bool:
        return self.is_value and not self.confirm and not any(True for _ in self.missing_in(document))


PASSING_TESTS = Need("tests")
"""The need of an incident. It names no field, so no document ever satisfies it."""
