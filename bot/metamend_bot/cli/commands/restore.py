from pathlib import Path

import click

from metamend_bot.cli.console import database_alone, say
from metamend_storage.backup import restore


@click.command("restore")
@click.argument("path", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def command(path: Path) -> None:
    """Fill an empty database, SQLite or PostgreSQL, from a backup."""
    with database_alone() as engine:
        restore(path, engine)
    say(f"Restored {path}.")
