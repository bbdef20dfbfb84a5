"""The browser, and the few steps that every use of the console takes."""

import asyncio
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import unquote

from playwright.sync_api import Browser, BrowserContext, Locator, Page, expect, sync_playwright

IS_FIREFOX = os.environ.get("CONSOLE_BROWSER") == "firefox"
PATIENCE_MILLISECONDS = 60_000
CLOSING_SECONDS_MAX = 15


@contextmanager
def running() -> Iterator[Browser]:
    expect.set_options(timeout=PATIENCE_MILLISECONDS)
    with sync_playwright() as playwright:
        # The browser reaches nothing but the server under test.
        if IS_FIREFOX:
            program = shutil.which("firefox-esr") or shutil.which("firefox")
            # The panel of downloads would take the keyboard from the page.
            preferences = {"network.dns.disabled": True, "browser.download.alwaysOpenPanel": False}
            yield playwright.firefox.launch(
                channel="moz-firefox", executable_path=program, firefox_user_prefs=preferences
            )
            return
        options = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=options)


def new_context(browser: Browser, **options: object) -> BrowserContext:
    context = browser.new_context(locale="en-US", ignore_https_errors=True, **options)
    context.set_default_timeout(PATIENCE_MILLISECONDS)
    return context


@contextmanager
def passing_context(browser: Browser) -> Iterator[BrowserContext]:
    """Now and then Chromium never finishes closing one, and Playwright's own call has no time limit."""
    context = new_context(browser)
    try:
        yield context
    finally:
        with suppress(TimeoutError):
            context._sync(asyncio.wait_for(context._impl_obj.close(), CLOSING_SECONDS_MAX))


def sign_in(page: Page, user: str, key: str) -> None:
    page.get_by_label("User").fill(user)
    page.get_by_label("Key").fill(key)
    page.keyboard.press("Enter")


def settled(page: Page) -> None:
    """A click is lost on a button that is drawn again just then."""
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


def press(within: Page | Locator, label: str) -> None:
    button = within.get_by_role("button", name=label, exact=True)
    settled(button.page)
    button.click()


def confirm(page: Page, label: str) -> None:
    press(page.get_by_role("dialog").last, label)


def submit(page: Page, label: str = "Save", fields: dict[str, str | bool] | None = None) -> None:
    """Fills in the topmost dialog, by its fields' labels, and waits until it has done its work."""
    dialog = fill_in(page, fields or {}).element_handle()
    confirm(page, label)
    dialog.wait_for_element_state("hidden")


def fill_in(page: Page, fields: dict[str, str | bool]) -> Locator:
    dialog = page.locator("dialog.prompt[open]").last
    for label, value in fields.items():
        field = dialog.get_by_label(re.compile(f"^{re.escape(label)}"))
        if isinstance(value, bool):
            field.set_checked(value)
        elif field.evaluate("it => it.localName") == "select":
            field.select_option(value)
        elif IS_FIREFOX and field.get_attribute("type") == "number":
            # There, filling adds to what the field has.
            field.press("Control+a")
            field.press_sequentially(value)
        else:
            field.fill(value)
    return dialog


def choose(page: Page, within: Locator, step: str) -> None:
    """Takes a step from the menu of a row."""
    settled(page)
    within.get_by_role("button", name="Actions for").press("Enter")
    press(page.locator("dialog.menu[open]"), step)


def line(page: Page, name: str) -> Locator:
    """A row of a table."""
    return page.get_by_role("row").filter(has=page.get_by_role("rowheader").get_by_text(name, exact=True))


def card(page: Page, title: str) -> Locator:
    return page.get_by_role("region", name=title, exact=True)


def row(page: Page, name: str) -> Locator:
    return page.get_by_role("option").filter(has=page.get_by_title(name, exact=True))


def visit(page: Page, fragment: str) -> None:
    page.evaluate("fragment => { location.hash = fragment }", fragment)


def token_of(page: Page) -> str:
    written = page.locator("meta[name=session]").get_attribute("content")
    return str(json.loads(unquote(written))["token"])
