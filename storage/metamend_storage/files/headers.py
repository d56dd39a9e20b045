"""Which header of a sheet holds what: in our own layout, a warehouse's export or a data dictionary."""

import re
from collections.abc import Iterable

from metamend_core.errors import Refusal
from metamend_core.model.fields import Field

HEADERS = (
    *("asset", "column", "kind", "type", "description", "tags"),
    *("owners", "tier", "domain", "upstream", "terms"),
)
"""Our own layout, as an export writes it."""
OF_THE_TABLE = {
    "table_description": "description",
    "table_tags": "tags",
    "table_type": "kind",
    "table_owner": "owners",
    "queries": "queries",
}
"""What is about the table even on a column's row, each with its field."""
OWNER_ROLES = {"business_owner": "business", "technical_owner": "technical"}

_ASSET = ("asset", "asset_name")
_DESCRIPTION = (
    *("description", "comment", "definition", "business_definition", "business_description"),
    *("remarks", "comments"),
)
_SPELLINGS = {header: (header,) for header in (*HEADERS, *OWNER_ROLES)} | {
    "database": (
        *("table_catalog", "database_name", "database", "catalog_name", "catalog", "table_cat"),
        *("table_database", "db_name", "db", "project_id"),
    ),
    "schema": ("table_schema", "schema_name", "schema", "schemaname", "table_schem", "dataset_id"),
    "asset": (
        *(*_ASSET, "table_name", "table", "tablename", "table_view", "table_view_name", "table_or_view"),
        *("view_name", "object_name", "entity_name"),
    ),
    # BigQuery's COLUMN_FIELD_PATHS has a row for each nested column.
    "column": (
        *("field_path", "column", "column_name", "columnname", "col_name", "field_name", "field"),
        *("attribute_name", "attribute"),
    ),
    "table_id": ("table_id",),
    "position": ("ordinal_position", "position"),
    "type": ("data_type", "datatype", "column_type", "field_type", "type_name", "type"),
    "description": (
        *("column_description", "column_comment", "column_comments", "column_remarks", "column_definition"),
        *("col_description", "field_description", "field_definition", "attribute_description"),
    ),
    "tags": ("tags", "tag", "column_tags"),
    "terms": ("terms", "term", "glossary_terms", "glossary_term"),
    "owners": ("owners", "owner_email", "data_owner_email", "data_owner", "data_owners", "owner"),
    "domain": ("domain", "data_domain", "business_domain"),
    "table_description": (
        *("table_description", "table_comment", "table_comments", "table_remarks", "table_definition"),
        "obj_description",
    ),
    "table_tags": ("table_tags",),
    "table_type": ("table_type",),
    "table_owner": ("table_owner", "tableowner"),
    "queries": ("queries", "query_count", "queries_30d", "num_queries", "total_queries"),
    "deleted": ("deleted", "is_deleted", "deleted_at", "deleted_on", "dropped", "dropped_on"),
}
_KNOWN = {*_DESCRIPTION, *(header for spellings in _SPELLINGS.values() for header in spellings)}


def heading(cell: str) -> str:
    """Normalise a heading, so that `Table Name`, `TABLE_NAME` and `table-name` are equal."""
    return "_".join(re.findall(r"[^\W_]+", cell.casefold()))


def likeness(header: list[str]) -> int:
    """Score a line as a header by its known headings, or 0 if they cannot name an asset."""
    known = len(_KNOWN.intersection(header))
    if is_ours(header) or "table_name" in header:
        return known + 1
    # `table` alone is as likely a title, or the kind of an asset.
    names_a_table = any(h in header for h in _SPELLINGS["asset"]) and known > 1
    return known if names_a_table or _lists_names(header) else 0


def is_ours(header: list[str]) -> bool:
    return any(h in header for h in _ASSET)


def is_hand_made(header: list[str]) -> bool:
    """Whether it is a data dictionary. A warehouse says `table_schema`, or gives ids or positions."""
    plain = "schema" in header or "table" in header
    return plain and not (is_ours(header) or "table_id" in header or "ordinal_position" in header)


def places_in(header: list[str], fields: Iterable[Field]) -> dict[str, int]:
    """Return the index of the header that holds each thing. Of several, the first in `_SPELLINGS` is read."""
    further = {f.name: (f.name, f.noun.replace(" ", "_")) for f in fields if f.name not in HEADERS}
    layout = dict(_SPELLINGS)
    if columns := next((h for h in layout["description"] if h in header), None):
        # Beside `column_comment`, `comment` is the table's. `Remarks` there are more likely somebody's notes.
        layout["table_description"] += (columns.partition("_")[2], "description")
    else:
        layout["description"] += _DESCRIPTION
    if _lists_names(header):
        layout["asset"] += ("name",)
    if not is_ours(header):
        layout["schema"] += ("dataset",)
        layout["database"] += ("project",)
    places: dict[str, int] = {}
    # In our own layout, a header such as `schema` may be a field of the policy file.
    for what, spellings in (*further.items(), *layout.items())[:: 1 if is_ours(header) else -1]:
        free = (h for h in spellings if h in header and header.index(h) not in places.values())
        if what not in places and (found := next(free, None)):
            if header.count(found) > 1:
                raise Refusal(f"The header `{found}` is there twice.")
            places[what] = header.index(found)
    return dict(sorted(places.items(), key=lambda item: item[1]))


def _lists_names(header: list[str]) -> bool:
    """Whether it is the header of Snowflake's SHOW TABLES, which has the table under `name`."""
    return "name" in header and any(h in header for h in _SPELLINGS["schema"])
