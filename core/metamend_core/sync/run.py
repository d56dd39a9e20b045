"""One sync: storing what a source lists, and retiring what it no longer does."""

from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import aclosing
from datetime import datetime

from more_itertools import constrained_batches, sliced
from msgspec import Struct
from msgspec.structs import replace

from metamend_core import jobs, paging
from metamend_core.access import roster
from metamend_core.catalog import likeness, usage
from metamend_core.catalog.likeness import Rename, Shape
from metamend_core.context import Context, Runner
from metamend_core.errors import listed
from metamend_core.imports import shrinkage
from metamend_core.imports.leave_out import scratch_patterns
from metamend_core.imports.renames import (
    Candidates,
    candidates,
    follow_departures,
    follow_renames,
    recognise,
    shapes_of,
)
from metamend_core.model.assets import name_key
from metamend_core.model.documents import COLUMNS
from metamend_core.model.kept_values import unwritten
from metamend_core.model.people import Domain, Team
from metamend_core.ports.source import Label, Record, ScanPage, Source, SourceError, Unavailable
from metamend_core.suggestions import reconcile
from metamend_core.sync import adopt, backfill, combine, leave_out
from metamend_core.sync.holdback import Holdback
from metamend_core.sync.ingest import Stored, diff_scan, mark_gone, store_scan
from metamend_core.sync.refresh import approved_changes, call_source, refresh_asset
from metamend_core.sync.state import options_of

OnProgress = Callable[[int, int | None], None]
"""Called with how many assets have been read, and how many there will be if that is known."""

BATCH = 200
_MAX_COLUMNS = 20_000
"""In one transaction, since someone's click may have to wait for it."""


class SyncReport(Struct):
    source: str
    full: bool = False
    """Whether the scan listed every asset."""
    read: int = 0
    added: int = 0
    changed: int = 0
    gone: int = 0
    excluded: int = 0
    folded: int = 0
    """The number of date shards that were left out, since one asset stands for them."""
    scratch: dict[str, int] = {}
    """Patterns that fit the new assets that look like scratch, each with its number of assets."""
    renamed: dict[str, str] = {}
    """Assets that seem to be renamed, each with its new name."""
    restricted_like: dict[str, str] = {}
    """New assets that are restricted since they resemble a restricted one, each with that one."""
    adopted: int = 0
    """Assets that we knew from a file or another source, and whose changes go to this source from now on."""
    merged: int = 0
    """Assets that were a second copy of a table, and were merged into the first."""
    unwritten: int = 0
    """Of those two kinds, the assets with approved values that their source does not have."""
    removed: dict[str, int] = {}
    """What was removed from the assets that remain: the number of columns, and of values by field."""
    suggested: int = 0
    """The number of change requests made from the source's suggestions."""
    warning: str = ""


class SyncRun:
    """The state of one sync. To bound memory, it keeps only the ids of the assets that it has stored."""

    def __init__(self, runner: Runner, source: Source, before_first: Candidates | None = None) -> None:
        """For a source's first sync, `before_first` has the assets that were there before it."""
        self.runner, self.source = runner, source
        self.report = SyncReport(source.name)
        self.doubtful: set[int] = set()
        self.fault: SourceError | None = None
        self.unread: list[str] = []
        """Refs whose fresh read has failed. One bad asset must not fail every sync."""
        self._seen: set[int] = set()
        self._began = runner.clock()
        self._changed: dict[int, datetime] = {}
        """When this sync last changed each asset."""
        self._queries: dict[int, int] = {}
        self.sieve = leave_out.Sieve(runner.policy)
        self._left_out: set[int] = set()
        """The assets that we hold, and that are now excluded or folded."""
        self._reviewing = options_of(runner.policy, source.name).review_suggested
        self._before_first = before_first
        self._arrivals: list[Record] = []
        """New assets wait for the end of the scan, which shows whether they are restricted ones, renamed."""
        self._renames: dict[str, Rename] = {}
        self._went: set[int] = set()
        self._to_review: set[int] = set()
        self._to_backfill: set[str] = set()

    async def scan(self, since: str | None, prune: bool, progress: OnProgress | None) -> str | None:
        runner, name = self.runner, self.source.name
        # Read before the scan, so that an asset which a webhook adds meanwhile is not taken for missing.
        known = await self._known()
        labels: dict[Label, None] = {}
        teams: list[Team] = []
        domains: list[Domain] = []
        deleted: set[str] = set()
        last, total, holdback = ScanPage(), None, Holdback(runner, name, believe=prune)
        async with aclosing(paging.read_ahead(_pages(self.source, since))) as pages:
            async for page in pages:
                last, total = page, page.total or total
                labels |= dict.fromkeys(page.labels)
                teams += page.teams
                domains += page.domains
                deleted.update(page.gone)
                for batch in _batches(page.records):
                    await self.receive(self.sieve.passing(batch), holdback)
                    self.report.read += len(batch)
                    if progress:
                        progress(self.report.read, total)
        await self.fold_shards(holdback, complete=last.complete)
        self.report.full, self.report.excluded = last.complete, self.sieve.excluded
        known -= self._left_out
        missing = known - self._seen if last.complete else set()
        dropped: set[int] = set()
        for refs in sliced(sorted(deleted), BATCH):
            dropped |= await runner.read(_ids_of, name, refs)
        await self.admit(missing | dropped)
        missing -= self._seen
        doubts = await holdback.doubts()
        too_many = not self._seen or len(known) < shrinkage.plausible_from(shrinkage.ASSETS, len(missing))
        if missing and too_many and not prune:
            doubts.insert(0, shrinkage.described(shrinkage.ASSETS, len(missing), len(known)))
        if doubts:
            self.report.warning = (
                f"{name} no longer lists {listed(doubts)}, so they are kept. "
                f"{likeness.hint(self._renames) or 'Check its rights and filters. '}"
                f"If they are gone, run “metamend sync {name} --prune”."
            )
        if doubts and 2 * len(missing) > len(known):
            # Keep the teams and labels too: a token that has lost its permissions lists none.
            await self.conclude()
            return None
        if (listing := await runner.read(_labels_if_changed, self.source, [*labels])) is not None:
            await runner.write(lambda cx: cx.db.labels.replace(name, listing))
        await runner.write(learn_groups, name, teams, domains)
        if doubts:
            missing = set()
        else:
            for held in _batches(holdback.records):
                await self._ingest(held)
            self.report.removed = dict(holdback.removed)
        await self.conclude()
        await self._retire(missing | dropped)
        return last.cursor

    async def receive(self, records: Sequence[Record], holdback: Holdback | None = None) -> None:
        """Store the records of known assets, and keep the new ones for `admit`.

        Nothing leaves in a first sync, so its new assets wait just until comparing them is worth a pass.
        """
        before = self._before_first
        await self._ingest(records, holdback, defer_new=before is None or len(before) > 0)
        if before and len(self._arrivals) >= len(before):
            await self.admit(set())

    async def admit(self, leaving: set[int]) -> None:
        """Store the new assets, following those that look like one that is leaving, gone or restricted."""
        if self._arrivals:
            gone = await shapes_of(self.runner, leaving)
            new = (Shape.of({"name": record.ref} | record.document) for record in self._arrivals)
            among = self._before_first or await self.runner.read(candidates)
            self._renames |= await recognise(self.runner, gone, new, among)
        for batch in _batches(self._arrivals):
            await self._ingest(batch)
        self._arrivals.clear()

    async def follow_departures(self) -> None:
        followed = [*self._renames.values()]
        followed += await follow_departures(self.runner, self._went, followed)
        self.report.renamed = {each.former: each.name for each in followed if each.evidence}
        self.report.restricted_like = {each.name: each.former for each in followed if not each.evidence}

    async def _ingest(
        self, records: Sequence[Record], holdback: Holdback | None = None, *, defer_new: bool = False
    ) -> None:
        if not records:
            return
        name = self.source.name
        diff = await self.runner.read(diff_scan, name, records)
        ids = diff.ids
        if diff.shared:
            await self._share(diff.shared)
        for rival in diff.rivals:
            await self._reread(rival)
        if defer_new:
            self._arrivals += (replace(record, raw=None) for record in diff.news if record.ref not in ids)
        if news := [record for record in diff.news if record.ref in ids or not defer_new]:
            news = await holdback.without_losses(news) if holdback and ids else news
            stored = await self.runner.write(self._store, news)
            ids = ids | {str(asset.ref): asset.id for asset in stored.added}
            self.report.added += len(stored.added)
            scratch = Counter(scratch_patterns(name_key(asset.name) for asset in stored.added))
            self.report.scratch = dict((scratch + Counter(self.report.scratch)).most_common())
            self.report.changed += sum(asset.id not in self._changed for asset in stored.changed)
            self._changed |= dict.fromkeys((asset.id for asset in stored.changed), self.runner.clock())
            self.doubtful.update(stored.doubtful)
            if self._reviewing:
                self._to_review.update(asset.id for asset in stored.changed)
        self._seen.update(ids.values())
        self._queries |= {ids[r.ref]: r.queries for r in records if r.queries is not None and r.ref in ids}
        if self._reviewing:
            self._to_review.update(
                ids[r.ref] for r in records if r.ref in ids and reconcile.catalog_suggestions(r.document)
            )

    def _store(self, cx: Context, records: Sequence[Record]) -> Stored:
        stored = store_scan(cx, self.source.name, records, lambda key: self._changed.get(key, self._began))
        keys = (name_key(asset.name) for asset in (stored.added if self._renames else ()))
        follow_renames(cx, [self._renames[key] for key in keys if key in self._renames])
        return stored

    async def _share(self, records: Sequence[Record]) -> None:
        """Store the records of tables that a file or another source lists too."""
        for match, after in await self.runner.write(adopt.store_matches, self.source.name, records):
            if match.twin:
                self._seen.add(match.twin.id)
                self.report.merged += 1
            elif match.is_home:
                self.report.adopted += 1
            else:
                self.report.changed += 1
                continue
            if unwritten(after):
                self.report.unwritten += 1
                self._to_backfill.add(after.source)

    async def fold_shards(self, holdback: Holdback | None = None, *, complete: bool) -> None:
        """Store the dated tables that the sieve has held back, folding those that are shards."""
        name = self.source.name
        for groups in self.sieve.dated(BATCH):
            records: list[Record] = []
            for folding in await self.runner.read(leave_out.fold, name, groups, complete=complete):
                if folding.moved:
                    await self.runner.write(leave_out.move_to_shard, *folding.moved)
                records += folding.records
                self._left_out.update(folding.withdrawn)
            self.report.folded += sum(map(len, groups)) - len(records)
            for batch in _batches(records):
                await self.receive(batch, holdback)
        for ids in sliced(sorted(self._left_out - self._seen), BATCH):
            await self.runner.write(leave_out.withdraw, name, ids)

    async def conclude(self) -> None:
        """Store the query counts, read the doubtful assets again, and import the source's suggestions.

        It runs last, so that overwrites are reported together, and suggestions can use the new labels and
        teams.
        """
        await usage.save_queries(self.runner, self._queries)
        for name in sorted(self._to_backfill):
            await self.runner.write(backfill.offer, name)
        for asset_id in sorted(self.doubtful):
            await self._reread(asset_id)
        if self._reviewing:
            for ids in sliced(sorted(self._to_review | self.doubtful), BATCH // 4):
                self.report.suggested += await self.runner.write(reconcile.propose_catalog_suggestions, ids)

    async def _retire(self, missing: set[int]) -> None:
        for ids in sliced(sorted(missing), BATCH):
            stored = await self.runner.write(mark_gone, self.source.name, ids)
            self._went.update(asset.id for asset in stored.changed if asset.gone)
            self.report.gone += sum(asset.gone for asset in stored.changed)
            self.report.changed += sum(not asset.gone for asset in stored.changed)
            for asset_id in stored.doubtful:
                await self._reread(asset_id)

    async def _reread(self, asset_id: int) -> None:
        before = await self.runner.read(lambda cx: cx.db.assets.get(asset_id))
        if before.source != self.source.name:
            return
        self.unread.append(str(before.ref))
        if isinstance(self.fault, Unavailable):
            return
        try:
            await refresh_asset(self.runner, self.source, asset_id)
        except SourceError as error:
            self.fault = error
            return
        self.unread.pop()
        after = await self.runner.read(lambda cx: cx.db.assets.get(asset_id))
        if after != before:
            self._went.update([asset_id] if after.gone else ())
            self.report.gone += after.gone
            self.report.changed += not after.gone
            await self.runner.write(_wake_approved, asset_id)

    async def _known(self) -> set[int]:
        known: set[int] = set()
        async for assets in paging.pages(self.runner, paging.all_assets(BATCH)):
            ours = [asset for asset in assets if combine.is_listed_by(asset, self.source.name)]
            known.update(asset.id for asset in ours)
            self._left_out.update(a.id for a in ours if self.runner.policy.excludes(a.name, a.kind))
        return known


async def _pages(source: Source, since: str | None) -> AsyncIterator[ScanPage]:
    """Yield a scan's pages, each fetched through `call_source`."""
    pages = aiter(source.scan(since))
    while (page := await call_source(source, anext(pages, None))) is not None:
        yield page


def _batches(records: Iterable[Record]) -> Iterator[Sequence[Record]]:
    return constrained_batches(
        records, _MAX_COLUMNS, BATCH, get_len=lambda r: len(r.document.get(COLUMNS, ())), strict=False
    )


def learn_groups(cx: Context, source: str, teams: Sequence[Team], domains: Sequence[Domain]) -> None:
    roster.update_groups(cx, f"source:{source}", teams, domains)
    cx.db.syncs.save_has_groups(source, bool(teams or domains))


def _ids_of(cx: Context, source: str, refs: Sequence[str]) -> set[int]:
    return {asset.id for asset in cx.db.assets.referred(source, refs)}


def _wake_approved(cx: Context, asset_id: int) -> None:
    if approved_changes(cx, asset_id):
        cx.queue(jobs.apply_changes(cx.db.assets.get(asset_id)))


def _labels_if_changed(cx: Context, source: Source, listing: list[Label]) -> list[Label] | None:
    """Return the source's new list of labels, or None if unchanged. Learnt labels of open fields stay."""
    held = [label for field in cx.fields for label in cx.db.labels.of(source.name, field.name)]
    named = {(label.field, label.name) for label in listing}
    learnt = [x for x in held if x.field not in source.closed_fields and (x.field, x.name) not in named]
    return None if {*listing, *learnt} == {*held} else listing + learnt
