"""OpenMetadata 1.5 to 2.x, over its REST API."""

from pathlib import Path
from typing import Any

from metamend_storage.catalogs.openmetadata.options import Options
from metamend_storage.catalogs.openmetadata.source import OpenMetadata


def connect(name: str, options: dict[str, Any], base: Path) -> OpenMetadata:
    return OpenMetadata(name, Options.model_validate(options))
