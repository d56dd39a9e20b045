"""The catalog as a CSV file that an import reads back."""

import os
from pathlib import Path
from typing import TextIO

from metamend_core.context import Runner
from metamend_core.refusals import Refusal
from metamend_core.usecases import importing
from metamend_storage.files.sheet import HEADERS, rows_of
from metamend_storage.files.spreadsheet import write_rows

_PAGE = 500


async def export(runner: Runner, out: TextIO) -> int:
    """Write every asset that is not gone, and return how many."""
    write_rows(out, [HEADERS])
    count = last = 0
    while page := await runner.read(importing.assets_after, last, _PAGE):
        write_rows(out, (row for asset in page for row in rows_of(asset.document)))
        count, last = count + len(page), page[-1].id
    return count


async def export_to(runner: Runner, path: Path) -> int:
    """The file appears whole or not at all, since half of one would later be imported as the truth."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with partial.open("x", encoding="utf-8", newline="") as out:
            count = await export(runner, out)
        partial.replace(path)
    except OSError as error:
        raise Refusal(f"{path} cannot be written: {error.strerror}.") from None
    finally:
        partial.unlink(missing_ok=True)
    return count
