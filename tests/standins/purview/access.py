"""The routes that say who is who: collections with their policies, and Microsoft Graph."""

import re
import uuid

from yarl import URL

from tests.standins.purview.routing import Rejection, require, route

GRAPH = "/graph/v1.0"


def _linked(account, call, entries, link, token):
    start = int(call.query.get(token, 0))
    end = start + account.quirks.longest_page
    more = {link: str(URL(call.url).update_query({token: end}))} if end < len(entries) else {}
    return {"value": entries[start:end], **more}


@route("GET", "/account/collections", "$skipToken", version="2019-11-01-preview")
def collections(account, call):
    return _linked(account, call, list(account.collections.values()), "nextLink", "$skipToken")


@route("GET", "/policystore/collections/{name}/metadataPolicy", version="2021-07-01")
def policy(account, call, name):
    require(name in account.policies, "Not authorized.", 403, "Unauthorized")
    return account.policies[name]


def _shown(entry):
    return {key: value for key, value in entry.items() if key not in ("members", "owners")}


@route("POST", f"{GRAPH}/directoryObjects/getByIds")
def by_ids(account, call):
    require(1 <= len(call.body["ids"]) <= 1000, "Give 1 to 1000 ids.")
    try:
        ids = [str(uuid.UUID(each)) for each in call.body["ids"]]
    except ValueError:
        raise Rejection(400, "Request_BadRequest", "Invalid GUID.") from None
    found = (account.directory[each] for each in ids if each in account.directory)
    return {"value": [_shown(e) for e in found if e["@odata.type"].rpartition(".")[2] in call.body["types"]]}


@route("POST", f"{GRAPH}/directoryObjects/{{object_id}}/getMemberGroups")
def groups_of(account, call, object_id):
    require("securityEnabledOnly" in call.body, "securityEnabledOnly is required.")
    return {"value": [each for each in account.directory if object_id in account.members(each)]}


@route("GET", f"{GRAPH}/{{kind}}s", "$filter", "$select", "$skiptoken")
def filtered(account, call, kind):
    condition = re.fullmatch(r"(\w+) eq '((?:[^']|'')*)'", call.query["$filter"])
    require(condition, "Invalid filter clause.")
    wanted = condition[2].replace("''", "'").casefold()
    found = [
        {key: entry.get(key) for key in call.query["$select"].split(",")}
        for entry in account.directory.values()
        if entry["@odata.type"].endswith(kind) and (entry.get(condition[1]) or "").casefold() == wanted
    ]
    return _linked(account, call, found, "@odata.nextLink", "$skiptoken")


@route("GET", f"{GRAPH}/groups/{{group}}/{{relation}}", "$select", "$top", "$skiptoken")
def in_group(account, call, group, relation):
    require(group in account.directory, "No such group.", 404, "Request_ResourceNotFound")
    require(int(call.query.get("$top", 100)) <= 999, "Invalid page size.")
    ids = {"transitiveMembers": account.members(group), "owners": account.directory[group]["owners"]}[
        relation
    ]
    found = [_shown(account.directory[each]) for each in ids if each in account.directory]
    return _linked(account, call, found, "@odata.nextLink", "$skiptoken")
