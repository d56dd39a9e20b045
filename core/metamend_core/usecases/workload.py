"""What waits for one person, as a digest shows it."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, date, tzinfo
from functools import cache
from heapq import nlargest

from msgspec import Struct

from metamend_core import tiering
from metamend_core.assets import Asset, AssetName
from metamend_core.campaigns import DEPARTURES, NEW_OWNER, Plan, schema_of
from metamend_core.context import Context
from metamend_core.documents import UPSTREAM
from metamend_core.needs import PASSING_TESTS
from metamend_core.org import Org
from metamend_core.ports.campaigns import Ask
from metamend_core.tasks import SUGGESTION, ChangeRequest, Task
from metamend_core.tiering import Suggestion

SHOWN = 5
_TRACED = 100
"""Of those with the most direct dependents, so many have their whole lineage traced."""
_REVIEWS_RANKED = 500
SUCCESSORS = Plan(name="Assets whose owner has left", need=NEW_OWNER)


class Weight(Struct, frozen=True):
    """What depends on an asset."""

    downstream: int = 0
    words: str = ""
    suggestion: Suggestion | None = None


class Entry(Struct, frozen=True):
    task: Task
    weight: Weight


class Pile(Struct, frozen=True):
    count: int = 0
    top: Sequence[Entry] = ()


class Digest(Struct, frozen=True):
    org: Org
    today: date
    reviews: Pile = Pile()
    requests: Pile = Pile()
    gaps: Pile = Pile()
    """What campaigns ask for."""
    shares: Sequence[tuple[Plan, int]] = ()
    """The gaps by campaign. One that several want counts for the oldest."""
    suggestions: Pile = Pile()
    zone: tzinfo = UTC
    incidents: Pile = Pile()

    @property
    def count(self) -> int:
        piles = (self.incidents, self.reviews, self.requests, self.gaps, self.suggestions)
        return sum(pile.count for pile in piles)


def asks_of(cx: Context, handle: str) -> list[Ask]:
    return cx.db.campaigns.asks(handle, cx.org.today(handle, cx.now))


def has_work(cx: Context, handle: str) -> bool:
    reviews = (cx.db.tasks.any_assigned(handle, kind) for kind in (ChangeRequest.kind, SUGGESTION))
    return any(reviews) or bool(asks_of(cx, handle))


def digest_for(cx: Context, handle: str) -> Digest:
    asks = asks_of(cx, handle)
    gaps = [ask for ask in asks if ask.campaign_id is not None]
    incidents = [ask for ask in asks if ask.need == PASSING_TESTS.fingerprint]
    requests = [ask for ask in asks if ask.campaign_id is None and ask.need != PASSING_TESTS.fingerprint]
    plans: dict[int | None, Plan] = {DEPARTURES: SUCCESSORS}
    plans |= {campaign.id: campaign for campaign in cx.db.campaigns.unclosed()}
    counts = Counter(ask.campaign_id for ask in gaps)
    shares = [(plan, counts[key]) for key, plan in plans.items() if counts[key]]
    return Digest(
        cx.org,
        cx.org.today(handle, cx.now),
        _reviews(cx, handle, ChangeRequest.kind),
        _pile(cx, requests),
        _pile(cx, gaps),
        sorted(shares, key=lambda share: share[0].due or date.max),
        _reviews(cx, handle, SUGGESTION),
        cx.org.timezone(handle),
        _pile(cx, incidents),
    )


def _reviews(cx: Context, handle: str, kind: str) -> Pile:
    tasks = cx.db.tasks.assigned(handle, _REVIEWS_RANKED, kind=kind)
    count = cx.db.tasks.count_assigned(handle).get(kind, 0) if tasks else 0
    return Pile(count, ranked(cx, {task.id: task.asset_id for task in tasks}, SHOWN))


def _pile(cx: Context, asks: Sequence[Ask]) -> Pile:
    return Pile(len(asks), ranked(cx, {ask.task_id: ask.asset_id for ask in asks}, SHOWN))


def ranked(cx: Context, asset_ids: dict[int, int], limit: int) -> list[Entry]:
    """Of these tasks, each given with its asset, the most depended-on, and of equals the oldest."""
    top = heaviest(cx, asset_ids, limit)
    tasks = {task.id: task for task in cx.db.tasks.several(top)}
    return [Entry(tasks[task_id], weight) for task_id, (_, weight) in top.items()]


def heaviest(cx: Context, asset_ids: dict[int, int], limit: int) -> dict[int, tuple[Asset, Weight]]:
    """Takes asset ids under any keys, and gives the heaviest in order under the same keys."""
    direct = cx.db.campaigns.dependents(set(asset_ids.values()))
    keys = nlargest(max(limit, _TRACED), asset_ids, key=lambda key: direct.get(asset_ids[key], 0))
    assets = {asset.id: asset for asset in cx.db.assets.several({asset_ids[key] for key in keys})}
    fed: dict[int, list[AssetName]] = {}
    topmost = 0
    for key in keys:
        asset = assets[asset_ids[key]]
        fed[key] = cx.db.assets.downstream(asset, tiering.MOST_COUNTED + 1) if asset.id in direct else []
        topmost += len(fed[key]) > tiering.MOST_COUNTED
        if topmost == limit:
            # Counting stops there, so no later one can rank above these.
            break
    feeds_any = cache(cx.db.campaigns.feeds_any)

    def weigh(asset: Asset, downstream: list[AssetName]) -> tuple[Asset, Weight]:
        # Where lineage does not reach, "nothing downstream" would be a guess.
        if not (downstream or asset.document.get(UPSTREAM) or feeds_any(schema_of(asset.name))):
            return asset, Weight()
        suggestion = tiering.suggest(list(cx.policy.tiers), asset.kind, downstream)
        return asset, Weight(len(downstream), tiering.reach(downstream), suggestion)

    top = nlargest(limit, fed, key=lambda key: len(fed[key]))
    return {key: weigh(assets[asset_ids[key]], fed[key]) for key in top}
