import asyncio
import shutil
from contextlib import closing
from random import Random

import pytest
from sqlalchemy import select

from metamend_core.context import Runner
from metamend_core.errors import Refusal
from metamend_core.reviews import review
from metamend_storage.db.backup import back_up, restore
from metamend_storage.db.database import open_database
from metamend_storage.db.sql import metadata
from tests.support.company import ANN, BOB, Company
from tests.support.databases import on_both_databases


def contents(database):
    with database.engine.connect() as connection:
        return {table.name: set(connection.execute(select(table))) for table in metadata.sorted_tables}


@on_both_databases
async def test_a_backup_restores_whole_into_either_database_and_work_goes_on(
    company, database, empty_url, tmp_path, clock
):
    task = await company.propose(BOB, "orders", "description", "Größe 😀")
    back_up(database.engine, tmp_path / "backup")
    assert (tmp_path / "backup").stat().st_mode & 0o077 == 0
    with closing(open_database(empty_url)) as restored:
        restore(tmp_path / "backup", restored.engine, moving=True)
        assert contents(restored) == contents(database)
        again = Company(Runner(restored, company.runner.policy, {}, clock))
        await again.write(review.approve, ANN, task.id)
        assert (await again.document("orders"))["description"] == "Größe 😀"
        assert (await again.propose(BOB, "orders", "tags", "x")).id == task.id + 1


@on_both_databases
async def test_a_backup_under_writes_is_one_moment(company, database, tmp_path):
    backing_up = asyncio.create_task(asyncio.to_thread(back_up, database.engine, tmp_path / "backup"))
    number = 0
    while not backing_up.done():
        await company.propose(BOB, "orders", "tags", f"t{(number := number + 1)}")
    await backing_up
    with closing(open_database(f"sqlite:///{tmp_path / 'backup'}")) as backup:
        rows = contents(backup)
    assert (
        len(rows["tasks"])
        == len(rows["inbox"])
        == sum(event.what == "proposed" for event in rows["events"])
        > 0
    )


async def test_nothing_is_overwritten_and_a_wrong_file_is_refused(company, database, tmp_path):
    back_up(database.engine, tmp_path / "backup")
    with pytest.raises(Refusal, match="exists already"):
        back_up(database.engine, tmp_path / "backup")
    with pytest.raises(Refusal, match="not empty"):
        restore(tmp_path / "backup", database.engine)
    with closing(open_database(f"sqlite:///{tmp_path / 'new.db'}")) as new:
        with pytest.raises(Refusal, match="database is empty"):
            back_up(new.engine, tmp_path / "of nothing")
        assert not (tmp_path / "of nothing").exists()
        for content, why in ((b"asset\n" * 100, "not a backup"), (b"", "holds nothing")):
            (tmp_path / "wrong").write_bytes(content)
            with pytest.raises(Refusal, match=why):
                restore(tmp_path / "wrong", new.engine)


async def test_a_backup_that_is_cut_or_has_lost_a_page_is_refused(company, database, tmp_path):
    back_up(database.engine, tmp_path / "backup")
    whole = (tmp_path / "backup").read_bytes()
    cut = [whole[:-lost] for lost in (1, 10, 200, 4095, 4096, 8192, len(whole) // 2)]
    page = int.from_bytes(whole[16:18])
    holed = [whole[:at] + bytes(page) + whole[at + page :] for at in range(0, len(whole), 5 * page)]
    with closing(open_database(f"sqlite:///{tmp_path / 'new.db'}")) as new:
        for content in (*cut, *holed):
            (tmp_path / "damaged").write_bytes(content)
            with pytest.raises(Refusal, match="not a backup that can be read"):
                restore(tmp_path / "damaged", new.engine)
        assert not any(contents(new).values())


async def test_any_flipped_bit_is_noticed(company, database, tmp_path):
    back_up(database.engine, tmp_path / "backup")
    whole = (tmp_path / "backup").read_bytes()
    in_a_value, in_the_seal = whole.index(b"One row per order."), (60, 63, 68, 71)
    with closing(open_database(f"sqlite:///{tmp_path / 'new.db'}")) as new:
        for at in (in_a_value, *in_the_seal, *Random(1).sample(range(len(whole)), 40)):
            flipped = bytearray(whole)
            flipped[at] ^= 1 << at % 8
            (tmp_path / "damaged").write_bytes(flipped)
            with pytest.raises(Refusal, match="not a backup that can be read"):
                restore(tmp_path / "damaged", new.engine)
        assert not any(contents(new).values())


async def test_skipped_numbers_stay_skipped_through_a_move(company, database, empty_url, tmp_path, clock):
    back_up(database.engine, tmp_path / "first")
    with closing(open_database(f"sqlite:///{tmp_path / 'between.db'}")) as between:
        restore(tmp_path / "first", between.engine)
        back_up(between.engine, tmp_path / "second")
    with closing(open_database(empty_url)) as moved:
        restore(tmp_path / "second", moved.engine, moving=True)
        again = Company(Runner(moved, company.runner.policy, {}, clock))
        first, second = [(await again.propose(BOB, "orders", "tags", tag)).id for tag in "xy"]
    assert second == first + 1 > 1_000_000


async def test_no_transaction_waits_while_the_backup_file_is_copied(
    company, database, postgres, tmp_path, monkeypatch
):
    """PostgreSQL ends a transaction that is idle for seconds, and a large file takes as long."""
    back_up(database.engine, tmp_path / "backup")
    copy, connections = shutil.copyfile, []
    with closing(open_database(postgres.create())) as new:
        monkeypatch.setattr(
            shutil,
            "copyfile",
            lambda *paths: connections.append(new.engine.pool.checkedout()) or copy(*paths),
        )
        restore(tmp_path / "backup", new.engine)
    assert connections == [0]
