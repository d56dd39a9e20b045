"""The store of what each imported file last said about each asset."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Protocol, Self

import msgspec
from msgspec import Raw, Struct

from metamend_core.model.documents import COLUMNS, Document
from metamend_core.ports.visibility import unrestricted_only

_decode = msgspec.json.Decoder(Any).decode
_by_field = msgspec.json.Decoder(dict[str, Raw]).decode


class Outline(Struct, frozen=True, gc=False):
    """A listing's hash and column count, which show whether it is unchanged or its file has shrunk."""

    digest: str
    """The hash and, after a space, any `table_id`."""
    columns: int

    @property
    def table_id(self) -> str:
        """The warehouse's id for the table, or "". A rebuild changes it, so it is no part of the document."""
        return self.digest.partition(" ")[2]


class Listing(Struct, frozen=True, gc=False):
    """What one imported file says about one asset. It stays encoded, so that a catalog fits in memory."""

    outline: Outline
    packed: bytes

    @classmethod
    def of(cls, document: Document) -> Self:
        # Copy the bytes, because the encoder's buffer keeps its unused capacity.
        packed = bytes(memoryview(msgspec.json.encode(document)))
        digest = hashlib.blake2b(packed, digest_size=16).hexdigest()
        return cls(Outline(digest, len(document.get(COLUMNS, ()))), packed)

    def with_id(self, table_id: str) -> "Listing":
        digest = f"{self.outline.digest.partition(' ')[0]} {table_id}".rstrip()
        return Listing(Outline(digest, self.outline.columns), self.packed)

    def unpack(self, likely: Document | None = None) -> Document:
        """Return the document. If it is the `likely` one, that is shared, which is quicker than a copy."""
        return likely if likely and msgspec.json.encode(likely) == self.packed else _decode(self.packed)

    def unpack_after(self, older: "Listing", said: Document) -> Document:
        """Return the document, sharing its unchanged fields with `said`, the older listing's."""
        was = _by_field(older.packed)
        return {
            f: said[f] if was.get(f) == raw else _decode(raw) for f, raw in _by_field(self.packed).items()
        }

    def differing(self, other: "Listing") -> tuple[Document, Document]:
        """Return both documents without the fields that are the same in both."""
        ours, theirs = _by_field(self.packed), _by_field(other.packed)
        return (
            {field: _decode(raw) for field, raw in ours.items() if theirs.get(field) != raw},
            {field: _decode(raw) for field, raw in theirs.items() if ours.get(field) != raw},
        )


@unrestricted_only
class Listings(Protocol):
    """The store of listings. An *origin* identifies a file. Lock an asset before writing its listing."""

    def origins(self) -> list[str]:
        """Return the origins that list at least one asset that is not gone."""

    def origins_of(self, asset_id: int) -> list[str]:
        """Return the origins that list this asset."""

    def outlines(self, origin: str) -> dict[str, Outline]:
        """Return the outlines of all that one origin lists, by asset name key. Gone assets are left out."""

    def of(self, asset_ids: Collection[int]) -> dict[int, dict[str, Listing]]:
        """Return these assets' listings, by asset id and then by origin."""

    def by_key(self, keys: Collection[str]) -> dict[str, dict[str, Listing]]:
        """Return listings by asset name key and then by origin. Gone assets are included."""

    def put(self, listings: Mapping[tuple[int, str], Listing]) -> None:
        """Store listings, keyed by asset id and origin."""

    def remove(self, listed: Sequence[tuple[int, str]]) -> None: ...
