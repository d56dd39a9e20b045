"""Labels for names that are shown side by side where there is little room."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import count

_PIECE = re.compile(r"[^._ ][^._ A-Z]{0,11}[._ ]?|[._ ]")
_Pieces = tuple[str, ...]


def short_names(names: Sequence[str], limit: int = 75) -> list[str]:
    """A label of at most `limit` UTF-16 units for each name, and different labels for different names.

    A name that fits is its own label. A longer one keeps the words at which it parts from the others,
    and as much of its end and its start as there is room for. Where even that leaves two alike, the
    later gets a number, for which the limit has to leave room.
    """
    pieces = {name: tuple(_PIECE.findall(name)) for name in names}
    following: defaultdict[_Pieces, set[_Pieces]] = defaultdict(set)
    for its in pieces.values():
        for at in range(len(its) + 1):
            following[its[:at]].add(its[at : at + 1])
    labels = {name: name for name in pieces if _units(name) <= limit}
    taken = set(labels)
    for name, its in pieces.items():
        if name not in labels:
            forks = [at for at in range(len(its)) if len(following[its[:at]]) > 1]
            suffixes = (f" ({number})" if number > 1 else "" for number in count(1))
            tries = (_shorten(its, forks, limit - len(suffix)) + suffix for suffix in suffixes)
            labels[name] = next(label for label in tries if label not in taken)
            taken.add(labels[name])
    return [labels[name] for name in names]


def _shorten(pieces: _Pieces, forks: Sequence[int], limit: int) -> str:
    last = len(pieces) - 1
    # The end says more than the start, so it grows twice as fast.
    inwards = sorted(range(len(pieces)), key=lambda at: min(2 * at + 1, last - at))
    kept: set[int] = set()
    for wishes in (reversed(forks), inwards):
        for at in wishes:
            if _units(_spell(pieces, kept | {at})) > limit:
                break
            kept.add(at)
    return _spell(pieces, kept)


def _spell(pieces: _Pieces, kept: Collection[int]) -> str:
    """One ellipsis stands for each stretch that is left out."""
    return "".join(
        piece if at in kept else "…" if at == 0 or at - 1 in kept else "" for at, piece in enumerate(pieces)
    )


def _units(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2
