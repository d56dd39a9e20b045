"""The results of DataHub's data quality checks."""

import asyncio
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from functools import partial
from typing import Any

import msgspec
from msgspec import Struct

from metamend_core.ports.source import Refused
from metamend_storage.catalogs.datahub.client import Client, Stored
from metamend_storage.catalogs.datahub.urns import id_of
from metamend_storage.remote import patiently

RUNS_PER_ASSERTION = 20

_AT_ONCE = 8
_LONGEST_NAME = 200


class AssertionResult(Struct, frozen=True):
    ref: str
    """The asset that was checked."""
    assertion: str
    name: str
    passed: bool
    at: datetime
    message: str


class _Result(Struct, rename="camel"):
    """Counts alone. A result's other fields can quote the rows that failed, so they are never decoded."""

    type: str
    row_count: int | None = None
    unexpected_count: int | None = None


class _Run(Struct, rename="camel"):
    timestamp_millis: int
    assertee_urn: str
    result: _Result | None = None


async def results_since(client: Client, since: datetime) -> AsyncIterator[AssertionResult]:
    async for page in client.scroll("assertion", ["assertionKey", "assertionInfo"]):
        for start in range(0, len(page), _AT_ONCE):
            calls = (patiently(partial(_results, client, held, since)) for held in page[start:][:_AT_ONCE])
            for results in await asyncio.gather(*calls, return_exceptions=True):
                if isinstance(results, BaseException):
                    raise results
                for result in results:
                    yield result


async def _results(client: Client, assertion: Stored, since: datetime) -> list[AssertionResult]:
    body = {
        "urn": assertion.urn,
        "entity": "assertion",
        "aspect": "assertionRunEvent",
        "startTimeMillis": int(since.timestamp() * 1000),
        "limit": RUNS_PER_ASSERTION,
    }
    query = {"action": "getTimeseriesAspectValues"}
    reply = await client.call("POST", "/aspects", dict[str, Any], query=query, json=body)
    try:
        values = reply["value"].get("values", ())
        runs = [msgspec.json.decode(value["aspect"]["value"], type=_Run) for value in values]
    except (msgspec.DecodeError, KeyError):
        raise Refused(f"The results of {assertion.urn} in {client.name} are not as expected.") from None
    return [
        AssertionResult(
            run.assertee_urn,
            assertion.urn,
            _name(assertion),
            run.result.type == "SUCCESS",
            datetime.fromtimestamp(run.timestamp_millis / 1000, UTC),
            _message(run.result),
        )
        for run in sorted(runs, key=lambda run: run.timestamp_millis)
        if run.result and run.result.type != "INIT"
    ]


def _name(assertion: Stored) -> str:
    info = assertion.aspects.get("assertionInfo", {})
    native = info.get("datasetAssertion", {}).get("nativeType")
    kind = info.get("type", "").replace("_", " ").lower()
    name = info.get("description") or native or f"{kind} check {id_of(assertion.urn)}"
    return " ".join(name.split())[:_LONGEST_NAME]


def _message(result: _Result) -> str:
    if result.type == "SUCCESS":
        return "Passed."
    if result.type == "ERROR":
        return "The check could not run."
    if result.unexpected_count and result.row_count:
        return f"{result.unexpected_count:,} of {result.row_count:,} rows failed."
    return "Failed."
