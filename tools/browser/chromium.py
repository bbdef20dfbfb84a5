"""Chromium, and the few steps that every use of the console takes."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

BINARY = Path(os.environ["CONSOLE_BINARY"])
PATIENCE_MILLISECONDS = 60_000


@contextmanager
def running() -> Iterator[Browser]:
    expect.set_options(timeout=PATIENCE_MILLISECONDS)
    with sync_playwright() as playwright:
        # The browser reaches nothing but the server under test.
        options = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=options)


def sign_in(page: Page, user: str, key: str) -> None:
    page.get_by_label("User").fill(user)
    page.get_by_label("Key").fill(key)
    page.keyboard.press("Enter")


def press(within: Page | Locator, label: str) -> None:
    within.get_by_role("button", name=label, exact=True).click()


def confirm(page: Page, label: str) -> None:
    press(page.get_by_role("dialog").last, label)


def row(page: Page, name: str) -> Locator:
    return page.get_by_role("option").filter(has=page.get_by_title(name, exact=True))


def visit(page: Page, fragment: str) -> None:
    page.evaluate("fragment => { location.hash = fragment }", fragment)
