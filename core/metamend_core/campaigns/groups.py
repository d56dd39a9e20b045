"""A person's campaign tasks, grouped by schema or by a name pattern so that they can be answered together."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from heapq import nsmallest
from operator import attrgetter

from more_itertools import map_reduce
from msgspec import Struct

from metamend_core.access.org import Org
from metamend_core.access.ownership import owning_teams
from metamend_core.campaigns.model import schema_of
from metamend_core.catalog.details import visible_document
from metamend_core.context import Context
from metamend_core.digests.content import Impact, changed, highest_impact, open_tasks_of
from metamend_core.errors import BadValue, Refusal, quoted
from metamend_core.model.assets import Asset
from metamend_core.model.changes import Edit
from metamend_core.model.confirmations import values_to_confirm
from metamend_core.model.needs import CONFIRM
from metamend_core.model.people import Person
from metamend_core.model.tasks import OpenTask
from metamend_core.policy.patterns import NamePatterns, fits
from metamend_core.ports.campaigns import OpenTaskRow

LISTED = 100
EVERYTHING = "*"
MAX_PATTERN = 120
MAX_EXCEPTIONS = 100
_MOST_QUERIED = 1_000
"""How many of the catalog's most queried assets count towards the weight of their schemas."""
_FEW_SCHEMAS = 10
_SMALL_SCHEMA = 25
"""While more than a few schemas are left, those smaller than this are offered together."""
_place = attrgetter("need", "schema")


class Group(Struct, frozen=True, omit_defaults=True):
    """Identifies the tasks that ask for the same field, in one schema or in the names that fit a pattern."""

    need: str
    schema: str = ""
    pattern: str = ""


class Answered(Struct, frozen=True):
    """What a person has done in the bulk form so far, by task id."""

    pending: Collection[int] = ()
    """Tasks that were answered, and that the job has not reached."""
    left_out: Collection[int] = ()
    """Exceptions. A group shows them only when it has nothing else, so no later answer sweeps them up."""


NOTHING_ANSWERED = Answered()


class Entry(Struct, frozen=True):
    id: int
    """The task's id or, in an edit by pattern, the asset's."""
    asset: Asset
    impact: Impact
    values: Sequence[Edit] = ()
    changes: str = ""
    """For a confirmation: the values that it asks about, and what has changed since the last time."""


class GroupPage(Struct, frozen=True):
    """One group, as the bulk form shows it."""

    org: Org
    group: Group
    entries: list[Entry]
    """The group's most used assets."""
    ids: list[int]
    """The ids of all its entries, listed or not."""
    left: int = 0
    """How many campaign tasks this person has in all."""
    left_out_before: bool = False

    @property
    def size(self) -> int:
        return len(self.ids)

    @property
    def in_team(self) -> bool:
        """Whether a team owns any of the listed assets, so that the tasks can be spread over its members."""
        return any(colleagues(self.org, entry.asset) for entry in self.entries)


class _Schema(Struct, frozen=True, order=True, gc=False):
    """A schema's tasks for one need. Counts are negated, so the most queried sort first, then the largest."""

    queries: int
    size: int
    need: str
    name: str


class _Backlog:
    """A person's campaign tasks that still need an answer."""

    def __init__(self, cx: Context, actor: Person, answered: Answered) -> None:
        self._cx = cx
        pending, self.left_out = set(answered.pending), set(answered.left_out)
        rows = open_tasks_of(cx, actor.handle)
        self.rows = [row for row in rows if row.campaign_id is not None and row.task_id not in pending]

    def fresh(self, rows: list[OpenTaskRow]) -> list[OpenTaskRow]:
        return [row for row in rows if row.task_id not in self.left_out] if self.left_out else rows

    def within(self, group: Group) -> list[OpenTaskRow]:
        if not group.pattern:
            return [row for row in self.rows if row.schema == group.schema and row.need == group.need]
        rows = [row for row in self.rows if row.need == group.need]
        if group.pattern == EVERYTHING:
            return rows
        # A pattern that ends in a star and fits a schema fits all that is in it, which spares reading names.
        schemas = {row.schema for row in rows} if group.pattern.endswith("*") else ()
        whole = {schema for schema in schemas if schema and fits(f"{schema}.", group.pattern)}
        others = [row.asset_id for row in rows if row.schema not in whole]
        fitting = {asset.id for asset in self._cx.db.search.fitting(group.pattern, others)}
        return [row for row in rows if row.schema in whole or row.asset_id in fitting]

    def schemas(self, rows: list[OpenTaskRow]) -> list[_Schema]:
        queries = self._cx.db.assets.most_queried(_MOST_QUERIED)
        used: dict[tuple[str, str], int] = {}
        for row in rows if queries else ():
            if row.asset_id in queries:
                used[_place(row)] = used.get(_place(row), 0) + queries[row.asset_id]
        return [_Schema(-used.get(key, 0), -size, *key) for key, size in Counter(map(_place, rows)).items()]

    def weightiest(self) -> Group:
        schemas = self.schemas(self.fresh(self.rows) or self.rows)
        first = min(schemas)
        alike = [schema for schema in schemas if schema.need == first.need]
        if len(alike) > 1 and first.need.startswith(CONFIRM):
            # Most values are still right wherever they are, and those that changed come first across schemas.
            return Group(first.need, pattern=EVERYTHING)
        large = [schema for schema in alike if len(alike) <= _FEW_SCHEMAS or -schema.size >= _SMALL_SCHEMA]
        return Group(first.need, min(large).name) if large else Group(first.need, pattern=EVERYTHING)


def page(
    cx: Context,
    actor: Person,
    answered: Answered = NOTHING_ANSWERED,
    *,
    picked: Group | None = None,
    after: Group | None = None,
) -> GroupPage | None:
    """Return the `picked` group, or the rest of the one just answered, or else the weightiest."""
    backlog = _Backlog(cx, actor, answered)
    if not backlog.rows:
        return None
    group = picked or after
    rows = backlog.within(group) if group else []
    if group is None or not (rows if picked else backlog.fresh(rows)):
        rows = backlog.within(group := backlog.weightiest())
    fresh = backlog.fresh(rows)
    asset_ids = {row.task_id: row.asset_id for row in fresh or rows}
    listed = _to_confirm(cx, fresh or rows) if group.need.startswith(CONFIRM) else entries(cx, asset_ids)
    return GroupPage(cx.org, group, listed, list(asset_ids), len(backlog.rows), not fresh)


def entries(cx: Context, asset_ids: dict[int, int]) -> list[Entry]:
    """Return the entries to list, the most used first. Takes asset ids by entry id."""
    return [Entry(key, *found) for key, found in highest_impact(cx, asset_ids, LISTED).items()]


def _to_confirm(cx: Context, rows: Sequence[OpenTaskRow]) -> list[Entry]:
    top = highest_impact(cx, {row.task_id: row.asset_id for row in rows}, LISTED, changed(cx, rows))
    tasks = {task.id: task for task in cx.db.tasks.several(top) if isinstance(task, OpenTask)}
    return [
        Entry(
            key,
            asset,
            impact,
            values_to_confirm(task.need, visible_document(cx, asset.document)),
            task.question,
        )
        for key, (asset, impact) in top.items()
        for task in [tasks[key]]
    ]


def offered(
    cx: Context, actor: Person, answered: Answered, need: str, typed: str
) -> list[tuple[Group, list[int]]]:
    """Return the groups that fit what was typed, each with its tasks: a pattern first, then schemas."""
    backlog, typed = _Backlog(cx, actor, answered), typed.strip()
    word = typed.casefold()
    fitting = [row for row in backlog.rows if word in row.schema.casefold()]
    by_place = map_reduce(fitting, _place)
    schemas = nsmallest(LISTED, backlog.schemas(fitting))
    found = {Group(each.need, each.name): by_place[each.need, each.name] for each in schemas}
    pattern = typed if re.search("[*?]", typed) else f"*{typed}*" if typed else EVERYTHING
    if len(pattern) <= MAX_PATTERN and (rows := backlog.within(group := Group(need, pattern=pattern))):
        found = {group: rows} | found
    first = list(found.items())[:LISTED]
    return [(group, [row.task_id for row in backlog.fresh(rows) or rows]) for group, rows in first]


def group_of(cx: Context, task_id: int, pattern: str) -> Group | None:
    """Return a task's group. Menus identify a group by a task, since a schema's name may be too long."""
    for task in cx.db.tasks.several([task_id]):
        return Group(task.fingerprint, "" if pattern else schema_of(task.asset), pattern)
    return None


def members(cx: Context, actor: Person, answered: Answered, group: Group, listed: int) -> dict[int, int]:
    """Return the asset ids, by task id, of the page that listed this task."""
    backlog = _Backlog(cx, actor, answered)
    left_out = listed in backlog.left_out
    rows = backlog.within(group)
    return {row.task_id: row.asset_id for row in rows if (row.task_id in backlog.left_out) == left_out}


def excepted(cx: Context, patterns: Sequence[str], asset_ids: Iterable[int]) -> set[int]:
    """Return the assets that fit any of the patterns. A pattern that fits none is refused as misspelt."""
    if len(patterns) > MAX_EXCEPTIONS or any(len(pattern) > MAX_PATTERN for pattern in patterns):
        raise BadValue(
            f"Give at most {MAX_EXCEPTIONS} names, of {MAX_PATTERN} characters each.", field="except"
        )
    assets = list(cx.db.search.fitting(EVERYTHING, asset_ids)) if patterns else []
    together = NamePatterns(patterns)
    found = [asset for asset in assets if together.first(asset.name)]
    for pattern in patterns:
        alone = NamePatterns([pattern])
        if not any(alone.first(asset.name) for asset in found):
            raise BadValue(
                f"None of these assets fits {quoted(pattern)}. Check the spelling.", field="except"
            )
    return {asset.id for asset in found}


def missing_texts(cx: Context, task_ids: list[int], limit: int) -> list[tuple[int, str, str | None]]:
    """Return the first few text values to write, each as (task id, asset name, column)."""
    tasks = {task.id: task for task in cx.db.tasks.several(task_ids[:limit])}
    found = [
        (task.id, task.asset, column)
        for task in (tasks[task_id] for task_id in task_ids[:limit])
        if isinstance(task, OpenTask) and task.waiting
        for column in _places(task, cx.db.assets.get(task.asset_id))
    ]
    if not found:
        raise Refusal("Someone has answered for these meanwhile. Pick another schema.")
    return found[:limit]


def _places(task: OpenTask, asset: Asset) -> Iterable[str | None]:
    if task.need.confirm:
        return [value.column for value in values_to_confirm(task.need, asset.document)]
    return task.need.missing_in(asset.document)


def colleagues(org: Org, asset: Asset) -> list[str]:
    """Return the active members of the asset's owning teams, or the owners of a team with no members."""
    people = (who for team in owning_teams(org, asset.document) for who in team.members or team.owners)
    return [who for who in dict.fromkeys(people) if org.reachable(who)]
