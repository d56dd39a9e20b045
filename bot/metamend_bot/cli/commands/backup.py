from pathlib import Path

import click

from metamend_bot.cli.console import installed, say
from metamend_bot.wiring import Installation
from metamend_storage.backup import back_up


@click.command("backup")
@click.argument("path", type=click.Path(dir_okay=False, path_type=Path), required=False)
@installed
async def command(here: Installation, path: Path | None) -> None:
    """Copy the whole database to a new file, while the bot keeps running."""
    path = path or Path(f"metamend-{here.runner.clock():%Y%m%d-%H%M%S}.backup")
    back_up(here.database.engine, path)
    say(f"Saved {path}. To use it, run “metamend restore {path}” on an empty database.")
