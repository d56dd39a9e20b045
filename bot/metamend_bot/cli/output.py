"""Standard output as a file of data."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO


@contextmanager
def data_out() -> Iterator[TextIO]:
    """UTF-8 with untouched line ends, whatever the terminal's settings are."""
    out = io.TextIOWrapper(sys.stdout.buffer, encoding="utf-8", newline="")
    try:
        yield out
    finally:
        out.detach()
