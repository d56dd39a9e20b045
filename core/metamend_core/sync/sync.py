"""Starting syncs with a source: of all assets when one is due or asked for, or of one after a webhook."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress

from msgspec.structs import replace

from metamend_core.catalog import shards
from metamend_core.context import Context, Runner
from metamend_core.errors import Refusal, listed, quoted
from metamend_core.imports.renames import candidates
from metamend_core.jobs import NO_PAYLOAD, Topic, Undeliverable
from metamend_core.model.assets import Asset
from metamend_core.policy import history
from metamend_core.ports.source import Source, SourceError, Unavailable
from metamend_core.sync.refresh import call_source, try_after
from metamend_core.sync.run import OnProgress, SyncReport, SyncRun, learn_groups
from metamend_core.sync.state import (
    FULL_EVERY,
    AlreadySyncing,
    is_due,
    save_state,
    state_of,
    sync_lease,
)

log = logging.getLogger(__name__)

SYNC = Topic("sync", NO_PAYLOAD)
REFRESH = Topic("refresh", tuple[str, str], ordering=lambda target: f"refresh/{target[0]}")
"""The payload is a source's name, and its reference to an asset."""

SYNC_ONE = Topic("sync_source", str, ordering=lambda source: f"sync_source/{source}")
"""Syncs one source if it is due. The payload is the source's name."""


async def sync(
    runner: Runner,
    source_name: str,
    *,
    full: bool = False,
    prune: bool = False,
    progress: OnProgress | None = None,
) -> SyncReport:
    """Sync one source now. With `prune`, removals are accepted however many there are.

    Raises `SourceError` or `AlreadySyncing`.
    """
    source = source_called(runner.sources, source_name)
    async with sync_lease(runner, source_name):
        return await _sync(runner, source, full=full or prune, prune=prune, progress=progress)


def queue_due(cx: Context) -> None:
    """Each source has a job and an ordering key of its own, so that a long sync holds up no other."""
    due = [name for name in cx.sources if is_due(cx, name)]
    cx.queue(*[SYNC_ONE.job(n, key=n) for n in due])


def forget_removed_sources(cx: Context) -> None:
    """Drop the teams and domains of sources that the policy file no longer has, so that their rights end."""
    for name in sorted(cx.db.syncs.with_groups() - cx.sources.keys() - cx.policy.sources.keys()):
        learn_groups(cx, name, (), ())


async def sync_due(runner: Runner, *names: str) -> list[SyncReport]:
    """Sync these sources, or all, if their time has come. Any replica may call this at any time."""

    async def if_due(source: Source) -> SyncReport | None:
        try:
            if await runner.read(is_due, source.name):
                with suppress(AlreadySyncing):
                    async with sync_lease(runner, source.name):
                        # Check again: another replica may have synced before we took the lease.
                        if await runner.read(is_due, source.name):
                            return await _sync(runner, source)
        except SourceError as error:
            log.warning("The sync of %s failed: %s", source.name, error)
        return None

    sources = [source for name, source in runner.sources.items() if name in names or not names]
    return [report for report in await asyncio.gather(*map(if_due, sources)) if report]


def queue_refresh(cx: Context, source_name: str, ref: str) -> None:
    """Queue a read of one asset. A webhook only says which, so a late or repeated one does no harm."""
    cx.queue(REFRESH.job((source_name, ref), key=f"{source_name}/{ref}"))


async def refresh(runner: Runner, source_name: str, ref: str) -> None:
    """Read one asset from its source and store it. The asset may be new, changed or gone."""
    try:
        run = SyncRun(runner, source_called(runner.sources, source_name))
        known = await runner.read(lambda cx: cx.db.assets.referred(source_name, [ref]))
        if known and not (known[0].gone and _may_be_left_out(runner, known[0])):
            run.doubtful.add(known[0].id)
        elif found := await call_source(run.source, run.source.read(ref)):
            await run.receive(run.sieve.passing([found]))
            await run.fold_shards(complete=False)
            await run.admit(set())
        await run.conclude()
        await run.follow_departures()
        if run.fault:
            raise run.fault
    except Unavailable as outage:
        raise try_after(outage) from outage
    except SourceError as error:
        log.warning("%s was not read from %s, and is left to the next sync: %s", ref, source_name, error)
    except Refusal as refusal:
        raise Undeliverable(str(refusal)) from refusal


def source_called(sources: Mapping[str, Source], name: str) -> Source:
    if name not in sources:
        known = f"Use {listed(sources, 'or')}." if sources else "Add it under “sources”."
        raise Refusal(f"The policy file names no source {quoted(name)}. {known}")
    return sources[name]


async def _sync(
    runner: Runner,
    source: Source,
    *,
    full: bool = False,
    prune: bool = False,
    progress: OnProgress | None = None,
) -> SyncReport:
    state = replace(await runner.read(state_of, source.name), tried_at=(started := runner.clock()))
    full = full or state.full_at is None or started - state.full_at >= FULL_EVERY
    since = None if full else state.cursor
    run = SyncRun(runner, source, await runner.read(candidates) if state.full_at is None else None)
    try:
        cursor = await run.scan(since, prune, progress)
    except SourceError as error:
        await runner.write(save_state, source.name, replace(state, error=str(error)))
        raise
    await run.follow_departures()
    for ref in run.unread:
        await runner.write(queue_refresh, source.name, ref)
    if run.report.warning and not state.warning:
        headline = f"A sync of {source.name} was held back."
        await runner.write(history.tell_stewards, headline, run.report.warning)
    state = replace(state, error="", warning=run.report.warning)
    if not run.report.warning:
        state = replace(state, cursor=cursor, good_at=started, full_at=state.full_at if since else started)
    await runner.write(save_state, source.name, state)
    return run.report


def _may_be_left_out(runner: Runner, asset: Asset) -> bool:
    return runner.policy.excludes(asset.name, asset.kind) or bool(shards.folded_name(asset.name))
