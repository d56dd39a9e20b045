from collections.abc import Callable
from typing import Protocol

from metamend_core.documents import Document

Placer = Callable[[Document], str | None]
"""It is shown an asset's name, kind and domain, and nothing else."""


class Placements(Protocol):
    def within(self, places: frozenset[str], placer: Placer) -> frozenset[int]:
        """The ids of all assets, gone ones too, that `placer` puts in one of these places.

        An equal `placer` is taken to answer as before, and is asked only about what has changed.
        """
