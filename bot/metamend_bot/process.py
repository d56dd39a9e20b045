"""Living as a process: logging, and waiting for the signal to stop."""

import asyncio
import logging
import signal


def start_logging(level: str) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s", level=logging.WARNING)
    # Slack's libraries log whole payloads below this level, so they keep it whatever is asked for.
    logging.getLogger("metamend_bot").setLevel(level.upper())


def stop_signal() -> asyncio.Event:
    stopped = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    return stopped
