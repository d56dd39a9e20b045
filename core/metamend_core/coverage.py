"""How much of the catalog is filled in."""

from collections.abc import Iterable

from msgspec import Struct

from metamend_core.documents import COLUMNS, Document
from metamend_core.fields import Fields, Holds
from metamend_core.needs import Need, says_something

_FIELDS = Fields(tiers={})
MEASURES = {
    need.plural(_FIELDS): need
    for field in _FIELDS
    # An asset without tags or terms may well be complete.
    if field.in_sources and field.holds is not Holds.LABEL
    for need in (Need(field.name), Need(field.name, every_column=True))
    if field.on_columns or not need.every_column
}


class Summary(Struct, frozen=True, array_like=True):
    """Stored beside each document, so that a report reads no columns. The policy has no part in it."""

    domain: str | None
    owners: tuple[str, ...]
    columns: int
    filled: tuple[int, ...]
    """For each of `MEASURES`. Changing those takes a migration that summarises anew."""


def summarise(document: Document) -> Summary:
    columns = document.get(COLUMNS, {}).values()
    filled = tuple(
        sum(says_something(held[need.field]) for held in holders if need.field in held)
        for need in MEASURES.values()
        for holders in [columns if need.every_column else (document,)]
    )
    domain = document.get("domain")
    return Summary(str(domain) if domain else None, tuple(document.get("owners", ())), len(columns), filled)


class Share(Struct, frozen=True):
    filled: int
    of: int

    @property
    def percent(self) -> str:
        """Rounded down, so that 100% means all."""
        if not self.of:
            return "–"
        return "<1%" if 0 < 100 * self.filled < self.of else f"{100 * self.filled // self.of}%"


class Coverage(Struct, frozen=True):
    name: str
    assets: int
    unreachable: int
    """Assets with no owner whom Metamend can reach, those without any owner included."""
    shares: dict[str, Share]


class Tally:
    def __init__(self) -> None:
        self._assets = self._unreachable = self._columns = 0
        self._filled = [0] * len(MEASURES)

    def add(self, summary: Summary, times: int, *, reachable: bool) -> None:
        self._assets += times
        self._unreachable += 0 if reachable else times
        self._columns += times * summary.columns
        for index, filled in enumerate(summary.filled):
            self._filled[index] += times * filled

    def coverage(self, name: str) -> Coverage:
        shares = {
            measure: Share(filled, self._columns if need.every_column else self._assets)
            for (measure, need), filled in zip(MEASURES.items(), self._filled, strict=True)
        }
        return Coverage(name, self._assets, self._unreachable, shares)


def combined(name: str, parts: Iterable[Coverage]) -> Coverage:
    rows = list(parts)
    shares = {
        m: Share(sum(row.shares[m].filled for row in rows), sum(row.shares[m].of for row in rows))
        for m in MEASURES
    }
    return Coverage(name, sum(row.assets for row in rows), sum(row.unreachable for row in rows), shares)


def at_most(count: int, rows: list[Coverage]) -> list[Coverage]:
    """The last row stands for all that do not fit."""
    if len(rows) <= count:
        return rows
    rest = rows[count - 1 :]
    return [*rows[: count - 1], combined(f"({len(rest):,} others)", rest)]
