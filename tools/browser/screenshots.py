"""Takes every page of the console in light, dark and narrow, from a cluster under light load."""

import math
import os
import random
import secrets
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from playwright.sync_api import Page

from apus_tools import apus
from apus_tools.cluster import postgres
from apus_tools.endpoint import SwiftEndpoint
from apus_tools.process import output_of

from . import chromium
from .chromium import BINARY, confirm, press, row, sign_in, visit

USER, KEY = "ops:admin", secrets.token_hex(16)
PLACES = [("north", "a"), ("north", "a"), ("north", "b"), ("south", "a")]
LOOKS = {"light": ("light", 1280, 760), "dark": ("dark", 1280, 760), "narrow": ("light", 390, 800)}
LOAD_SECONDS = 55


@contextmanager
def cluster() -> Iterator[tuple[int, ExitStack]]:
    """The proxy's port, and what keeps the last storage node running."""
    with ExitStack() as stack:
        database, folder = stack.enter_context(postgres.running()), stack.enter_context(apus.scratch_folder())
        os.chdir(folder)
        users = f'[{{ name = "{USER}", key = "{KEY}", groups = [".admin", ".reseller_admin"] }}]'
        env = {
            "APUS_CATALOG": database.url,
            "APUS_CLUSTER_SECRET": secrets.token_hex(16),
            "APUS_USERS": users,
        }
        for number, (region, zone) in enumerate(PLACES):
            disks = [f"node{number}/disk{disk}" for disk in (1, 2)]
            command = ["storage", "--region", region, "--zone", zone, "--data", *disks]
            node = stack.enter_context(ExitStack())
            node.enter_context(apus.running(BINARY, *command, log=folder / f"{number}.log", env=env))
        yield stack.enter_context(apus.running(BINARY, "proxy", log=folder / "log", env=env)).port, node


def fill(swift: SwiftEndpoint) -> None:
    for container in ("backups", "build-artifacts", "logs", "photos", "website"):
        swift.put(f"/{container}")
    swift.call("POST", swift.url("POST", "/photos"), b"", swift.headers | {"X-Versions-Enabled": "true"})
    names = ["raw/0001.dng", "thumbnails/0001.jpg", "index.csv", "notes.txt", *["cliffs.jpg"] * 3]
    for name in names + [f"harbour-{number:02}.jpg" for number in range(1, 20)]:
        headers = swift.headers | {"X-Object-Meta-Lens": "35 mm", "X-Object-Meta-Place": "North coast"}
        swift.call(
            "PUT", swift.url("PUT", f"/photos/coast/{name}"), bytes(random.randrange(2 << 20)), headers
        )
    node = ["--url", f"http://{swift.host}", "--admin", f"{USER}:{KEY}"]
    for name, group in [("builds:ci", ".admin"), ("ops:audit", ".reseller_reader"), ("web:deploy", ".admin")]:
        output_of(BINARY, "user", "add", name, "--group", group, *node)
    for account, size in [("AUTH_ops", "1GiB"), ("AUTH_builds", "500GiB")]:
        output_of(BINARY, "account", "quota", account, "--bytes", size, *node)


def load(swift: SwiftEndpoint, stop: threading.Event) -> None:
    while not stop.wait(0.02 + 0.01 * math.sin(time.monotonic() / 5)):
        swift.put(f"/logs/{random.randrange(5000)}", bytes(16 << 10))
        for _ in range(3):
            swift.call("GET", swift.url("GET", "/logs/hot"), b"", swift.headers)


def tour(page: Page) -> Iterator[str]:
    """Stops wherever there is something to see."""
    yield "sign-in"
    sign_in(page, USER, KEY)
    for name, part in [("overview", ".figure"), ("disks", ".disk"), ("users", ".quota"), ("files", ".tick")]:
        page.locator(".frame").wait_for()
        visit(page, name)
        page.locator(part).first.wait_for()
        yield name
    row(page, "website").click()
    page.get_by_text("Nothing here yet").wait_for()
    yield "empty"
    visit(page, "files?container=photos&prefix=coast/")
    row(page, "harbour-01.jpg").locator(".tick").click()
    yield "objects"
    row(page, "cliffs.jpg").click()
    page.locator(".versions").wait_for()
    yield "details"
    press(page, "Temporary link")
    confirm(page, "Make link")
    page.get_by_role("textbox", name="Link").wait_for()
    yield "link"
    visit(page, "users")
    press(page, "Add user")
    yield "add-user"
    visit(page, "files?container=backups")
    slow = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": 1 << 20}
    page.context.new_cdp_session(page).send("Network.emulateNetworkConditions", slow)
    files = [
        {"name": f"backup-{day}.tar", "mimeType": "", "buffer": bytes(day << 20)} for day in (1, 2, 3, 4)
    ]
    page.locator("input[multiple]").set_input_files(files)
    page.wait_for_timeout(1000)
    yield "uploading"


def main(folder: Path) -> None:
    with cluster() as (port, last_node), chromium.running() as browser, ExitStack() as stack:

        def open_console(look: str) -> Page:
            scheme, width, height = LOOKS[look]
            page = browser.new_page(
                color_scheme=scheme, viewport={"width": width, "height": height}, locale="en-US"
            )
            page.goto(f"http://127.0.0.1:{port}/")
            return page

        swift, stop = SwiftEndpoint(port, USER, KEY), threading.Event()
        fill(swift)
        swift.put("/logs/hot", bytes(32 << 10))
        stack.callback(stop.set)
        threading.Thread(target=load, args=(swift, stop), daemon=True).start()
        time.sleep(LOAD_SECONDS)
        for look in LOOKS:
            with open_console(look) as page:
                for name in tour(page):
                    page.screenshot(path=folder / f"{name}-{look}.png")
        last_node.close()
        with open_console("light") as page:
            sign_in(page, USER, KEY)
            page.get_by_text("Degraded").wait_for()
            page.screenshot(path=folder / "overview-degraded.png")
            visit(page, "disks")
            page.locator(".disk").first.wait_for()
            page.screenshot(path=folder / "disks-degraded.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
