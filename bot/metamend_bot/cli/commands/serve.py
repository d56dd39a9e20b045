"""`metamend serve`: run the bot."""

import gc
import logging

import click
import uvloop

from metamend_bot.cli.console import run
from metamend_bot.process import start_logging, stop_signal
from metamend_bot.settings import from_environment
from metamend_bot.wiring import installation

log = logging.getLogger(__name__)


@click.command("serve")
def command() -> None:
    """Run the bot, until SIGINT or SIGTERM."""
    run(_serve(), uvloop.new_event_loop)


async def _serve() -> None:
    from metamend_bot.server import serving

    settings = from_environment()
    settings.check_slack()
    start_logging(settings.log_level)
    async with installation(settings) as here, serving(here) as server:
        stopped = stop_signal()
        # What exists by now lives for good, and walking it in each full collection stalls requests.
        gc.freeze()
        # A command's higher threshold would let garbage gather for a pause of 30 ms.
        gc.set_threshold(10_000)
        mode = "Socket Mode" if settings.app_token else "HTTP mode"
        log.info("Serving %s in %s, with health checks at %s", server.bot.workspace.name, mode, server.url)
        await stopped.wait()
    log.info("Stopped")
