"""The table of fields. Commands, forms, diffs, checks and campaigns all derive from it."""

from collections.abc import Iterator, Mapping
from enum import Enum, auto
from typing import Any

from msgspec import Struct

from metamend_core.documents import COLUMNS, Document
from metamend_core.refusals import Unclear, listed, quoted


class Holds(Enum):
    """What a field's values are, which settles how they are checked and shown."""

    TEXT = auto()
    CHOICE = auto()
    LABEL = auto()
    PRINCIPAL = auto()


class Field(Struct, frozen=True, kw_only=True):
    name: str
    """Its key in the document."""
    noun: str
    """What people call one value of it."""
    verb: str
    holds: Holds
    remove_verb: str | None = None
    """Set for a field that holds a set of values."""
    on_columns: bool = False
    choices: Mapping[str, str] = {}
    """Each allowed value, with its meaning."""
    limit: int = 200
    """The most characters in one value."""

    @property
    def many(self) -> bool:
        return self.remove_verb is not None

    def choose(self, typed: str) -> str:
        """The choice that is meant: `2`, `tier 2` and `Tier.Tier2` all mean Tier2."""
        for spelling in (typed, self.noun + typed, typed.rpartition(".")[2]):
            matches = [choice for choice in self.choices if _letters(choice) == _letters(spelling)]
            if typed in matches:
                return typed
            if len(matches) == 1:
                return matches[0]
        raise Unclear(
            f"{quoted(typed)} is not a {self.noun}. Use {listed(self.choices, 'or')}.",
            field=self.name,
            typed=typed,
            choices=list(self.choices),
        )


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


class Fields:
    """The fields of one installation."""

    def __init__(self, tiers: Mapping[str, str]) -> None:
        rows = (
            Field(
                name="description",
                noun="description",
                verb="describe",
                holds=Holds.TEXT,
                on_columns=True,
                limit=10_000,
            ),
            Field(
                name="tags", noun="tag", verb="tag", remove_verb="untag", holds=Holds.LABEL, on_columns=True
            ),
            Field(
                name="terms",
                noun="term",
                verb="term",
                remove_verb="unterm",
                holds=Holds.LABEL,
                on_columns=True,
            ),
            Field(name="owners", noun="owner", verb="owner", remove_verb="disown", holds=Holds.PRINCIPAL),
            Field(name="tier", noun="tier", verb="tier", holds=Holds.CHOICE, choices=tiers),
        )
        self._by_name = {row.name: row for row in rows}

    def __iter__(self) -> Iterator[Field]:
        return iter(self._by_name.values())

    def __getitem__(self, name: str) -> Field:
        return self._by_name[name]

    def __contains__(self, name: str) -> bool:
        return name in self._by_name

    def called(self, typed: str) -> Field:
        """The field that a person means by its name, its noun or its verb."""
        for field in self:
            if typed.casefold() in (field.name, field.noun, field.noun + "s", field.verb):
                return field
        nouns = [field.noun for field in self]
        raise Unclear(
            f"There is no field called {quoted(typed)}. Use {listed(nouns, 'or')}.",
            field="field",
            typed=typed,
            choices=nouns,
        )

    def spell_out(self, document: Document) -> Document:
        """The document as programs see it, with every field present even where it is empty."""

        def blanks(on_columns: bool) -> dict[str, Any]:
            return {f.name: {} if f.many else None for f in self if f.on_columns or not on_columns}

        whole = {"name": None, "kind": "table", **blanks(False), "domain": None, **document}
        whole.pop(COLUMNS, None)
        return whole | {
            COLUMNS: {name: blanks(True) | held for name, held in document.get(COLUMNS, {}).items()}
        }
