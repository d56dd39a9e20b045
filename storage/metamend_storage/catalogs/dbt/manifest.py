"""What dbt last made of the project: the tables' names, their lineage and the warehouse's columns."""

import re
from collections.abc import Sequence
from pathlib import Path

from metamend_core.documents import Document
from metamend_core.fields import Fields
from metamend_core.refusals import Unclear
from metamend_storage.files import dbt
from metamend_storage.files.dbt import Node
from metamend_storage.files.values import Values


class Tiers(Values):
    """A tier that is none of ours shows as it is written, so that nobody overwrites it unawares."""

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__(Fields(dict.fromkeys(names, "")))

    def read(self, written: str) -> str:
        try:
            return self.tier(written)
        except Unclear:
            return written

    def offer_tier(self, document: Document, written: str) -> None:
        document["tier"] = self.read(written)


class Manifest(dbt._Project):
    def __init__(self, path: Path, tiers: Tiers) -> None:
        super().__init__(path, tiers)
        self.twins = {keys[0]: keys for keys in self.nodes_by_asset()}
        """By ref, the nodes that stand for one table."""
        with path.open("rb") as file:
            found = re.search(rb'"dbt_version":\s*"(\d+)\.(\d+)', file.read(2**16))
        self.version = (int(found[1]), int(found[2])) if found else (1, 10)

    def refs_by_file(self) -> list[str]:
        """In this order, each YAML file is parsed once."""

        def file(ref: str) -> str:
            node = self.node(ref)
            return str(node.get("patch_path") or node.get("original_file_path")).rpartition("://")[2]

        return sorted(self.twins, key=file)

    def node(self, key: str) -> Node:
        return self._decode(key, self.nodes[key], Node) | {"unique_id": key}

    def document(self, nodes: Sequence[Node]) -> Document:
        """What `metamend import` would make of a manifest with these nodes for one table."""
        document: Document = {}
        for node in nodes:
            key = node["unique_id"]
            built = self._decode(key, self.built[key], Node) if key in self.built else {}
            dbt._fill(document, self._document(key, node, built))
        return document

    def owners(self, written: object) -> list[str]:
        """Whom one item under `meta.owner` names."""
        document: Document = {}
        self._add_owners(document, {}, {"owner": written})
        return list(document.get("owners", ()))
