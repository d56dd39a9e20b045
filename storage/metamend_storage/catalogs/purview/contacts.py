"""Contacts have no route of their own. They change by an upsert of the whole entity, which needs care."""

from metamend_core.changes import Edit
from metamend_core.ports.source import Refused, SourceError
from metamend_core.refusals import listed
from metamend_storage.catalogs.purview.directory import Directory
from metamend_storage.catalogs.purview.entities import Entities, related
from metamend_storage.catalogs.purview.reading import ROLES, Reader, contacts
from metamend_storage.catalogs.purview.service import ATLAS, VERSION, Json, Service, Stale
from metamend_storage.catalogs.purview.vetting import roles_in

_ECHOED = ("guid", "typeName", "attributes", "customAttributes", "contacts", "lastModifiedTS")


async def write_contacts(reader: Reader, entity: Json, edits: list[Edit]) -> None:
    changed = await _edited(reader.directory, entity, edits)
    await _upsert(reader.purview, entity, {"contacts": changed})
    await _keep_relationships(reader.purview.patient, entity)


async def _edited(directory: Directory, entity: Json, edits: list[Edit]) -> Json:
    """Every role, also an emptied one, so that it is right whether Purview merges the map or replaces it."""
    held = {role: contacts(entity, role) for role in ROLES}
    await directory.learn(each.get("id") or "" for entries in held.values() for each in entries)
    for edit in edits:
        name = edit.member or ""
        ids = [
            each["id"]
            for entries in held.values()
            for each in entries
            if (directory.principal(each.get("id") or "") or "").casefold() == name.casefold()
        ]
        for role, entries in held.items():
            if role not in roles_in(edit.new):
                held[role] = [each for each in entries if each.get("id") not in ids]
            elif not any(each.get("id") in ids for each in entries):
                ids = ids or [await directory.object_id(name)]
                entries.append({"id": ids[0]})
    return {**(entity.get("contacts") or {}), **{ROLES[role]: entries for role, entries in held.items()}}


async def _upsert(purview: Service, entity: Json, changed: Json) -> None:
    async def send(body: Json) -> None:
        # Without `collectionId`, which would move the asset.
        query = {**VERSION, "businessAttributeUpdateBehavior": "ignore"}
        await purview.send("POST", f"{ATLAS}/entity", {"entity": body}, query)

    body = {key: entity[key] for key in _ECHOED if key in entity} | changed
    try:
        await send(body)
    except Stale:
        # Purview is reported to refuse even the current version. If nobody has written, go without it.
        now = await Entities(purview).one(entity["guid"])
        if now is None or any(now.get(key) != entity.get(key) for key in _ECHOED):
            raise
        await send({key: value for key, value in body.items() if key != "lastModifiedTS"})


async def _keep_relationships(purview: Service, before: Json) -> None:
    """Apache Atlas leaves alone the relationships that an upsert omits. Purview does not promise to."""
    had = _relationships(before)
    after = await Entities(purview).one(before["guid"]) if had else None
    if after is None:
        return
    kept = _relationships(after)
    if not (lost := [name for name in had if name not in kept]):
        return
    try:
        await _upsert(purview, after, {"relationshipAttributes": had | kept})
    except SourceError as fault:
        raise Refused(
            f"Purview dropped the asset's {listed(lost)} when it stored the contacts, "
            f"and they could not be put back. {fault}"
        ) from None


def _relationships(entity: Json) -> Json:
    found: Json = {}
    for name, held in (entity.get("relationshipAttributes") or {}).items():
        if living := [
            {"guid": each["guid"], "typeName": each.get("typeName")} for each in related(entity, name)
        ]:
            found[name] = living if isinstance(held, list) else living[0]
    return found
