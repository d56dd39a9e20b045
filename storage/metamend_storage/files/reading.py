"""Reads a file of any supported format into listings, one per asset."""

from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec import Struct

from metamend_core.errors import Refusal, quoted
from metamend_core.model.assets import name_key
from metamend_core.model.changes import Change, Edit
from metamend_core.model.documents import COLUMNS, Document, leaves, value_at
from metamend_core.ports.listings import Listing
from metamend_storage.files import datahub, dbt
from metamend_storage.files.csv_catalog import CsvCatalog
from metamend_storage.files.csv_rows import CsvRows, Rows
from metamend_storage.files.values import Values, add_members, name, text

_HEAD = 64 * 1024
_ZIP = b"PK\x03\x04"


class Contents(Struct):
    """One file's listings, and which fields the file does not cover."""

    path: Path
    listings: dict[str, Listing] = {}
    """By name key."""
    fields: set[str] | None = None
    """The fields that a CSV file has a header for, or a DataHub file an aspect."""
    whole_columns: bool = False
    """The file gives all values of each column that it lists, whatever `fields` says for assets."""
    unbuilt: set[str] = set()
    """Of a dbt manifest: the name keys of the tables that no catalog.json describes."""
    unreadable: dict[str, list[tuple[str, str]]] = {}
    """As `Values.unreadable`, for this file alone."""
    queries: dict[str, int] = {}
    """By name key. Counts stay out of the listings, so that a new count changes no asset."""

    def lacks(self, field: str) -> bool:
        return self.fields is not None and field not in self.fields


def origin_of(path: Path) -> str:
    """Return the name under which a file's listings are stored. A target folder uses its manifest's."""
    return str(dbt.manifest_in(path).resolve()).encode(errors="replace").decode()


def contents_of(path: Path, values: Values, on_read: Callable[[int], None]) -> Contents:
    """Read a file. `on_read` is called now and then with about how many bytes are read. Raises `Refusal`."""
    head, contents = _head_of(file := dbt.manifest_in(path)), Contents(file)
    documents = _documents(contents, head, values, on_read)
    listings = contents.listings
    for document in documents:
        key = name_key(document["name"])
        if isinstance(document.get("queries"), int):
            contents.queries[key] = document.pop("queries")
        listings[key] = Listing.of(document)
    listings |= {key: listings[key].with_id(table_id) for key, table_id in values.table_ids.items()}
    values.table_ids = {}
    contents.unreadable, values.unreadable = values.unreadable, {}
    if not listings and datahub.recognises(head):
        # DataHub's exports come as sets of files, of which some hold only definitions.
        values.notes.append(f"{path} lists no datasets, dashboards, charts, jobs or flows.")
    elif not listings:
        raise Refusal(f"{path} lists no assets, so nothing was changed.")
    return contents


def _head_of(path: Path) -> bytes:
    if path.exists() and not path.is_file():
        raise Refusal(f"{path} is not a plain file. Save its contents to one, and import that.")
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD)
    except OSError as error:
        raise Refusal(f"{path} cannot be read: {error.strerror}.") from None
    if not head.strip():
        raise Refusal(f"{path} is empty, so nothing was changed.")
    if head.startswith((b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise Refusal(
            f"{path} is an archive, or an old or locked workbook. Unpack it, or save it as plain .xlsx."
        )
    return head


def _documents(
    contents: Contents, head: bytes, values: Values, on_read: Callable[[int], None]
) -> Iterator[Document]:
    """Yield a file's documents, and record in `contents` which fields its format covers."""
    path = contents.path
    if head.startswith(_ZIP):
        yield from _workbook(contents, values)
    elif datahub.recognises(head):
        contents.fields, contents.whole_columns = set(), True
        yield from _vetted(path, datahub.read(path, contents.fields, values.pick_domain), values)
    elif path.suffix.lower() == ".json" or head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
        for entry in dbt.read(path, values):
            if not entry.built:
                contents.unbuilt.add(name_key(entry.document["name"]))
            yield entry.document
    else:
        yield from _sheet(contents, CsvRows(path, on_read), values)


def _sheet(contents: Contents, rows: Rows, values: Values) -> Iterator[Document]:
    sheet = CsvCatalog(rows, values)
    contents.fields = {*(contents.fields or ()), *(COLUMNS if h == "column" else h for h in sheet.headers)}
    return sheet.documents()


def _workbook(contents: Contents, values: Values) -> Iterator[Document]:
    """Yield what a workbook's sheets say together, as when one lists tables and another their columns."""
    from metamend_storage.files.workbook import sheets_of  # openpyxl is slow to load.

    documents: dict[str, Document] = {}
    for rows in sheets_of(contents.path, values.notes):
        for document in _sheet(contents, rows, values):
            if (known := documents.setdefault(name_key(document["name"]), document)) is not document:
                documents[name_key(known["name"])] = _joined(known, document, rows)
    if contents.fields is None:
        raise Refusal(f"{contents.path} has no visible sheet with a header such as `asset` or `table_name`.")
    yield from documents.values()


def _joined(known: Document, more: Document, rows: Rows) -> Document:
    held = known.get(COLUMNS, {})
    spelt = {column.casefold() for column in held}
    if added := [column for column in more.get(COLUMNS, ()) if column.casefold() not in spelt]:
        known = known | {COLUMNS: held | {column: {} for column in added}}
    edits = []
    for path, value in leaves(more | {"name": known["name"]}):
        if (edit := Edit(path, None, value)).member is None and edit.clashes_with(value_at(known, path)):
            what = ".".join(filter(None, (known["name"], edit.column)))
            raise Refusal(f"{rows.name} and an earlier sheet differ on the {edit.field} of {what}. Keep one.")
        edits.append(edit)
    return Change(tuple(edits)).apply(known)


def _vetted(path: Path, documents: Iterator[Document], values: Values) -> Iterator[Document]:
    """Validate and normalise documents from another catalog's export, by the rules for any file."""
    names: dict[str, str] = {}
    for document in documents:
        try:
            vetted = _vet(path, document, values)
        except Refusal as refusal:
            raise Refusal(f"{path}, in {quoted(document['name'])}: {refusal}") from None
        if (key := name_key(vetted["name"])) in names:
            values.leave_out(path, vetted["name"], names[key])
        else:
            names[key] = vetted["name"]
            yield vetted


def _vet(path: Path, holder: Document, values: Values) -> Document:
    vetted: Document = {"name": name(holder["name"])} if "name" in holder else {}
    for field, value in holder.items():
        if field == "owners":
            for owner, details in value.items():
                values.add_owner(vetted, text(owner), details.get("roles", ()))
        elif field == "tier":
            values.offer_tier(vetted, text(value))
        elif field == COLUMNS:
            names: dict[str, str] = {}
            for spelt, column in value.items():
                first = names.setdefault(name(spelt).casefold(), spelt)
                if first == spelt:
                    vetted.setdefault(COLUMNS, {})[name(spelt)] = _vet(path, column, values)
                else:
                    values.leave_out(path, f"{holder['name']}.{spelt}", f"{holder['name']}.{first}")
        elif isinstance(value, dict):
            add_members(vetted, field, value)
        else:
            vetted[field] = name(value) if field == "name" else text(value)
    return vetted
