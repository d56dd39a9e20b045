"""What a campaign would do, worked out without writing anything."""

from collections import Counter
from collections.abc import Callable

from msgspec import Struct, field

from metamend_core.assets import Asset
from metamend_core.campaigns import UNOWNED, Plan, Scope, asks_of, lacking, team_of
from metamend_core.context import Context, Runner
from metamend_core.refusals import Refusal, quoted
from metamend_core.routing import route
from metamend_core.tasks import OpenTask
from metamend_core.usecases.workload import SHOWN, Digest, Entry, Pile, heaviest

_BATCH = 1_000


class Preview(Struct):
    plan: Plan
    covered: int = 0
    """Assets in the scope, with a value or without."""
    teams: Counter[str] = field(default_factory=Counter)
    """Those without one, by team."""
    asked_already: int = 0
    """They have an open task, which the campaign would share."""
    unreachable: int = 0
    people: dict[str, list[int]] = {}
    """Who would be asked, and about which assets."""
    lead: str = ""
    """The owner who would get the most, whose digest is the `sample`."""
    sample: Digest | None = None

    @property
    def missing(self) -> int:
        return self.teams.total()

    @property
    def unowned(self) -> int:
        return self.teams[UNOWNED]


async def preview(runner: Runner, plan: Plan, seen: Callable[[int], None] = lambda _: None) -> Preview:
    found, owned = Preview(plan), Counter[str]()
    last = count = 0
    while batch := await runner.read(_look_after, plan, last):
        last, count = batch.last, count + batch.size
        found.covered += batch.covered
        for task, team, assignees in batch.gaps:
            found.teams[team] += 1
            found.asked_already += bool(task.id)
            found.unreachable += not assignees
            for handle in assignees:
                found.people.setdefault(handle, []).append(task.asset_id)
                owned[handle] += team != UNOWNED
        seen(count)
    if found.people:
        found.lead = max(found.people, key=lambda handle: (owned[handle], len(found.people[handle])))
        found.sample = await runner.read(_sample, plan, found.lead, found.people[found.lead])
    return found


async def require_assets(runner: Runner, scope: Scope) -> None:
    """A scope that fits nothing is most likely misspelt."""
    last = 0
    while assets := await runner.read(_assets_after, last):
        if await runner.read(_any_covered, scope, assets):
            return
        last = assets[-1].id
    raise Refusal(nothing_in(scope))


def nothing_in(scope: Scope) -> str:
    advice = "Import or sync a catalog first." if scope == Scope() else "Check the spelling."
    return f"No asset is in its scope: {quoted(scope.words, 500)}. {advice}"


def _assets_after(cx: Context, asset_id: int) -> list[Asset]:
    return cx.db.assets.after(asset_id, _BATCH)


def _any_covered(cx: Context, scope: Scope, assets: list[Asset]) -> bool:
    return any(scope.covers(cx.org, asset) for asset in assets)


class _Batch(Struct, frozen=True):
    last: int
    size: int
    covered: int
    gaps: list[tuple[OpenTask, str, list[str]]]


def _look_after(cx: Context, plan: Plan, asset_id: int) -> _Batch | None:
    if not (assets := _assets_after(cx, asset_id)):
        return None
    covered = [asset for asset in assets if asks_of(plan, cx.org, asset)]
    missing = [asset for asset in covered if lacking(plan.need, cx.org, asset.document)]
    live = cx.db.tasks.live_on([asset.id for asset in missing])
    twins = {
        t.asset_id: t for t in live if isinstance(t, OpenTask) and t.fingerprint == plan.need.fingerprint
    }
    gaps = []
    for asset in missing:
        task = twins.get(asset.id) or _task(cx, plan, asset.id, asset.name)
        gaps.append((task, team_of(cx.org, asset.document), [*route(task, cx.facts(asset)).assignees]))
    return _Batch(assets[-1].id, len(assets), len(covered), gaps)


def _sample(cx: Context, plan: Plan, handle: str, asset_ids: list[int]) -> Digest:
    top = heaviest(cx, {asset_id: asset_id for asset_id in asset_ids}, SHOWN).values()
    entries = [Entry(_task(cx, plan, asset.id, asset.name), weight) for asset, weight in top]
    count = len(asset_ids)
    return Digest(cx.org, cx.org.today(handle, cx.now), gaps=Pile(count, entries), shares=[(plan, count)])


def _task(cx: Context, plan: Plan, asset_id: int, name: str) -> OpenTask:
    return OpenTask(asset_id=asset_id, asset=name, created_at=cx.now, updated_at=cx.now, need=plan.need)
