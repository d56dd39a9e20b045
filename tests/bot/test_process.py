import platform
import subprocess
import sys

import pytest

ALLOCATE_IN_A_THREAD = """
import ctypes, sys, threading
from metamend_bot.cli import share_one_heap
if sys.argv[1] == "shared":
    share_one_heap()
thread = threading.Thread(target=bytearray, args=[10_000])
thread.start()
thread.join()
ctypes.CDLL(None).malloc_stats()
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="Only glibc has these arenas.")
@pytest.mark.parametrize(("heap", "arenas"), [("default", 2), ("shared", 1)])
def test_threads_share_one_heap(heap, arenas):
    command = [sys.executable, "-c", ALLOCATE_IN_A_THREAD, heap]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stderr.count("Arena") == arenas
