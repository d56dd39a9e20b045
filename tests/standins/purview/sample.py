"""What the stand-in is loaded with: a small shop of our own, or replies recorded from a real account."""

import json

from tests.standins.purview.account import APPLICATION, Account, guid_of

ORDERS = guid_of("mssql://db.example.com/shop/sales/orders")
EMAIL = guid_of("mssql://db.example.com/shop/sales/orders#email")
VISITS = guid_of("https://lake.example.com/raw/visits.csv")
CLICKS = guid_of("https://lake.example.com/raw/{Year}/clicks_{N}.parquet")
PERSONAL = "MICROSOFT.PERSONAL.EMAIL"


def contact(name, **details):
    return {"id": guid_of(f"{name}@example.com"), **details}


def _with_types():
    account = Account()
    account.define("entity", "Referenceable")
    for name, parent in (("Asset", "Referenceable"), ("DataSet", "Asset"), ("Process", "Asset")):
        account.define("entity", name, superTypes=[parent])
    for name in ("azure_sql_table", "azure_datalake_gen2_path", "azure_datalake_gen2_resource_set"):
        account.define("entity", name, superTypes=["DataSet"])
    account.define_tier()
    return account


def shop():
    account = _with_types()
    for name in (PERSONAL, "Confidential", "Microsoft.Label.AB12", "MICROSOFT.POWERBI.ENDORSEMENT"):
        account.define("classification", name)
    people = ("ann", "bob", "cat", "dev", "eve", "kim", "sam", "owner")
    ids = {name: account.add_user(f"{name}@example.com") for name in people}
    account.directory[ids["ann"]]["mail"] = "Ann@Example.com"
    analysts = account.add_group("Analysts", [ids["dev"], account.add_group("Interns", [ids["eve"]])])
    account.directory[analysts]["owners"] = [ids["dev"], ids["sam"]]
    account.add_collection("root", "Contoso", admins=[ids["kim"], APPLICATION], curators=[APPLICATION])
    account.add_collection("x7k2pq", "Retail", "root", admins=[analysts])

    account.add_term("Finance", "Markdown")
    account.add_term("Writing", "Markdown")
    account.add_term("Finance", "Margin", "Draft")
    account.add_term("Finance", "Turnover", "Expired")
    orders = account.add_table(
        "shop/sales/orders",
        attributes={"description": "Scanned.", "userDescription": "One row per order.", "owner": ids["bob"]},
        collectionId="x7k2pq",
        contacts={"Owner": [contact("ann", info="Ask me")], "Expert": [contact("cat"), contact("left")]},
        labels=["finance"],
        classifications=[{"typeName": "Microsoft.Label.AB12"}, {"typeName": "MICROSOFT.POWERBI.ENDORSEMENT"}],
        businessAttributes={"Governance": {"Zone": "gold"}},
    )
    account.add_column(orders, "id", description="The key.")
    account.add_column(orders, "email")["classifications"] = [{"typeName": PERSONAL}]
    account.relate(orders, "meanings", account.add_term("Finance", "Revenue"))
    account.add_table(
        "shop/sales/customers", ["id"], collectionId="root", contacts={"Owner": [{"id": analysts}]}
    )

    visits = account.add(
        "azure_datalake_gen2_path",
        "https://lake.example.com/raw/visits.csv",
        "Files",
        attributes={"userDescription": "<div><b>Raw</b> visits</div><div>R&amp;D</div>"},
        customAttributes={"microsoft_isDescriptionRichText": "true"},
    )
    schema = account.add("tabular_schema", "https://lake.example.com/raw/visits.csv#__schema")
    visits["relationshipAttributes"]["tabular_schema"] = account.reference(schema["guid"])
    account.add_column(schema, "page")
    clicks = account.add(
        "azure_datalake_gen2_resource_set",
        "https://lake.example.com/raw/{Year}/clicks_{N}.parquet",
        "Files",
        attributes={"name": "clicks"},
    )
    schema = account.add("tabular_schema", "https://lake.example.com/raw/clicks#__schema")
    account.relate(clicks, "attachedSchema", schema)
    account.add_column(schema, "button")
    account.add_process("load", [visits, clicks], [orders])
    account.add("azure_storage_account", "https://lake.example.com", "Folders")
    return account


def recorded(folder):
    """The entities, collections and policy as they were answered. What they point to is filled in."""

    def reply(name):
        return json.loads((folder / f"purview_{name}.json").read_text())

    account = _with_types()
    for entity in [*reply("entity_bulk")["entities"], reply("entity_get")["entity"]]:
        account.entities[entity["guid"]] = entity
        account.object_types[entity["guid"]] = "Files"
        for each in entity["classifications"]:
            account.define("classification", each["typeName"])
        for role, held in entity.get("contacts", {}).items():
            account.add_user(f"recorded.{role.lower()}@example.com", object_id=held[0]["id"])
        guid = entity["relationshipAttributes"]["tabular_schema"]["guid"]
        if guid not in account.entities:
            account.add_column(account.add("tabular_schema", f"schema://{guid}", guid=guid), "company")
    for hit in reply("search")["value"]:
        for term in hit.get("term") or ():
            account.add_term(term["glossaryName"], term["name"], guid=term["guid"])
    account.collections = {each["name"]: each for each in reply("collections")["value"]}
    account.policies = {"g7qe97": reply("metadata_policy")}
    lineage = reply("lineage")
    for guid, node in lineage["guidEntityMap"].items():
        kind = "Files" if "datalake" in node["typeName"] else None
        account.add(
            node["typeName"],
            node["attributes"]["qualifiedName"],
            kind,
            guid=guid,
            attributes=node["attributes"],
        )
    for edge in lineage["relations"]:
        start, end = account.entities[edge["fromEntityId"]], account.entities[edge["toEntityId"]]
        account.relate(end, "outputFromProcesses" if end["guid"] in account.object_types else "inputs", start)
    account.add_user("owner@example.com")
    return account
