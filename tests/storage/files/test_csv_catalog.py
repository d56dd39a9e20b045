import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from metamend_core.errors import Refusal
from metamend_core.model.documents import CONFIRMED
from metamend_core.policy.policy import Policy
from metamend_storage.files.csv_catalog import CsvCatalog, rows_of
from metamend_storage.files.csv_rows import CsvRows
from metamend_storage.files.formula_escape import guard, unguard, write_rows
from metamend_storage.files.headers import HEADERS
from metamend_storage.files.values import Values
from tests.support.company import table

CLEAN = 'asset,column,description,tags\nshop.orders,,"Orders, all",a|b\nshop.orders,id,Café,\n'
ORDERS = {
    "name": "shop.orders",
    "description": "Orders, all",
    "tags": {"a|b": CONFIRMED},
    "columns": {"id": {"description": "Café"}},
}


@pytest.fixture
def values():
    return Values(Policy().fields)


@pytest.fixture
def read(tmp_path, values):
    def documents(content):
        path = tmp_path / "catalog.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(CsvCatalog(CsvRows(path), values).documents())

    return documents


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        "Asset\nAsset, by team\n\n" + CLEAN.replace("\nshop", "\n,,,\n\nshop"),
        "```csv\n" + CLEAN + "```\n",
        CLEAN + CLEAN,
        "sep=;\n Tags ;Asset Name;COLUMN;Description\n;shop.orders ; id;Café\n"
        "a|b;shop.orders;;Orders, all;;\n",
        "asset\tcolumn\tdescription\ttags\nshop.orders\t\tOrders, all\ta|b\nshop.orders\tid\tCafé\n",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(read, content):
    assert read(content) == [ORDERS]


def test_owners_tiers_and_lists(read, values):
    rows = (
        "asset,owners,tier,tags,upstream,notes\n"
        'a,"Ann Lee <Ann@Example.com> [technical|business], team:sales; @drew",2.0,"x; X, y",b;c,\n'
        "a,bob@example.com,Tier.Tier2,,,\n"
    )
    expected = table("a", owners=["team:sales", "bob@example.com"], tier="Tier2", tags="xy", upstream="bc")
    expected["owners"]["ann@example.com"] = {"roles": ["technical", "business"]}
    expected["owners"]["@drew"] = {"roles": []}
    assert [document | {"kind": "table"} for document in read(rows)] == [expected]
    assert values.unread_owners == {"@drew": 1}
    assert "“notes”" in values.notes[0]


def test_an_owner_that_every_row_repeats_is_the_assets(read):
    [document] = read("asset,column,owner\na,x,ann@example.com\na,y,ann@example.com\n")
    assert document == {
        "name": "a",
        "owners": {"ann@example.com": {"roles": []}},
        "columns": {"x": {}, "y": {}},
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name,notes\na,b\n", "no header row"),
        ("asset,tags,Tags\n", "line 1: The header `tags` is there twice"),
        ('asset,description\na,"two\nlines"\n,text\n', "line 4: This row names no asset"),
        ("asset,tier\na,1\nb,gold\n", "line 3: “gold” is not a tier"),
        ("asset,tier\na,1\na,2\n", "line 3: This row gives the tier"),
        ('asset,description\na,"cut\nshort', "line 2: A quoted cell does not end"),
        ("asset,description\na,b\nshop.ord", "line 3: The file ends in the middle"),
        ("asset,description\na,one, two\n", "line 2: This row has 3 cells"),
        ("asset\nshop.a\nshop.a\nSHOP.A\n", "line 4: “SHOP.A” differs from “shop.a” on line 2"),
        ("asset,column\na,id\na,ID\n", "line 3: “a.ID” differs from “a.id” on line 2"),
        ("asset,column,owners\na,id,\na,email,dpo@example.com\n", "line 3: A column has no owners"),
        ("asset\na\0b\n", "line 2: This line holds a NUL"),
        (b"asset\n\xed\xa0\x80\n", "line 2: This line holds bytes that are not UTF-8"),
        ("asset\ncafé\n".encode("cp1252"), "line 2: .* Save the file as CSV UTF-8"),
        ("asset\na\n".encode("utf-16"), "line 1: .* Save the file as CSV UTF-8"),
        pytest.param("asset\n" + "a" * 501, "line 2: .* longer than 500", id="name"),
        pytest.param("asset,description\na," + "d" * 200_000, "line 2: .* longer than 100,000", id="text"),
        pytest.param("asset\n" + "a" * 2_000_000, "line 2: .* longer than 1 MB", id="line"),
        pytest.param("asset,tags\na," + ";".join(map(str, range(1001))), "more than 1,000", id="tags"),
    ],
)
def test_a_broken_file_names_its_line(read, content, message):
    with pytest.raises(Refusal, match=message):
        read(content)


@pytest.mark.parametrize("row", ["Total,,3", "Grand Total,,1.204"])
def test_a_spreadsheets_row_of_totals_is_no_asset(read, row):
    with pytest.raises(Refusal, match="line 3: This looks like a row of totals"):
        read(f"asset,kind,tier\nshop.orders,,\n{row}\n")
    assert [each["name"] for each in read("asset,kind,tier\ntotal,table,3\nshop.total,,3\n")] == [
        *("total", "shop.total")
    ]


def test_a_warehouse_export_in_any_order(read):
    rows = (
        "TABLE_CATALOG,TABLE_SCHEMA,TABLE_NAME,COLUMN_NAME,ORDINAL_POSITION,DATA_TYPE,IS_NULLABLE,COMMENT\n"
        "SHOP,SALES,ORDERS,TOTAL,10,NUMBER,YES,NULL\n"
        "SHOP,INFORMATION_SCHEMA,TABLES,TABLE_NAME,1,TEXT,NO,\n"
        "SHOP,SALES,ORDERS,ID,2,NUMBER,NO,The key\n"
        "(3 rows)\n"
    )
    [document] = read(rows)
    assert document["name"] == "SHOP.SALES.ORDERS"
    assert list(document["columns"].items()) == [
        ("ID", {"type": "NUMBER", "description": "The key"}),
        ("TOTAL", {"type": "NUMBER"}),
    ]


def test_bigquery_field_paths_are_nested_columns(read):
    rows = "table_schema,table_name,column_name,field_path\ns,t,address,address\ns,t,address,address.city\n"
    assert read(rows) == [{"name": "s.t", "columns": {"address": {}, "address.city": {}}}]


def test_a_warehouses_namesakes_are_reported_and_not_merged(read, values):
    rows = "table_name,column_name\nUsers,secret\nusers,id\nusers,ID\n"
    assert read(rows) == [{"name": "users", "columns": {"id": {}}}]
    assert ["“Users” was left out" in values.notes[0], "“users.ID” was left out" in values.notes[1]] == [
        True
    ] * 2


def test_a_csv_file_knows_which_headers_it_has(tmp_path, values):
    (path := tmp_path / "edited.csv").write_text("Owner,asset,notes\n")
    assert CsvCatalog(CsvRows(path), values).headers == ["asset", "owners"]


@pytest.mark.parametrize("cell", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1", "＝1"])
def test_a_formula_is_written_as_text(cell):
    assert guard(cell) == "'" + cell


@given(st.text("'=- \ta"))
def test_the_guard_comes_off_exactly(cell):
    assert unguard(guard(cell)) == cell


words = st.text("ab é,;|\"'=-@\n\t[]", min_size=1, max_size=6).map(str.strip).filter(bool)
labels = st.dictionaries(words, st.just(CONFIRMED), min_size=1, max_size=3)
own = {"description": words, "type": words, "tags": labels, "terms": labels}
roles = st.fixed_dictionaries({"roles": st.lists(st.sampled_from(["technical", "data, all"]), unique=True)})
documents = st.fixed_dictionaries(
    {"name": words.map("{}.t".format)},
    optional={
        **own,
        "domain": words,
        "tier": st.just("Tier3"),
        "owners": st.dictionaries(st.sampled_from(["-a@example.com", "team:R, D"]), roles, min_size=1),
        "upstream": st.dictionaries(words, st.just({}), min_size=1, max_size=2),
        "columns": st.dictionaries(words, st.fixed_dictionaries({}, optional=own), min_size=1, max_size=3),
    },
)


@given(document=documents)
def test_what_is_written_is_read_back(tmp_path_factory, document):
    out = io.StringIO(newline="")
    write_rows(out, [HEADERS, *rows_of(document)])
    (path := tmp_path_factory.getbasetemp() / "written.csv").write_bytes(out.getvalue().encode())
    assert list(CsvCatalog(CsvRows(path), Values(Policy().fields)).documents()) == [document]


@pytest.mark.parametrize("cell", ["n/a", "N/A", "-", "—", "?", "#N/A", "#REF!", "#DIV/0!", "#NAME?"])
def test_a_cell_that_says_there_is_no_value_is_empty(read, cell):
    headers = ["kind", "tags", "terms", "owners", "tier", "domain", "upstream"]
    content = f"asset,{','.join(headers)}\nshop.orders{f',{cell}' * len(headers)}\n"
    assert read(content) == [{"name": "shop.orders"}]


def test_a_name_that_is_also_a_placeholder_stays(read):
    [orders] = read("asset,domain,tags,tier\nshop.orders,NA,wip,TBD\n")
    assert orders == {"name": "shop.orders", "domain": "NA", "tags": {"wip": CONFIRMED}}


def test_a_placeholder_under_a_custom_field_is_empty_unless_it_is_a_choice(tmp_path):
    fields = {
        "audited": {"type": "choice", "choices": ["Yes", "N/A"]},
        "grades": {"type": "choice", "choices": ["A", "N"], "many": True},
        "expert": {"type": "person"},
    }
    (path := tmp_path / "catalog.csv").write_text(
        'asset,audited,grades,expert\na,n/a,"N, A",TBD\nb,TBD,n/a,-\n'
    )
    assert list(CsvCatalog(CsvRows(path), Values(Policy(fields=fields).fields)).documents()) == [
        {"name": "a", "audited": "N/A", "grades": {"N": CONFIRMED, "A": CONFIRMED}},
        {"name": "b"},
    ]


def test_a_tag_that_is_spelt_like_a_failed_formula_stays(read):
    assert read("asset,tags\nshop.orders,#pii?\n")[0]["tags"] == {"#pii?": CONFIRMED}


def test_a_failed_formula_is_no_asset(read):
    with pytest.raises(Refusal, match="line 3: This row names no asset"):
        read("asset,tier\nshop.orders,1\n#REF!,2\n")


def test_a_footer_is_noticed_however_many_rows_continue_a_table_with_spaces(read):
    rows = [
        "Table,Field,Definition",
        "Order Lines,id,x",
        *(f",{name},x" for name in "abc"),
        "t1,id,x",
        "t2,id,x",
    ]
    with pytest.raises(Refusal, match="may be a footer"):
        read("\n".join([*rows, "Ask Ann before changing anything,,", ""]))


def test_a_definition_is_the_description_rather_than_remarks(read):
    [orders] = read("Table,Field,Remarks,Definition\norders,id,checked,The key.\n")
    assert orders["columns"] == {"id": {"description": "The key."}}
