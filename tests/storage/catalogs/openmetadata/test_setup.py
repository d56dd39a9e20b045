from pathlib import Path

import pytest

from metamend_bot.policy_file import PolicyFile
from metamend_bot.settings import SetupError
from metamend_bot.wiring import connect_sources
from metamend_storage.catalogs.openmetadata import connect
from tests.standins.openmetadata import small_sample


async def faults(source):
    return {finding.subject: finding.detail for finding in await source.check() if not finding.ok}


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["url: catalog.example.com", "token: hush"], "line 4: sources.catalog.url: it has to be an address"),
        (["url: https://me:hush@example.com", "token: t"], "line 4: sources.catalog.url: leave out the user"),
        (["url: https://example.com", "token: hush hush"], "line 5: sources.catalog.token: it has to be"),
        (["url: https://example.com", "token: hush", "page_size: 0"], "line 6: sources.catalog.page_size"),
        (["url: https://example.com", "token: t", "secret: hush"], "line 6: .* no such setting"),
    ],
)
def test_a_mistake_is_reported_with_its_line_and_no_secret(tmp_path, lines, message):
    path = tmp_path / "metamend.yml"
    path.write_text("\n    ".join(["sources:\n  catalog:", "type: openmetadata", *lines]))
    with pytest.raises(SetupError, match=message) as error:
        connect_sources(PolicyFile(path))
    assert "hush" not in str(error.value)


@pytest.mark.parametrize("ending", ["", "/", "/api", "/api/v1/"])
async def test_the_address_works_as_people_paste_it(serve, ending):
    server, _ = await serve()
    source = connect("catalog", {"url": server.url + ending, "token": server.options["token"] + "\n"}, Path())
    assert server.calls == []
    assert await faults(source) == {}
    assert {call.method for call in server.calls} == {"GET"}
    await source.close()


async def test_the_check_names_a_wrong_token(serve):
    _, source = await serve(token="expired")
    assert await faults(source) == {"token": "catalog does not accept the token. It may have expired."}


async def test_the_check_names_a_server_that_is_too_old_or_is_none(serve):
    server, source = await serve(small_sample("1.4.8"))
    assert "1.5 or later" in (await faults(source))["connection"]
    server.fail("GET", "/system", "html")
    assert "Check its url" in (await faults(source))["connection"]


@pytest.mark.parametrize(("version", "needs_edit_all"), [("1.12.6", True), ("2.0.7", False)])
async def test_the_check_names_missing_rights(serve, version, needs_edit_all):
    server, source = await serve(small_sample(version))
    server.rights -= {"EditAll", "EditTier"}
    lacking = (await faults(source))["rights"]
    assert ("EditTier on tables" in lacking, "EditAll" in lacking) == (True, needs_edit_all)


async def test_the_check_names_each_part_that_does_not_answer(serve):
    server, source = await serve()
    for path in ("/search", "/events", "/glossaryTerms"):
        server.fail("GET", path, 500)
    assert {*await faults(source)} == {"lineage", "change events", "people and labels"}
