"""A YAML file, read so that each value knows where it stands in the text."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

Place = tuple[str | int, ...]

LARGEST_FILE = 2**24
DEEPEST = 100
MOST_VALUES = 2_000_000
"""With every alias spelt out."""
MERGE = "<<"
BOM = "\ufeff"
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})


class Unreadable(Exception):
    """Its message goes after the name of the file."""


@dataclass(slots=True, eq=False)
class Node:
    start: int
    end: int
    """Just after its last character, and before any comment or empty line."""
    value: Any
    """Scalars are text or None, so a column called `2020` or `no` keeps its name."""
    style: str = ""
    """The quote, `|` or `>` of a scalar, `*` for an alias, `[` or `{` for a collection in brackets."""
    anchor: str | None = None
    children: list["Node"] = field(default_factory=list)
    """The items of a list, or keys and values in turn."""
    size: int = 1

    @property
    def entries(self) -> list[tuple["Node", "Node"]]:
        """Where each entry begins and ends: its key and its value, or the item twice."""
        if isinstance(self.value, dict):
            return list(zip(self.children[::2], self.children[1::2], strict=True))
        return [(item, item) for item in self.children]

    def position(self, step: str | int) -> int | None:
        """Which of its own entries this is. Of a key that stands twice, dbt takes the last."""
        if isinstance(step, int):
            return step if step < len(self.children) else None
        keys = self.children[::2]
        return next((n for n in reversed(range(len(keys))) if keys[n].value == step), None)

    def child(self, step: str | int) -> "Node | None":
        at = self.position(step)
        return None if at is None else self.children[at if isinstance(step, int) else 2 * at + 1]

    def scalars(self) -> Iterator["Node"]:
        if self.children:
            for child in self.children:
                yield from child.scalars()
        else:
            yield self


class Sheet:
    def __init__(self, text: str) -> None:
        if len(text) > LARGEST_FILE:
            raise Unreadable(f"is larger than {LARGEST_FILE // 2**20} MB")
        self.text = text
        self.body = text.removeprefix(BOM)
        """What positions count in."""
        self._used: set[str] = set()
        try:
            self.root = self._compose()
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise Unreadable(f"is not valid YAML at line {line}: {error.problem}") from None
        except yaml.YAMLError:
            raise Unreadable("holds a control character, which YAML does not allow") from None

    def get(self, place: Place) -> Any:
        value = self.root.value
        for step in place:
            if isinstance(step, int):
                value = value[step] if isinstance(value, list) and step < len(value) else None
            else:
                value = value.get(step) if isinstance(value, dict) else None
        return value

    def is_shared(self, place: Place) -> bool:
        """Whether an edit at this place would show elsewhere too, through an anchor."""
        node = self.root
        for depth, step in enumerate(place, 1):
            if node.style == "*" or node.anchor in self._used:
                return True
            if (child := node.child(step)) is None:
                # One value that `<<` brought in can be overridden here. A part of a collection cannot.
                return isinstance(self.get(place[:depth]), dict | list)
            node = child
        return node.anchor in self._used or (node.style == "*" and isinstance(node.value, dict | list))

    def _compose(self) -> Node:
        anchors: dict[str, Node] = {}
        stack = [Node(0, 0, [])]
        event: Any
        for event in yaml.parse(self.body, yaml.CSafeLoader):
            kind, start, end = type(event), event.start_mark.index, event.end_mark.index
            if kind is yaml.ScalarEvent:
                value = None if not event.style and event.value in _NULLS else event.value
                end = self._block_end(start, end) if event.style in ("|", ">") else end
                node = Node(start, end, value, event.style or "", event.anchor)
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                empty: Any = {} if kind is yaml.MappingStartEvent else []
                bracket = "{" if kind is yaml.MappingStartEvent else "["
                stack.append(Node(start, end, empty, bracket if event.flow_style else "", event.anchor))
                if len(stack) > DEEPEST:
                    raise Unreadable(f"nests deeper than {DEEPEST} levels")
                continue
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                node = stack.pop()
                node.end = end if node.style else node.children[-1].end
                _gather(node)
            elif kind is yaml.AliasEvent:
                if event.anchor not in anchors:
                    raise Unreadable(f"has an alias without an anchor at line {event.start_mark.line + 1}")
                self._used.add(event.anchor)
                node = Node(start, end, anchors[event.anchor].value, "*", size=anchors[event.anchor].size)
            else:
                continue
            if node.anchor:
                anchors[node.anchor] = node
            stack[-1].children.append(node)
        documents = stack[0].children
        if len(documents) > 1:
            raise Unreadable("holds more than one YAML document")
        return documents[0] if documents else Node(len(self.body), len(self.body), None)

    def _block_end(self, start: int, end: int) -> int:
        """The parser counts the empty lines after a block as its own, but they are only under `|+`."""
        block = self.body[start:end]
        if "+" in block.partition("\n")[0].partition("#")[0] and "\n" in block:
            return start + len(block[: block.rindex("\n")].removesuffix("\r"))
        return start + len(block.rstrip(" \r\n"))


def _gather(node: Node) -> None:
    node.size += sum(child.size for child in node.children)
    if node.size > MOST_VALUES:
        raise Unreadable(f"holds more than {MOST_VALUES:,} values")
    values = [child.value for child in node.children]
    if isinstance(node.value, list):
        node.value = values
        return
    node.value = dict(zip(map(str, values[::2]), values[1::2], strict=True))
    if merged := node.value.pop(MERGE, None):
        for other in merged if isinstance(merged, list) else [merged]:
            if not isinstance(other, dict):
                raise Unreadable("merges something other than a mapping with <<")
            node.value = other | node.value
