"""The database as one viewer sees it: without the assets of the restricted domains that they are outside.

Whatever a store returns is sifted by its type, so a store or a query that is added later is covered too.
Only a method that counts, or that stops at a limit, needs a line of its own here.
"""

from collections.abc import Callable, Collection, Iterator
from functools import cached_property, partial
from typing import Any, TypeVar

from msgspec import Struct

from metamend_core.assets import Asset, AssetName, NoSuchAsset
from metamend_core.campaigns import Campaign
from metamend_core.documents import Document
from metamend_core.org import Org
from metamend_core.ports.database import Transaction
from metamend_core.ports.search import Wanted
from metamend_core.tasks import Task

T = TypeVar("T")
_UNVEILED = frozenset({"people", "outbox", "memos", "tokens", "attempt"})
_WRITES = frozenset({"add", "save"})


class Veil:
    """It lasts for one transaction."""

    def __init__(self, db: Transaction, org: Org, domains: frozenset[str]) -> None:
        self.domains = domains
        """Those that are hidden, in lower case."""
        self._db = db
        self._org = org
        self._seen: set[int] = set()
        """Whoever signs the move of an asset out of their own sight is still told how that went."""

    @cached_property
    def ids(self) -> frozenset[int]:
        return self._db.placements.within(self.domains, self._org.placer)

    def hides(self, document: Document) -> bool:
        return self._org.restricted_place(document) in self.domains

    def shows(self, thing: Any) -> bool:
        if isinstance(thing, Asset):
            if not self.hides(thing.document):
                self._seen.add(thing.id)
            return thing.id in self._seen
        if isinstance(thing, Campaign):
            return self._shows_campaign(thing)
        asset_id = thing.id if isinstance(thing, AssetName) else getattr(thing, "asset_id", None)
        return asset_id is None or asset_id in self._seen or asset_id not in self.ids

    def sift(self, found: Any) -> Any:
        if isinstance(found, Struct):
            return found if self.shows(found) else None
        if isinstance(found, list):
            return [*filter(self.shows, found)]
        return filter(self.shows, found) if isinstance(found, Iterator) else found

    def enough(self, read: Callable[[int], list[T]], limit: int) -> list[T]:
        """A full page, since a short one would tell that something was left out."""
        size = limit
        while len(shown := self.sift(found := read(size))) < limit and len(found) >= size:
            size *= 4
        return list(shown[:limit])

    def _shows_campaign(self, campaign: Campaign) -> bool:
        """Even the name of a campaign over hidden assets alone would tell of them."""
        scope = campaign.scope
        if scope.domain.casefold() in self.domains or any(self.hides({"name": p}) for p in scope.patterns):
            return False
        progress = partial(self._db.campaigns.progress, campaign.id)
        return not (scope.patterns and progress() and not progress(self.ids))


class _Sifted:
    def __init__(self, store: Any, veil: Veil) -> None:
        self._store = store
        self._veil = veil

    def __getattr__(self, name: str) -> Any:
        method = getattr(self._store, name)
        return method if name in _WRITES else lambda *a, **k: self._veil.sift(method(*a, **k))


class _Assets(_Sifted):
    def get(self, asset_id: int) -> Asset:
        return self._shown(self._store.get(asset_id))

    def lock(self, asset_id: int) -> Asset:
        return self._shown(self._store.lock(asset_id))

    def ending(self, text: str, limit: int) -> list[AssetName]:
        return self._veil.enough(partial(self._store.ending, text), limit)

    def after(self, asset_id: int, limit: int, *, lock: bool = False) -> list[Asset]:
        return self._veil.enough(partial(self._store.after, asset_id, lock=lock), limit)

    def mentioning(self, field: str, key: str, limit: int, after: int = 0) -> list[Asset]:
        return self._veil.enough(partial(self._store.mentioning, field, key, after=after), limit)

    def count(self) -> int:
        return int(self._store.count(self._veil.ids))

    def downstream(self, asset: Asset, limit: int) -> list[AssetName]:
        return list(self._store.downstream(asset, limit, self._veil.ids))

    def _shown(self, asset: Asset) -> Asset:
        if not self._veil.shows(asset):
            raise NoSuchAsset
        return asset


class _Search(_Sifted):
    def find(self, text: str, limit: int, where: Wanted | None = None) -> list[AssetName]:
        hidden = self._veil.ids
        return list(self._store.find(text, limit, lambda a: a.id not in hidden and (not where or where(a))))


class _Tasks(_Sifted):
    def after(self, task_id: int, limit: int, *, waiting: bool) -> list[Task]:
        return self._veil.enough(partial(self._store.after, task_id, waiting=waiting), limit)


class _Inbox(_Sifted):
    def page(self, *args: Any, **kwargs: Any) -> Any:
        return self._store.page(*args, **kwargs, hidden=self._veil.ids)

    def count(self, *args: Any, **kwargs: Any) -> Any:
        return self._store.count(*args, **kwargs, hidden=self._veil.ids)


class _Campaigns(_Sifted):
    def progress(self, campaign_id: int) -> Any:
        return self._store.progress(campaign_id, self._veil.ids)

    def dismissed(self, campaign_id: int, limit: int) -> list[Task]:
        return self._veil.enough(partial(self._store.dismissed, campaign_id), limit)

    def dependents(self, asset_ids: Collection[int]) -> Any:
        return self._store.dependents(asset_ids, self._veil.ids)


_SPECIAL = {"assets": _Assets, "search": _Search, "tasks": _Tasks, "inbox": _Inbox, "campaigns": _Campaigns}


class Veiled:
    """Stands for a `Transaction`."""

    def __init__(self, db: Transaction, veil: Veil) -> None:
        self._db = db
        self._veil = veil

    def __getattr__(self, name: str) -> Any:
        store = getattr(self._db, name)
        return store if name in _UNVEILED else _SPECIAL.get(name, _Sifted)(store, self._veil)
