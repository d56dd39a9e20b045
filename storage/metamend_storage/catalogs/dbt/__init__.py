"""A dbt project: read from its manifest and its YAML, and written as files or by pull request."""

from pathlib import Path
from typing import Any

from metamend_core.ports.source import Source
from metamend_storage.catalogs.dbt.options import Options
from metamend_storage.catalogs.dbt.source import Dbt


def connect(name: str, options: dict[str, Any], base: Path) -> Source:
    return Dbt(name, Options.model_validate(options), base)
