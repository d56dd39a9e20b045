from collections.abc import Collection
from datetime import datetime
from typing import Any

import msgspec
from sqlalchemy import Column, Double, Index, Select, Table, Text, bindparam, func, select

from metamend_core.ports.inbox import Browse, Desk, Scope
from metamend_core.tasks import OpenTask, Task
from metamend_storage.sql import Key, Store, metadata, to_json, upsert
from metamend_storage.stores.tasks import inbox, tasks

desks = Table(
    "desks",
    metadata,
    Column("user_id", Key, primary_key=True),
    Column("seen_at", Double, nullable=False),
    Column("body", Text, nullable=False),
    Index(None, "seen_at"),
)

_t, _i, _d = tasks.c, inbox.c, desks.c
_IS_LIVE = _t.live_key.is_not(None)
_STILL_OPEN = _t.proposer.is_not(None) & _IS_LIVE
Index("ix_tasks_proposed_live", _t.proposer, _t.id, sqlite_where=_STILL_OPEN, postgresql_where=_STILL_OPEN)
_IN_CAMPAIGN = (
    select(_i.task_id)
    .where(_i.person == bindparam("person"), _i.kind == OpenTask.kind)
    .where(select(_t.campaign_id).where(_t.id == _i.task_id).scalar_subquery().is_not(None))
    .limit(1)
)
_DESK = select(_d.body).where(_d.user_id == bindparam("user_id"))
_SAVE = upsert(
    lambda insert: (i := insert(desks)).on_conflict_do_update(
        index_elements=["user_id"], set_={"seen_at": i.excluded.seen_at, "body": i.excluded.body}
    )
)
_WATCHING = select(_d.user_id).where(_d.seen_at >= bindparam("since"))
_WATCHING_AMONG = _WATCHING.where(_d.user_id.in_(bindparam("values", expanding=True)))


class SqlInbox(Store):
    def page(self, handles: Collection[str], browse: Browse, size: int) -> list[Task]:
        order = (_t.id.desc(),) if browse.scope is Scope.PROPOSED else (_i.kind, _i.task_id)
        rows = self.run(_chosen(handles, browse).order_by(*order).limit(size).offset(browse.page * size))
        ids = [row[-1] for row in rows]
        return sorted(self.transaction.tasks.several(ids), key=lambda task: ids.index(task.id))

    def count(self, handles: Collection[str], browse: Browse) -> int:
        return int(
            self.run(select(func.count()).select_from(_chosen(handles, browse).subquery())).scalar_one()
        )

    def any_in_campaign(self, handle: str) -> bool:
        return self.run(_IN_CAMPAIGN, {"person": handle}).first() is not None

    def desk(self, user_id: str) -> Desk | None:
        body = self.run(_DESK, {"user_id": user_id}).scalar()
        return msgspec.json.decode(body, type=Desk) if body else None

    def save(self, desk: Desk) -> None:
        self.run(_SAVE, {"user_id": desk.user_id, "seen_at": desk.seen_at.timestamp(), "body": to_json(desk)})

    def watching(self, since: datetime, among: Collection[str] | None = None) -> list[str]:
        if among is None:
            return list(self.run(_WATCHING, {"since": since.timestamp()}).scalars())
        return [row[0] for row in self.rows_for(_WATCHING_AMONG, list(among), since=since.timestamp())]


def _chosen(handles: Collection[str], browse: Browse) -> Select[*tuple[Any, ...]]:
    """Rows that end in a task's id. No task's body is read for them."""
    on_asset = [] if browse.asset_id is None else [_t.asset_id == browse.asset_id]
    if browse.scope is Scope.PROPOSED:
        live = [_IS_LIVE] if browse.live else []
        return select(_t.id).where(_t.proposer.is_not(None), _t.proposer.in_(handles), *on_asset, *live)
    chosen = select(_i.kind, _i.task_id).where(_i.person.in_(handles))
    if browse.kind:
        chosen = chosen.where(_i.kind == browse.kind)
    if on_asset:
        chosen = chosen.where(_i.task_id.in_(select(_t.id).where(*on_asset, _IS_LIVE)))
    return chosen.distinct() if len(handles) > 1 else chosen
