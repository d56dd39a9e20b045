"""What a sync leaves out: excluded assets, and all date shards but the one that stands for them.

That one gives the folded asset its values and takes its writes, for as long as the source has it.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence

import msgspec
from more_itertools import constrained_batches
from msgspec import Struct
from msgspec.structs import replace

from metamend_core.catalog import shards
from metamend_core.catalog.update import ingest_assets
from metamend_core.context import Context
from metamend_core.model.assets import Asset, name_key
from metamend_core.model.changes import Change
from metamend_core.model.documents import Document, kind_of, leaves
from metamend_core.policy.policy import Policy
from metamend_core.ports.source import Record
from metamend_core.sync.refresh import being_written


class Sieve:
    """Sorts the records of one scan. Dated tables wait for its end, when all shards of a name are known."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self.excluded = 0
        self._dated: dict[str, list[bytes]] = {}
        """By the name key of the asset that they may be folded into. Encoded, as there may be very many."""

    def passing(self, records: Iterable[Record]) -> list[Record]:
        """Return the records to store now."""
        passed = []
        for record in records:
            name = str(record.document.get("name") or "")
            if self._policy.excludes(name, kind_of(record.document)):
                self.excluded += 1
            elif folded := shards.folded_name(name):
                packed = bytes(memoryview(msgspec.json.encode(replace(record, raw=None))))
                self._dated.setdefault(name_key(folded), []).append(packed)
            else:
                passed.append(record)
        return passed

    def dated(self, size: int) -> Iterator[list[list[Record]]]:
        """Yield the held-back records, about `size` at a time, in groups that may be folded together."""
        for groups in constrained_batches(self._dated.values(), size, strict=False):
            yield [[msgspec.json.decode(packed, type=Record) for packed in group] for group in groups]


class Folding(Struct, frozen=True):
    records: list[Record]
    """The records to store: the folded asset's, and those of the tables that stay apart."""
    withdrawn: Collection[int] = ()
    """The ids of the shards that were assets of their own until now."""
    moved: tuple[int, str] | None = None
    """The folded asset's id and its new ref, if the shard that stood for it is gone."""


def fold(cx: Context, source: str, groups: Sequence[Sequence[Record]], *, complete: bool) -> list[Folding]:
    """Fold each group of dated tables of one name. `complete` says that the source has no others."""
    names = [str(shards.folded_name(group[0].document["name"])) for group in groups]
    spellings = [(name, f"{source}.{name}") for name in names]
    found = cx.db.assets.named([each for both in spellings for each in both])
    wholes = {name_key(asset.name): asset for asset in found if asset.source == source and not asset.gone}
    foldings = []
    for group, (name, prefixed) in zip(groups, spellings, strict=True):
        whole = wholes.get(name_key(name)) or wholes.get(name_key(prefixed))
        enough = whole or len(group) >= shards.FEWEST
        foldings.append(_fold(cx, source, group, name, whole, complete) if enough else Folding(list(group)))
    return foldings


def _fold(
    cx: Context, source: str, records: Sequence[Record], name: str, whole: Asset | None, complete: bool
) -> Folding:
    by_ref = {record.ref: record for record in records}
    stored = {str(asset.ref): asset for asset in cx.db.assets.referred(source, by_ref)}
    live = {ref: asset for ref, asset in stored.items() if not asset.gone and asset != whole}
    documents = {ref: record.document for ref, record in by_ref.items() if len(record.domains) < 2}
    if whole and whole.ref not in by_ref and not complete:
        documents = {str(whole.ref): whole.document | {"name": records[0].document["name"]}} | documents
    members = shards.foldable(cx.org, documents, {ref: asset.document for ref, asset in live.items()})
    if len(members) < (1 if whole else shards.FEWEST):
        return Folding(list(records))
    moved = None
    if whole is None:
        lead = max(
            members[::-1],
            key=lambda ref: (ref in live, _values(cx, live[ref].document) if ref in live else 0),
        )
    elif whole.ref in documents:
        lead = str(whole.ref)
    elif unknown := [ref for ref in members if ref not in stored]:
        moved = (whole.id, lead := unknown[-1])
    else:
        return Folding(list(records))
    # A shard that may hold an approved value of its own stays an asset, so that the value stays in sight.
    shown = whole.document if whole else live[lead].document if lead in live else documents[lead]
    folded = {ref for ref in members if ref not in live or not _adds_to(cx, live[ref], shown)} | {lead}
    kept = [record for ref, record in by_ref.items() if ref not in folded]
    if lead in by_ref:
        counts = [count for ref in folded if (count := by_ref[ref].queries) is not None] if complete else []
        document = by_ref[lead].document | {"name": name}
        kept.append(replace(by_ref[lead], document=document, queries=sum(counts) if counts else None))
    return Folding(kept, [live[ref].id for ref in folded - {lead} if ref in live], moved)


def move_to_shard(cx: Context, asset_id: int, ref: str) -> None:
    """Let another shard stand for a folded asset. Approved values that it lacks are reported as lost."""
    asset = cx.db.assets.lock(asset_id)
    cx.db.assets.save([(asset, replace(asset, ref=ref))])


def withdraw(cx: Context, source: str, asset_ids: Collection[int]) -> None:
    """Mark assets as gone, which keeps their values for a return. An approved change is written first."""
    assets, busy = cx.db.assets.several(asset_ids, lock=True), being_written(cx, *asset_ids)
    versions = [
        (asset, replace(asset, gone=True)) for asset in assets if not (asset.gone or asset.id in busy)
    ]
    ingest_assets(cx, [], versions, by=source)


def _values(cx: Context, document: Document) -> int:
    return sum(path[2 if len(path) > 2 else 0] in cx.fields for path, _ in leaves(document))


def _adds_to(cx: Context, shard: Asset, shown: Document) -> bool:
    edits = Change.between(shown, shard.document).edits
    return any(edit.new is not None and edit.field in cx.fields for edit in edits)
