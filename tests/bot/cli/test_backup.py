"""`metamend backup` as a scheduled job runs it, and as that goes wrong."""

import asyncio
from pathlib import Path

import pytest
from sqlalchemy import make_url

from tests.support.office import until
from tests.support.processes import METAMEND, clean_environment, metamend


@pytest.fixture
def job(company, database_url, tmp_path):
    (tmp_path / "job").mkdir()
    return {"cwd": tmp_path / "job", "METAMEND_DATABASE_URL": database_url}


async def shell(line, cwd, **settings):
    return await asyncio.create_subprocess_exec(
        "sh", "-c", line, METAMEND, cwd=cwd, env=clean_environment(settings), stderr=-1
    )


async def test_it_needs_none_of_the_policy_files_secrets(job):
    (job["cwd"] / "metamend.yml").write_text('stewards: ["${NOT_SET_FOR_CRON}"]')
    assert (await metamend("backup", "saved", **job))[0] == 0
    elsewhere = job | {"METAMEND_DATABASE_URL": "sqlite:///restored.db"}
    assert (await metamend("restore", "saved", **elsewhere))[:2] == (0, "Restored saved.\n")


async def test_a_full_disk_or_a_missing_folder_gets_one_line(job):
    _, errors = await (await shell('ulimit -f 100; exec "$0" backup saved', **job)).communicate()
    assert errors.decode() == "Error: saved was not saved: disk I/O error.\n"
    _, _, errors = await metamend("backup", "nowhere/saved", **job)
    assert errors == "Error: There is no folder nowhere to save the backup in.\n"
    assert not [*job["cwd"].iterdir()]


async def test_a_damaged_database_gets_one_line(job, database, database_url):
    with database.engine.connect() as connection:
        connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
        page = connection.exec_driver_sql("SELECT rootpage FROM sqlite_master WHERE name = 'assets'").scalar()
    damaged = bytearray(await asyncio.to_thread(Path(make_url(database_url).database).read_bytes))
    size = int.from_bytes(damaged[16:18])
    damaged[(page - 1) * size : page * size] = bytes(size)
    (job["cwd"] / "metamend.db").write_bytes(damaged)
    for arguments in (("backup", "saved"), ("show", "orders")):
        code, _, errors = await metamend(*arguments, cwd=job["cwd"])
        assert (code, errors.count("\n"), "malformed" in errors) == (1, 1, True), errors


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
async def test_a_job_that_is_ended_leaves_no_partial_copy(job, database):
    def waits(db):
        return db.connection.exec_driver_sql(
            "SELECT 1 FROM pg_locks WHERE relation = 'tasks'::regclass AND NOT granted"
        ).first()

    with database.engine.begin() as connection:
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        connection.exec_driver_sql("LOCK tasks")
        process = await shell('exec "$0" backup saved', **job)
        await until(lambda: database.read(waits))
        assert [*job["cwd"].iterdir()]
        process.terminate()
        await process.communicate()
    assert process.returncode == 1
    assert not [*job["cwd"].iterdir()]
