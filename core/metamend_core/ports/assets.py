"""The stores of assets, and of the labels that each source knows."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Protocol

from metamend_core.glossary.terms import Alias
from metamend_core.model.assets import Asset, AssetName
from metamend_core.ports.source import Label
from metamend_core.ports.visibility import unfiltered, unrestricted_only


class Assets(Protocol):
    """The store of assets. Lock an asset before writing it or its tasks, which serialises the writers."""

    def get(self, asset_id: int) -> Asset: ...

    def lock(self, asset_id: int) -> Asset:
        """Read an asset, and lock it until the transaction ends."""

    def several(self, ids: Collection[int], *, lock: bool = False) -> list[Asset]:
        """Read assets by id."""

    def named(self, names: Collection[str], *, lock: bool = False) -> list[Asset]:
        """Find assets by full name, ignoring letter case. Gone assets are included."""

    @unrestricted_only
    def by_key(self, keys: Collection[str], *, lock: bool = False) -> dict[str, Asset]:
        """Like `named`, for a caller that has the name keys."""

    def referred(self, source: str, refs: Collection[str], *, lock: bool = False) -> list[Asset]:
        """Find assets by their identifier in the source. Gone assets are included."""

    def ending(self, text: str, limit: int) -> list[AssetName]:
        """Find assets whose dotted name ends in these parts. An exact match comes first."""

    @unfiltered("It only saves filtered reads that would find nothing, and is never shown.")
    def any_starting(self, one: str, other: str) -> bool:
        """Whether the last part of any asset's name starts with the last part of either of these."""

    def after(self, asset_id: int, limit: int, *, lock: bool = False) -> list[Asset]:
        """Return the next page of assets after this id, leaving out gone ones."""

    def count(self, hidden: Collection[int] = ()) -> int: ...

    @unfiltered("A kind, such as table, belongs to no one asset.")
    def kinds(self) -> set[str]: ...

    def mentioning(self, field: str, key: str, limit: int, after: int = 0) -> list[Asset]:
        """Page by id through the assets, not gone, that have this key in `terms.mentions_in`."""

    def aliases(self) -> list[Alias]:
        """Return every name, synonym and acronym of every glossary term."""

    @unfiltered("It returns what it was given.")
    def add(self, assets: Sequence[Asset]) -> list[Asset]:
        """Insert assets, and return them with their ids."""

    def save(self, versions: Sequence[tuple[Asset, Asset]]) -> None:
        """Update assets, given as (before, after) pairs."""

    def downstream(self, asset: Asset, limit: int, hidden: Collection[int] = ()) -> list[AssetName]:
        """Return the assets built from this one, nearest first. Lineage is not followed through `hidden`."""

    def kinds_downstream(
        self, ids: Collection[int], limit: int, hidden: Collection[int] = ()
    ) -> dict[int, list[str]]:
        """For each of these assets, return the kind of every asset that `downstream` would find."""

    @unfiltered("The caller has these ids from a filtered read.")
    def queries(self, ids: Collection[int]) -> dict[int, int]:
        """Return how often these assets are queried. Those without a known count are left out."""

    @unfiltered("It names no asset, and only orders those from a filtered read.")
    def most_queried(self, limit: int) -> dict[int, int]:
        """Return the highest query counts above 0, by asset id. Gone assets are included."""

    def save_queries(self, counts: Mapping[int, int]) -> None:
        """Store query counts by asset id. It needs no lock on the assets."""

    @unrestricted_only
    def went_since(self, since: datetime) -> list[int]:
        """Return the ids of the assets that went at or after this time, and are still gone."""

    @unrestricted_only
    def came_after(self, since: datetime) -> dict[int, datetime]:
        """Return when each asset was added, for those that were added after this time and are not gone."""

    @unrestricted_only
    def ids_of(self, keys: Collection[str]) -> dict[str, int]:
        """Return the ids of the built-in assets with these name keys."""


class Labels(Protocol):
    """The store of each source's known labels: tags, terms, tiers and possible owners."""

    def ending(self, source: str, field: str, text: str) -> list[Label]:
        """Find labels whose dotted name ends in these parts, ignoring letter case."""

    def of(self, source: str, field: str) -> list[Label]:
        """Return all of a source's labels for one field."""

    def learn(self, source: str, labels: Iterable[Label]) -> None:
        """Add the labels that are new. A known label keeps its stored spelling."""

    def forget(self, source: str, labels: Iterable[Label]) -> None: ...

    def replace(self, source: str, labels: Iterable[Label]) -> None:
        """Replace all of a source's labels."""
