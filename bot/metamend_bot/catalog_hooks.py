"""A catalog's webhook. It tells us where to look, and what we then read is what counts."""

import logging
from collections.abc import Mapping
from typing import Protocol, runtime_checkable

from aiohttp import web

from metamend_core.context import Context, Runner
from metamend_core.ports.source import SourceError
from metamend_core.refusals import Refusal
from metamend_core.usecases.sync import refresh_soon

log = logging.getLogger(__name__)


@runtime_checkable
class Listening(Protocol):
    def hear(self, headers: Mapping[str, str], body: bytes) -> list[str]:
        """The refs that a delivery names. Raises `PermissionError` unless it is signed for this source."""


def add_routes(http: web.Application, runner: Runner) -> None:
    async def openmetadata(request: web.Request) -> web.Response:
        body = await request.read()
        heard = {}
        # With several servers, the signature tells which of them this is.
        for name, source in runner.sources.items():
            try:
                if isinstance(source, Listening):
                    heard[name] = source.hear(request.headers, body)
            except PermissionError:
                continue
            except (ValueError, Refusal, SourceError) as error:
                raise web.HTTPBadRequest(text=str(error)) from None
        if not heard:
            log.warning("An OpenMetadata webhook was refused. Check webhook_secret in the policy file.")
            raise web.HTTPUnauthorized(text="The signature is wrong, or no webhook_secret is set.")

        def queue(cx: Context) -> None:
            for name, refs in heard.items():
                for ref in refs:
                    refresh_soon(cx, name, ref)

        await runner.write(queue)
        return web.Response(text="ok\n")

    http.router.add_post("/webhooks/openmetadata", openmetadata)
