"""The `metamend` command. Each module in `commands` is one subcommand, loaded when it is called."""

import atexit
import ctypes
import gc
import importlib
import pkgutil
import platform
from collections import Counter
from typing import Any

import click

from metamend_bot.cli import commands

_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Make all threads allocate from one heap. Call it before any is started.

    glibc otherwise gives each thread an arena, which keeps its own peak: the index's writer starts threads
    for every batch, and each reader takes its turn at the large jobs. Under the GIL they seldom contend.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


class _Commands(click.Group):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        share_one_heap()
        # Collect garbage less often: loading modules and catalogs makes many objects and few cycles.
        gc.set_threshold(50_000)
        # Otherwise Python spends a tenth of a short command on collecting them as it exits.
        atexit.register(gc.freeze)
        return super().main(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name.rstrip("_") for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for module in pkgutil.iter_modules(commands.__path__):
            if module.name.rstrip("_") == cmd_name:
                gc.disable()
                try:
                    found: Any = importlib.import_module(f"{commands.__name__}.{module.name}")
                finally:
                    # Modules last as long as the process, so no collection need look at them.
                    gc.freeze()
                    gc.enable()
                return found.command  # type: ignore[no-any-return]
        return None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            _refuse_repeats(command, click.Context(command, ctx, name), rest)
        return name, command, rest


def _refuse_repeats(command: click.Command, ctx: click.Context, args: list[str]) -> None:
    """Refuse a single-value option that is given twice. Click would silently keep only the last value."""
    _, rest, given = command.make_parser(ctx).parse_args(list(args))
    for option, times in Counter(given).items():
        if times > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag):
            raise click.UsageError(f"{option.opts[-1]} is given {times} times, but takes one value.", ctx)
    if isinstance(command, click.Group) and rest and (inner := command.get_command(ctx, rest[0])):
        _refuse_repeats(inner, click.Context(inner, ctx, rest[0]), rest[1:])


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="metamend")
def main() -> None:
    """Anyone in Slack proposes a fix to the data catalog, and its owner approves with a click."""
