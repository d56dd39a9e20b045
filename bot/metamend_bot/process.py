"""Process setup: logging, and the signals that stop it."""

import asyncio
import logging
import signal
import sys

from aiohttp.http import HttpProcessingError
from pythonjsonlogger.json import JsonFormatter


def start_logging(level: str) -> None:
    """Log readable lines at a terminal, and otherwise one JSON object per line."""
    handler = logging.StreamHandler()
    if sys.stderr.isatty():
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    else:
        names = {"levelname": "level", "name": "logger", "exc_info": "exception"}
        handler.setFormatter(
            JsonFormatter("%(levelname)s %(name)s %(message)s", rename_fields=names, timestamp="time")
        )
    handler.addFilter(_without_raw_request)
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    # Only our own loggers get the level, because Slack's libraries log whole payloads below WARNING.
    for package in ("metamend_bot", "metamend_core", "metamend_storage"):
        logging.getLogger(package).setLevel(level.upper())


def _without_raw_request(record: logging.LogRecord) -> bool:
    """Drop the request line that aiohttp quotes when it cannot parse one, as it may hold a token."""
    if record.exc_info and isinstance(error := record.exc_info[1], HttpProcessingError):
        record.msg, record.args = "A request is not valid HTTP (%s)", (type(error).__name__,)
        record.exc_info = None
    return True


def stop_signal() -> asyncio.Event:
    stopped = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    return stopped
