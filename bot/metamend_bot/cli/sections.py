"""The lists that an import and a sync print after their counts."""

import json
from collections.abc import Iterable, Mapping

from metamend_bot.cli.console import say

_SHOWN = 10


def print_renames(renamed: Mapping[str, str], restricted_like: Mapping[str, str]) -> None:
    print_section(
        f"Likely renames, which keep their restriction and are offered their approved values: "
        f"{len(renamed):,}",
        (f"{old} is now {new}" for old, new in renamed.items()),
    )
    print_section(
        f"New assets that are restricted, as each may be a restricted one, renamed or copied: "
        f"{len(restricted_like):,}",
        (f"{new} may be {old}" for new, old in restricted_like.items()),
    )


def print_scratch(scratch: Mapping[str, int]) -> None:
    if scratch:
        say(
            f"\nAssets that look like scratch: {sum(scratch.values()):,}. "
            "To leave them out, add to the policy file:"
        )
        say("exclude:")
        for pattern, count in scratch.items():
            say(f"  - {json.dumps(pattern)}  # {count:,}")


def print_section(title: str, entries: Iterable[str]) -> None:
    if lines := list(entries):
        say(f"\n{title}")
        for line in lines[:_SHOWN]:
            say("  " + " ".join(line.split()))
        if len(lines) > _SHOWN:
            say(f"  and {len(lines) - _SHOWN:,} more, which --json lists")
