"""Storing one batch of a scan. What a scan alone cannot prove is left for a fresh read of the asset."""

from collections.abc import Callable, Collection, Sequence
from datetime import datetime

from msgspec import Struct

from metamend_core.catalog.update import ingest_assets
from metamend_core.context import Context
from metamend_core.model.assets import Asset, name_key
from metamend_core.ports.source import Record
from metamend_core.sync import adopt, combine, overwrites
from metamend_core.sync.copies import copy_of, under_free_names, with_lineage_of
from metamend_core.sync.refresh import being_written


class ScanDiff(Struct, frozen=True):
    ids: dict[str, int]
    """The asset ids of the records that we know already, by ref."""
    news: list[Record]
    """The records that are new or differ from our copies."""
    rivals: list[int]
    """Assets whose name the source now gives to another. They may have been dropped or renamed."""
    shared: list[Record]
    """The new or changed records of tables that we know from a file or another source. Not in `news`."""


class Stored(Struct, frozen=True):
    added: list[Asset]
    changed: list[Asset]
    doubtful: list[int]
    """Assets to read again, because the batch may be older than a write, a webhook or a deletion."""


def diff_scan(cx: Context, source: str, records: Sequence[Record]) -> ScanDiff:
    """Compare records with our copies. It only reads, so a sync that finds nothing new blocks no writer."""
    by_ref = {record.ref: record for record in records}
    known = {str(asset.ref): asset for asset in cx.db.assets.referred(source, by_ref)}
    ids = {ref: asset.id for ref, asset in known.items()}
    matches = adopt.find_matches(cx, source, [*by_ref.values()], known)
    for match in matches:
        del by_ref[match.record.ref]
        ids[match.record.ref] = match.asset.id
    news, wanted = [], []
    for ref, record in by_ref.items():
        before = known.get(ref)
        if (copy := copy_of(cx.org, record, source, before)) != before:
            news.append(record)
            # An asset that was already given a prefix needs no check: its name is known to be taken.
            if not before or not name_key(before.name).startswith(name_key(copy.name)):
                wanted.append(copy.name)
    rivals = [a.id for a in cx.db.assets.named(wanted) if a.source == source and not a.gone]
    return ScanDiff(ids, news, rivals, [match.record for match in matches if not match.is_stored])


def store_scan(
    cx: Context, source: str, records: Sequence[Record], fresh_at: Callable[[int], datetime]
) -> Stored:
    """Store a batch of records, except for the assets on which the scan may be out of date.

    `fresh_at` gives a time for each asset id. The scan may not know of a later change, such as a webhook's.
    """
    known = {a.ref: a for a in cx.db.assets.referred(source, [r.ref for r in records], lock=True)}
    copies = [copy_of(cx.org, record, source, known.get(record.ref)) for record in records]
    doubtful = being_written(cx, *(asset.id for asset in known.values()))
    ingested = cx.db.events.last_ingested([asset.id for asset in known.values()])
    doubtful |= {asset_id for asset_id, at in ingested.items() if at > fresh_at(asset_id)}
    doubtful |= {copy.id for copy in copies if copy.id and known[copy.ref].gone}
    doubtful |= overwrites.contradicted(cx, [(known[copy.ref], copy) for copy in copies if copy.id])
    namesakes = _namesakes(cx, [copy for copy in copies if not copy.id])
    named = under_free_names(cx, [copy for copy in copies if copy.id not in doubtful])
    named += (with_lineage_of(copy, known[copy.ref]) for copy in copies if copy.id in doubtful)
    versions = [(known[copy.ref], copy) for copy in named if copy.id and copy != known[copy.ref]]
    added = ingest_assets(
        cx, [copy for copy in named if not copy.id], versions, by=source, namesakes=namesakes
    )
    return Stored(added, [after for _, after in versions if after.id not in doubtful], sorted(doubtful))


def mark_gone(cx: Context, source: str, asset_ids: Collection[int]) -> Stored:
    """Mark assets as gone. One with live tasks is returned as doubtful, to be read before its tasks close."""
    assets = [asset for asset in cx.db.assets.several(asset_ids, lock=True) if not asset.gone]
    assets = [asset for asset in assets if combine.is_listed_by(asset, source)]
    doubtful = {task.asset_id for task in cx.db.tasks.live_on([a.id for a in assets if a.source == source])}
    versions = [
        (asset, adopt.without_source(cx, asset, source)) for asset in assets if asset.id not in doubtful
    ]
    ingest_assets(cx, [], versions, by=source)
    return Stored([], [after for _, after in versions], sorted(doubtful))


def _namesakes(cx: Context, new: Sequence[Asset]) -> dict[str | None, Asset]:
    """Return the assets that have the names of these new ones, keyed by the new asset's ref.

    A table that is dropped and made again, or that a second source lists, gets a new ref. A restricted table
    of the same batch counts too, as two names may differ in letter case alone.
    """
    if not (cx.org.restricts or cx.policy.rules):
        return {}
    stored = cx.db.assets.by_key({name_key(asset.name) for asset in new})
    restricted = {name_key(asset.name): asset for asset in new if cx.org.restriction(asset.document)}
    for_open = stored | restricted
    pairs = ((a, (stored if cx.org.restriction(a.document) else for_open).get(name_key(a.name))) for a in new)
    return {asset.ref: other for asset, other in pairs if other}
