"""Runs DataHub's own package, which is installed apart, and never with its telemetry or a real home."""

import os
from pathlib import Path

FOLDER = Path(__file__).parents[2] / ".oracles" / "datahub"
PYTHON = FOLDER / "bin" / "python"
MISSING = "needs DataHub's package: run .ci/oracles/datahub.sh"


def installed():
    return (FOLDER / "installed").exists()


def environment(home):
    return {"PATH": os.environ["PATH"], "HOME": str(home), "DATAHUB_TELEMETRY_ENABLED": "false"}


def proposal_schema():
    return next(FOLDER.glob("lib/*/site-packages/datahub/metadata/schemas/MetadataChangeProposal.avsc"))
