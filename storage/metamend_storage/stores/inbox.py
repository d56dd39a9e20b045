"""The queries that list and count the tasks in a person's inbox."""

from collections.abc import Collection
from datetime import date, datetime
from functools import cache
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Double,
    Index,
    Select,
    Table,
    Text,
    bindparam,
    exists,
    func,
    literal_column,
    select,
)

from metamend_core.campaigns.model import DEPARTURES
from metamend_core.model.events import EventType
from metamend_core.model.tasks import OpenTask, Task
from metamend_core.ports.inbox import RESTING, HomeState, InboxFilter, InboxScope
from metamend_storage.db.sql import MAX_ID, Key, Store, metadata, shown, to_json, upsert
from metamend_storage.stores.campaigns import RUNNING_IDS, holds
from metamend_storage.stores.events import events
from metamend_storage.stores.tasks import inbox, tasks

# Each person's `HomeState`. The table keeps the name that it was released with.
home_states = Table(
    "desks",
    metadata,
    Column("user_id", Key, primary_key=True),
    Column("seen_at", Double, nullable=False),
    Column("body", Text, nullable=False),
    Index(None, "seen_at"),
)

_t, _i, _h = tasks.c, inbox.c, home_states.c
_Query = Select[*tuple[Any, ...]]
_IS_LIVE = _t.live_key.is_not(None)
_STILL_OPEN = _t.proposer.is_not(None) & _IS_LIVE
Index("ix_tasks_proposed_live", _t.proposer, _t.id, sqlite_where=_STILL_OPEN, postgresql_where=_STILL_OPEN)
# A literal, not a parameter: a planner uses a partial index only if it sees the value.
_JOINED = events.c.what == literal_column(f"'{EventType.JOINED.value}'")
Index("ix_events_joined", events.c.actor, events.c.task_id, sqlite_where=_JOINED, postgresql_where=_JOINED)
_HELD = exists().where(
    holds.c.asset_id == _i.asset_id,
    holds.c.task_id == _i.task_id,
    (holds.c.campaign_id == DEPARTURES) | (holds.c.campaign_id + 0).in_(RUNNING_IDS),
)
# Whether an inbox row is neither snoozed, nor wanted only by campaigns that are not running.
_AWAKE = (_i.snoozed_until.is_(None) | (_i.snoozed_until <= bindparam("today"))) & (
    _i.campaign_only.is_not(True) | _i.campaign_id.in_(RUNNING_IDS) | _HELD
)
_IN_CAMPAIGN = (
    select(_i.task_id)
    .where(_i.person == bindparam("person"), _i.kind == OpenTask.kind, _i.campaign_id.is_not(None), _AWAKE)
    .limit(1)
)
_LIMIT = bindparam("limit", type_=BigInteger)
_HOME_STATE = select(_h.body).where(_h.user_id == bindparam("user_id"))
_SAVE = upsert(
    lambda insert: (i := insert(home_states)).on_conflict_do_update(
        index_elements=["user_id"], set_={"seen_at": i.excluded.seen_at, "body": i.excluded.body}
    )
)
_WATCHING = select(_h.user_id).where(_h.seen_at >= bindparam("since"))
_WATCHING_AMONG = _WATCHING.where(_h.user_id.in_(bindparam("values", expanding=True)))


class _Shape(NamedTuple):
    """What decides the statements for a filter. All else is a parameter, so they are compiled once."""

    dialect: str
    proposed: bool
    live: bool
    resting: bool
    of_kind: bool
    on_asset: bool
    hiding: bool
    several: bool


class SqlInbox(Store):
    def page(
        self,
        handles: Collection[str],
        browse: InboxFilter,
        size: int,
        hidden: Collection[int] = (),
        today: date = date.max,
    ) -> list[Task]:
        end, values = (browse.page + 1) * size, _values(browse, hidden, today)
        lists = [
            (query, values | {"person": handle})
            for query in _pages(self._shape(browse, hidden))
            for handle in handles
        ]
        if len(lists) == 1:
            rows = self.run(lists[0][0], lists[0][1] | {"limit": size, "offset": end - size}).all()
        else:
            # Each list is in the order of an index, which one query over all of them would have to sort.
            leading = {
                row for query, its in lists for row in self.run(query, its | {"limit": end, "offset": 0})
            }
            rows = sorted(leading, reverse=browse.scope is InboxScope.PROPOSED)[end - size : end]
        ids = [row[-1] for row in rows]
        return sorted(self.transaction.tasks.several(ids), key=lambda task: ids.index(task.id))

    def count(
        self,
        handles: Collection[str],
        browse: InboxFilter,
        most: int | None = None,
        hidden: Collection[int] = (),
        today: date = date.max,
    ) -> int:
        several = len(handles) != 1
        values = _values(browse, hidden, today) | {"limit": MAX_ID if most is None else most}
        values["person"] = list(handles) if several else next(iter(handles))
        counts = _counts(self._shape(browse, hidden, several=several))
        return sum(int(self.run(count, values).scalar_one()) for count in counts)

    def _shape(self, browse: InboxFilter, hidden: Collection[int], *, several: bool = False) -> _Shape:
        return _Shape(
            self.dialect,
            proposed=browse.scope is InboxScope.PROPOSED,
            live=browse.live,
            resting=browse.kind == RESTING,
            of_kind=browse.kind not in ("", RESTING),
            on_asset=browse.asset_id is not None,
            hiding=bool(hidden),
            several=several,
        )

    def any_in_campaign(self, handle: str, today: date) -> bool:
        return self.run(_IN_CAMPAIGN, {"person": handle, "today": today.isoformat()}).first() is not None

    def home_state(self, user_id: str) -> HomeState | None:
        body = self.run(_HOME_STATE, {"user_id": user_id}).scalar()
        return msgspec.json.decode(body, type=HomeState) if body else None

    def save(self, home_state: HomeState) -> None:
        self.run(
            _SAVE,
            {
                "user_id": home_state.user_id,
                "seen_at": home_state.seen_at.timestamp(),
                "body": to_json(home_state),
            },
        )

    def watching(self, since: datetime, among: Collection[str] | None = None) -> list[str]:
        if among is None:
            return list(self.run(_WATCHING, {"since": since.timestamp()}).scalars())
        return [row[0] for row in self.rows_for(_WATCHING_AMONG, list(among), since=since.timestamp())]


def _values(browse: InboxFilter, hidden: Collection[int], today: date) -> dict[str, Any]:
    return {
        "kind": browse.kind,
        "asset": browse.asset_id,
        "today": today.isoformat(),
        "hidden": to_json(hidden),
    }


@cache
def _pages(shape: _Shape) -> list[_Query]:
    ordered = (
        query.order_by(*(each.desc() if shape.proposed else each for each in query.selected_columns))
        for query in _lists(shape)
    )
    return [query.limit(_LIMIT).offset(bindparam("offset", type_=BigInteger)) for query in ordered]


@cache
def _counts(shape: _Shape) -> list[_Query]:
    return [select(func.count()).select_from(query.limit(_LIMIT).subquery()) for query in _lists(shape)]


def _lists(shape: _Shape) -> list[_Query]:
    """Select the matching tasks as rows that end in the task's id, without reading any task's body."""
    queries = [_proposed(shape), _joined(shape)] if shape.proposed else [_waiting(shape)]
    if not shape.hiding:
        return queries
    task = tasks.alias().c
    in_sight = exists().where(shown(task.asset_id, shape.dialect))
    return [query.where(in_sight.where(task.id == [*query.selected_columns][-1])) for query in queries]


def _is_theirs(person: ColumnElement[Any], shape: _Shape) -> ColumnElement[bool]:
    return person.in_(bindparam("person", expanding=True)) if shape.several else person == bindparam("person")


def _proposed(shape: _Shape) -> _Query:
    chosen = select(_t.id).where(_t.proposer.is_not(None), _is_theirs(_t.proposer, shape))
    if shape.on_asset:
        chosen = chosen.where(_t.asset_id == bindparam("asset"))
    return chosen.where(_IS_LIVE) if shape.live else chosen


def _joined(shape: _Shape) -> _Query:
    """Select the tasks that these people joined by proposing what someone else already had."""
    chosen = select(events.c.task_id).join(tasks, _t.id == events.c.task_id).distinct()
    chosen = chosen.where(
        _JOINED, _is_theirs(events.c.actor, shape), ~_is_theirs(func.coalesce(_t.proposer, ""), shape)
    )
    if shape.on_asset:
        chosen = chosen.where(events.c.asset_id == bindparam("asset"))
    return chosen.where(_IS_LIVE) if shape.live else chosen


def _waiting(shape: _Shape) -> _Query:
    chosen = select(_i.kind, _i.task_id).where(
        _is_theirs(_i.person, shape), ~_AWAKE if shape.resting else _AWAKE
    )
    if shape.of_kind:
        chosen = chosen.where(_i.kind == bindparam("kind"))
    if shape.on_asset:
        chosen = chosen.where(
            _i.task_id.in_(select(_t.id).where(_t.asset_id == bindparam("asset"), _IS_LIVE))
        )
    return chosen.distinct() if shape.several else chosen
