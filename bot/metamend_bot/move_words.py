"""A bulk move in sentences, for Slack and the command line."""

from metamend_bot.slack.blocks import counted
from metamend_core.refusals import listed
from metamend_core.reports import NO_DOMAIN
from metamend_core.usecases.moving import Move, Preview

_LISTED = 6


def assets(count: int) -> str:
    return counted(count, "asset")


def headline(preview: Preview) -> str:
    return f"Move {assets(len(preview.ids))} to domain {preview.domain}?"


def consequences(preview: Preview) -> list[str]:
    origins = [
        f"{count:,} in {'no domain' if origin == NO_DOMAIN else origin}"
        for origin, count in preview.origins.items()
    ]
    if len(origins) > _LISTED:
        origins[_LISTED - 1 :] = [f"the rest in {len(origins) - _LISTED + 1} other domains"]
    lines = [f"Now: {listed(origins)}."]
    if preview.there_already:
        lines.append(f"In {preview.domain} already: {preview.there_already:,} more.")
    if preview.hidden:
        lines.append(f"{assets(preview.hidden)} would be hidden from everyone outside {preview.domain}.")
    if preview.revealed:
        lines.append(f"{assets(preview.revealed)} would be seen by people who have no access now.")
    waits = [f"{assets(count)} would wait for {seat}." for seat, count in preview.awaited.items()]
    return lines + (waits[:_LISTED] or ["Your approval as a steward is enough, unless a rule asks for more."])


def outcome(move: Move) -> str:
    words = f"Moved {assets(move.moved)} to domain {move.domain}."
    if move.waiting:
        words += (
            f" Awaiting approval: {move.waiting:,}. Stewards find them in their inbox,"
            " and can sign them all by making the same move in Slack."
        )
    return words + (f" Refused: {move.refused:,}. {move.reasons[0]}" if move.refused else "")
