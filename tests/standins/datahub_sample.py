"""A small shop's catalog, in DataHub's aspects."""

from tests.standins.datahub_store import STAMP


def dataset(name, platform="snowflake", origin="PROD"):
    return f"urn:li:dataset:(urn:li:dataPlatform:{platform},{name},{origin})"


def user(name):
    return f"urn:li:corpuser:{name}"


def owner(urn, role=None, kind="NONE"):
    """As the UI writes it. Without a role, as older ingestions do."""
    return {"owner": urn, "type": kind, **({"typeUrn": f"urn:li:ownershipType:{role}"} if role else {})}


def tags(*urns):
    return {"tags": [{"tag": urn} for urn in urns]}


def terms(*urns):
    return {"terms": [{"urn": urn} for urn in urns], "auditStamp": STAMP}


def column(path, **details):
    kind = {"type": {"com.linkedin.schema.StringType": {}}}
    return {"fieldPath": path, "nativeDataType": "TEXT", "type": kind, **details}


def schema(*columns):
    return {
        "schemaName": "",
        "platform": "urn:li:dataPlatform:snowflake",
        "version": 0,
        "hash": "",
        "platformSchema": {"com.linkedin.schema.OtherSchema": {"rawSchema": ""}},
        "fields": [column(each) if isinstance(each, str) else each for each in columns],
    }


ORDERS = dataset("shop.sales.orders")
CUSTOMERS = dataset("shop.sales.customers")
BARE = dataset("shop.sales.bare")
SIGNUPS = dataset("signups", "kafka")
AWKWARD = dataset("bucket/på ~lager%2C 100%", "s3", "DEV")
FLOW = "urn:li:dataFlow:(airflow,nightly,prod)"
JOB = f"urn:li:dataJob:({FLOW},load_orders)"
CHART = "urn:li:chart:(looker,221)"
DASHBOARD = "urn:li:dashboard:(looker,53)"

PII = "urn:li:tag:6f1e2b9c"
FINANCE = "urn:li:tag:finance"
SLASHED = "urn:li:tag:größe/a~b"
REVENUE = "urn:li:glossaryTerm:3c1d"
SALES = "urn:li:corpGroup:g-17"
TIER_PROPERTY = "urn:li:structuredProperty:shop.tier"
TECHNICAL, BUSINESS = "__system__technical_owner", "__system__business_owner"
EMAIL_PATH = "[version=2.0].[type=Signup].[type=string].email"


def _term(name, node):
    return {
        "name": name,
        "definition": "",
        "termSource": "INTERNAL",
        "parentNode": f"urn:li:glossaryNode:{node}",
    }


def fill(server):
    put = server.put
    for name in ("ann", "bob", "cat", "dev", "eve", "kim", "sam"):
        put(user(name), corpUserInfo={"active": True, "email": f"{name}@example.com"})
    put(user("eve"), nativeGroupMembership={"nativeGroups": [SALES]})
    put(user("cat"), groupMembership={"groups": [SALES]})
    put(
        SALES,
        corpGroupInfo={"displayName": "Sales Data", "admins": [], "members": [], "groups": []},
        corpGroupEditableInfo={"slack": "sales-data"},
        ownership={"owners": [owner(user("dev"), TECHNICAL)]},
    )
    put("urn:li:domain:d1", domainProperties={"name": "Commerce"}, ownership={"owners": [owner(user("kim"))]})
    put("urn:li:domain:d2", domainProperties={"name": "Retail", "parentDomain": "urn:li:domain:d1"})
    put(
        "urn:li:ownershipType:o1",
        ownershipTypeInfo={"name": "On Call", "created": STAMP, "lastModified": STAMP},
    )

    put(PII, tagProperties={"name": "PII"})
    put(FINANCE)
    put(SLASHED, tagProperties={"name": "Größe"})
    put("urn:li:glossaryNode:n1", glossaryNodeInfo={"name": "Metrics", "definition": ""})
    put("urn:li:glossaryNode:n2", glossaryNodeInfo={"name": "Tiers", "definition": ""})
    put(REVENUE, glossaryTermInfo=_term("Revenue", "n1"))
    put(
        "urn:li:glossaryTerm:9a0f",
        glossaryTermInfo=_term("Turnover", "n1"),
        deprecation={"deprecated": True, "note": "", "actor": user("kim")},
    )
    for number in range(1, 6):
        put(f"urn:li:tag:Tier{number}", tagProperties={"name": f"Tier{number}"})
        put(f"urn:li:glossaryTerm:t{number}", glossaryTermInfo=_term(f"Tier{number}", "n2"))
    put(
        TIER_PROPERTY,
        propertyDefinition={
            "qualifiedName": "shop.tier",
            "valueType": "urn:li:dataType:datahub.number",
            "entityTypes": ["urn:li:entityType:datahub.dataset"],
            "allowedValues": [{"value": {"double": float(number)}} for number in range(1, 6)],
        },
    )

    put(
        ORDERS,
        datasetProperties={"name": "orders", "description": "One row per order."},
        schemaMetadata=schema(column("id", description="The key.", globalTags=tags(FINANCE)), "email"),
        globalTags=tags(FINANCE),
        ownership={"owners": [owner(user("ann"), TECHNICAL)]},
        domains={"domains": ["urn:li:domain:d2"]},
        upstreamLineage={"upstreams": [{"dataset": CUSTOMERS, "type": "TRANSFORMED"}]},
    )
    put(
        CUSTOMERS,
        schemaMetadata=schema("id", "email"),
        ownership={"owners": [owner(SALES, kind="DATAOWNER")]},
    )
    put(BARE)
    put(
        SIGNUPS,
        subTypes={"typeNames": ["Topic"]},
        schemaMetadata=schema(EMAIL_PATH),
        editableSchemaMetadata={
            "editableSchemaFieldInfo": [{"fieldPath": EMAIL_PATH, "globalTags": tags(PII)}]
        },
    )
    put(AWKWARD, schemaMetadata=schema("a/b~c é"))
    put(FLOW, dataFlowInfo={"name": "nightly"})
    put(
        JOB,
        dataJobInfo={"name": "load_orders", "type": {"string": "COMMAND"}},
        dataJobInputOutput={
            "inputDatasets": [SIGNUPS],
            "outputDatasets": [],
            "outputDatasetEdges": [{"destinationUrn": ORDERS}],
        },
    )
    titled = {"description": "", "lastModified": {}}
    put(CHART, chartInfo={"title": "Orders by day", "inputs": [{"string": ORDERS}], **titled})
    put(DASHBOARD, dashboardInfo={"title": "Sales", "chartEdges": [{"destinationUrn": CHART}], **titled})
