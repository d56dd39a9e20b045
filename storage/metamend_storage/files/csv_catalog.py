"""The catalog as rows of a CSV file or a sheet: our own layout in both directions, and others' to read."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import compress
from operator import itemgetter
from pathlib import Path

import msgspec

from metamend_core.errors import Refusal, listed, quoted
from metamend_core.model.assets import name_key
from metamend_core.model.documents import COLUMNS, UPSTREAM, Document, counted
from metamend_core.model.fields import Field, ValueType
from metamend_core.model.needs import FAILED_FORMULA, is_meaningful
from metamend_core.model.people import principal
from metamend_storage.files.csv_rows import Rows
from metamend_storage.files.formula_escape import unguard
from metamend_storage.files.headers import (
    HEADERS,
    OF_THE_TABLE,
    OWNER_ROLES,
    is_hand_made,
    is_ours,
    places_in,
)
from metamend_storage.files.values import COLUMN_LIMIT, Values, add_members, count, name, split, text

_PLACING = ("column", "position", "deleted")
_FIELD_UNDER = OF_THE_TABLE | dict.fromkeys(OWNER_ROLES, "owners")
_NOT_SET = ("", "null", "\\n", "[null]", "none", "nan", "nat", "false", "f", "no", "n", "0", "-")
_SENTENCE = re.compile(r"(?!.*\w\.[^\W\d])\S+\s+\S+\s+\S", re.DOTALL)
"""Three words or more, and no dotted name."""
_SYSTEM_SCHEMAS = ("information_schema", "pg_catalog")
_NULLS = ("NULL", "null", "\\N", "[NULL]")
_NO_ASSET = "This row names no asset. Every row needs one, also the row of a column."
_ID = re.compile(r"(?=.*[1-9])([\w-]{1,100})(?:\.0)?")
"""Not NULL, and not what a spreadsheet has rounded to 1.2E+11."""
_ROLES = re.compile(r"(.*\S) \[([^\[\]]*)\]", re.DOTALL)

Row = tuple[int, Sequence[str]]
"""A line number, and the cells under the headers that are no part of the asset's name."""
_Run = tuple[str, list[Row]]
"""An asset's name, and neighbouring rows that spell it so."""


class CsvCatalog:
    """One CSV file or sheet. Every method raises `Refusal`, naming the line."""

    def __init__(self, rows: Rows, values: Values) -> None:
        self._values, self._rows = values, rows
        if not rows.header:
            raise Refusal(
                f"{rows.name} has no header row. It needs the header `asset` or `table_name`, "
                "or `table` beside another such as `column`."
            )
        self._from_warehouse = not is_ours(rows.header)
        self._table = {field.name: field for field in values.fields}
        self._on_columns = {"type", *(field.name for field in values.fields if field.on_columns)}
        try:
            self._places = places_in(rows.header, values.fields)
        except Refusal as refusal:
            raise rows.problem(rows.header_line, refusal) from None
        self._limited = [field for field in values.fields if field.kinds and field.name in self._places]
        parts = (part for part in ("database", "schema", "asset") if part in self._places)
        self._naming = [self._places[part] for part in parts if part not in self._table]
        self._id = None if "table_id" in self._table else self._places.get("table_id")
        self._fields = [field for field, at in self._places.items() if at not in (*self._naming, self._id)]
        self._column = self._fields.index("column") if "column" in self._fields else None
        as_written = (field.name for field in values.fields if field.prose and field.on_columns)
        self._as_written = {"type", *as_written}
        """The fields, of assets and columns alike, whose cells need no parsing."""
        self._valued = [None if field in _PLACING else field for field in self._fields]
        self._members = lru_cache(maxsize=4096)(self._parse_members)
        self._is_placeholder = lru_cache(maxsize=4096)(self._check_placeholder)
        self._nulls = _NULLS if self._from_warehouse else ()
        self._qualified: dict[int, int] = {}
        """By the index of its header, the first line that gives a database or a schema."""
        unused = [
            quoted(header) if header else f"the empty header in place {place + 1}"
            for place, header in enumerate(rows.header)
            if place not in self._places.values()
            and any(rows.header[place:])
            and any(rows.header[: place + 1])
        ]
        if unused:
            values.notes.append(f"{rows.name}: nothing is read under {listed(unused)}.")

    @property
    def headers(self) -> list[str]:
        """Return the known headers that the file has. Only under these does an empty cell mean no value."""
        given = {_FIELD_UNDER.get(what, what) for what in self._places}
        return [header for header in headers_for(self._values.fields) if header in given]

    def documents(self) -> Iterator[Document]:
        """A sparse document for each asset, wherever its rows are in the file."""
        gathered = self._gather()
        self._values.notes += self._rows.notes
        decode = msgspec.msgpack.Decoder(_Run).decode
        for key in list(gathered):
            runs = [*map(decode, gathered.pop(key))]
            yield self._document(*(runs[0] if len(runs) == 1 else self._joined(runs)))

    def _gather(self) -> dict[str, list[bytes]]:
        """Group the rows by asset. They are kept encoded, as a million row objects would take a gigabyte."""
        gathered: dict[str, list[bytes]] = {}
        encoder, buffer = msgspec.msgpack.Encoder(), bytearray()
        schema, asset, spaced, cells = self._places.get("schema"), "", 0, None
        for cells, rows in self._runs():
            if schema is None or cells[schema].strip().lower() not in _SYSTEM_SCHEMAS:
                asset = self._asset_name(rows[0][0], cells)
                key = name_key(asset)
                spaced += " " in asset and key not in gathered
                encoder.encode_into((asset, rows), buffer)
                gathered.setdefault(key, []).append(bytes(buffer))
                if self._id is not None and (found := _ID.fullmatch(cells[self._id].strip())):
                    self._values.table_ids[key] = found[1]
        if cells and len(gathered) > 1 and 2 * spaced <= len(gathered) and _is_sentence(cells):
            raise self._rows.problem(
                rows[0][0],
                f"{quoted(asset, 60)} may be a footer or an asset. "
                "Delete it or, if it is an asset, give its kind.",
            )
        return gathered

    def _runs(self) -> Iterator[tuple[list[str], list[Row]]]:
        """Yield neighbouring rows that name the same table, after all the cells of the first."""
        places = [self._places[field] for field in self._fields]
        others = itemgetter(*places) if len(places) > 1 else lambda cells: [cells[p] for p in places]
        naming, table = itemgetter(*self._naming), self._naming[-1]
        first: list[str] = []
        rows: list[Row] = []
        named = None
        for line, cells in self._live_rows():
            if naming(cells) != named:
                if rows:
                    yield first, rows
                is_row = cells[table].strip() or self._continues(line, cells, first)
                first, rows, named = (cells, [], naming(cells)) if is_row else ([], [], None)
                if not is_row:
                    continue
            rows.append((line, others(cells)))
        if rows:
            yield first, rows

    def _live_rows(self) -> Iterable[tuple[int, list[str]]]:
        """The rows, without those of dropped tables and columns, which Snowflake's account usage keeps."""
        if (deleted := self._places.get("deleted")) is None or "deleted" in self._table:
            return self._rows
        return self._undeleted(deleted)

    def _undeleted(self, place: int) -> Iterator[tuple[int, list[str]]]:
        dropped = 0
        for row in self._rows:
            if row[1][place].strip().lower() in _NOT_SET:
                yield row
            else:
                dropped += 1
        if dropped:
            header = quoted(self._rows.header[place])
            self._rows.notes.append(f"{self._rows.name}: rows left out as {header} is set: {dropped:,}.")

    def _continues(self, line: int, cells: list[str], above: list[str]) -> bool:
        """Complete a row that names no table, as a data dictionary names it on its first row only.

        Returns False for a subheading, which is skipped.
        """
        column = self._places.get("column")
        if self._from_warehouse and above and column is not None and cells[column].strip():
            note = f"{self._rows.name}: a column that names no table was given to the table above it."
            if note not in self._rows.notes[-1:]:
                self._rows.notes.append(note)
            for what, place in self._places.items():
                if what not in self._on_columns and what not in _PLACING:
                    cells[place] = cells[place].strip() or above[place]
            return True
        if column == 0 or not cells[0].strip() or "".join(cells[1:]).strip():
            raise self._rows.problem(line, _NO_ASSET)
        self._rows.skip(line, cells)
        return False

    def _asset_name(self, line: int, cells: list[str]) -> str:
        *above, asset = [unguard(cells[place].strip()) for place in self._naming]
        try:
            if not asset.strip('". `') or FAILED_FORMULA.fullmatch(asset):
                raise Refusal(_NO_ASSET)
            if (bare := asset.strip(".")) != asset and " " not in asset and self._is_table(cells):
                asset = bare
            if "." in asset and not self._from_warehouse:
                return name(asset)
            for place, part in zip(self._naming, above, strict=False):
                if part:
                    self._qualified.setdefault(place, line)
                elif self._from_warehouse and place in self._qualified and "." not in cells[self._naming[-1]]:
                    raise Refusal(
                        f"This row has nothing under `{self._rows.header[place]}`, though "
                        f"{self._rows.unit} {self._qualified[place]} has. Fill it in."
                    )
            # The table's cell may repeat its schema, or its database too.
            if repeats := asset.count("."):
                said = asset.casefold().split(".")[:-1]
                above = (
                    above[:-repeats]
                    if said[-len(above) :] == [p.casefold() for p in above[-repeats:]]
                    else above
                )
            return name(".".join([*(part.rstrip(".") for part in above if part), asset]))
        except Refusal as refusal:
            raise self._rows.problem(line, refusal) from None

    def _is_table(self, cells: list[str]) -> bool:
        """The name of a term or a dashboard may well end in a dot."""
        kind = cells[self._places["kind"]] if "kind" in self._places else ""
        return kind.strip(". ").lower() in ("", "table", "view")

    def _document(self, asset: str, rows: list[Row]) -> Document:
        if "position" in self._places:
            place = self._fields.index("position")
            rows.sort(key=lambda row: row[1][place].strip().zfill(9))
        document: Document = {"name": asset}
        columns: Document = {}
        spellings: dict[str, tuple[int, str]] = {}
        repeated: set[str] = set()
        said: set[tuple[str, str]] = set()
        naming, valued, as_written, nulls = self._column, self._valued, self._as_written, self._nulls
        places = range(len(valued))
        for line, cells in rows:
            try:
                holder = document
                if naming is not None and (column := cells[naming].strip()):
                    column, folded = _column_name(column)
                    seen_on, first = spellings.setdefault(folded, (line, column))
                    if first != column:
                        self._clash(f"{asset}.{column}", f"{asset}.{first}", seen_on)
                        continue
                    holder = columns.setdefault(column, {})
                    if len(columns) > COLUMN_LIMIT:
                        raise Refusal(f"The asset has more than {COLUMN_LIMIT:,} columns, the limit.")
                for place in compress(places, cells):
                    if not (field := valued[place]) or (cell := cells[place]) in nulls:
                        continue
                    if not (cell := text(unguard(cell) if cell[0] == "'" else cell)):
                        continue
                    if field in as_written and field not in holder:
                        holder[field] = cell
                    elif self._is_placeholder(field, cell):
                        own = holder is document or field not in self._on_columns
                        self._values.note_unreadable(
                            document, self._field_under(field), "" if own else column
                        )
                    elif field in OF_THE_TABLE:
                        if (field, cell) not in said:
                            said.add((field, cell))
                            self._put(document, field, cell)
                    elif holder is document or field in self._on_columns:
                        self._put(holder, field, cell)
                    elif field != "kind" and field not in repeated:
                        self._check_repeated(field, cell, rows)
                        repeated.add(field)
                        self._put(document, field, cell)
            except Refusal as refusal:
                raise self._rows.problem(line, refusal) from None
        if columns:
            document[COLUMNS] = columns
        self._check_kind(document, rows[0][0])
        return document

    def _check_kind(self, document: Document, line: int) -> None:
        """Refuse a value for a field that the asset's kind lacks, as nobody could see or change it."""
        for field in self._limited if "kind" in document else ():
            if field.name in document and not field.fits(document["kind"]):
                kinds = listed(map(quoted, field.kinds), "or")
                raise self._rows.problem(line, f"Only an asset of kind {kinds} has `{field.name}`. Empty it.")

    def _joined(self, runs: list[_Run]) -> _Run:
        """Join an asset's rows, under the most frequent spelling of its name, whatever their order."""
        spellings: dict[str, list[Row]] = {}
        for spelt, rows in runs:
            spellings.setdefault(spelt, []).extend(rows)
        *others, leader = sorted(spellings, key=lambda spelt: (len(spellings[spelt]), spelt))
        if others and is_hand_made(self._rows.header):
            # A warehouse may hold both spellings, but here they are one table.
            return leader, [row for _, rows in runs for row in rows]
        for spelt in others:
            try:
                self._clash(spelt, leader, spellings[leader][0][0])
            except Refusal as refusal:
                raise self._rows.problem(spellings[spelt][0][0], refusal) from None
        return leader, spellings[leader]

    def _check_repeated(self, field: str, cell: str, rows: list[Row]) -> None:
        """Allow an asset's field on column rows only if every row repeats it.

        Otherwise the owner of one column would gain the whole table.
        """
        place = self._fields.index(field)
        if len({cells[place].strip() for _, cells in rows}) > 1:
            raise Refusal(
                f"A column has no {field} of its own. Give the same on all of the asset's rows, "
                f"or put {quoted(cell)} on a row whose `column` is empty."
            )

    def _field_under(self, header: str) -> str:
        return header if header in self._table else _FIELD_UNDER.get(header, header)

    def _check_placeholder(self, header: str, cell: str) -> bool:
        return self._values.is_placeholder(self._table.get(self._field_under(header)), cell)

    def _put(self, holder: Document, field: str, cell: str) -> None:
        if field == "queries" and field not in self._table:
            # Where each column has a count of its own, the table has at least the highest.
            if is_meaningful(cell):
                holder[field] = max(holder.get(field, 0), count(cell))
            return
        if field == "table_type" or (field == "kind" and self._from_warehouse and cell.isupper()):
            # Warehouses say BASE TABLE, MANAGED, TRANSIENT, MATERIALIZED VIEW and more.
            cell = "view" if "view" in cell.lower() else "table"
        roles = [OWNER_ROLES[field]] if field in OWNER_ROLES else []
        field = self._field_under(field)
        row = self._table.get(field)
        if field == "owners":
            for owner, own_roles in _owners(cell):
                self._values.add_owner(holder, owner, roles if own_roles is None else own_roles)
            return
        if field == UPSTREAM:
            add_members(holder, field, split(cell))
            return
        if row and row.many:
            details: Document | None = {"roles": []} if row.value_type is ValueType.PRINCIPAL else None
            add_members(holder, field, self._members(field, cell), details)
            return
        if field == "kind":
            cell = self._values.kind(cell)
        elif field == "domain" and ("," in cell or ";" in cell):
            # One name may hold a comma, but a list must not hide that the asset is restricted.
            cell = self._values.pick_domain([name(each) for each in (cell, *split(cell))])
        elif row:
            cell = self._values.one(row, cell)
        if holder.setdefault(field, cell) != cell:
            raise Refusal(
                f"This row gives the {field} {quoted(cell, 40)}, and an earlier one gives "
                f"{quoted(holder[field], 40)}. Keep one of them."
            )

    def _parse_members(self, field: str, cell: str) -> list[str]:
        row = self._table[field]
        people = row.value_type is ValueType.PRINCIPAL
        return [self._values.one(row, each) for each in split(cell, owners=people)]

    def _clash(self, spelt: str, other: str, line: int) -> None:
        """Handle names that differ only by case or quotes: refuse them, except in a warehouse export.

        A warehouse may really hold both, so there one is left out with a note.
        """
        if not self._from_warehouse:
            raise Refusal(
                f"{quoted(spelt)} differs from {quoted(other)} on line {line} only by letter case or quotes. "
                "Spell them alike, or leave one out."
            )
        self._values.leave_out(Path(self._rows.name), spelt, other)


@lru_cache(maxsize=16_384)
def _column_name(cell: str) -> tuple[str, str]:
    """Return a column's name, and that without letter case. Tables repeat each other's column names."""
    column = name(unguard(cell))
    return column, column.casefold()


def _is_sentence(cells: list[str]) -> bool:
    """Whether a row holds just one cell, which reads more like a remark than a name."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    return len(filled) == 1 and bool(_SENTENCE.match(filled[0]))


@lru_cache(maxsize=4096)
def _owners(cell: str) -> list[tuple[str, list[str] | None]]:
    """Return a cell's owners, each with the roles in brackets after it, if any."""
    written = (each for member in split(cell, owners=True) for each in _addresses(member))
    return [
        (match[1], [role for role in match[2].split("|") if role.strip()])
        if (match := _ROLES.fullmatch(owner))
        else (owner, None)
        for owner in written
    ]


def _addresses(owner: str) -> list[str]:
    """Split `ann@example.com / bob@example.com`, however people join addresses. A name stays whole."""
    words = [word for word in owner.split() if word.lower() not in ("/", "|", "&", "+", "and", "or")]
    return words if len(words) > 1 and all("@" in word and principal(word) for word in words) else [owner]


def _join(members: Iterable[str]) -> str:
    return "; ".join(
        '"' + member.replace('"', '""') + '"' if re.search('^"|[;,\n]', member) else member
        for member in members
    )


def headers_for(fields: Iterable[Field]) -> list[str]:
    return [*HEADERS, *(field.name for field in fields if field.name not in HEADERS)]


def rows_of(document: Document, headers: Sequence[str] = HEADERS) -> Iterator[list[str]]:
    """Yield the asset's row and its columns' rows, in the layout that `CsvCatalog` reads."""
    for column, holder in [("", document), *document.get(COLUMNS, {}).items()]:
        yield [document["name"], column, *[_cell(holder[h]) if h in holder else "" for h in headers[2:]]]


def _cell(value: object) -> str:
    if not isinstance(value, dict):
        return "" if value is None else str(value)
    return _join(
        f"{member} [{'|'.join(details['roles'])}]" if details.get("roles") else member
        for member, details in value.items()
        if counted(details) is not None
    )
