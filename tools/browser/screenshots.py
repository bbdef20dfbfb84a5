"""Takes every page of the console in light, dark and narrow, from a cluster under light load."""

import json
import math
import random
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from playwright.sync_api import Page

from apus_tools.endpoint import SwiftEndpoint
from apus_tools.moving.s3 import S3
from apus_tools.process import output_of

from . import driver, site
from .driver import card, choose, fill_in, line, press, row, sign_in, submit, visit
from .site import ADMIN, BINARY

ZONES = [("north", "a"), ("north", "b"), ("south", "a")]
NODES = [
    (region, zone, [f"{region}-{zone}/disk{disk}" for disk in range(1, 4 - bool(number))])
    for number, (region, zone) in enumerate(ZONES)
]
LOOKS = {"light": ("light", 1280, 800), "dark": ("dark", 1280, 800), "narrow": ("light", 390, 800)}
LOAD_SECONDS = 55
COMMANDS = [
    "user add builds:ci --group .admin",
    "user add ops:audit --group .reseller_reader",
    "user add ops:deploy --group web",
    "key add ops:deploy --bucket website --expires 90d",
    "key add ops:root --bucket photos --prefix coast/ --read-only",
    "account quota AUTH_ops --bytes 1GiB",
    "account quota AUTH_builds --bytes 2TB",
    "policy add scratch --copies 1",
    "policy set Policy-0 --erasure 2+2",
    "encryption key add payroll",
]
ON = "<Status>Enabled</Status>"
PUBLIC = {"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject"}
SETTINGS = {
    "versioning": f"<VersioningConfiguration>{ON}</VersioningConfiguration>",
    "object-lock": "<ObjectLockConfiguration><ObjectLockEnabled>Enabled</ObjectLockEnabled>"
    "</ObjectLockConfiguration>",
    "policy": json.dumps({"Statement": PUBLIC | {"Resource": "arn:aws:s3:::photos/public/*"}}),
    "lifecycle": f"<LifecycleConfiguration><Rule>{ON}<Prefix>coast/raw/</Prefix>"
    "<Expiration><Days>90</Days></Expiration></Rule></LifecycleConfiguration>",
    "notification": "<NotificationConfiguration><QueueConfiguration><Queue>arn:aws:sqs:::thumbnails</Queue>"
    "<Event>s3:ObjectCreated:*</Event></QueueConfiguration></NotificationConfiguration>",
}


def fill(port: int, swift: SwiftEndpoint) -> None:
    for container in ("backups", "build-artifacts", "logs", "photos", "website"):
        swift.put(f"/{container}")
    for name, document in SETTINGS.items():
        S3(port, *ADMIN).ok("PUT", "/photos", document.encode(), None, **{name: ""})
    names = [
        "raw/0001.dng",
        "thumbnails/0001.jpg",
        "index.csv",
        "notes.txt",
        "draft.jpg",
        *["cliffs.jpg"] * 3,
    ]
    for name in names + [f"harbour-{number:02}.jpg" for number in range(1, 20)]:
        headers = swift.headers | {"X-Object-Meta-Lens": "35 mm", "X-Object-Meta-Place": "North coast"}
        swift.call(
            "PUT", swift.url("PUT", f"/photos/coast/{name}"), bytes(random.randrange(1 << 20)), headers
        )
    swift.call("DELETE", swift.url("DELETE", "/photos/coast/draft.jpg"), b"", swift.headers)
    for command in COMMANDS:
        output_of(BINARY, *command.split(), "--url", f"http://{swift.host}", "--admin", ":".join(ADMIN))


def load(swift: SwiftEndpoint, stop: threading.Event) -> None:
    while not stop.wait(0.1 + 0.05 * math.sin(time.monotonic() / 5)):
        swift.put(f"/logs/{random.randrange(5000)}", bytes(16 << 10))
        for _ in range(3):
            swift.call("GET", swift.url("GET", "/logs/hot"), b"", swift.headers)


def show(page: Page, fragment: str, part: str) -> None:
    visit(page, fragment)
    page.locator(part).first.wait_for()
    driver.settled(page)


def tour(page: Page) -> Iterator[str]:
    """Stops wherever there is something to see."""
    yield "sign-in"
    sign_in(page, *ADMIN)
    page.locator(".frame").wait_for()
    pages = {
        "overview": ".figure",
        "disks": ".disk",
        "keys": "tbody",
        "storage": ".setting",
        "users": ".quota",
    }
    for name, part in pages.items():
        show(page, name, part)
        yield name
    line(page, "ops:deploy").get_by_role("button").click()
    yield "menu"
    press(page, "Add policy")
    fill_in(page, {"Start from": "Read one container"})
    yield "policy"
    show(page, "keys", ".keys tbody")
    press(page, "New key")
    page.get_by_label("Read-only").wait_for()
    yield "new-key"
    show(page, "files", ".tick")
    yield "containers"
    show(page, "files?container=photos&view=settings", "h2.group")
    yield "settings"
    choose(page, card(page, "Lifecycle"), "Edit")
    yield "lifecycle"
    show(page, "files?container=photos&prefix=coast/&view=versions", ".row .badge")
    yield "versions"
    show(page, "files?container=photos&prefix=coast/", "[aria-label=Objects] .tick")
    row(page, "harbour-01.jpg").locator(".tick").click()
    yield "objects"
    row(page, "cliffs.jpg").click()
    page.locator(".versions").wait_for()
    yield "details"
    press(page, "Edit metadata")
    page.locator(".pairs").wait_for()
    yield "metadata"
    submit(page, "Cancel")
    press(page, "Temporary link")
    submit(page, "Make link")
    yield "link"
    show(page, "files?container=website", ".emptiness")
    yield "empty"
    show(page, "files?container=photos&prefix=coast/", "[aria-label=Objects] .tick")
    files = [
        {"name": name, "mimeType": "", "buffer": b"x"} for name in ("index.csv", "notes.txt", "x" * 1100)
    ]
    page.locator("input[multiple]").set_input_files(files)
    page.get_by_text("2 files exist already").wait_for()
    yield "uploads"


def shoot(page: Page, path: Path) -> None:
    """The window grows to the length of the page, which scrolls inside its frame."""
    window = page.viewport_size
    hidden = page.locator("main").evaluate("it => it.scrollHeight - it.clientHeight")
    if hidden and not page.get_by_role("dialog").count():
        page.set_viewport_size(window | {"height": window["height"] + hidden})
    page.screenshot(path=path)
    page.set_viewport_size(window)


def main(folder: Path) -> None:
    with site.running(["cluster"], NODES) as cluster, driver.running() as browser, ExitStack() as stack:

        def open_console(look: str) -> Page:
            scheme, width, height = LOOKS[look]
            window = {"width": width, "height": height}
            page = driver.new_context(browser, color_scheme=scheme, viewport=window).new_page()
            page.goto(cluster.origin)
            return page

        swift, stop = SwiftEndpoint(cluster.server.port, *ADMIN), threading.Event()
        fill(cluster.server.port, swift)
        swift.put("/logs/hot", bytes(32 << 10))
        stack.callback(stop.set)
        threading.Thread(target=load, args=(swift, stop), daemon=True).start()
        time.sleep(LOAD_SECONDS)
        for look in LOOKS:
            with open_console(look) as page:
                for name in tour(page):
                    shoot(page, folder / f"{name}-{look}.png")
        stop.set()
        with open_console("light") as page:
            sign_in(page, *ADMIN)
            page.locator(".frame").wait_for()
            visit(page, "files?container=photos&view=settings")
            press(card(page, "Replication"), "Add rule")
            fill_in(page, {"Site": "north", "Container there": "photos"})
            shoot(page, folder / "replication.png")
            submit(page)
            cluster.lose_a_disk()
            show(page, "overview", ".note.error")
            page.get_by_role("link", name="Go to Disks").wait_for()
            shoot(page, folder / "overview-degraded.png")
            show(page, "disks", ".advice")
            shoot(page, folder / "disks-degraded.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
