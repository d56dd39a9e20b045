"""Stores assets, their lineage, and what their documents mention."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

import msgspec
from msgspec.structs import replace
from sqlalchemy import (
    CTE,
    BigInteger,
    Boolean,
    Column,
    Double,
    Executable,
    ForeignKey,
    Index,
    Select,
    Table,
    Text,
    UniqueConstraint,
    bindparam,
    cast,
    column,
    delete,
    exists,
    func,
    or_,
    select,
    table,
    update,
)

from metamend_core.catalog.shards import folded_name
from metamend_core.glossary.terms import ALIAS, Alias, mentions_in
from metamend_core.model.assets import BUILT_IN, MERGED_INTO, Asset, AssetName, NoSuchAsset, name_key
from metamend_core.model.documents import UPSTREAM
from metamend_core.model.events import EventType
from metamend_core.model.fields import DATA_PRODUCT
from metamend_core.model.kept_values import UNWRITTEN, unwritten
from metamend_core.reports.coverage import summarise
from metamend_storage.db.bulk import BulkInsert, BulkUpdate
from metamend_storage.db.sql import (
    Id,
    Key,
    Store,
    metadata,
    moment,
    per_dialect,
    prefix_range,
    shown,
    to_json,
)
from metamend_storage.stores import text_stamps
from metamend_storage.stores.numbers import NumberedInsert

assets = Table(
    "assets",
    metadata,
    Column("id", Id, primary_key=True),
    Column("key", Key, nullable=False, unique=True),
    Column("name", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("ref", Key),
    Column("gone", Boolean, nullable=False),
    Column("summary", Text, nullable=False, comment="What a report needs of the document"),
    Column("hints", Text),
    # Text, because jsonb would reorder the columns.
    Column("document", Text, nullable=False),
    UniqueConstraint("source", "ref"),
)
# The upstream end is a name key, so lineage may name an asset before it is imported.
lineage = Table(
    "lineage",
    metadata,
    Column("upstream", Key, primary_key=True),
    Column("asset_id", Id, ForeignKey("assets.id"), primary_key=True),
    Index(None, "asset_id"),
    sqlite_with_rowid=False,
)
# What documents mention, so that a term and its uses are found without reading every column.
mentions = Table(
    "mentions",
    metadata,
    Column("field", Text, primary_key=True),
    Column("key", Key, primary_key=True),
    Column("asset_id", Id, ForeignKey("assets.id"), primary_key=True),
    sqlite_with_rowid=False,
)
# Apart from the assets, so that a new count rewrites no document and waits for no lock.
usage = Table(
    "usage",
    metadata,
    Column("asset_id", Id, ForeignKey("assets.id"), primary_key=True, autoincrement=False),
    Column("queries", BigInteger, nullable=False),
    Index(None, "queries"),
)


_a = assets.c
_VALUES: Any = bindparam("values", expanding=True)
_WHOLE = select(_a.id, _a.source, _a.ref, _a.gone, _a.hints, _a.document)


def _lockable(statement: Select[Any]) -> dict[bool, Select[Any]]:
    """Return a query without and with row locks. Locks are taken in id order, so batches cannot deadlock."""
    ordered = statement.order_by(_a.id)
    return {False: ordered, True: ordered.with_for_update(key_share=True)}


_ONE = _lockable(_WHOLE.where(_a.id == bindparam("id")))
_SEVERAL = _lockable(_WHOLE.where(_a.id.in_(_VALUES)))
_NAMED = _lockable(_WHOLE.add_columns(_a.key).where(_a.key.in_(_VALUES)))
_REFERRED = _lockable(_WHOLE.where(_a.source == bindparam("source"), _a.ref.in_(_VALUES)))
_AFTER = _lockable(_WHOLE.where(_a.id > bindparam("id"), ~_a.gone).limit(bindparam("limit")))
_ENDING = (
    select(_a.id, _a.name, _a.kind)
    .where(_a.key >= bindparam("low"), _a.key < bindparam("high"), ~_a.gone)
    .order_by(_a.key)
    .limit(bindparam("limit"))
)
# Not BETWEEN, in whose lower bound PostgreSQL takes no COLLATE.
_STARTING = ((_a.key >= bindparam(n)) & (_a.key <= bindparam(f"{n}_end")) for n in ("one", "other"))
_ANY_STARTING = select(or_(*(select(_a.id).where(each, ~_a.gone).exists() for each in _STARTING)))
_COUNT = per_dialect(lambda dialect: select(func.count()).where(~_a.gone, shown(_a.id, dialect)))
_ADD = NumberedInsert(assets)
_IDS = select(_a.key, _a.id).where(_a.key.in_(_VALUES))
_SAVE = update(assets).where(_a.id == bindparam("asset_id"))
_SAVE_CONTENTS = BulkUpdate(assets, "summary", "hints", "document")
_LINK = BulkInsert(lineage)
_UNLINK = delete(lineage).where(lineage.c.asset_id == bindparam("id"))


def _walk(dialect: str, start: Any, *columns: Any) -> CTE:
    """Build the walk downstream of a name key. Both databases go breadth first. UNION ends cycles."""
    built = select(_a.key, *columns).join_from(lineage, assets).correlate(_start)
    built = built.where(~_a.gone, _a.key != start, shown(_a.id, dialect))
    fed = built.where(lineage.c.upstream == start).cte(recursive=True, nesting=True)
    return fed.union(built.join(fed, lineage.c.upstream == fed.c.key))


def _downstream(dialect: str) -> Executable:
    fed = _walk(dialect, bindparam("key"), _a.id, _a.name, _a.kind)
    direct = exists().where(lineage.c.upstream == bindparam("key"), lineage.c.asset_id == fed.c.id)
    return select(~direct, fed.c.name, fed.c.id, fed.c.kind).limit(bindparam("limit"))


def _kinds_downstream(dialect: str) -> Executable:
    kind = select(_walk(dialect, _start.c.key, _a.kind).c.kind).limit(bindparam("limit")).subquery().c.kind
    kinds = select(cast((func.json_group_array if dialect == "sqlite" else func.json_agg)(kind), Text))
    return select(_start.c.id, kinds.scalar_subquery()).where(_start.c.id.in_(_VALUES))


_start = assets.alias("start")
_DOWNSTREAM = per_dialect(_downstream)
_KINDS_DOWNSTREAM = per_dialect(_kinds_downstream)

_m = mentions.c
_MENTIONED = (_m.field == bindparam("field"), _m.key == bindparam("key"))
_MENTION = BulkInsert(mentions)
_UNMENTION = delete(mentions).where(*_MENTIONED, _m.asset_id == bindparam("asset_id"))
_MENTIONING = (
    _WHOLE.join_from(mentions, assets)
    .where(*_MENTIONED, _m.asset_id > bindparam("after"))
    .order_by(_m.asset_id)
    .limit(bindparam("limit"))
)
_ALIASES = select(_m.asset_id, _a.name, _m.key).join_from(mentions, assets).where(_m.field == ALIAS)
_KINDS = select(_a.kind).where(~_a.gone).distinct()
_BUILT_IN_IDS = _IDS.where(_a.source.concat("") == BUILT_IN)

# Named here, since the events' store imports this one.
_e = table("events", column("asset_id"), column("what", Text), column("at", Double)).c
_WENT = select(_a.id).where(
    _a.gone,
    exists().where(_e.asset_id == _a.id, _e.what == EventType.GONE.value, _e.at >= bindparam("since")),
)
_ADDED_AT = (
    select(func.min(_e.at)).where(_e.asset_id == _a.id, _e.what == EventType.ADDED.value).scalar_subquery()
)
_CAME = select(_a.id, _ADDED_AT).where(~_a.gone, bindparam("since", type_=Double) < _ADDED_AT)

_QUERIES = select(usage).where(usage.c.asset_id.in_(_VALUES))
_MOST_QUERIED = (
    select(usage).where(usage.c.queries > 0).order_by(usage.c.queries.desc()).limit(bindparam("limit"))
)
_SAVE_QUERIES = BulkInsert(
    usage,
    lambda insert: insert.on_conflict_do_update(
        index_elements=["asset_id"], set_={"queries": insert.excluded.queries}
    ),
)


class SqlAssets(Store):
    def get(self, asset_id: int) -> Asset:
        asset = _asset(self.run(_ONE[False], {"id": asset_id}).first())
        return self.get(asset.hints[MERGED_INTO]) if MERGED_INTO in asset.hints else asset

    def lock(self, asset_id: int) -> Asset:
        asset = _asset(self.run(_ONE[True], {"id": asset_id}).first())
        return self.lock(asset.hints[MERGED_INTO]) if MERGED_INTO in asset.hints else asset

    def several(self, ids: Collection[int], *, lock: bool = False) -> list[Asset]:
        return [*map(_asset, self.rows_for(_SEVERAL[lock], sorted(ids)))]

    def named(self, names: Collection[str], *, lock: bool = False) -> list[Asset]:
        return [*self.by_key({*map(name_key, names)}, lock=lock).values()]

    def by_key(self, keys: Collection[str], *, lock: bool = False) -> dict[str, Asset]:
        return {row[-1]: _asset(row[:-1]) for row in self.rows_for(_NAMED[lock], list(keys))}

    def referred(self, source: str, refs: Collection[str], *, lock: bool = False) -> list[Asset]:
        return [*map(_asset, self.rows_for(_REFERRED[lock], list(refs), source=source))]

    def ending(self, text: str, limit: int) -> list[AssetName]:
        return [
            AssetName(*row) for row in self.run(_ENDING, {**prefix_range(name_key(text)), "limit": limit})
        ]

    def any_starting(self, one: str, other: str) -> bool:
        one, other = name_key(one).partition(".")[0], name_key(other).partition(".")[0]
        ranges = {
            "one": one,
            "one_end": f"{one}\U0010ffff",
            "other": other,
            "other_end": f"{other}\U0010ffff",
        }
        return bool(self.run(_ANY_STARTING, ranges).scalar())

    def after(self, asset_id: int, limit: int, *, lock: bool = False) -> list[Asset]:
        return [*map(_asset, self.run(_AFTER[lock], {"id": asset_id, "limit": limit}))]

    def count(self, hidden: Collection[int] = ()) -> int:
        return int(self.run(_COUNT, {"hidden": to_json(hidden)}).scalar_one())

    def kinds(self) -> set[str]:
        return set(self.run(_KINDS).scalars())

    def mentioning(self, field: str, key: str, limit: int, after: int = 0) -> list[Asset]:
        return [
            *map(_asset, self.run(_MENTIONING, {"field": field, "key": key, "after": after, "limit": limit}))
        ]

    def aliases(self) -> list[Alias]:
        return [Alias(*row) for row in self.run(_ALIASES)]

    def add(self, new: Sequence[Asset]) -> list[Asset]:
        if not new:
            return []
        ids = _ADD.run(self, [*map(_row, new)])
        added = [replace(asset, id=asset_id) for asset, asset_id in zip(new, ids, strict=True)]
        self._link(added)
        self._mark_for_search(added)
        _MENTION.run(self, _mention_rows((asset, _mentions(asset)) for asset in added))
        self.transaction.search.index(added=[a for a in added if not a.gone], removed=added)
        return added

    def save(self, versions: Sequence[tuple[Asset, Asset]]) -> None:
        # Setting an indexed column costs as much as changing it, and most versions differ only in contents.
        whole = {b.id: b for a, b in versions if _identity(a) != _identity(b)}
        self.run_each(_SAVE, [{"asset_id": key, **_row(after)} for key, after in whole.items()])
        _SAVE_CONTENTS.run(self, {b.id: _contents(b) for _, b in versions if b.id not in whole})
        rewired = [b for a, b in versions if a.document.get(UPSTREAM) != b.document.get(UPSTREAM)]
        self.run_each(_UNLINK, [{"id": asset.id} for asset in rewired])
        self._link(rewired)
        self._mark_for_search(
            [each for a, b in versions if a.gone != b.gone or a.document != b.document for each in (a, b)]
        )
        moved = [(after, _mentions(before), _mentions(after)) for before, after in versions]
        self.run_each(_UNMENTION, _mention_rows((asset, old - new) for asset, old, new in moved))
        _MENTION.run(self, _mention_rows((asset, new - old) for asset, old, new in moved))
        if renamed := [(a, b) for a, b in versions if _indexed(a) != _indexed(b)]:
            self.transaction.search.index(
                added=[b for _, b in renamed if not b.gone], removed=[a for a, _ in renamed]
            )

    def downstream(self, asset: Asset, limit: int, hidden: Collection[int] = ()) -> list[AssetName]:
        # Sending every hidden id can cost far more than the walk, so pass only those that the walk meets.
        met: list[int] = []
        key, size = name_key(asset.name), limit
        while True:
            rows = self.run(_DOWNSTREAM, {"key": key, "limit": size, "hidden": to_json(met)})
            if not any(row.id in hidden for row in rows[:limit]):
                return [AssetName(row.id, row.name, row.kind) for row in sorted(rows[:limit])]
            met += (row.id for row in rows if row.id in hidden)
            size *= 2

    def kinds_downstream(
        self, ids: Collection[int], limit: int, hidden: Collection[int] = ()
    ) -> dict[int, list[str]]:
        rows = self.rows_for(_KINDS_DOWNSTREAM[self.dialect], list(ids), limit=limit, hidden=to_json(hidden))
        return {asset_id: msgspec.json.decode(kinds or "[]") for asset_id, kinds in rows}

    def queries(self, ids: Collection[int]) -> dict[int, int]:
        return {row[0]: row[1] for row in self.rows_for(_QUERIES, list(ids))}

    def most_queried(self, limit: int) -> dict[int, int]:
        return {row[0]: row[1] for row in self.run(_MOST_QUERIED, {"limit": limit})}

    def save_queries(self, counts: Mapping[int, int]) -> None:
        # Write in id order, so that two transactions cannot deadlock.
        _SAVE_QUERIES.run(self, [{"asset_id": key, "queries": counts[key]} for key in sorted(counts)])

    def went_since(self, since: datetime) -> list[int]:
        return list(self.run(_WENT, {"since": since.timestamp()}).scalars())

    def came_after(self, since: datetime) -> dict[int, datetime]:
        return {row[0]: moment(row[1]) for row in self.run(_CAME, {"since": since.timestamp()})}

    def ids_of(self, keys: Collection[str]) -> dict[str, int]:
        return {row.key: row.id for row in self.rows_for(_BUILT_IN_IDS, list(keys))}

    def _mark_for_search(self, changed: Sequence[Asset]) -> None:
        """Have the text index read these again, and the datasets whose certification may have changed."""
        products = (asset.document for asset in changed if asset.kind == DATA_PRODUCT)
        datasets = {name_key(name) for product in products for name in product.get("datasets", ())}
        listed = [row.id for row in self.rows_for(_IDS, list(datasets))]
        text_stamps.touch(self, [*(asset.id for asset in changed), *listed])

    def _link(self, linked: Sequence[Asset]) -> None:
        edges = {
            (key, asset.id)
            for asset in linked
            for name in asset.document.get(UPSTREAM, ())
            for key in _upstream_keys(name)
        }
        _LINK.run(self, [{"upstream": key, "asset_id": asset_id} for key, asset_id in sorted(edges)])


def _upstream_keys(name: str) -> tuple[str, ...]:
    """What is built from a date shard is also built from the asset that stands for all of them."""
    folded = folded_name(name)
    return (name_key(name), name_key(folded)) if folded else (name_key(name),)


def _identity(asset: Asset) -> tuple[Any, ...]:
    return asset.name, asset.kind, asset.source, asset.ref, asset.gone


def _indexed(asset: Asset) -> tuple[Any, ...]:
    """Return the values whose change updates a search block.

    The domain is not indexed, but placements rely on the block's stamp to notice a move.
    """
    return asset.name, asset.kind, asset.title, asset.gone, asset.document.get("domain")


def _mentions(asset: Asset) -> set[tuple[str, str]]:
    if asset.gone:
        return set()
    found = mentions_in(asset.document)
    return found | {(UNWRITTEN, asset.source)} if unwritten(asset) else found


def _mention_rows(mentioned: Iterable[tuple[Asset, set[tuple[str, str]]]]) -> list[dict[str, Any]]:
    return [{"field": field, "key": key, "asset_id": a.id} for a, pairs in mentioned for field, key in pairs]


def _row(asset: Asset) -> dict[str, Any]:
    return {
        "key": name_key(asset.name),
        "name": asset.name,
        "kind": asset.kind,
        "source": asset.source,
        "ref": asset.ref,
        "gone": asset.gone,
        **_contents(asset),
    }


def _contents(asset: Asset) -> dict[str, Any]:
    return {
        "summary": to_json(summarise(asset.document)),
        "hints": to_json(asset.hints) if asset.hints else None,
        "document": to_json(asset.document),
    }


def _asset(row: Any) -> Asset:
    if row is None:
        raise NoSuchAsset
    asset_id, source, ref, gone, hints, document = row
    return Asset(
        id=asset_id,
        source=source,
        ref=ref,
        gone=bool(gone),
        hints=msgspec.json.decode(hints) if hints else {},
        document=msgspec.json.decode(document),
    )
