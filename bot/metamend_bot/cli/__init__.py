"""The `metamend` command. Each module in `commands` is one subcommand, loaded when it is called."""

import gc
import importlib
import pkgutil
from typing import Any

import click

from metamend_bot.cli import commands


class _Commands(click.Group):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        # Loading modules and reading catalogs make many objects and few cycles.
        gc.set_threshold(50_000)
        return super().main(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name.rstrip("_") for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for module in pkgutil.iter_modules(commands.__path__):
            if module.name.rstrip("_") == cmd_name:
                found: Any = importlib.import_module(f"{commands.__name__}.{module.name}")
                return found.command  # type: ignore[no-any-return]
        return None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="metamend")
def main() -> None:
    """Anyone in Slack proposes a fix to the data catalog, and its owner approves with a click."""
