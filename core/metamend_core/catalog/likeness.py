"""Recognising a renamed table or column among those that went and came. Each match takes linear time."""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby, product
from operator import itemgetter
from typing import Self, TypeVar

from msgspec import Struct

from metamend_core.catalog.shards import folded_name
from metamend_core.model.assets import Asset
from metamend_core.model.documents import COLUMNS, Document, kind_of

T = TypeVar("T")
COLUMN_IDS = "column ids"
"""A key in `Asset.hints`: by column name, the source's own id, which a rename leaves as it is."""
_COMMON = re.compile(
    r"_.*|(?:.*_)?(?:id|key|uuid|at|on|by|date|time|timestamp|ts)|.*[^aio]id|name|title|label|code|type|status"
    r"|value|description|email|count|version|day|month|year|created|updated|deleted|(?:is_)?active"
)
"""Columns that unrelated tables share: keys, times, what loaders add, and the likes of `name`."""
_MOST_SHARING = 20
"""A column that more tables of one schema have is common too."""
_SAME_ID, _SAME_COLUMNS, _SAME_BOTH = "the same id", "the same columns", "the same name and columns"
_ANY, _NONE = "\0", ""
"""These stand for any columns of a new table, and for none. No column has such a name."""


class Shape(Struct, frozen=True, gc=False):
    """What is compared of an asset."""

    name: str
    kind: str
    parts: tuple[str, ...]
    columns: tuple[str, ...]
    id: str = ""
    """As `Outline.table_id`."""

    @classmethod
    def of(cls, document: Document, table_id: str = "") -> Self:
        columns = sorted(sys.intern(name.casefold()) for name in document.get(COLUMNS, ()))
        name = document["name"]
        parts = name.casefold().replace('"', "").split(".")
        return cls(name, kind_of(document), (*parts,), (*columns,), table_id)


class Rename(Struct, frozen=True):
    """An asset's likely former name, and its new one."""

    former: str
    name: str
    evidence: str = ""
    """Empty where it is unclear which asset it was."""

    @property
    def exact(self) -> bool:
        """Whether the two have the same id or the same columns."""
        return self.evidence in (_SAME_ID, _SAME_COLUMNS, _SAME_BOTH)


def renamed_tables(
    gone: Iterable[Shape], new: Iterable[Shape]
) -> tuple[dict[str, Rename], list[tuple[list[str], list[str]]]]:
    """Match assets that went with assets that came, strongest evidence first.

    Returns the matches by new name, and the groups of old and new names that fit each other equally well.
    """
    olds, news = {shape.parts: shape for shape in gone}, {shape.parts: shape for shape in new}
    for remade in olds.keys() & news.keys():
        del olds[remade], news[remade]
    found: dict[str, Rename] = {}
    for key in _KEYS:
        for before, after in _groups(olds.values(), news.values(), key):
            if len(before) == len(after) == 1 and (evidence := _evidence(before[0], after[0])):
                found[after[0].name] = Rename(before[0].name, after[0].name, evidence)
                del olds[before[0].parts], news[after[0].parts]
    unclear = (group for key in _KEYS[:-1] for group in _groups(olds.values(), news.values(), key))
    return found, [([old.name for old in before], [new.name for new in after]) for before, after in unclear]


def copies(originals: Sequence[Shape], new: Sequence[Shape]) -> list[tuple[list[str], list[str]]]:
    """Return the groups of old and new names with the same columns, or nearly.

    Shards are no copies of each other.
    """
    groups = []
    for olds, news in [*_groups(originals, new, lambda shape: shape.columns), *_near_copies(originals, new)]:
        families = {folded_name(old.name) for old in olds} - {None}
        names = [each.name for each in news if (folded_name(each.name) or each.name) not in families]
        groups.append(([old.name for old in olds], names))
    return groups


def possible_successors(gone: Iterable[Shape], new: Iterable[Shape]) -> list[tuple[list[str], list[str]]]:
    """Return the groups of old and new names, in one schema or of one name, that may be the same table.

    The new tables have one of an old one's own columns, or any if it has just common ones. A table without
    columns may be any other.
    """
    groups: dict[Hashable, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for old in gone:
        for clue in product(_places_of(old), (*(own_columns(old) or old.columns or [_ANY]), _NONE)):
            groups[clue][0].append(old.name)
    for shape in new if groups else ():
        for clue in product(_places_of(shape), (*(shape.columns or [_NONE]), _ANY)):
            if clue in groups:
                groups[clue][1].append(shape.name)
    return [group for group in groups.values() if all(group)]


def _places_of(shape: Shape) -> tuple[Hashable, Hashable]:
    """A table's schema and its own name. A rename mostly keeps one of them."""
    return shape.parts[:-1], shape.parts[-1]


def own_columns(shape: Shape) -> list[str]:
    """Return the columns that say what a table is about."""
    return [column for column in shape.columns if not _COMMON.fullmatch(column)]


def _near_copies(
    originals: Sequence[Shape], new: Sequence[Shape]
) -> Iterator[tuple[list[Shape], list[Shape]]]:
    """Yield the new tables that would pass for a renamed original, and share two of its own columns.

    They are sought by name, by schema and anywhere, since fewer columns are common in a smaller group.
    """
    for key in (*_KEYS[-2:], lambda _: True):
        for olds, news in _groups(originals, new, key):
            having: dict[str, list[Shape]] = defaultdict(list)
            for old in olds:
                for column in own_columns(old):
                    having[column].append(old)
            for shape in news:
                holders = (having.get(column, ()) for column in shape.columns)
                shared = Counter(old for some in holders if len(some) <= _MOST_SHARING for old in some)
                if alike := [old for old, count in shared.items() if count > 1 and _evidence(old, shape)]:
                    yield alike, [shape]


_KEYS: tuple[Callable[[Shape], Hashable], ...] = (
    lambda shape: shape.id,
    lambda shape: (shape.columns, shape.parts[-2:]),
    lambda shape: (shape.columns, shape.parts[-1]),
    lambda shape: shape.columns and (shape.columns, shape.parts[:-1]),
    lambda shape: len(shape.columns) > 1 and shape.columns,
    lambda shape: shape.parts[-1],
    lambda shape: shape.parts[:-1] or ("",),
)
"""What a table keeps when its database, its schema, itself or several of them are renamed."""


def _groups(
    olds: Iterable[T], news: Iterable[T], key: Callable[[T], Hashable]
) -> list[tuple[list[T], list[T]]]:
    """Return the old and the new things that share a key, which must not be empty."""
    groups: dict[Hashable, tuple[list[T], list[T]]] = defaultdict(lambda: ([], []))
    for side, things in enumerate((olds, news)):
        for thing in things:
            groups[key(thing)][side].append(thing)
    return [group for shared, group in groups.items() if shared and all(group)]


def _evidence(old: Shape, new: Shape) -> str:
    if old.id and old.id == new.id:
        return _SAME_ID
    same_name = old.parts[-1] == new.parts[-1]
    if old.kind != new.kind and {old.kind, new.kind} != {"table", "view"}:
        return ""
    if old.columns == new.columns and old.columns:
        return _SAME_BOTH if same_name else _SAME_COLUMNS
    shared, size = len({*old.columns} & {*new.columns}), max(len(old.columns), len(new.columns))
    if same_name and (2 * shared >= size or not (old.columns and new.columns)):
        return "the same name"
    return f"{shared:,} of its {len(new.columns):,} columns" if shared > 2 and 4 * shared >= 3 * size else ""


def hint(renames: Mapping[str, Rename]) -> str:
    """Return a sentence for a guard against large losses, or nothing if no asset looks renamed."""
    if not (clear := [rename for rename in renames.values() if rename.evidence]):
        return ""
    return (
        f"It looks like a rename: {len(clear):,} seem to be listed under a new name, "
        f"as {clear[0].former} is under {clear[0].name}. "
    )


def columns_by_id(before: Asset, after: Asset) -> dict[str, str]:
    """Return the new name of each column that has kept its id in the source under another name."""
    now = {key: name for name, key in after.hints.get(COLUMN_IDS, {}).items()}
    had = before.hints.get(COLUMN_IDS, {})
    return {name: now[key] for name, key in had.items() if now.get(key, name).casefold() != name.casefold()}


def renamed_columns(before: Document, after: Document) -> dict[str, str]:
    """Return the likely new name of each column that went: same type, and same place or letters."""
    had, has = before.get(COLUMNS, {}), after.get(COLUMNS, {})
    if had.keys() <= has.keys() or has.keys() <= had.keys():
        return {}
    staying = {*map(str.casefold, had)} & {*map(str.casefold, has)}
    olds, news = ({place[0]: place for place in _places(columns, staying)} for columns in (had, has))
    found = {}
    for clue in (1, 2, 3):
        for old, new in _groups(olds.values(), news.values(), itemgetter(clue)):
            if len(old) == len(new) == 1:
                found[old[0][0]] = new[0][0]
                del olds[old[0][0]], news[new[0][0]]
    return found


def _places(columns: Document, staying: set[str]) -> Iterator[tuple[str, Hashable, Hashable, Hashable]]:
    """Yield each column that goes or comes, with its letters, its place between others, and its index."""
    anchor = ""
    for stays, group in groupby(enumerate(columns), lambda each: each[1].casefold() in staying):
        run = [*group]
        if stays:
            anchor = run[-1][1].casefold()
            continue
        for offset, (index, name) in enumerate(run):
            kind = str(columns[name].get("type", "")).casefold()
            letters = "".join(filter(str.isalnum, name.casefold()))
            yield name, (kind, letters), (kind, anchor, len(run), offset), (kind, index)
