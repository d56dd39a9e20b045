"""The sandbox's page in real Chromium, for any test that wants it.

    async def test_it(slack, open_page):
        page = await open_page(slack)
        await page.be("Bob Roy")
        await page.send("/meta help")
        await expect(page.message("describe")).to_be_visible()

The test fails if the page logs an error or asks another host for anything.
"""

import os
import shutil

import pytest
from playwright.async_api import async_playwright, expect


class SandboxPage:
    """`tab` is Playwright's own page, for whatever is not offered here."""

    def __init__(self, tab):
        self.tab = tab
        self.people = tab.get_by_role("group", name="People")
        self.composer = tab.get_by_role("textbox", name="Message", exact=True)
        self.messages = tab.get_by_role("log", name="Messages")
        self.thread = tab.get_by_role("complementary", name="Thread")
        self.home = tab.get_by_role("region", name="Home")
        self.form = tab.get_by_role("dialog")
        self.toast = tab.get_by_role("alert")

    def person(self, name):
        return self.people.get_by_role("button", name=name)

    def message(self, text, within=None):
        """The newest message that holds `text`, in the conversation or `within` the thread."""
        return (within or self.messages).get_by_role("article").filter(has_text=text).last

    async def be(self, name):
        await self._enter(self.person(name))

    async def go(self, name):
        """Open a channel or, with "Metamend", the DM."""
        places = self.tab.get_by_role("group", name="Conversations")
        await self._enter(places.get_by_role("button", name=name.removeprefix("#")))

    async def open_home(self):
        await self.go("Metamend")
        await self.tab.get_by_role("tab", name="Home").click()
        await expect(self.home).to_be_visible()

    async def send(self, text):
        await self._write(self.composer, text)

    async def open_thread(self, message):
        await message.hover()
        await message.get_by_role("button", name="Reply in thread").click()
        await expect(self.thread).to_be_visible()

    async def reply(self, text):
        await self._write(self.thread.get_by_role("textbox", name="Reply"), text)

    async def press(self, within, label):
        await within.get_by_role("button", name=label, exact=True).click()

    async def choose(self, within, label, option, query=None):
        await within.get_by_role("combobox", name=label).click()
        if query is not None:
            await self.tab.get_by_label("Search options").fill(query)
        await self.pick(option)

    async def pick(self, option):
        """Pick from the menu that is open."""
        await self.tab.locator("[aria-busy=false]").get_by_role("option", name=option).first.click()

    async def shortcut(self, name, message=None):
        if message:
            await message.hover()
            await self.press(message, "Message shortcuts")
        else:
            await self.press(self.tab.get_by_role("main"), "Shortcuts")
        await self.pick(name)

    async def follow_hint(self, number):
        step = self.tab.get_by_role("complementary", name="Try this").get_by_role("button").nth(number - 1)
        await step.click()
        await expect(step).to_contain_text("✓")

    async def screenshot(self, path):
        await self.tab.mouse.move(0, 0)
        await self.tab.screenshot(path=path)

    async def _enter(self, row):
        await row.click()
        await expect(row).to_have_attribute("aria-current", "true")

    async def _write(self, field, text):
        # The space ends a name at the end of the text, which Enter would otherwise complete.
        await field.fill(f"{text} ")
        await field.press("Enter")


@pytest.fixture
async def open_page():
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on PATH")
    problems = []
    expect.set_options(timeout=15_000)

    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=executable)

        async def open_it(slack, path="/", width=1360, height=850, scale=1):
            tab = await browser.new_page(
                viewport={"width": width, "height": height}, device_scale_factor=scale
            )
            tab.set_default_timeout(15_000)
            tab.on("pageerror", lambda error: problems.append(str(error)))
            tab.on(
                "request", lambda request: request.url.startswith(slack.url) or problems.append(request.url)
            )
            # Chromium logs each refusal and, once a sandbox has stopped, each failed poll.
            expected = ("Failed to load resource", "Failed to fetch")
            tab.on(
                "console",
                lambda line: (
                    line.type != "error"
                    or any(each in line.text for each in expected)
                    or problems.append(line.text)
                ),
            )
            await tab.goto(slack.url + path)
            await tab.locator("body[data-place]").wait_for()
            return SandboxPage(tab)

        yield open_it
        await browser.close()
    assert problems == []
