"""The files that `metamend propose` reads: what the patch builder writes, and an edited CSV export."""

from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from metamend_bot.api.requests import MAX_BODY, MAX_DEPTH, parse
from metamend_core.errors import Refusal, listed, quoted
from metamend_core.model.assets import name_key
from metamend_core.model.documents import COLUMNS, Document
from metamend_core.model.fields import Field, Fields
from metamend_core.proposals.diff import Cells
from metamend_core.proposals.from_file import Edited, FileEntry, Patched
from metamend_core.proposals.json_patch import Operations
from metamend_storage.files.csv_catalog import CsvCatalog, Row
from metamend_storage.files.csv_rows import CsvRows
from metamend_storage.files.values import Values

MAX_PATCH_FILE = 64 * MAX_BODY
_PatchFile: Any = Annotated[list[Patched], Meta(max_length=200_000)] | Patched
_OWN_ROW = "own row"


class _Verbatim(Values):
    """Keeps the values that an import would skip, or a misspelt owner would be read as a removal."""

    def add_owner(self, document: Document, written: str, roles: Sequence[str] = ()) -> None:
        super().add_owner(document, written, roles)
        if self.unread_owners.pop(written, None):
            document.setdefault("owners", {})[written] = {"roles": list(roles)}

    def is_placeholder(self, field: Field | None, cell: str) -> bool:
        return False

    def one(self, field: Field, written: str) -> str:
        try:
            return super().one(field, written)
        except Refusal:
            return written


class _Export(CsvCatalog):
    def cells(self, fields: Fields) -> Iterator[Cells]:
        present = [field for field in fields if field.name in self.headers]
        if not present:
            names = listed((field.name for field in fields), "or")
            raise Refusal(f"{self._rows.name} has nothing to propose. It needs a header such as {names}.")
        for document in self.documents():
            if "queries" not in fields:
                document.pop("queries", None)
            rows: dict[str | None, Document] = {
                column: {field.name: None for field in present if field.on_columns} | held
                for column, held in document.pop(COLUMNS, {}).items()
            }
            # A file may list an asset's columns without the asset's own row. Its own fields are then not
            # cleared.
            own = {field.name: None for field in present} if document.pop(_OWN_ROW) else {}
            yield Cells(document.pop("name"), {None: own | document, **rows})

    def _document(self, asset: str, rows: list[Row]) -> Document:
        own_row = self._column is None or any(not cells[self._column].strip() for _, cells in rows)
        return super()._document(asset, rows) | {_OWN_ROW: own_row}


def read(path: Path, base: Path | None, fields: Fields) -> tuple[list[FileEntry], list[str]]:
    """Return the file's entries, and notes on what was skipped.

    Any error is raised before proposing starts.
    """
    try:
        with path.open("rb") as file:
            head = file.read(4_096).lstrip(b"\xef\xbb\xbf \t\r\n")
            if path.suffix.lower() == ".json" or (path.suffix.lower() != ".csv" and head[:1] in (b"[", b"{")):
                if base:
                    raise Refusal("--base goes with a CSV export. A patch states its conditions with “test”.")
                return _patches(path), []
    except OSError as error:
        raise Refusal(f"{path} cannot be read: {error.strerror}.") from None
    values = _Verbatim(fields)
    exported = _Export(CsvRows(base), _Verbatim(fields)).cells(fields) if base else ()
    before = {name_key(cells.name): cells for cells in exported}
    entries: list[FileEntry] = [
        Edited(cells, before.get(name_key(cells.name)))
        for cells in _Export(CsvRows(path), values).cells(fields)
    ]
    if not entries:
        raise Refusal(f"{path} lists no assets.")
    return entries, values.notes


def _patches(path: Path) -> list[FileEntry]:
    if path.stat().st_size > MAX_PATCH_FILE:
        raise Refusal(f"{path} is larger than {MAX_PATCH_FILE >> 20} MB, which is the limit.")
    try:
        found = msgspec.json.decode(path.read_bytes().removeprefix(BOM_UTF8), type=_PatchFile)
    except RecursionError:
        raise Refusal(f"{path} is nested deeper than {MAX_DEPTH} levels, which is the limit.") from None
    except ValueError as error:
        shape = '[{"asset": NAME, "patch": [OPERATION, ...]}, ...]'
        raise Refusal(f"{path} cannot be used: {error}. A patch file is UTF-8, and holds {shape}.") from None
    entries: list[Patched] = found if isinstance(found, list) else [found]
    for entry in entries:
        try:
            if len(entry.patch) > MAX_BODY:
                raise ValueError(f"it is larger than {MAX_BODY:,} bytes, which is the limit")
            parse(bytes(entry.patch), Operations)
        except ValueError as error:
            raise Refusal(
                f"In {path}, the patch for {quoted(entry.asset)} cannot be used: {error}."
            ) from None
    return [*entries]
