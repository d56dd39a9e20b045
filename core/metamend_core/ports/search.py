from typing import Protocol

from metamend_core.assets import AssetName


class Search(Protocol):
    def find(self, text: str, limit: int) -> list[AssetName]:
        """The best matches for word fragments in any order and letter case, allowing for a typo."""
