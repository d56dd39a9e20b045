"""The index of names lives in the database, and each process keeps a copy that it checks at every search."""

import secrets
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from weakref import WeakKeyDictionary

import msgspec
from more_itertools import map_reduce
from sqlalchemy import BigInteger, Column, Engine, LargeBinary, Table, bindparam, select, update

from metamend_core.catalog.search import Query
from metamend_core.model.assets import Asset, AssetName
from metamend_core.ports.search import NameMatch, SearchFilter, TextIndex
from metamend_storage.db.sql import Id, Store, StoreTransaction, metadata, upsert
from metamend_storage.stores.assets import SqlAssets
from metamend_storage.stores.search_blocks import SPAN, Block
from metamend_storage.stores.search_index import Index
from metamend_storage.stores.text_index import TextSnapshot, text_index_of

search_blocks = Table(
    "search_blocks",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    # Random, not counted, so that a write that was rolled back is never taken for a later one.
    Column("stamp", BigInteger, nullable=False),
    Column("body", LargeBinary, nullable=False),
)

_b = search_blocks.c
_STAMPS = select(_b.id, _b.stamp)
_BODIES = select(_b.id, _b.stamp, _b.body).where(_b.id.in_(bindparam("values", expanding=True)))
_ENSURE = upsert(lambda insert: insert(search_blocks).on_conflict_do_nothing())
_LOCK = select(_b.body).where(_b.id == bindparam("id")).with_for_update()
_SAVE = update(search_blocks).where(_b.id == bindparam("block_id"))
_block = msgspec.msgpack.Decoder(Block)
_copies: WeakKeyDictionary[Engine, tuple[dict[int, int], Index]] = WeakKeyDictionary()
_copying = threading.Lock()
"""Searches that arrive together load one copy, not one each."""


class SqlSearch(Store):
    def __init__(self, transaction: StoreTransaction) -> None:
        super().__init__(transaction)
        self.pending: dict[int, AssetName | None] = {}
        """By asset id, the changes that are not in the blocks yet. None is a removal."""

    def find(self, text: str, limit: int, where: SearchFilter | None = None) -> list[AssetName]:
        return self._current().find(Query(text), limit, where, SqlAssets(self.transaction))

    def matches(
        self, text: str, limit: int, where: SearchFilter | None, merit: Mapping[int, float], *, typos: bool
    ) -> list[NameMatch]:
        assets = SqlAssets(self.transaction)
        return self._current().matches(Query(text), limit, where, assets, merit, typos=typos)

    def fitting(self, pattern: str, among: Iterable[int] | None = None) -> Iterator[AssetName]:
        return self._current().fitting(pattern, among)

    def text(self, where: SearchFilter | None) -> TextIndex:
        return TextSnapshot(text_index_of(self).for_search(self), self._current().asset, where)

    def catch_up(self) -> bool:
        return text_index_of(self).catch_up(self)

    def index(self, *, added: Sequence[Asset], removed: Sequence[Asset]) -> None:
        self.pending |= dict.fromkeys(asset.id for asset in removed)
        self.pending |= {a.id: AssetName(a.id, a.name, a.kind, a.title) for a in added}

    def flush(self) -> None:
        """Rewrite the blocks. Writers take turns at a block, so this is left to the end of a transaction."""
        pending, self.pending = self.pending, {}
        # Lock blocks in order, so that two batches cannot deadlock.
        for number, ids in sorted(map_reduce(pending, lambda asset_id: asset_id // SPAN).items()):
            block = self._lock(number)
            block.remove(ids)
            block.add([*filter(None, map(pending.get, ids))])
            self.run(_SAVE, {"block_id": number, **_row(block)})

    def _lock(self, number: int) -> Block:
        if (body := self.run(_LOCK, {"id": number}).scalar()) is None:
            self.run(_ENSURE, {"id": number, **_row(Block())})
            body = self.run(_LOCK, {"id": number}).scalar_one()
        return _block.decode(body)

    def _current(self) -> Index:
        self.flush()
        stamps = {row.id: row.stamp for row in self.run(_STAMPS)}
        with _copying:
            held, index = _copies.get(self.connection.engine) or ({}, Index({}))
            if stamps != held:
                blocks = {number: index.blocks[number] for number, _ in stamps.items() & held.items()}
                for number, stamp, body in self.rows_for(_BODIES, list(stamps.keys() - blocks.keys())):
                    stamps[number], blocks[number] = stamp, _block.decode(body)
                    blocks[number].share_kinds()
                index = Index(blocks)
                _copies[self.connection.engine] = stamps, index
        return index


def _row(block: Block) -> dict[str, int | bytes]:
    return {"stamp": secrets.randbits(63), "body": msgspec.msgpack.encode(block)}
