"""Tokenising and ranking for the search of asset names.

The last part of a dotted name is its own name, and the parts before it are its path. A match has a cost,
counted in letters: the length of the own name, plus a penalty for each query word that is not a whole word in
the expected part. The cheapest match ranks first.
"""

import functools
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA, LCSseq

from metamend_core.model.assets import NAME_LIMIT, name_key

MAX_TERMS = 16
WHOLE, START, MIDDLE = 0, 3, 8
MISSPELT, GLUED, MISSPELT_START, MISSPELT_TWICE, MISSPELT_MIDDLE, TWO_FRAGMENTS = 20, 22, 30, 36, 40, 44
_MAX_MISSPELT_FRAGMENT = 12

# Separators are listed, because \w leaves out the vowel signs of Indic and Thai words.
_RUN = re.compile(r"[^\s\x00-/:-@\[-`{-\xbf\u2000-\u206f\u3000-\u3004\u3008-\u3011\u30fb\ufeff]+")
_ACCENTS = re.compile(r"[\u0300-\u036f]")
_HUMP = re.compile(r"A+(?!a)|A?a+|0+")


def fold(text: str) -> str:
    """Normalise text: remove letter case, accents, and the difference between full and half width."""
    if text.isascii():
        return text.lower()
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()).replace("ı", "i")


def phrase(text: str) -> str:
    """Fold text, and replace each run of separators with one space."""
    return " ".join(_RUN.findall(fold(text)))


def words(text: str) -> set[str]:
    """Split text at separators. Each word is returned whole, and also split at CamelCase and numbers."""
    runs = _RUN.findall(unicodedata.normalize("NFKC", text))
    return set().union(*map(_words_of_run, runs))


@functools.lru_cache(maxsize=16_384)
def _words_of_run(run: str) -> tuple[str, ...]:
    shape = "".join("A" if letter.isupper() else "0" if letter.isdigit() else "a" for letter in run)
    humps = [run[hump.start() : hump.end()] for hump in _HUMP.finditer(shape)]
    return tuple(phrase(" ".join([run, *humps])).split())


class QueryWord(NamedTuple):
    text: str
    in_path: bool
    """Whether a dot followed it, so that it is expected in the path."""

    def charge(self, *, in_path: bool) -> int:
        """Return the penalty for finding this word in the other part of the name than expected."""
        return 0 if in_path == self.in_path else len(self.text) + 2


class Query:
    def __init__(self, text: str) -> None:
        text = text.strip()[:NAME_LIMIT]
        self.blank = not text
        self._key = name_key(text)
        self._phrase = phrase(text)
        terms = []
        for chunk in text.split():
            path, _, own = chunk.rpartition(".")
            terms += [QueryWord(run, True) for run in phrase(path).split()]
            terms += [QueryWord(run, False) for run in phrase(own).split()]
        self.terms = sorted(dict.fromkeys(terms), key=lambda term: -len(term.text))[:MAX_TERMS]
        self.own = phrase(text.rpartition(".")[2])
        """What an own name has to be, or start with, to be an exact or a leading match."""

    def rank(self, name: str) -> int:
        """Return the match's rank, which sorts before its cost: full name, suffix, prefix, then the rest."""
        key = name_key(name)
        if key.startswith(self._key):
            return 0 if key == self._key else 1
        parts = [phrase(part) for part in name.split(".")]
        endings = [" ".join(filter(None, parts[start:])) for start in range(len(parts))]
        if self._phrase in endings:
            return 2
        for ending in endings:
            if ending.startswith(self._phrase) and len(ending) - len(self._phrase) < len(parts[-1]):
                return 3
        return 4 if endings[0].startswith(self._phrase) else 5


class Vocabulary:
    """The words of all asset names. It finds those that a query word could mean, grouped by cost."""

    def __init__(self, known: Iterable[str]) -> None:
        self._known = set(known)
        self._sorted = sorted(self._known)
        self._lines = "\n".join(["", *self._sorted, ""])

    def __contains__(self, word: str) -> bool:
        return word in self._known

    def starting(self, text: str) -> set[str]:
        low, high = bisect_left(self._sorted, text), bisect_left(self._sorted, text + "\U0010ffff")
        return set(self._sorted[low:high])

    def containing(self, text: str) -> set[str]:
        if len(text) < 3:
            return {word for word in self._sorted if text in word}
        # With few hits, one search through all words is several times quicker than one for each.
        found, lines, end = set(), self._lines, 0
        while (at := lines.find(text, end)) >= 0:
            end = lines.index("\n", at)
            found.add(lines[lines.rindex("\n", 0, at) + 1 : end])
        return found

    def literal(self, text: str) -> dict[int, set[str]]:
        starting = self.starting(text)
        return {WHOLE: starting & {text}, START: starting - {text}, MIDDLE: self.containing(text) - starting}

    def misspelt(self, text: str) -> dict[int, set[str]]:
        """Find words one typo away: a letter added, dropped, replaced or swapped.

        A long word may have two.
        """
        if len(text) < 2 or text.isdigit():
            return {}
        most = 2 if len(text) >= 8 else 1
        # Prefilter by longest common subsequence: each typo removes at most one letter from it.
        alike = process.extract(
            text, self._sorted, scorer=LCSseq.similarity, score_cutoff=len(text) - most, limit=None
        )
        suspects = [word for word, _, _ in alike]
        near = process.extract(text, suspects, scorer=OSA.distance, score_cutoff=most, limit=None)
        found = {
            MISSPELT: {word for word, typos, _ in near if typos == 1},
            MISSPELT_TWICE: {word for word, typos, _ in near if typos == 2},
        }
        if suspects and 4 <= len(text) <= _MAX_MISSPELT_FRAGMENT:
            pattern = _one_typo_from(text)
            found[MISSPELT_START] = set(filter(pattern.match, suspects))
            if len(text) >= 5:
                found[MISSPELT_MIDDLE] = set(filter(pattern.search, suspects))
        return found


def _one_typo_from(text: str) -> re.Pattern[str]:
    """Build a regex for the text with one typo. A query word has no punctuation, so nothing is escaped."""
    ways = []
    for at, letter in enumerate(text):
        before, after = text[:at], text[at + 1 :]
        ways += [f"{before}(?:.{letter}?)?{after}", before + after[:1] + letter + after[1:]]
    return re.compile("|".join(ways))
