"""What we send, and what the stand-in answers, held against the models of openmetadata-ingestion."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from metamend_bot import contract
from tests.conftest import ROOT
from tests.standins.openmetadata import label, public_sample, small_sample
from tests.standins.openmetadata.samples import ORDERS, result_event

LABEL = "type.tagLabel.TagLabel"
EVENT = "type.changeEvent.ChangeEvent"
MODELS = {
    "tables": "entity.data.table.Table",
    "topics": "entity.data.topic.Topic",
    "dashboards": "entity.data.dashboard.Dashboard",
    "pipelines": "entity.data.pipeline.Pipeline",
    "containers": "entity.data.container.Container",
    "glossaries": "entity.data.glossary.Glossary",
    "glossaryTerms": "entity.data.glossaryTerm.GlossaryTerm",
    "users": "entity.teams.user.User",
    "teams": "entity.teams.team.Team",
    "domains": "entity.domains.domain.Domain",
    "classifications": "entity.classification.classification.Classification",
    "tags": "entity.classification.tag.Tag",
    "permissions": "entity.policies.accessControl.resourcePermission.ResourcePermission",
    "system": "api.openMetadataServerVersion.OpenMetadataServerVersion",
    "events": EVENT,
}
SENT = {"tags": LABEL, "owners": "type.entityReference.EntityReference"}


@pytest.fixture
def faults_in():
    python = ROOT / ".oracles" / "openmetadata" / "bin" / "python"
    if not python.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs .ci/oracles/openmetadata.sh to be run")

    def judge(pairs):
        command = [python, Path(__file__).with_name("vendor_models.py")]
        distinct = f"[{','.join(dict.fromkeys(map(json.dumps, pairs)))}]"
        done = subprocess.run(command, input=distinct, stdout=subprocess.PIPE, text=True, check=True)
        return [*dict.fromkeys(filter(None, json.loads(done.stdout)))]

    return judge


def exchanged(server):
    for call in server.calls:
        assert call.status == 200, call
        collection = call.path.split("/")[1]
        if collection == "search":
            edges = (
                e for hit in call.reply["hits"]["hits"] for e in hit["_source"].get("upstreamLineage", ())
            )
            yield from (("api.lineage.esLineageData.EsLineageData", edge) for edge in edges)
            continue
        # The reply to a PATCH is the entity with our operations applied, so it shows where they led.
        yield from ((MODELS[collection], item) for item in call.reply.get("data", [call.reply]))
        if "paging" in call.reply:
            yield "type.paging.Paging", call.reply["paging"]
        for operation in call.body or ():
            if model := SENT.get(operation["path"].rpartition("/")[2]):
                yield from ((model, item) for item in operation["value"])


async def test_a_whole_conversation_fits_the_vendors_models(serve, faults_in):
    server, source = await serve(small_sample())
    await source.check()
    await contract.verify(source, ORDERS, term="Business.Revenue")
    event = result_event("Failed")
    pairs = [
        *exchanged(server),
        (EVENT, event),
        ("tests.testCase.TestCase", event["entity"]),
        ("tests.basic.TestCaseResult", event["changeDescription"]["fieldsUpdated"][0]["newValue"]),
    ]
    assert {model for model, _ in pairs} >= {*MODELS.values(), *SENT.values()}
    *faults, planted = faults_in([*pairs, (LABEL, label("Use.Finance", state="Wished"))])
    assert faults == []
    assert "Wished" in planted


async def test_the_vendors_sample_is_served_in_the_vendors_models(serve, faults_in, shared):
    server, source = await serve(public_sample(shared))
    assert sum([len(page.records) async for page in source.scan(None)]) == 46
    assert faults_in([*exchanged(server)]) == []
