"""A bare Bolt app under the sandbox, to which each test adds the listeners it needs."""

import contextlib

import pytest
from aiohttp import web
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.web.async_client import AsyncWebClient

from metamend_bot.sandbox import Channel, Member, Sandbox, UserGroup
from tests.bot.sandbox.browser import open_page  # noqa: F401

MEMBERS = [
    Member("U0ANN", "Ann Lee", "ann@example.com", tz="Europe/Berlin", admin=True, title="Analytics lead"),
    Member("U0BOB", "Bob Roy", "bob@example.com"),
    Member("U0GUS", "Gus Guest", "gus@example.com", guest=True),
    Member("U0EVE", "Eve Out", "eve@example.org", external=True),
    Member("U0OLD", "Olga Gone", "olga@example.com", deleted=True),
]
CHANNELS = [
    Channel("C0DATA", "data"),
    Channel("C0SECRET", "secret", members=["U0ANN"], private=True),
    Channel("C0PARTNER", "partner", shared=True),
    Channel("C0RANDOM", "random", joined=False),
]


@pytest.fixture
def settings():
    """Arguments for the Sandbox. A test overrides them by parametrizing this name."""
    return {}


@pytest.fixture
async def slack(settings):
    async with Sandbox(MEMBERS, CHANNELS, [UserGroup("S0SALES", "sales", ["U0ANN"])], **settings) as sandbox:
        yield sandbox


@pytest.fixture
def api(slack):
    return AsyncWebClient(slack.bot_token, base_url=slack.api_url, retry_handlers=[])


@pytest.fixture
def ann(slack):
    return slack.user("ann")


@pytest.fixture
def bob(slack):
    return slack.user("bob")


@pytest.fixture(params=["http", "socket"])
def transport(request):
    return request.param


@pytest.fixture
async def app(slack, api, transport):
    app = AsyncApp(client=api, signing_secret=slack.signing_secret, process_before_response=True)
    async with contextlib.AsyncExitStack() as stack:
        if transport == "http":
            runner = web.AppRunner(app.web_app(), shutdown_timeout=0.1)
            await runner.setup()
            stack.push_async_callback(runner.cleanup)
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            slack.deliver_to(f"http://127.0.0.1:{runner.addresses[0][1]}/slack/events")
        else:
            handler = AsyncSocketModeHandler(app, slack.app_token, ping_interval=0.1)
            await handler.connect_async()
            stack.push_async_callback(handler.close_async)
            await slack.connected()
        yield app
