import io
import random
import re
import tarfile
import tempfile
from pathlib import Path

from playwright.sync_api import expect

from ..chromium import confirm, press, row, visit
from .case import ConsoleCase, fetch


class Files(ConsoleCase):
    def test_a_container_is_made_filled_emptied_and_deleted(self):
        page = self.open("files")
        press(page, "New container")
        page.get_by_label("Name", exact=True).fill("a new one")
        confirm(page, "Create")
        expect(page.get_by_text("Nothing here yet")).to_be_visible()
        body = random.Random(1).randbytes(3_000_000)
        page.locator("input[multiple]").set_input_files({"name": "é 1.bin", "mimeType": "", "buffer": body})
        expect(page.get_by_text("Uploaded 1 file")).to_be_visible()

        row(page, "é 1.bin").click()
        self.assertEqual(self.downloaded(page.get_by_role("button", name="Download")), ("é 1.bin", body))
        confirm(page, "Delete")
        confirm(page, "Delete")
        expect(page.get_by_text("Nothing here yet")).to_be_visible()

        visit(page, "files")
        row(page, "a new one").locator(".tick").click()
        press(page, "Delete 1")
        confirm(page, "Delete")
        expect(row(page, "a new one")).to_have_count(0)

    def test_dropped_files_and_a_chosen_folder_are_uploaded(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "trip/day 1").mkdir(parents=True)
        (folder / "trip/day 1/notes.txt").write_text("nested")
        (folder / "loose.txt").write_text("loose")
        page = self.open(f"files?container={self.container}&prefix=in/")
        expect(page.get_by_text("Nothing here yet")).to_be_visible()

        browser = self.context.new_cdp_session(page)
        drag = {
            "x": 600,
            "y": 400,
            "data": {"items": [], "files": [f"{folder}/loose.txt"], "dragOperationsMask": 1},
        }
        for step in ("dragEnter", "dragOver", "drop"):
            browser.send("Input.dispatchDragEvent", {"type": step} | drag)
        expect(row(page, "loose.txt")).to_be_visible()
        page.locator("input[webkitdirectory]").set_input_files(folder / "trip")
        expect(row(page, "trip")).to_be_visible()
        self.assertEqual(
            [self.read("in/loose.txt"), self.read("in/trip/day 1/notes.txt")], [b"loose", b"nested"]
        )

    def test_a_refused_upload_says_why(self):
        self.send("POST", "", headers={"X-Container-Meta-Quota-Bytes": "3"})
        page = self.open()
        page.locator("input[multiple]").set_input_files({"name": "big", "mimeType": "", "buffer": b"four"})
        expect(page.get_by_role("region", name="Uploads")).to_contain_text(re.compile("1 failed.*quota"))

    def test_metadata_versions_and_a_temporary_link(self):
        self.send("POST", "", headers={"X-Versions-Enabled": "true"})
        self.send("PUT", "a/../plan?.txt", b"old")
        self.send("PUT", "a/../plan?.txt", b"new", {"X-Object-Meta-Author": "Zoë".encode()})
        page = self.open(f"files?container={self.container}&prefix=a/../")
        expect(row(page, "plan?.txt").locator(".object-icon")).to_be_visible()
        row(page, "plan?.txt").click()
        expect(page.get_by_role("dialog")).to_contain_text("authorZoë")
        expect(page.locator(".versions li")).to_have_count(2)
        self.assertEqual(self.downloaded(page.locator(".versions button").last)[1], b"old")

        press(page, "Temporary link")
        confirm(page, "Make link")
        page.get_by_role("textbox", name="Link").wait_for()
        link = page.get_by_role("textbox", name="Link").input_value()
        self.assertEqual(fetch(link), b"new")
        confirm(page, "Copy")
        expect(page.get_by_role("button", name="Copied")).to_be_visible()

    def test_everything_works_by_keyboard(self):
        for name in ("a", "folder/b", "folder/deep/c", "z"):
            self.send("PUT", name)
        page = self.open()
        names = page.get_by_role("option").locator(".name")
        for keys, shown in [
            ([], ["a", "folder", "z"]),
            (["ArrowDown", "Enter"], ["b", "deep"]),
            (["Backspace"], ["a", "folder", "z"]),
            (["Space", "ArrowDown", "Space", "Delete", "Tab", "Enter"], ["z"]),
        ]:
            for key in keys:
                page.keyboard.press(key)
            expect(names).to_have_text(shown)
        expect(page.get_by_role("dialog")).to_have_count(0)
        page.keyboard.press("Enter")
        expect(page.get_by_role("button", name="Download")).to_be_focused()
        for key in ("Escape", "/", "y"):
            page.keyboard.press(key)
        expect(page.get_by_text("No name starts with that")).to_be_visible()

    def test_a_long_listing_is_fetched_and_drawn_only_as_far_as_it_is_seen(self):
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            for number in range(2100):
                tar.addfile(tarfile.TarInfo(f"{number:04}"))
        self.swift.call("PUT", self.path("") + "?extract-archive=tar", archive.getvalue(), self.swift.headers)
        listings = []
        self.page.on(
            "request", lambda it: it.url.endswith("/swift") and it.method == "GET" and listings.append(it)
        )
        page = self.open()
        expect(row(page, "0000")).to_be_visible()
        self.assertEqual(len(listings), 1)
        for last in ("0999", "1999", "2099"):
            page.keyboard.press("End")
            expect(row(page, last)).to_be_in_viewport()
            if last != "2099":
                expect(row(page, f"{int(last) + 1}")).to_be_attached()
        self.assertLess(page.get_by_role("option").count(), 50)
        page.get_by_role("searchbox").fill("150")
        expect(page.get_by_role("option")).to_have_count(10)
