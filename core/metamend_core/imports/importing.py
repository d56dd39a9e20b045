"""Importing files. Each batch of assets is locked, merged with what the files now say, and stored."""

from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto

from msgspec import Struct

from metamend_core.access import restrictions
from metamend_core.catalog.likeness import Rename, renamed_columns
from metamend_core.catalog.update import ingest_assets
from metamend_core.context import Context
from metamend_core.imports.merge import Merged, merge
from metamend_core.imports.renames import follow_renames
from metamend_core.model.assets import BUILT_IN, Asset
from metamend_core.model.documents import COLUMNS, Document, Path, leaves
from metamend_core.model.kept_values import path_key
from metamend_core.ports.listings import Listing, Outline
from metamend_core.suggestions.renames import Successor, suggest, with_renamed_columns
from metamend_core.sync import combine
from metamend_core.sync.copies import under_free_names

NewListings = Mapping[str, Listing | None]
"""What files now say about one asset, by origin. None means that the file no longer lists it."""


class ImportEffect(Enum):
    ADDED = auto()
    CHANGED = auto()
    GONE = auto()
    UNCHANGED = auto()
    FOREIGN = auto()
    """The asset belongs to a configured source, which leaves the file nothing to add."""


class ImportPlan(Struct, frozen=True):
    """What an import would do to one asset."""

    key: str
    news: NewListings
    before: Asset | None
    listings: Mapping[str, Listing]
    merged: Merged
    staying_in: str | None = None
    """The restricted domain that the import would take the asset out of."""

    @property
    def effect(self) -> ImportEffect:
        before, after = self.before, self.merged.asset
        if before and after.source != BUILT_IN and before.document == after.document:
            return ImportEffect.FOREIGN if any(self.news.values()) else ImportEffect.UNCHANGED
        if before is None or before.gone != after.gone:
            return ImportEffect.GONE if after.gone else ImportEffect.ADDED
        return ImportEffect.UNCHANGED if before.document == after.document else ImportEffect.CHANGED

    @property
    def holding_on(self) -> list[str]:
        """The other files that still give the asset, or a column or a value, that a file has dropped."""
        kept = self.merged.listings
        if len(self.listings) < 2 or self.merged.asset.gone:
            return []
        found: dict[str, None] = {}
        for origin in self.news.keys() & self.listings.keys():
            if origin not in kept:
                return [*kept]
            dropped = _paths(self.listings[origin].unpack()) - _paths(kept[origin])
            dropped &= _paths(self.merged.asset.document) if dropped else set()
            found |= {other: None for other, said in kept.items() if dropped and dropped & _paths(said)}
        return [*found]


def _paths(document: Document) -> set[Path]:
    """Return the paths of a document's columns and values, in lower case."""
    paths = [*(path for path, _ in leaves(document)), *((COLUMNS, c) for c in document.get(COLUMNS, ()))]
    return {tuple(map(str.casefold, path)) for path in paths}


def origins(cx: Context) -> list[str]:
    return cx.db.listings.origins()


def outlines(cx: Context, origin: str) -> dict[str, Outline]:
    return cx.db.listings.outlines(origin)


def listings_of(cx: Context, keys: Sequence[str]) -> dict[str, dict[str, Listing]]:
    """What each file last said about the assets with these name keys, by key and origin."""
    return cx.db.listings.by_key(keys)


def import_batch(
    cx: Context, batch: Mapping[str, NewListings], *, by: str, renames: Sequence[Rename] = ()
) -> list[ImportPlan]:
    """Merge new listings into the assets with these name keys. Returns the plans as carried out."""
    found = _locked(cx, list(batch))
    plans = [_plan(cx, key, news, *found[key]) for key, news in batch.items()]
    new = [p.merged.asset for p in plans if p.before is None]
    under_free_names(cx, [p.merged.asset for p in plans if p.before is None and found[p.key][0]])
    versions = [(p.before, p.merged.asset) for p in plans if p.before and _differ(p.before, p.merged.asset)]
    restrictions.withdraw_moves(cx, [p.before for p in plans if p.before and _changes_domain(cx, p)])
    added = iter(ingest_assets(cx, new, versions, by=by))
    put: dict[tuple[int, str], Listing] = {}
    removed: list[tuple[int, str]] = []
    for p in plans:
        asset_id = (p.before or next(added)).id
        kept = p.merged.listings
        for origin, said in p.news.items():
            if said and origin in kept:
                put[asset_id, origin] = said
        removed += [(asset_id, origin) for origin in p.listings if origin not in kept]
    cx.db.listings.put(put)
    cx.db.listings.remove(removed)
    follow_renames(cx, renames)
    suggest(cx, [each for p in plans if len(p.listings) > 1 for each in _beside_old_columns(cx, p)])
    return plans


def _beside_old_columns(cx: Context, plan: ImportPlan) -> Iterator[Successor]:
    """Find the columns that a file has renamed, while another file still lists them under their old names."""
    kept = plan.merged.listings
    for origin in plan.news.keys() & plan.listings.keys() & kept.keys():
        if plan.before and (columns := renamed_columns(plan.listings[origin].unpack(), kept[origin])):
            asset = cx.db.assets.get(plan.before.id)
            if staying := {
                old: new for old, new in columns.items() if old in asset.document.get(COLUMNS, ())
            }:
                yield with_renamed_columns(asset, asset, staying)


def _locked(cx: Context, keys: Sequence[str]) -> dict[str, tuple[Asset | None, Mapping[str, Listing]]]:
    assets = cx.db.assets.by_key(keys, lock=True)
    listings = cx.db.listings.of([asset.id for asset in assets.values()])
    found = {key: (asset, listings.get(asset.id, {})) for key, asset in assets.items()}
    return {key: found.get(key, (None, {})) for key in keys}


def _plan(
    cx: Context, key: str, news: NewListings, asset: Asset | None, listings: Mapping[str, Listing]
) -> ImportPlan:
    said = {origin: listing.unpack(asset.document if asset else None) for origin, listing in listings.items()}
    says: dict[str, Document | None] = dict.fromkeys(news)
    for origin, new in news.items():
        if new:
            says[origin] = (
                new.unpack_after(listings[origin], said[origin]) if origin in said else new.unpack()
            )
    if asset and asset.source != BUILT_IN:
        filled = _fill_gaps(cx, asset, said, says)
        return ImportPlan(
            key, news, asset, listings, filled, restrictions.staying_in(cx.org, asset, filled.asset)
        )
    merged, domain_of = merge(asset, said, says, cx.fields), cx.org.restricted_domain_key
    if asset and asset.proposed and domain_of(asset.document) not in (None, domain_of(merged.asset.document)):
        # Taking over a restricted placeholder would show its tasks to outsiders, so make a new asset instead.
        return _plan(cx, key, news, None, {})
    return ImportPlan(
        key, news, asset, listings, merged, restrictions.staying_in(cx.org, asset, merged.asset)
    )


def _fill_gaps(
    cx: Context, asset: Asset, said: Mapping[str, Document], says: Mapping[str, Document | None]
) -> Merged:
    """Merge files into a source's asset. They add only the values that the source lacks."""
    if asset.gone:
        return Merged(asset, dict(said))
    now = {origin: document for origin, document in said.items() if origin not in says}
    now |= {origin: document for origin, document in says.items() if document is not None}
    changes = (event.change for event in cx.db.events.applied_to([asset.id]) if event.change)
    approved = {path_key(edit.path): edit for change in changes for edit in change.edits}
    return Merged(combine.with_files(asset, said.values(), now.values(), approved), now)


def _changes_domain(cx: Context, plan: ImportPlan) -> bool:
    """Whether a file gives a restricted asset another domain than that file gave it before."""
    if not (plan.before and cx.org.restriction(plan.before.document)):
        return False

    def domain(listing: Listing | None) -> str:
        return str(listing.unpack().get("domain", "")).casefold() if listing else ""

    return any(domain(said) != domain(plan.listings.get(origin)) for origin, said in plan.news.items())


def _differ(before: Asset, after: Asset) -> bool:
    """Whether two versions differ, counting the order of columns, which dict equality ignores."""
    return before != after or [*before.document.get(COLUMNS, ())] != [*after.document.get(COLUMNS, ())]
