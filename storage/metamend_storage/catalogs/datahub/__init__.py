"""DataHub as a source: read through OpenAPI v3, and written with Metadata Change Proposals."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from metamend_storage.catalogs.datahub.options import Options

if TYPE_CHECKING:
    from metamend_storage.catalogs.datahub.source import DataHub


def connect(name: str, options: dict[str, Any], base: Path) -> "DataHub":
    # Importing a file uses this package too, and should not wait for an HTTP client to load.
    from metamend_storage.catalogs.datahub.source import DataHub

    return DataHub(name, Options.model_validate(options), base)
