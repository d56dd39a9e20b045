"""Assets (tables, dashboards, terms and anything else in the catalog) and their names."""

from typing import Any

from msgspec import Struct

from metamend_core.errors import Refusal
from metamend_core.model.documents import PROPOSED, Document, Path, kind_of

BUILT_IN = "built-in"
NAME_LIMIT = 500
LOCAL_PATHS, ORPHANED_LOCAL_VALUES = "kept by us", "kept for missing columns"
"""Our own keys in `Asset.hints`: the paths of local-only values, and local values of missing columns."""
COMMENTED = "commented"
"""A key in `Asset.hints`: the columns whose description may be a warehouse comment. "" is the asset."""
BUILD = "build"
"""A key in a warehouse table's hints: a value that changes when it is rebuilt, or "" if there is none."""
PLATFORM = "platform"
"""A key in a dbt resource's hints: the type of warehouse that its project builds in, such as "postgres"."""
IN_WAREHOUSE = "as its warehouse lists it"
"""A key in the hints of a table whose home is dbt: its warehouse's copy."""
MERGED_INTO = "merged into"
"""A key in a gone asset's hints: the id of the asset that it was merged into."""
MERGED, RETIRED = "merged into", "retired for good"
"""The document keys of an approved merge, with the other asset's name, and of an approved retirement.

Either makes a created asset gone. With their spaces, no field of the policy file can have these names.
"""


class NoSuchAsset(Refusal):
    def __init__(self) -> None:
        super().__init__("That asset is not in the catalog. Use “search” to find another.")


class Asset(Struct, frozen=True, kw_only=True):
    """Our copy of an asset. Its source is authoritative; for the built-in source, this copy is."""

    id: int = 0
    document: Document
    source: str = BUILT_IN
    ref: str | None = None
    """The asset's identifier in its source: an id or a URN."""
    hints: dict[str, Any] = {}
    """What the source's adapter needs to validate a change or build a link without a network call."""
    gone: bool = False

    @property
    def name(self) -> str:
        return str(self.document["name"])

    @property
    def kind(self) -> str:
        return kind_of(self.document)

    @property
    def proposed(self) -> bool:
        """Whether it is a placeholder, which counts as gone until its creation is approved."""
        return PROPOSED in self.document

    @property
    def local_paths(self) -> list[Path]:
        """The paths of local-only values: those that the source cannot store."""
        return [tuple(path) for path in self.hints.get(LOCAL_PATHS, ())]

    @property
    def title(self) -> str:
        """The display name that its catalog shows in place of a name such as `superset.10`."""
        return str(self.document.get("title") or "")[:NAME_LIMIT]


class AssetName(Struct, frozen=True):
    """The few attributes of an asset that a list needs."""

    id: int
    name: str
    kind: str
    title: str = ""


class Target(Struct, frozen=True):
    """An asset, or one of its columns."""

    asset: Asset
    column: str | None = None

    @property
    def name(self) -> str:
        return self.asset.name if self.column is None else f"{self.asset.name}.{self.column}"


def name_key(name: str) -> str:
    """Return the lookup key of a dotted name: its parts reversed, without letter case or quotes.

    The key of a suffix (`sales.orders`) is a prefix of the full name's key, so an index finds it.
    """
    parts = name.casefold().replace('"', "").replace("\0", "").split(".")
    return ".".join(parts[::-1]) + "."


def warehouse_of(asset: Asset) -> Asset | None:
    """The asset as its warehouse lists it, if that is not its home."""
    return Asset(**asset.hints[IN_WAREHOUSE]) if IN_WAREHOUSE in asset.hints else None
