"""Stores the audit trail's events, and how long each proposal waited for a decision."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Any

import msgspec
from sqlalchemy import Column, Double, ForeignKey, Index, Table, Text, bindparam, delete, func, select

from metamend_core.model.changes import Change
from metamend_core.model.events import Event, EventType
from metamend_core.model.tasks import Status
from metamend_storage.db.sql import Id, Store, metadata, moment, to_json, upsert
from metamend_storage.stores.assets import assets
from metamend_storage.stores.numbers import NumberedInsert
from metamend_storage.stores.seals import EVENTS, add_seal, decided_entries, entry_for
from metamend_storage.stores.tasks import tasks

events = Table(
    "events",
    metadata,
    Column("id", Id, primary_key=True),
    Column("at", Double, nullable=False),
    Column("what", Text, nullable=False),
    Column("asset_id", Id, ForeignKey("assets.id"), nullable=False),
    Column("task_id", Id, ForeignKey("tasks.id")),
    Column("actor", Text, nullable=False),
    Column("authority", Text, nullable=False),
    Column("change", Text),
    Column("note", Text, nullable=False),
    Column("document", Text, comment="Of an added asset: its first values"),
    Index(None, "asset_id", "id"),
    Index(None, "task_id"),
    Index(None, "at"),
)
# How long each proposal waited for its decision. The index has the waits in order, for quantiles.
decisions = Table(
    "decisions",
    metadata,
    Column("task_id", Id, ForeignKey("tasks.id"), primary_key=True, autoincrement=False),
    Column("asset_id", Id, nullable=False),
    Column("at", Double, nullable=False),
    Column("seconds", Double, nullable=False),
    Index(None, "seconds", "at", "asset_id"),
)

_e, _t = events.c, tasks.c
WHOLE = select(_e.at, _e.what, _e.asset_id, _e.task_id, _e.actor, _e.authority, _e.change, _e.note)
_OF_TASK = WHOLE.where(_e.task_id == bindparam("id")).order_by(_e.id)
_OF_ASSET = WHOLE.where(_e.asset_id == bindparam("id")).order_by(_e.id.desc()).limit(bindparam("limit"))
_NOTED_ON = WHOLE.where(_e.asset_id.in_(bindparam("values", expanding=True)), _e.note != "")
_APPLIED = WHOLE.where(
    _e.asset_id.in_(bindparam("values", expanding=True)), _e.what == EventType.APPLIED.value
).order_by(_e.asset_id, _e.id)
_LAST_INGESTED = (
    select(_e.asset_id, func.max(_e.at))
    .where(_e.asset_id.in_(bindparam("values", expanding=True)))
    .where((_e.what == EventType.ADDED.value) | (_e.what == EventType.CHANGED.value))
    .group_by(_e.asset_id)
)
_APPEND = NumberedInsert(events)
_DOCUMENTS = select(assets.c.id, assets.c.document).where(
    assets.c.id.in_(bindparam("values", expanding=True))
)
_WITH_DOCUMENT = (EventType.ADDED, EventType.CONFIRMED)
"""These events keep the whole asset as it was, so that a later round can say what has changed."""
_DECISIONS = (EventType.APPLIED, EventType.REJECTED)
_AT = bindparam("moment", type_=Double)
# A task that is still open awaits another approval, and a proposer's own approval is not a review.
_REVIEWED = select(_t.id, _t.asset_id, _AT, _AT - _t.created_at).where(
    _t.id == bindparam("task"), _t.status != Status.OPEN.value, _t.proposer != bindparam("actor")
)
_DECIDE = upsert(
    lambda insert: insert(decisions).from_select(decisions.c, _REVIEWED).on_conflict_do_nothing()
)
_UNDECIDE = delete(decisions).where(decisions.c.task_id == bindparam("task"))
_change = msgspec.json.Decoder(Change)


class SqlEvents(Store):
    def append(self, new: Sequence[Event]) -> None:
        kept = [event.asset_id for event in new if event.what in _WITH_DOCUMENT]
        documents = dict(self.rows_for(_DOCUMENTS, kept))
        rows = [
            {
                "at": event.at.timestamp(),
                "what": event.what.value,
                "asset_id": event.asset_id,
                "task_id": event.task_id,
                "actor": event.actor,
                "authority": event.authority,
                "change": to_json(event.change) if event.change else None,
                # PostgreSQL's text cannot hold NUL.
                "note": event.note.replace("\0", ""),
                "document": documents[event.asset_id] if event.what in _WITH_DOCUMENT else None,
            }
            for event in new
        ]
        entries = [entry_for(EVENTS, *each) for each in zip(_APPEND.run(self, rows), rows, strict=True)]
        # The audit trail reads askers and approvers from the task.
        decided = [event.task_id for event in new if event.task_id and event.what in _DECISIONS]
        add_seal(self, entries + decided_entries(self, decided))
        verdicts = (event for event in new if event.what in (EventType.APPROVED, EventType.REJECTED))
        self.run_each(
            _DECIDE, [{"task": e.task_id, "actor": e.actor, "moment": e.at.timestamp()} for e in verdicts]
        )
        # A conflict waits for a person again, and would otherwise count as both decided and waiting.
        self.run_each(_UNDECIDE, [{"task": e.task_id} for e in new if e.what is EventType.CONFLICTED])

    def with_note(self, asset_ids: Collection[int], notes: Collection[str]) -> list[Event]:
        return load(row for row in self.rows_for(_NOTED_ON, list(asset_ids)) if row.note in notes)

    def applied_to(self, asset_ids: Collection[int]) -> list[Event]:
        return load(self.rows_for(_APPLIED, list(asset_ids)))

    def last_ingested(self, asset_ids: Collection[int]) -> dict[int, datetime]:
        return {asset_id: moment(at) for asset_id, at in self.rows_for(_LAST_INGESTED, list(asset_ids))}

    def of_task(self, task_id: int) -> list[Event]:
        return load(self.run(_OF_TASK, {"id": task_id}))

    def of_asset(self, asset_id: int, limit: int) -> list[Event]:
        return load(self.run(_OF_ASSET, {"id": asset_id, "limit": limit}))


def load(rows: Iterable[Any]) -> list[Event]:
    """Decode events from rows of `WHOLE`."""
    return [
        Event(
            at=moment(at),
            what=EventType(what),
            asset_id=asset_id,
            task_id=task_id,
            actor=actor,
            authority=authority,
            change=_change.decode(change) if change else None,
            note=note,
        )
        for at, what, asset_id, task_id, actor, authority, change, note in rows
    ]
