"""Imports, a campaign's start, a sync and look-ups, by the release and by this tree in turn.

    python -m tests.bench.long_work [--size 100000] [--seed N] [--database sqlite] [--no-sync]

Each is the real command, start-up included. CPU time is the command's and PostgreSQL's together, without
that of the OpenMetadata stand-in. A look-up's figures are the medians of five runs.
"""

import argparse
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import yaml

from metamend_storage.files.csv_catalog import rows_of
from metamend_storage.files.formula_escape import write_rows
from metamend_storage.files.headers import HEADERS
from tests.bench import names, release, sync
from tests.support.databases import Cluster, server_programs
from tests.support.processes import clean_environment

LOOK_UPS = 5
# The command reports its own peak memory, since the figure that its parent gets starts at the parent's.
MAIN = """
import atexit, shutil
atexit.register(shutil.copyfile, "/proc/self/status", "status")
from metamend_bot.cli import main
main()
"""


def write_catalog(path, size, seed, edition):
    """Editions differ in the description of every asset."""
    with path.open("w", encoding="utf-8", newline="") as out:
        write_rows(out, [HEADERS])
        for document in names.documents(size, seed):
            description = f"{document.get('description', '')} ({edition})"
            write_rows(out, rows_of(names.distinct_columns(document) | {"description": description}))


def server_seconds(cluster):
    """The CPU time of PostgreSQL's processes, both those that run and those that have ended."""
    if not cluster:
        return 0
    pid = (cluster.folder / "data/postmaster.pid").read_text().split()[0]
    ticks = 0
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = stat.read_text().rpartition(")")[2].split()
            ticks += sum(map(int, fields[11:15])) if pid in (stat.parent.name, fields[1]) else 0
    return ticks / os.sysconf("SC_CLK_TCK")


def run(arguments, settings, folder, cluster):
    """Wall seconds, CPU seconds and peak megabytes."""
    command = [sys.executable, "-c", MAIN, *arguments]
    server, started = server_seconds(cluster), time.perf_counter()
    with subprocess.Popen(
        command, env=clean_environment(settings), cwd=folder, stdout=subprocess.DEVNULL
    ) as child:
        _, status, usage = os.wait4(child.pid, 0)
    wall = time.perf_counter() - started
    if status:
        raise RuntimeError(f"metamend {' '.join(arguments)} failed")
    peak = int((folder / "status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
    return wall, usage.ru_utime + usage.ru_stime + server_seconds(cluster) - server, peak


def compare(kind, versions, folder, name, with_sync):
    with ExitStack() as stack:
        cluster = kind == "postgresql" and stack.enter_context(Cluster(server_programs(), durable=True))

        def empty_databases(**more):
            def url():
                return (
                    cluster.create(migrated=False)
                    if cluster
                    else f"sqlite:///{tempfile.mkdtemp(dir=folder)}/db"
                )

            return [
                {"PYTHONPATH": path, "METAMEND_DATABASE_URL": url(), **more} for path in versions.values()
            ]

        def step(title, sides, *arguments, times=1):
            turns = [[run(arguments, side, folder, cluster) for side in sides] for _ in range(times)]
            old, new = (map(statistics.median, zip(*runs, strict=True)) for runs in zip(*turns, strict=True))
            cells = (f"{was:9.2f}{now:8.2f}{now / was:6.2f}" for was, now in zip(old, new, strict=True))
            print(f"{title:20}{''.join(cells)}", flush=True)

        print(f"\n{kind:20}{'wall s':>23}{'CPU s':>23}{'peak MB':>23}")
        print(f"{'':20}" + f"{release.RELEASE:>9}{'now':>8}{'ratio':>6}" * 3)
        sides = empty_databases()
        step("first import", sides, "import", "1.csv", "--as", "catalog")
        step("all changed", sides, "import", "2.csv", "--as", "catalog")
        step("campaign start", sides, "campaign", "start", "--missing", "terms")
        step("show", sides, "show", name, times=LOOK_UPS)
        step("search", sides, "search", name[-12:], times=LOOK_UPS)
        step("tasks 1", sides, "tasks", "1", times=LOOK_UPS)
        if with_sync:
            step("first sync", empty_databases(METAMEND_CONFIG="source.yml"), "sync")


def main(size, seed, database, with_sync):
    processes = multiprocessing.get_context("spawn")
    ours, theirs = processes.Pipe()
    with tempfile.TemporaryDirectory() as temporary, release.versions() as versions:
        folder = Path(temporary)
        if with_sync:
            processes.Process(target=sync.stand_in, args=(theirs, size, seed, "2.0.7"), daemon=True).start()
        with processes.Pool(2) as pool:
            pool.starmap(write_catalog, [(folder / f"{n}.csv", size, seed, n) for n in (1, 2)])
        if with_sync:
            source = ours.recv() | {"type": "openmetadata"}
            (folder / "source.yml").write_text(yaml.safe_dump({"sources": {"catalog": source}}))
        for kind in database or ("sqlite", "postgresql"):
            compare(kind, versions, folder, names.names(1, seed)[0], with_sync)
        ours.send(None)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--database", choices=["sqlite", "postgresql"], action="append")
    parser.add_argument("--no-sync", dest="with_sync", action="store_false")
    main(**vars(parser.parse_args()))
