from collections.abc import Sequence

from sqlalchemy import select

from metamend_core.assets import Asset, AssetName
from metamend_storage.sql import Store
from metamend_storage.stores.assets import assets


class SqlSearch(Store):
    def find(self, text: str, limit: int) -> list[AssetName]:
        words = [assets.c.name.icontains(word, autoescape=True) for word in text.replace("\0", "").split()]
        query = select(assets.c.id, assets.c.name, assets.c.kind).where(~assets.c.gone, *words).limit(limit)
        return [AssetName(*row) for row in self.run(query)]

    def index(self, *, added: Sequence[Asset], removed: Sequence[Asset]) -> None:
        pass
