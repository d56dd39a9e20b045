"""A person's inbox: looking through it, and approving several of its tasks at once."""

from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import asdict, replace

from metamend_core.access import rights
from metamend_core.access.org import Org
from metamend_core.catalog.details import MAX_DOWNSTREAM, TaskView, task_view, view_of
from metamend_core.catalog.find import find_task
from metamend_core.context import Context
from metamend_core.errors import Refusal
from metamend_core.model.assets import Asset, AssetName
from metamend_core.model.people import Person, Team
from metamend_core.model.tasks import SUGGESTION, ChangeRequest, Status, Task
from metamend_core.ports.inbox import RESTING, InboxFilter, InboxScope
from metamend_core.reviews import decisions, review

PAGE = 10
COUNTED_AHEAD = 1_000
"""How far past the current page a team's tasks are counted. They may be a whole large campaign."""


class InboxRow(Struct, frozen=True):
    view: TaskView
    decidable: bool
    """Whether the inbox's owner may decide the task."""


class InboxPage(Struct, frozen=True, kw_only=True):
    """One page of a person's inbox."""

    org: Org
    person: Person
    browse: InboxFilter
    """The requested filter, with its page number clamped to one that exists."""
    rows: tuple[InboxRow, ...]
    total: int
    """The number of tasks on all pages."""
    more: bool = False
    """Whether there are more tasks than `total`. They are counted as the person pages on."""


class InboxView(InboxPage, frozen=True, kw_only=True):
    """A page with all that the Home tab shows around it."""

    waiting: int
    """The number of tasks that wait for this person, whatever the filter."""
    asset: AssetName | None = None
    teams: tuple[str, ...] = ()
    in_campaign: bool = False
    suggested: bool = False
    """Whether any suggestion waits for this person."""
    away: bool = False
    resting: bool = False
    """Whether the list is empty, and some tasks are snoozed or paused."""


class DecisionResult(Struct, frozen=True):
    """The outcome for one task of a bulk approval."""

    view: TaskView
    refusal: str = ""


def inbox_page(cx: Context, actor: Person, browse: InboxFilter) -> InboxPage:
    """Read one page of a person's inbox, without the counts of downstream assets."""
    rights.require_member(actor)
    cx.restrict_to(actor.handle)
    if browse.scope is InboxScope.TEAM and not _teams(cx, actor):
        browse = InboxFilter()
    inbox, handles = cx.db.inbox, _whose(cx, actor, browse)
    most = max(browse.page, 0) * PAGE + COUNTED_AHEAD if browse.scope is InboxScope.TEAM else None
    today = cx.org.today(actor.handle, cx.now)
    counted = inbox.count(handles, browse, most and most + 1, today=today)
    total = min(counted, most or counted)
    browse = replace(browse, page=max(0, min(browse.page, (total - 1) // PAGE)))
    tasks = inbox.page(handles, browse, PAGE, today=today)
    # One that is gone may have been merged, and is read by itself to follow that.
    assets = {a.id: a for a in cx.db.assets.several({task.asset_id for task in tasks}) if not a.gone}
    return InboxPage(
        org=cx.org,
        person=actor,
        browse=browse,
        rows=tuple(_row(cx, actor, task, assets.get(task.asset_id)) for task in tasks),
        total=total,
        more=counted > total,
    )


def inbox_view(cx: Context, actor: Person, browse: InboxFilter) -> InboxView:
    page = inbox_page(cx, actor, browse)
    page = replace(page, rows=_with_downstream(cx, page.rows))
    inbox, today = cx.db.inbox, cx.org.today(actor.handle, cx.now)
    browse, total, handles = page.browse, page.total, _whose(cx, actor, page.browse)
    asset = next(iter(cx.db.assets.several([browse.asset_id] if browse.asset_id else [])), None)
    return InboxView(
        **asdict(page),
        waiting=total
        if replace(browse, page=0) == InboxFilter()
        else inbox.count([actor.handle], InboxFilter(), today=today),
        asset=AssetName(asset.id, asset.name, asset.kind) if asset else None,
        teams=tuple(team.name for team in _teams(cx, actor)),
        in_campaign=inbox.any_in_campaign(actor.handle, today),
        resting=not total and inbox.count(handles, InboxFilter(kind=RESTING), 1, today=today) > 0,
        suggested=cx.db.tasks.any_assigned(actor.handle, SUGGESTION),
        away=cx.org.away(actor.handle, cx.now),
    )


def _teams(cx: Context, actor: Person) -> list[Team]:
    return [team for team in cx.org.teams.values() if actor.handle in team.owners + team.members]


def _whose(cx: Context, actor: Person, browse: InboxFilter) -> set[str]:
    if browse.scope is not InboxScope.TEAM:
        return {actor.handle}
    return {handle for team in _teams(cx, actor) for handle in team.owners + team.members}


def approve_each(cx: Context, actor: Person, shown: Sequence[tuple[int, int]]) -> list[DecisionResult]:
    """Approve several tasks, given as (id, revision shown). A refused one does not affect the others."""
    return decide_each(cx, actor, shown, _approve_routine)


def decide_each(
    cx: Context,
    actor: Person,
    shown: Sequence[tuple[int, int]],
    decide: Callable[[Context, Person, int, int], object],
) -> list[DecisionResult]:
    """Decide tasks, given as ids with the revisions that the person saw.

    A task that is refused leaves the others alone, and one that is missing is skipped.
    """
    rights.require_member(actor)
    tasks = cx.db.tasks.several({task_id for task_id, _ in shown})
    cx.db.assets.several({task.asset_id for task in tasks}, lock=True)
    known = {task.id for task in tasks}
    outcomes = [
        (each, cx.attempt(decide, actor, each, revision)) for each, revision in shown if each in known
    ]
    refusals = {each: str(outcome) for each, outcome in outcomes if isinstance(outcome, Refusal)}
    return [DecisionResult(task_view(cx, each), refusals.get(each, "")) for each, _ in outcomes]


def _approve_routine(cx: Context, actor: Person, task_id: int, revision: int) -> None:
    _require_routine(cx, find_task(cx, task_id))
    review.approve(cx, actor, task_id, revision)


def _require_routine(cx: Context, task: Task) -> None:
    """Refuse bulk approval of a conflict, or of the removal of a protected tag."""
    if task.status is Status.CONFLICTED:
        raise Refusal(f"#{task.id} would overwrite a newer value, so decide it on its own.")
    if isinstance(task, ChangeRequest) and task.waiting:
        facts = cx.facts(cx.db.assets.get(task.asset_id))
        if tag := decisions.protected_removal(task.change, facts):
            raise Refusal(f"#{task.id} removes {tag}, which is protected, so decide it on its own.")


def _row(cx: Context, actor: Person, task: Task, asset: Asset | None) -> InboxRow:
    asset = asset or cx.db.assets.get(task.asset_id)
    decidable = actor.handle in task.route.assignees or (
        task.waiting
        and actor.handle not in task.askers
        and rights.role_in(actor.handle, task, cx.facts(asset)) is not None
    )
    return InboxRow(view_of(cx, task, asset, lineage=False), decidable)


def _with_downstream(cx: Context, rows: Sequence[InboxRow]) -> tuple[InboxRow, ...]:
    """Add the counts of downstream assets, which one query gives for a whole page."""
    waiting = {row.view.task.id: row.view.task.asset_id for row in rows if row.view.task.waiting}
    kinds = cx.db.assets.kinds_downstream(set(waiting.values()), MAX_DOWNSTREAM + 1)
    counts = {task_id: len(kinds[asset_id]) for task_id, asset_id in waiting.items()}
    return tuple(
        replace(row, view=replace(row.view, downstream=counts.get(row.view.task.id, 0))) for row in rows
    )
