import uuid

import click

from metamend_bot import move_words
from metamend_bot.cli.console import installed, json_option, print_json, say
from metamend_bot.wiring import Installation
from metamend_core.usecases import moving, submitting


@click.command("move")
@click.argument("pattern")
@click.argument("domain")
@click.option("--as", "address", required=True, metavar="E-MAIL", help="Who proposes the move.")
@click.option("--yes", is_flag=True, help="Propose it. Without this, it is a preview.")
@json_option
@installed
async def command(
    here: Installation, pattern: str, domain: str, address: str, yes: bool, as_json: bool
) -> None:
    """Propose to move all assets that fit PATTERN to DOMAIN. Stewards sign in Slack."""
    runner = here.runner
    actor = await runner.read(submitting.proposer, address)
    preview = await runner.read(moving.preview, actor, pattern, domain, for_review=True)
    move = None
    if yes:
        key = uuid.uuid4().hex
        await runner.write(moving.start, actor, key, preview, for_review=True)
        move = await moving.carry_out(runner, key)
    if as_json:
        shown = {"domain": preview.domain, "assets": len(preview.ids), "from": preview.origins}
        shown |= {"hidden": preview.hidden, "revealed": preview.revealed, "awaited": preview.awaited}
        print_json(shown | ({"waiting": move.waiting, "refused": move.refused} if move else {}))
    elif move:
        say(move_words.outcome(move))
    else:
        more = len(preview.ids) - len(preview.names)
        say("\n  ".join([move_words.headline(preview), *preview.names, *[f"and {more:,} more"] * bool(more)]))
        say("\n".join([*move_words.consequences(preview), "Nothing has changed. Add --yes to propose it."]))
    if move and move.refused:
        raise click.exceptions.Exit(1)
