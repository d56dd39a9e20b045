"""What an import or a sync does for new assets that look like renamed ones.

The old name may go in the same run, in an earlier one or in a later one.
"""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime, timedelta

from more_itertools import chunked
from msgspec import Struct

from metamend_core.access import restrictions
from metamend_core.access.org import EVERYONE
from metamend_core.catalog import likeness
from metamend_core.catalog.likeness import Rename, Shape
from metamend_core.catalog.shards import folded_name
from metamend_core.catalog.update import ingest_assets
from metamend_core.context import Context, Runner
from metamend_core.imports.leave_out import scratch_patterns
from metamend_core.model.assets import MERGED_INTO, name_key
from metamend_core.model.events import EventType
from metamend_core.suggestions.renames import Successor, suggest

WINDOW = timedelta(days=30)
"""How far apart the going of an old name and the coming of a new one may be."""
_SOON = timedelta(days=1)
"""The same, for a new table that is restricted just because nothing shows that it is another one."""
_COLUMNS_OF_A_COPY = 4
"""With fewer, the same columns restrict a table only if they are not all common ones, as `id, name` are."""
_LONGEST_RUN = timedelta(hours=1)
_BATCH, _EVENTS_READ = 500, 1_000


class Candidates(Struct, frozen=True):
    """The ids of the assets that a new one may be, besides those that go in the same run."""

    went: Collection[int]
    just_went: Collection[int]
    restricted: Collection[int]

    def __len__(self) -> int:
        return len(self.went) + len(self.restricted)


def candidates(cx: Context) -> Candidates:
    hidden = cx.org.hidden_from(EVERYONE)
    restricted = cx.db.placements.within(hidden, cx.org.placer) if hidden else frozenset()
    went = cx.db.assets.went_since(cx.now - WINDOW)
    lately = cx.db.assets.went_since(cx.now - _SOON) if went and restricted else ()
    return Candidates(went, restricted.intersection(lately), restricted)


async def recognise(
    runner: Runner, gone: Iterable[Shape], new: Iterable[Shape], among: Candidates
) -> dict[str, Rename]:
    """Return the likely renames, by the new name's key. `gone` has the assets that go in this run.

    Where it is unclear which of several assets one was, it follows the most restricted, and gets no values.
    """
    gone = list(gone)
    if not (gone or among):
        return {}
    new = list(new)
    clear, unclear = likeness.renamed_tables(gone, new)
    found = {name_key(name): rename for name, rename in clear.items()}
    found = await _strictest(runner, unclear) | found
    if not among:
        return found
    arrivals: dict[str, Shape] = {}
    for batch in chunked(new, _BATCH):
        arrivals |= await runner.read(_uncatalogued, batch)
    rest = [shape for key, shape in arrivals.items() if shape.columns and key not in found]
    found |= await _from_other_runs(runner, rest, among)
    if not (arrivals and among.restricted):
        return found
    followed = _followed(found.values())
    lost = (old for old in (*gone, *await shapes_of(runner, among.just_went)) if old.name not in followed)
    unsure = (shape for key, shape in arrivals.items() if not (key in found and found[key].exact))
    return await _preferring_restricted(
        runner, found, await _strictest(runner, likeness.possible_successors(lost, unsure))
    )


def _followed(renames: Iterable[Rename]) -> set[str]:
    """Return the old names whose new one is clear. A table kept as `pay_old` may have another successor."""
    return {each.former for each in renames if each.evidence and not scratch_patterns([name_key(each.name)])}


async def _preferring_restricted(
    runner: Runner, likely: dict[str, Rename], restricted: Mapping[str, Rename]
) -> dict[str, Rename]:
    """Join two sets of matches. A likeness to an open table must not outweigh one to a restricted table."""
    rivals = (likely[key] for key in restricted if key in likely)
    guarded = await _strictest(runner, [([each.former], [each.name]) for each in rivals])
    return likely | {key: each for key, each in restricted.items() if key not in guarded}


async def _from_other_runs(runner: Runner, new: list[Shape], among: Candidates) -> dict[str, Rename]:
    """Return the new assets that look like one that went lately, or like a restricted one."""
    if not new:
        return {}
    earlier = await shapes_of(runner, among.went)
    clear, _ = likeness.renamed_tables((s for s in earlier if s.columns and not folded_name(s.name)), new)
    late = {name_key(name): rename for name, rename in clear.items()}
    taken = {rename.former for rename in clear.values()}
    originals = [shape for shape in earlier if len(shape.columns) > 1 and shape.name not in taken]
    originals += (
        shape
        for shape in await shapes_of(runner, among.restricted)
        if len(shape.columns) >= _COLUMNS_OF_A_COPY or likeness.own_columns(shape)
    )
    copies = await _strictest(runner, likeness.copies(originals, new))
    return await _preferring_restricted(runner, late, copies)


async def follow_departures(
    runner: Runner, asset_ids: Collection[int], followed: Collection[Rename]
) -> list[Rename]:
    """Follow the assets that have just gone to their new names, where those came in an earlier run."""
    settled: dict[str, datetime] = {}
    for batch in chunked(asset_ids, _BATCH):
        settled |= await runner.read(_settled, batch)
    done = {
        name_key(name) for name in (*_followed(followed), *(each.name for each in followed if each.evidence))
    }
    if not (times := [at for name, at in settled.items() if name_key(name) not in done]):
        return []
    now = runner.clock()
    came = await runner.read(lambda cx: cx.db.assets.came_after(max(min(times), now - WINDOW)))
    recent = {asset_id for asset_id, at in came.items() if at > now - _SOON}
    gone, just_came, others = [
        [shape for shape in await shapes_of(runner, ids) if name_key(shape.name) not in done]
        for ids in (asset_ids, recent, came.keys() - recent)
    ]
    new = [shape for shape in (*just_came, *others) if shape.columns]
    clear, _ = likeness.renamed_tables((shape for shape in gone if shape.columns), new)
    formers = _followed(clear.values())
    lost = [shape for shape in gone if shape.name in settled and shape.name not in formers]
    groups = likeness.copies([shape for shape in lost if len(shape.columns) > 1], new)
    unclear = await _strictest(runner, groups + likeness.possible_successors(lost, just_came))
    likely = [each for each in clear.values() if each.former in settled]
    likely += (each for each in unclear.values() if each.name not in clear)
    renames: list[Rename] = []
    for some in chunked(likely, _BATCH):
        renames += await runner.write(_follow_late, some, settled, came)
    return renames


async def shapes_of(runner: Runner, asset_ids: Iterable[int]) -> list[Shape]:
    """Read the shapes of these assets, except those that are excluded or were merged into another."""
    shapes: list[Shape] = []
    for batch in chunked(sorted(asset_ids), _BATCH):
        shapes += await runner.read(_shapes, batch)
    return shapes


def _shapes(cx: Context, asset_ids: list[int]) -> list[Shape]:
    assets = (asset for asset in cx.db.assets.several(asset_ids) if MERGED_INTO not in asset.hints)
    return [Shape.of(asset.document) for asset in assets if not cx.policy.excludes(asset.name, asset.kind)]


def _uncatalogued(cx: Context, shapes: list[Shape]) -> dict[str, Shape]:
    """Return by name key those that are new. One with a gone asset's name is new if its columns differ."""
    new = {name_key(shape.name): shape for shape in shapes}
    for key, asset in cx.db.assets.by_key(new).items():
        if not asset.proposed and (not asset.gone or Shape.of(asset.document).columns == new[key].columns):
            del new[key]
    return new


async def _strictest(runner: Runner, groups: list[tuple[list[str], list[str]]]) -> dict[str, Rename]:
    """Pair the new names of each group with the most restricted of its old names, if any is restricted."""
    org = await runner.read(lambda cx: cx.org)
    found: dict[str, Rename] = {}
    domains: dict[str, str] = {}
    for batch in chunked({name for olds, _ in groups for name in olds} if org.restricts else (), _BATCH):
        domains |= await runner.read(_restricted, batch)
    for olds, news in groups:
        if by_domain := {domains[key]: old for old in olds if (key := name_key(old)) in domains}:
            former = by_domain[org.strictest([*by_domain])]
            for name in news:
                found.setdefault(name_key(name), Rename(former, name))
    return found


def _restricted(cx: Context, names: list[str]) -> dict[str, str]:
    domains = ((asset, cx.org.restricted_domain_key(asset.document)) for asset in cx.db.assets.named(names))
    return {name_key(asset.name): domain for asset, domain in domains if domain}


def _settled(cx: Context, asset_ids: list[int]) -> dict[str, datetime]:
    """For each asset with a restriction or approved values, return a time when its own run had ended.

    Tables that came in the same run stood beside it from the start, and are not its new name.
    """
    approved = {event.asset_id for event in cx.db.events.applied_to(asset_ids)}
    return {
        asset.name: min(
            (
                event.at if event.what is EventType.APPLIED else event.at + _LONGEST_RUN
                for event in cx.db.events.of_asset(asset.id, _EVENTS_READ)
            ),
            default=cx.now,
        )
        for asset in cx.db.assets.several(asset_ids)
        if asset.gone and (asset.id in approved or cx.org.restriction(asset.document))
    }


def _follow_late(
    cx: Context, renames: list[Rename], settled: Mapping[str, datetime], came: Mapping[int, datetime]
) -> list[Rename]:
    ids = {asset.name: asset.id for asset in cx.db.assets.named([each.name for each in renames], lock=True)}
    restricted = _restricted(cx, [each.former for each in renames])
    # A table whose domain was approved, as when stewards let it out, is not restricted again.
    placed = {
        event.asset_id
        for event in cx.db.events.applied_to([*ids.values()])
        if event.change and any(edit.field == "domain" for edit in event.change.edits)
    }
    renames = [
        each
        for each in renames
        if (asset_id := ids.get(each.name, 0)) in came and came[asset_id] > settled[each.former]
        if asset_id not in placed or name_key(each.former) not in restricted
    ]
    follow_renames(cx, renames)
    return renames


def follow_renames(cx: Context, renames: Collection[Rename]) -> None:
    """Restrict new assets as their former selves were, and offer them the approved values.

    Call it in the transaction that adds them, so that nobody sees them unrestricted.
    """
    if not renames:
        return
    formers = {name_key(a.name): a for a in cx.db.assets.named([each.former for each in renames])}
    by_key = {name_key(rename.name): rename for rename in renames}
    versions, successors = [], []
    for asset in cx.db.assets.named([rename.name for rename in renames], lock=True):
        rename = by_key[name_key(asset.name)]
        if (old := formers.get(name_key(rename.former))) is None or asset.gone:
            continue
        held = restrictions.hold_like(cx, asset, old)
        if held is not asset:
            versions.append((asset, held))
        if rename.evidence and not cx.org.reveals(old.document, held.document):
            reason = f"It seems to be {old.name}, renamed: that went and this came, with {rename.evidence}."
            columns = likeness.renamed_columns(old.document, held.document)
            successors.append(Successor(old, held, columns, reason))
    if versions:
        ingest_assets(cx, [], versions, by=versions[0][0].source)
        restrictions.ask_to_release(cx, versions)
    suggest(cx, successors)
