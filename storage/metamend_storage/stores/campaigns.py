"""Stores campaigns, and which assets each one covers."""

from collections.abc import Collection, Iterable, Sequence
from datetime import date, datetime
from operator import attrgetter
from typing import Any

import msgspec
from msgspec.structs import asdict, replace
from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    Executable,
    ForeignKey,
    Index,
    Table,
    Text,
    bindparam,
    case,
    cast,
    delete,
    func,
    or_,
    select,
    update,
)

from metamend_core.campaigns.model import DEPARTURES, Campaign, CampaignState, Membership, Progress
from metamend_core.model.assets import name_key
from metamend_core.model.events import EventType
from metamend_core.model.needs import CONFIRM
from metamend_core.model.tasks import OpenTask, Status, Task
from metamend_core.ports.campaigns import OpenTaskRow, PastEvent
from metamend_storage.db.bulk import BulkInsert
from metamend_storage.db.sql import MAX_ID, Id, Store, metadata, per_dialect, shown, to_json
from metamend_storage.stores import events
from metamend_storage.stores.assets import assets, lineage
from metamend_storage.stores.numbers import NumberedInsert
from metamend_storage.stores.tasks import APPLYING, WHOLE, inbox, load, tasks

campaigns = Table(
    "campaigns",
    metadata,
    Column("id", Id, primary_key=True),
    Column("state", Text, nullable=False),
    Column("body", Text, nullable=False),
)
# A row for each asset that a campaign has asked about and still covers.
holds = Table(
    "holds",
    metadata,
    Column("asset_id", Id, ForeignKey("assets.id"), primary_key=True),
    Column("campaign_id", Id, primary_key=True, comment="0 is the search for successors to owners who left"),
    Column("task_id", Id, ForeignKey("tasks.id"), nullable=False),
    Column("team", Text, nullable=False),
    Column("status", Text, nullable=False, comment="Its task's, so that an index alone gives the progress"),
    Column("joined_at", Double, nullable=False),
    Index(None, "campaign_id", "team", "status"),
    sqlite_with_rowid=False,
)

_c, _h, _t, _i = campaigns.c, holds.c, tasks.c, inbox.c
_VALUES: Any = bindparam("values", expanding=True)
_ALL = select(_c.id, _c.body).order_by(_c.id)
_ONE = _ALL.where(_c.id == bindparam("id"))
_GET = {False: _ONE, True: _ONE.with_for_update()}
_UNCLOSED = _ALL.where(_c.state != CampaignState.CLOSED.value)
RUNNING_IDS = select(_c.id).where(_c.state == CampaignState.RUNNING.value)
_ADD = NumberedInsert(campaigns)
_SET = update(campaigns).where(_c.id == bindparam("campaign"))
_HOLDS = select(_h.campaign_id, _h.asset_id, _h.task_id, _h.team).where(_h.asset_id.in_(_VALUES))
_STATUSES = select(_t.id, _t.status).where(_t.id.in_(_VALUES))
_HOLD = BulkInsert(
    holds,
    lambda insert: insert.on_conflict_do_update(
        index_elements=["asset_id", "campaign_id"],
        set_={name: insert.excluded[name] for name in ("task_id", "team", "status")},
    ),
)
_FOLLOW = update(holds).where(_h.asset_id == bindparam("asset"), _h.task_id == bindparam("task"))
_LET_GO = delete(holds).where(_h.asset_id == bindparam("asset"), _h.campaign_id == bindparam("campaign"))
_OF_CAMPAIGN = _h.campaign_id == bindparam("id")
_PROGRESS = per_dialect(
    lambda dialect: (
        select(_h.team, _h.status, func.count())
        .where(_OF_CAMPAIGN, shown(_h.asset_id, dialect))
        .group_by(_h.team, _h.status)
    )
)
_DISMISSED = (
    WHOLE.join_from(holds, tasks)
    .where(_OF_CAMPAIGN, _h.status == Status.DISMISSED.value)
    .order_by(_t.id)
    .limit(bindparam("limit"))
)
_FILLS = select(_t.asset_id, _t.fills).where(_t.fills.is_not(None))
_ANSWERS = _FILLS.where(APPLYING).union_all(
    _FILLS.where(_t.proposer == bindparam("person"), _t.live_key.is_not(None))
)
# Adding 0 keeps SQLite from looking up each running campaign in turn.
_OTHER_HOLDER = (
    select(func.min(_h.campaign_id + 0))
    .where(_h.asset_id == _i.asset_id, _h.task_id == _i.task_id, (_h.campaign_id + 0).in_(_VALUES))
    .scalar_subquery()
)
_HOLDER = case((_i.campaign_id.in_(_VALUES), _i.campaign_id), else_=_OTHER_HOLDER)


def _asks(dialect: str) -> Executable:
    """Build the query for a person's open tasks. Thousands are read sooner as a JSON array to a column."""
    array = func.json_group_array if dialect == "sqlite" else func.json_agg
    columns = (_i.task_id, _i.asset_id, _i.need, _i.asset_schema, _HOLDER)
    return select(*(cast(array(each), Text) for each in columns)).where(
        _i.person == bindparam("person"),
        _i.kind == OpenTask.kind,
        _i.snoozed_until.is_(None) | (_i.snoozed_until <= bindparam("today")),
        _HOLDER.is_not(None) | ~_i.campaign_only,
    )


_ASKS = per_dialect(_asks)
_EVERYONE = select(_i.person).distinct().order_by(_i.person)
_PEOPLE_OF = _EVERYONE.join_from(inbox, holds, _h.task_id == _i.task_id).where(_OF_CAMPAIGN)


def _dependents(dialect: str) -> Executable:
    """Build the count as a subquery. For a join with a thousand assets, PostgreSQL reads all lineage."""
    count = select(func.count()).where(lineage.c.upstream == assets.c.key, shown(lineage.c.asset_id, dialect))
    return select(assets.c.id, count.scalar_subquery()).where(assets.c.id.in_(_VALUES))


_DEPENDENTS = per_dialect(_dependents)


def _feeding(dialect: str) -> Executable:
    """Build the query for the schemas that feed an asset. A schema's key follows the first dot of a key."""
    dot = (func.instr if dialect == "sqlite" else func.strpos)(lineage.c.upstream, ".")
    schema = func.substr(lineage.c.upstream, dot + 1)
    # LIKE is several times quicker than cutting a key, and rules out most rows when there is one schema.
    found = select(schema).where(lineage.c.upstream.like(bindparam("ending")), schema.in_(_VALUES))
    return select(found.limit(bindparam("limit", type_=BigInteger)).subquery()).distinct()


_FEEDING = per_dialect(_feeding)
_ANY_LINEAGE = select(lineage.c.asset_id).limit(1)
_e = events.events.c
_VOUCHING = (EventType.ADDED, EventType.APPLIED, EventType.CONFIRMED, EventType.RETRACTED)
_FOLLOWED = (_e.what == EventType.CHANGED.value) & (_e.note != "")
_PAST = (
    events.WHOLE.add_columns(_e.document)
    .where(_e.asset_id.in_(_VALUES), or_(_FOLLOWED, *(_e.what == what.value for what in _VOUCHING)))
    .order_by(_e.asset_id, _e.id)
)
# An empty question is not stored, and inside a JSON string the quotes would be escaped.
_WITH_QUESTION = select(_t.id).where(_t.id.in_(_VALUES), _t.body.like('%"question":%'))
_decoder = msgspec.json.Decoder(Campaign)


class SqlCampaigns(Store):
    def get(self, campaign_id: int, *, lock: bool = False) -> Campaign | None:
        return next(iter(_load(self.run(_GET[lock], {"id": min(campaign_id, MAX_ID)}))), None)

    def all(self) -> list[Campaign]:
        return _load(self.run(_ALL))

    def unclosed(self) -> list[Campaign]:
        return _load(self.run(_UNCLOSED))

    def save(self, campaign: Campaign) -> Campaign:
        row = {"state": campaign.state.value, "body": to_json(replace(campaign, id=0))}
        if not campaign.id:
            return replace(campaign, id=_ADD.run(self, [row])[0])
        self.run(_SET, {"campaign": campaign.id, **row})
        return campaign

    def memberships(self, asset_ids: Collection[int]) -> list[Membership]:
        return [Membership(*row) for row in self.rows_for(_HOLDS, list(asset_ids))]

    def save_memberships(self, held: Sequence[Membership], now: datetime) -> None:
        statuses, at = dict(self.rows_for(_STATUSES, [hold.task_id for hold in held])), now.timestamp()
        _HOLD.run(self, [dict(asdict(hold), joined_at=at, status=statuses[hold.task_id]) for hold in held])

    def follow(self, changed: Iterable[Task]) -> None:
        """Copy the status of saved tasks to their campaign memberships.

        The task store calls this on each save.
        """
        needs = (task for task in changed if isinstance(task, OpenTask))
        self.run_each(_FOLLOW, [{"asset": t.asset_id, "task": t.id, "status": t.status.value} for t in needs])

    def remove_memberships(self, held: Sequence[Membership]) -> None:
        self.run_each(_LET_GO, [{"asset": hold.asset_id, "campaign": hold.campaign_id} for hold in held])

    def progress(self, campaign_id: int, hidden: Collection[int] = ()) -> dict[str, Progress]:
        teams: dict[str, dict[str, int]] = {}
        for team, status, count in self.run(_PROGRESS, {"id": campaign_id, "hidden": to_json(hidden)}):
            teams.setdefault(team, {})[status] = count
        return {
            team: Progress(*(counts.get(s, 0) for s in (Status.OPEN, Status.RESOLVED, Status.DISMISSED)))
            for team, counts in sorted(teams.items())
        }

    def dismissed(self, campaign_id: int, limit: int) -> list[Task]:
        return load(self.run(_DISMISSED, {"id": campaign_id, "limit": limit}))

    def open_tasks(self, handle: str, today: date) -> list[OpenTaskRow]:
        running = [DEPARTURES, *self.run(RUNNING_IDS).scalars()]
        found = self.run(_ASKS, {"person": handle, "today": today.isoformat(), "values": running}).one()
        columns = (msgspec.json.decode(each or "[]") for each in found)
        rows = sorted(map(OpenTaskRow, *columns), key=attrgetter("task_id"))
        answers = self.run(_ANSWERS, {"person": handle}) if rows else ()
        answered = {(asset_id, need) for asset_id, fills in answers for need in msgspec.json.decode(fills)}
        if not answered:
            return rows
        return [row for row in rows if (row.asset_id, row.need.removeprefix(CONFIRM)) not in answered]

    def people_asked(self, campaign_id: int | None = None) -> list[str]:
        return list(self.run(_EVERYONE if campaign_id is None else _PEOPLE_OF, {"id": campaign_id}).scalars())

    def past(self, asset_ids: Collection[int]) -> list[PastEvent]:
        rows = self.rows_for(_PAST, list(asset_ids))
        return [
            PastEvent(event.asset_id, event, msgspec.json.decode(row[-1]) if row[-1] else None)
            for row, event in zip(rows, events.load(row[:-1] for row in rows), strict=True)
        ]

    def with_question(self, task_ids: Collection[int]) -> set[int]:
        return {row[0] for row in self.rows_for(_WITH_QUESTION, list(task_ids))}

    def dependents(self, asset_ids: Collection[int], hidden: Collection[int] = ()) -> dict[int, int]:
        rows = self.rows_for(_DEPENDENTS[self.dialect], list(asset_ids), hidden=to_json(hidden))
        return {asset_id: count for asset_id, count in rows if count}

    def feeding(self, schemas: Collection[str]) -> set[str]:
        keys = list({name_key(schema) for schema in schemas if schema})
        ending, limit = ("%" + keys[0].replace("\\", "_"), 1) if len(keys) == 1 else ("%", MAX_ID)
        found = {row[0] for row in self.rows_for(_FEEDING[self.dialect], keys, ending=ending, limit=limit)}
        return {each for each in schemas if (name_key(each) in found if each else self.run(_ANY_LINEAGE))}


def _load(rows: Iterable[Any]) -> list[Campaign]:
    return [replace(_decoder.decode(body), id=campaign_id) for campaign_id, body in rows]
