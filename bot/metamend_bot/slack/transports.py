"""The two ways in which Slack reaches the Bolt app: signed HTTP requests, and Socket Mode."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from aiohttp import web
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.errors import SlackApiError

from metamend_bot.settings import SetupError
from metamend_bot.slack.web import Web

log = logging.getLogger(__name__)


def add_http_route(http: web.Application, app: AsyncApp, signing_secret: str | None) -> None:
    """Without a secret no request could be told from a forged one, so there is no route."""

    async def events(request: web.Request) -> web.Response:
        try:
            parsed = await to_bolt_request(request)
        except (ValueError, TypeError, AttributeError, LookupError):
            raise web.HTTPBadRequest(text="This is not a request from Slack.") from None
        response = await app.async_dispatch(parsed)
        if response.status == 401:
            log.warning(
                "A request had a wrong or old signature. Check SLACK_SIGNING_SECRET and this machine's clock."
            )
        return await to_aiohttp_response(response)

    if signing_secret:
        http.router.add_post("/slack/events", events)


@asynccontextmanager
async def socket_mode(app: AsyncApp, slack: Web, token: str) -> AsyncIterator[Callable[[], Awaitable[bool]]]:
    """Yields a way to ask whether the connection stands. The client reconnects by itself."""
    await check_app_token(slack, token)
    handler = AsyncSocketModeHandler(app, token, logger=logging.getLogger("slack_sdk"))
    try:
        await handler.connect_async()  # type: ignore[no-untyped-call]
        yield handler.client.is_connected
    finally:
        await handler.close_async()  # type: ignore[no-untyped-call]


async def check_app_token(slack: Web, token: str) -> None:
    """Left to the Socket Mode client, a wrong token would be tried for ever."""
    try:
        await slack.client.apps_connections_open(app_token=token)
    except SlackApiError as error:
        reason = error.response.get("error") or error.response.status_code
        raise SetupError(
            f"Slack refused SLACK_APP_TOKEN ({reason}). It needs the scope connections:write."
        ) from None
