"""The Microsoft Purview Data Map, with people and groups from Microsoft Graph."""

from pathlib import Path
from typing import Any

from metamend_core.ports.source import Source
from metamend_storage.catalogs.purview.options import Options
from metamend_storage.catalogs.purview.source import Purview


def connect(name: str, options: dict[str, Any], base: Path) -> Source:
    return Purview(name, Options.model_validate(options))
