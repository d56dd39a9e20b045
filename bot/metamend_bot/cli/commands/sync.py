"""`metamend sync`: read assets from the configured catalogs."""

from functools import partial
from typing import Any

import click
import msgspec

from metamend_bot.cli.console import inert, installed, json_option, print_json, say
from metamend_bot.cli.owners import print_unmatched
from metamend_bot.cli.progress import progress_bar
from metamend_bot.cli.sections import print_renames, print_scratch
from metamend_bot.wiring import Installation
from metamend_core.access.written_owners import unmatched_in_catalog
from metamend_core.errors import Refusal
from metamend_core.incidents.ingest import poll_results
from metamend_core.ports.source import SourceError
from metamend_core.sync.run import SyncReport
from metamend_core.sync.state import AlreadySyncing
from metamend_core.sync.sync import source_called, sync


@click.command("sync")
@click.argument("names", metavar="[SOURCE]...", nargs=-1)
@click.option("--full", is_flag=True, help="Read every asset, and not just those that changed.")
@click.option("--prune", is_flag=True, help="Accept the loss of assets, columns or values, however many.")
@json_option
@installed
async def command(here: Installation, names: tuple[str, ...], full: bool, prune: bool, as_json: bool) -> None:
    """Read the catalogs that the policy file names, or just these."""
    known = here.runner.sources
    sources = [source_called(known, name) for name in dict.fromkeys(names or known)]
    if not sources:
        raise Refusal("The policy file names no sources. Add one under “sources”, or use “metamend import”.")
    results: list[dict[str, Any]] = []
    for source in sources:
        try:
            with progress_bar() as show:
                progress = partial(show, source.name)
                report = await sync(here.runner, source.name, full=full, prune=prune, progress=progress)
        except (SourceError, AlreadySyncing) as error:
            results.append({"source": source.name, "error": str(error)})
            click.echo(inert(f"{source.name} was not synced: {error}"), err=True)
            continue
        await poll_results(here.runner, source.name)
        results.append(msgspec.structs.asdict(report))
        if not as_json:
            say(_summary(report))
            print_renames(report.renamed, report.restricted_like)
            print_scratch(report.scratch)
        if report.unwritten and not as_json:
            say("Some have approved values that their source lacks. “metamend backfill SOURCE” lists them.")
        if report.warning:
            click.echo(inert(report.warning), err=True)
    if as_json:
        print_json(results)
    elif any(result.get("added") or result.get("changed") for result in results):
        print_unmatched(await here.runner.read(unmatched_in_catalog))
    if any(result.get("error") or result["warning"] for result in results):
        raise SystemExit(1)


def _summary(report: SyncReport) -> str:
    counts = f"{report.added:,} new, {report.changed:,} changed, {report.gone:,} gone"
    shared = {"adopted": report.adopted, "merged": report.merged}
    counts += "".join(f", {count:,} {what}" for what, count in shared.items() if count)
    counts += f", {report.excluded:,} excluded" if report.excluded else ""
    counts += f", {report.folded:,} date shards folded" if report.folded else ""
    review = f", {report.suggested:,} suggested for review" if report.suggested else ""
    removed = ", ".join(f"{what} {count:,}" for what, count in sorted(report.removed.items()))
    kind = "full" if report.full else "incremental"
    return f"{report.source}: {kind} sync, {report.read:,} read, {counts}{review}." + (
        f" Removed: {removed}." if removed else ""
    )
