"""Reading Atlas entities, many to a call."""

from collections.abc import Iterable
from http import HTTPStatus

from metamend_storage.catalogs.purview.service import ATLAS, VERSION, Denied, Json, Missing, Service, segment

BATCH = 50


def path_of(guid: str) -> str:
    return f"{ATLAS}/entity/guid/{segment(guid)}"


def related(entity: Json, *relations: str) -> list[Json]:
    """The living references under these names. Purview keeps the deleted ones in the list."""
    found: list[Json] = []
    for relation in relations:
        held = (entity.get("relationshipAttributes") or {}).get(relation) or []
        found += held if isinstance(held, list) else [held]
    return [
        each for each in found if "DELETED" not in (each.get("entityStatus"), each.get("relationshipStatus"))
    ]


def guids(entity: Json, *relations: str) -> list[str]:
    return [each["guid"] for each in related(entity, *relations)]


class Entities:
    def __init__(self, purview: Service) -> None:
        self._purview = purview
        self._batch = BATCH

    async def one(self, guid: str) -> Json | None:
        return (await self.several([guid])).get(guid)

    async def several(self, wanted: Iterable[str], *, bare: bool = False) -> dict[str, Json]:
        """Those that exist, with what they contain, by guid. `bare` leaves out the relationships."""
        query = {"minExtInfo": "true", "ignoreRelationships": "true"} if bare else {}
        left = list(dict.fromkeys(wanted))
        found: dict[str, Json] = {}
        while left:
            batch, left = left[: self._batch], left[self._batch :]
            found |= await self._read(batch, query)
        return {guid: entity for guid, entity in found.items() if entity.get("status") != "DELETED"}

    async def _read(self, batch: list[str], query: Json) -> dict[str, Json]:
        if len(batch) == 1:
            try:
                reply = await self._purview.get(path_of(batch[0]), query)
            except Missing:
                return {}
            return {**(reply.get("referredEntities") or {}), batch[0]: reply["entity"]}
        half = len(batch) // 2
        try:
            reply = await self._purview.get(f"{ATLAS}/entity/bulk", {**VERSION, "guid": batch, **query})
        except (Missing, Denied) as fault:
            # One unknown guid may fail the whole call, and no limit on the length of a URL is published.
            if isinstance(fault, Denied):
                if fault.status != HTTPStatus.REQUEST_URI_TOO_LONG:
                    raise
                self._batch = min(self._batch, half)
            return await self._read(batch[:half], query) | await self._read(batch[half:], query)
        found = {
            **(reply.get("referredEntities") or {}),
            **{e["guid"]: e for e in reply.get("entities") or ()},
        }
        for guid in batch:
            if guid not in found:
                # Only Purview's word on this very guid shows that it is gone.
                found |= await self._read([guid], query)
        return found
