"""A strict stand-in for an OpenMetadata server, over real HTTP.

async with Server(small_sample("1.12.6")) as server:
    source = connect("catalog", server.options, Path())
"""

from tests.standins.openmetadata.catalog import Catalog, Quirks, column, label
from tests.standins.openmetadata.samples import public_sample, small_sample
from tests.standins.openmetadata.server import Server

__all__ = ["Catalog", "Quirks", "Server", "column", "label", "public_sample", "small_sample"]
