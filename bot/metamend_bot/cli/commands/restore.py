from pathlib import Path

import click

from metamend_bot.cli.console import installed, say
from metamend_bot.wiring import Installation
from metamend_storage.backup import restore


@click.command("restore")
@click.argument("path", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@installed
async def command(here: Installation, path: Path) -> None:
    """Fill an empty database, SQLite or PostgreSQL, from a backup."""
    restore(path, here.database.engine)
    say(f"Restored {path}.")
