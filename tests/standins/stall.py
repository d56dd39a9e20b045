"""A server that takes as long to answer as a test likes."""

import asyncio


class Stall:
    """Inside `with stall:` no request is answered. `reached` is set once one waits."""

    def __init__(self):
        self.reached, self._over = asyncio.Event(), asyncio.Event()
        self._over.set()

    def __enter__(self):
        self.reached.clear()
        self._over.clear()
        return self

    def __exit__(self, *_):
        self._over.set()

    async def passed(self):
        self.reached.set()
        await self._over.wait()
