"""Stores tasks, and the inbox rows of those that are waiting."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Any

import msgspec
from msgspec.structs import replace
from sqlalchemy import (
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
    bindparam,
    delete,
    func,
    select,
    text,
    update,
)

from metamend_core.campaigns.model import schema_of
from metamend_core.model.needs import DEPENDENCY, Need
from metamend_core.model.tasks import (
    SUGGESTION,
    ChangeRequest,
    OpenTask,
    Status,
    Task,
    is_draft,
    suggestion_reason,
)
from metamend_storage.db.bulk import BulkInsert
from metamend_storage.db.sql import MAX_ID, Id, Key, LostRace, Store, metadata, to_json
from metamend_storage.stores.numbers import NumberedInsert

_LIVE = text("live_key IS NOT NULL")
APPLYING = text("status = 'applying'")
_ASKED = text("proposer IS NOT NULL")

# `body` is the task. The columns between `version` and it repeat what queries filter on.
tasks = Table(
    "tasks",
    metadata,
    Column("id", Id, primary_key=True),
    Column("version", Integer, nullable=False),
    Column("asset_id", Id, ForeignKey("assets.id"), nullable=False),
    Column("kind", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("live_key", Key, comment="The fingerprint, until the task is closed"),
    Column("proposer", Text),
    Column("fills", Text, comment="Of a live change request: the needs that it answers, as JSON"),
    Column("suggestion", Text, comment="Of a change that no person asked for: its kind"),
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
    Column("body", Text, nullable=False),
    Index("uq_tasks_live", "asset_id", "live_key", unique=True, sqlite_where=_LIVE, postgresql_where=_LIVE),
    Index("ix_tasks_live", "id", sqlite_where=_LIVE, postgresql_where=_LIVE),
    Index("ix_tasks_applying", "id", sqlite_where=APPLYING, postgresql_where=APPLYING),
    Index(None, "proposer", "id", sqlite_where=_ASKED, postgresql_where=_ASKED),
)
# Holds waiting tasks alone, so an inbox costs the same however long the history is. The columns after
# the key are those of an open task, so that thousands are counted and grouped without reading any.
inbox = Table(
    "inbox",
    metadata,
    Column("person", Key, primary_key=True),
    Column("kind", Key, primary_key=True),
    Column("task_id", Id, ForeignKey("tasks.id"), primary_key=True),
    Column("asset_id", Id),
    Column("need", Text),
    Column("asset_schema", Text),
    Column("campaign_id", Id),
    Column("campaign_only", Boolean),
    Column("snoozed_until", Text),
    Index(None, "task_id"),
    sqlite_with_rowid=False,
)

_t, _i = tasks.c, inbox.c
_VALUES: Any = bindparam("values", expanding=True)
_IS_LIVE = _t.live_key.is_not(None)
WHOLE = select(_t.id, _t.version, _t.body)
_GET = WHOLE.where(_t.id == bindparam("id"))
_SEVERAL = WHOLE.where(_t.id.in_(_VALUES)).order_by(_t.id)
_TWIN = WHOLE.where(_t.asset_id == bindparam("asset_id"), _t.live_key == bindparam("key"))
_LIVE_ON = WHOLE.where(_t.asset_id.in_(_VALUES), _IS_LIVE)
_ANSWERS_ON = _LIVE_ON.where(_t.fills.is_not(None)).add_columns(_t.fills)
_DEPENDENCIES = WHOLE.where(_IS_LIVE, _t.live_key.like(bindparam("pattern")))
_AFTER = WHOLE.where(_t.id > bindparam("id")).order_by(_t.id).limit(bindparam("limit"))
_APPLYING_AFTER = _AFTER.where(APPLYING)
_WAITING_AFTER = _AFTER.where(_IS_LIVE, _t.status != "applying")
_REVIEWS_AFTER = _WAITING_AFTER.where(
    _t.kind == ChangeRequest.kind, _t.suggestion.is_(None), _t.created_at <= bindparam("made_by")
)
_PAGE = select(_i.task_id).where(_i.person == bindparam("person")).order_by(_i.kind, _i.task_id)
_ASSIGNED = _PAGE.limit(bindparam("limit")).offset(bindparam("offset"))
_ASSIGNED_OF_KIND = _ASSIGNED.where(_i.kind == bindparam("kind"))
_COUNT = select(_i.kind, func.count()).where(_i.person == bindparam("person")).group_by(_i.kind)
_ADD = NumberedInsert(tasks)
_SET = update(tasks).where(_t.id == bindparam("task_id"), _t.version == bindparam("was"))
_UNASSIGN = delete(inbox).where(_i.task_id == bindparam("id"))
_ASSIGN = BulkInsert(inbox)
_NO_NEED = dict.fromkeys(inbox.c.keys())
_decoder: msgspec.json.Decoder[Task] = msgspec.json.Decoder(Task)


class SqlTasks(Store):
    def get(self, task_id: int) -> Task | None:
        return next(iter(load(self.run(_GET, {"id": min(task_id, MAX_ID)}))), None)

    def several(self, ids: Collection[int]) -> list[Task]:
        return load(self.rows_for(_SEVERAL, sorted(ids)))

    def twin(self, asset_id: int, fingerprint: str) -> Task | None:
        return next(iter(load(self.run(_TWIN, {"asset_id": asset_id, "key": fingerprint}))), None)

    def live_on(self, asset_ids: Collection[int]) -> list[Task]:
        return sorted(load(self.rows_for(_LIVE_ON, list(asset_ids))), key=lambda task: task.id)

    def live_answers(self, asset_ids: Collection[int], need: Need) -> list[Task]:
        rows, quoted = self.rows_for(_ANSWERS_ON, list(asset_ids)), to_json(need.fingerprint)
        return load(sorted(row[:-1] for row in rows if quoted in row.fills))

    def live_dependencies(self) -> list[OpenTask]:
        found = load(self.run(_DEPENDENCIES, {"pattern": f"{DEPENDENCY}%"}))
        return [task for task in found if isinstance(task, OpenTask)]

    def after(self, task_id: int, limit: int, *, waiting: bool) -> list[Task]:
        return load(self.run(_WAITING_AFTER if waiting else _AFTER, {"id": task_id, "limit": limit}))

    def applying_after(self, task_id: int, limit: int) -> list[Task]:
        return load(self.run(_APPLYING_AFTER, {"id": task_id, "limit": limit}))

    def reviews_after(self, task_id: int, limit: int, made_by: datetime) -> list[Task]:
        return load(self.run(_REVIEWS_AFTER, {"id": task_id, "limit": limit, "made_by": made_by.timestamp()}))

    def assigned(self, handle: str, limit: int, offset: int = 0, *, kind: str | None = None) -> list[Task]:
        page = {"person": handle, "limit": limit, "offset": offset, "kind": kind}
        ids = self.run(_ASSIGNED_OF_KIND if kind else _ASSIGNED, page).scalars().all()
        return sorted(self.several(ids), key=_shelf)

    def any_assigned(self, handle: str, kind: str) -> bool:
        page = {"person": handle, "limit": 1, "offset": 0, "kind": kind}
        return self.run(_ASSIGNED_OF_KIND, page).first() is not None

    def count_assigned(self, handle: str) -> dict[str, int]:
        return {row[0]: row[1] for row in self.run(_COUNT, {"person": handle})}

    def mentioning(self, handle: str) -> list[Task]:
        return load(self.run(WHOLE.where(_IS_LIVE, _t.body.contains(to_json(handle), autoescape=True))))

    def save(self, changed: Sequence[Task]) -> list[Task]:
        known = [task for task in changed if task.id]
        if known:
            rows = [{"task_id": task.id, "was": task.version, **_row(task)} for task in known]
            if self.run(_SET, rows).rowcount != len(known):
                raise LostRace
            self.run_each(_UNASSIGN, [{"id": task.id} for task in known])
            self.transaction.campaigns.follow(known)
        new = [_row(task) for task in changed if not task.id]
        ids = iter(_ADD.run(self, new))
        saved = [replace(task, id=task.id or next(ids), version=task.version + 1) for task in changed]
        _ASSIGN.run(self, [row for task in saved for row in _inbox_rows(task)])
        return saved


def load(rows: Iterable[Any]) -> list[Task]:
    """Decode tasks from rows of `WHOLE`."""
    return [replace(_decoder.decode(body), id=task_id, version=version) for task_id, version, body in rows]


def _shelf(task: Task) -> str:
    """Return a task's inbox category.

    Agents' drafts go with the suggestions. One that was accepted but not written is an ordinary review.
    """
    return (
        SUGGESTION
        if task.status is Status.OPEN and (suggestion_reason(task) or is_draft(task))
        else task.kind
    )


def _inbox_rows(task: Task) -> list[dict[str, Any]]:
    row = _NO_NEED | {"kind": _shelf(task), "task_id": task.id}
    if isinstance(task, OpenTask):
        row |= {
            "asset_id": task.asset_id,
            "need": task.fingerprint,
            "asset_schema": schema_of(task.asset),
            "campaign_id": task.campaign_id,
            "campaign_only": task.campaign_only,
            "snoozed_until": task.snoozed_until and str(task.snoozed_until),
        }
    return [row | {"person": who} for who in task.route.assignees]


def _fills(task: ChangeRequest) -> str:
    edits = (edit for edit in task.change.edits if edit.new is not None)
    needs = {
        need.fingerprint
        for edit in edits
        for need in (Need(edit.field, edit.column), Need(edit.field, every_column=edit.column is not None))
    }
    return to_json(sorted(needs))


def _row(task: Task) -> dict[str, Any]:
    return {
        "version": task.version + 1,
        "asset_id": task.asset_id,
        "kind": task.kind,
        "status": task.status.value,
        "live_key": task.fingerprint if task.live else None,
        "proposer": task.proposer or None,
        "fills": _fills(task) if isinstance(task, ChangeRequest) and task.live else None,
        "suggestion": str(basis.kind) if (basis := suggestion_reason(task)) else None,
        "created_at": task.created_at.timestamp(),
        "updated_at": task.updated_at.timestamp(),
        "body": to_json(replace(task, id=0, version=0)),
    }
