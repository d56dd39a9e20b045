"""The name patterns with which domains, default owners, campaigns and moves select assets.

`*` stands for any text and `?` for one character. Letter case and double quotes are ignored. A pattern may
begin at any dot of a name, and one without a wildcard also matches everything under it.
"""

import fnmatch
import re
from collections.abc import Iterable
from functools import lru_cache


class NamePatterns:
    """Patterns in order of precedence, matched together."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns = list(patterns)
        self._as_written = _one_of(map(_regex, self._patterns))
        bare = [pattern.replace('"', "") for pattern in self._patterns]
        self._with_descendants = _one_of(
            _regex(each) if "*" in each or "?" in each else rf"{re.escape(each)}(?:\.|\Z)" for each in bare
        )

    def first(self, name: str) -> str | None:
        """The first pattern that fits the name."""
        if not self._patterns:
            return None
        name, start, best = name.replace('"', ""), 0, 0
        while True:
            if (found := self._with_descendants.match(name, start)) and found.lastindex:
                best = min(best or found.lastindex, found.lastindex)
            if best == 1 or not (start := name.find(".", start) + 1):
                return self._patterns[best - 1] if best else None

    def first_in_full(self, name: str) -> str | None:
        """Return the first pattern that matches the full name, from its first character to its last."""
        found = self._as_written.match(name)
        return self._patterns[found.lastindex - 1] if found and found.lastindex else None


def fits(name: str, *patterns: str) -> bool:
    return _compiled(patterns).first(name) is not None


def longest_text(pattern: str) -> str:
    """Return text that every name which fits the pattern holds, once it is `folded`."""
    return max(re.split(r"[*?\n]", folded(pattern)), key=len)


def folded(text: str) -> str:
    """Drop what patterns ignore. Unlike `casefold`, they take the Turkish İ and ı for i."""
    return text.casefold().replace('"', "").replace("ı", "i").replace("\N{COMBINING DOT ABOVE}", "")


@lru_cache(maxsize=2_048)
def _compiled(patterns: tuple[str, ...]) -> NamePatterns:
    return NamePatterns(patterns)


def _regex(pattern: str) -> str:
    # A bracket is part of a name here, and opens no set of characters.
    return fnmatch.translate(pattern.replace("[", "[[]"))


def _one_of(regexes: Iterable[str]) -> re.Pattern[str]:
    # The empty group that identifies a pattern comes last, so a pattern that fails never enters it.
    return re.compile("|".join(f"{each}()" for each in regexes), re.IGNORECASE)


class DomainPatterns:
    """Chooses which domain's pattern applies to an asset when several match its name."""

    def __init__(self, domains: dict[str, str], restricted: Iterable[str], sources: Iterable[str]) -> None:
        """`domains` maps each pattern to its domain, and `restricted` lists the patterns
        of restricted ones.
        """
        self.domains = domains
        ranked = sorted(domains, key=lambda pattern: -len(pattern.replace("*", "")))
        self._rank = {pattern: index for index, pattern in enumerate(ranked)}
        self._restricted = dict.fromkeys(sorted(restricted, key=self._rank.__getitem__))
        self._all, self._guarding = NamePatterns(ranked), NamePatterns(self._restricted)
        self._source = re.compile(rf"(?:{'|'.join(map(re.escape, sources))})(?:-\d+)?\.", re.IGNORECASE)

    def placing(self, name: str) -> str | None:
        """Return the pattern that decides the asset's domain.

        A restricted pattern wins, except over a more specific one that lies within it and matches the full
        name. Otherwise a pattern that matches the full name goes first, and `*` alone goes last.
        """
        full = self.placing_in_full(name)
        if full in self._restricted:
            return full
        if guard := self._guarding.first(name):
            if not full or not fits(full, guard):
                return guard
            return next((p for p in self._restricted if fits(name, p) and not fits(full, p)), full)
        return full if full and full.strip("*") else self._all.first(name)

    def placing_in_full(self, name: str) -> str | None:
        """Return the most specific of the patterns that match the full name."""
        found = self._all.first_in_full(name)
        # An asset whose name was taken has its source's name in front, and must stay hidden.
        if (source := self._source.match(name)) and (
            guard := self._guarding.first_in_full(name[source.end() :])
        ):
            return min(found or guard, guard, key=self._rank.__getitem__)
        return found
