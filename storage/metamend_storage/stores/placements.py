"""Caches each asset's name, kind and domain in the process, a block of ids at a time.

A search block's stamp changes with the name, kind or domain of any asset in it, so one small query tells
which blocks to read again.
"""

import threading
from collections import defaultdict
from weakref import WeakKeyDictionary

import msgspec
from msgspec import Struct
from sqlalchemy import Engine, bindparam, select

from metamend_core.ports.placements import Placer
from metamend_core.reports.coverage import CoverageSummary
from metamend_storage.db.sql import Store
from metamend_storage.stores.assets import assets
from metamend_storage.stores.search import search_blocks
from metamend_storage.stores.search_blocks import SPAN

_a = assets.c
_STAMPS = select(search_blocks.c.id, search_blocks.c.stamp)
_BLOCK = select(_a.id, _a.name, _a.kind, _a.summary).where(
    _a.id >= bindparam("low"), _a.id < bindparam("high")
)
_summary = msgspec.json.Decoder(CoverageSummary).decode


class _Known(Struct):
    placer: Placer
    blocks: dict[tuple[int, int], dict[str, list[int]]] = {}
    """By number and stamp."""
    unions: dict[frozenset[str], frozenset[int]] = {}


_known: WeakKeyDictionary[Engine, _Known] = WeakKeyDictionary()
_reading = threading.Lock()


class SqlPlacements(Store):
    def within(self, domains: frozenset[str], placer: Placer) -> frozenset[int]:
        self.transaction.search.flush()
        stamps = {(row.id, row.stamp) for row in self.run(_STAMPS)}
        with _reading:
            known = _known.get(self.connection.engine)
            if known is None or known.placer != placer:
                known = _Known(placer)
            if known.blocks.keys() != stamps:
                old = known.blocks
                known = _Known(placer, {k: old[k] if k in old else self._read(k[0], placer) for k in stamps})
            _known[self.connection.engine] = known
            if domains not in known.unions:
                found = (block.get(place, ()) for block in known.blocks.values() for place in domains)
                known.unions[domains] = frozenset[int]().union(*found)
            return known.unions[domains]

    def _read(self, number: int, placer: Placer) -> dict[str, list[int]]:
        placed: defaultdict[str, list[int]] = defaultdict(list)
        for row in self.run(_BLOCK, {"low": number * SPAN, "high": (number + 1) * SPAN}):
            if place := placer.domain_of(
                {"name": row.name, "kind": row.kind, "domain": _summary(row.summary).domain}
            ):
                placed[place].append(row.id)
        return placed
