"""Compares an imported file with its previous version: what is new, what it omits and what it has lost."""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from more_itertools import sliced
from msgspec import Struct

from metamend_core.access.org import Org
from metamend_core.catalog import likeness
from metamend_core.catalog.likeness import Rename, Shape
from metamend_core.context import Runner
from metamend_core.errors import Refusal, listed
from metamend_core.imports import importing, shrinkage
from metamend_core.imports.renames import candidates, recognise
from metamend_core.imports.shrinkage import ASSETS
from metamend_core.model.documents import COLUMNS, Document
from metamend_core.ports.listings import Listing, Outline
from metamend_storage.files.reading import Contents

_BATCH = 500
_SAMPLE = 200


class Difference(Struct):
    news: dict[str, Listing | None]
    """The changed listings, by name key. None marks an asset that the file no longer lists."""
    lost: Counter[str]
    """Assets, columns, and blanked values by field."""
    notes: list[str]
    renames: dict[str, Rename]
    """The new assets that look like dropped ones, by name key."""


async def compare(runner: Runner, origin: str, before: Mapping[str, Outline], now: Contents) -> Difference:
    """Compare a file with its previous version.

    Fields that it does not cover keep their previous values, also on an asset that comes back.
    """
    changed = [key for key, listing in now.listings.items() if before.get(key) != listing.outline]
    news: dict[str, Listing | None] = {key: now.listings[key] for key in changed}
    dropped = [key for key in before if key not in now.listings]
    lost = Counter({ASSETS: len(dropped), COLUMNS: sum(before[key].columns for key in dropped)})
    unsaid: set[str] = set()
    org, unread = await runner.read(lambda cx: cx.org), []
    for batch in sliced(changed if before else [], _BATCH):
        for key, files in (await runner.read(importing.listings_of, batch)).items():
            if origin in files and _may_lose(files[origin], key, now):
                old, said = files[origin].unpack(), now.listings[key].unpack()
                if (mended := _with_last_readable(org, old, said, key, now)) != said:
                    said, news[key] = mended, Listing.of(mended).with_id(now.listings[key].outline.table_id)
                    unread.append(said["name"])
                if (blanked := [*shrinkage.blanked(old, said)]) and (
                    new := _completed(old, said, key, now)
                ) != said:
                    news[key] = Listing.of(new).with_id(now.listings[key].outline.table_id)
                    unsaid.update(blanked)
                    blanked = [*shrinkage.blanked(old, new)]
                lost.update(blanked)
    notes = _notes(now, unsaid)
    notes += (
        f"{now.path}: {name} keeps an earlier value, as the new one is a placeholder or cannot be read."
        for name in unread
    )
    added = [now.listings[key] for key in changed if key not in before]
    gone: list[Shape] = []
    by_id = bool(added and dropped) and _ids_hold(before, now, changed)

    def shape(listing: Listing) -> Shape:
        return Shape.of(listing.unpack(), listing.outline.table_id if by_id else "")

    for batch in sliced(dropped if added else [], _BATCH):
        listings = (await runner.read(importing.listings_of, batch)).values()
        gone += (shape(files[origin]) for files in listings if origin in files)
    renames = await recognise(runner, gone, map(shape, added), await runner.read(candidates)) if added else {}
    return Difference(news | dict.fromkeys(dropped), lost, notes, renames)


def _may_lose(old: Listing, key: str, now: Contents) -> bool:
    """Whether an asset's new listing blanks a value, or gives one that cannot be read."""
    return key in now.unreadable or any(shrinkage.blanked(*old.differing(now.listings[key])))


def _ids_hold(before: Mapping[str, Outline], now: Contents, changed: Iterable[str]) -> bool:
    """Whether no table has taken over the id of another, as happens where the ids are row numbers."""
    moved = {now.listings[key].outline.table_id: key for key in changed if key in before}
    moved.pop("", None)
    return not moved or all(moved.get(outline.table_id, key) == key for key, outline in before.items())


def _with_last_readable(org: Org, old: Document, new: Document, key: str, now: Contents) -> Document:
    """Keep the earlier value wherever all that the file now gives means nothing to us."""
    had = shrinkage.columns_by_folded_name(old)
    columns = dict(new.get(COLUMNS, {}))
    new = new | {COLUMNS: columns} if columns else dict(new)
    for column, field in now.unreadable.get(key, ()):
        if field == "owners":
            matched = {owner: roles for owner, roles in old.get(field, {}).items() if org.meant_by(owner)}
            if matched and not org.own_owners(new):
                new[field] = matched | new.get(field, {})
        elif not column and field in old:
            new.setdefault(field, old[field])
        elif column in columns and field in (held := had.get(column.casefold(), {})):
            columns[column] = {field: held[field]} | columns[column]
    return new


def refuse_shrinking(before: Mapping[str, Outline], now: Contents, difference: Difference) -> None:
    """Refuse a file that has lost too much.

    One cut at a line's end, or made by a failed join, looks valid.
    """
    lost = difference.lost
    had = {ASSETS: len(before), COLUMNS: sum(outline.columns for outline in before.values())}
    needed = {what: least for what in lost if (least := shrinkage.plausible_from(what, lost[what]))}
    values, fields = Counter(lost), needed.keys() - had.keys()
    for listing in now.listings.values():
        if all(values[field] >= needed[field] for field in fields):
            break
        values.update(shrinkage.counts(listing.unpack()))
    had = {**values, **had}
    if losses := [shrinkage.described(w, lost[w], had[w]) for w, least in needed.items() if had[w] < least]:
        raise Refusal(
            f"{now.path} no longer lists {listed(losses)} that it had, so it may be incomplete. "
            + likeness.hint(difference.renames)
            + "Nothing was changed. If they are really gone or renamed, import it with --allow-shrink."
        )


async def refuse_lookalike(runner: Runner, origin: str, now: Contents, beside: Collection[str]) -> None:
    """Refuse a new file that looks like a version of one already imported under another name.

    Merged with its own earlier version, it could never remove a value. Files `beside` it in the same command,
    as from `exports/*.csv`, count only if their names are alike.
    """
    sample = [*now.listings][:: len(now.listings) // _SAMPLE + 1]
    pairs: dict[str, list[tuple[Document, Document]]] = {}
    for key, files in (await runner.read(importing.listings_of, sample)).items():
        for other in files.keys() - {origin}:
            pairs.setdefault(other, []).append((files[other].unpack(), now.listings[key].unpack()))
    for other in sorted(pairs):
        theirs = await runner.read(importing.outlines, other)
        shared, sizes = len(theirs.keys() & now.listings.keys()), (len(theirs), len(now.listings))
        if _stem(other) in (_stem(origin), _stem(now.path.name)):
            alike = 2 * shared > min(sizes)
        else:
            alike = other not in beside and 2 * shared > max(sizes) and _same_fields(pairs[other], now)
            alike = alike and (shared < len(theirs) or await _drops_a_value(runner, other, theirs, now))
        if alike:
            raise Refusal(
                f"{now.path} looks like a version of {other}: both list {shared:,} of its {len(theirs):,} "
                f"assets. Nothing was changed. To replace what that file said, import this one with "
                f"--as {shlex.quote(other)}. To keep what both say, import it with --separate."
            )


async def _drops_a_value(runner: Runner, other: str, theirs: Mapping[str, Outline], now: Contents) -> bool:
    changed = [key for key, outline in theirs.items() if now.listings[key].outline != outline]
    for batch in sliced(changed, _BATCH):
        for key, files in (await runner.read(importing.listings_of, batch)).items():
            if other in files and any(shrinkage.removed(files[other].unpack(), now.listings[key].unpack())):
                return True
    return False


def _completed(old: Document, new: Document, key: str, now: Contents) -> Document:
    if key in now.unbuilt:
        return shrinkage.with_warehouse_of(old, new, commented=lambda _: True)
    return shrinkage.with_fields_of(old, new, now.lacks, on_columns=not now.whole_columns)


def _notes(now: Contents, unsaid: set[str]) -> list[str]:
    if unsaid and now.unbuilt:
        return [f"{now.path}: where no catalog.json describes a table, its known columns and comments stay."]
    if not (fields := [f"`{field}`" for field in sorted(unsaid) if now.lacks(field)]):
        return []
    how = "empty or delete the aspect" if now.whole_columns else "keep the header and empty the cells"
    return [f"{now.path} says nothing of {listed(fields, 'or')}, so what it gave stays. To remove it, {how}."]


def _stem(origin: str) -> str:
    """A file's name without the date, version or copy number in it."""
    return re.sub(r"v?\d+|\bcopy\b|[\W_]", "", Path(origin).stem.casefold())


def _same_fields(pairs: list[tuple[Document, Document]], now: Contents) -> bool:
    """Whether two files cover the same fields, give or take a third.

    A file of owners is not one of columns.
    """
    old, new = (
        {field for document in side for field in +shrinkage.counts(document)} - {"name", "kind"}
        for side in zip(*pairs, strict=True)
    )
    missing = old - new if now.fields is None else old - now.fields
    return 3 * len(missing | (new - old)) <= len(old)
