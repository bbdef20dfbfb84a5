import random
import re
import tempfile
import unittest
from pathlib import Path

from playwright.sync_api import expect

from ..driver import IS_FIREFOX, card, press, row, submit
from .case import ConsoleCase

IS_LEAVING_QUESTIONED = "!dispatchEvent(new Event('beforeunload', { cancelable: true }))"


def choose_files(page, **bodies):
    files = [{"name": name, "mimeType": "", "buffer": body} for name, body in bodies.items()]
    page.locator("input[multiple]").set_input_files(files)


class Uploads(ConsoleCase):
    def scratch(self):
        return Path(self.enterContext(tempfile.TemporaryDirectory()))

    @unittest.skipIf(IS_FIREFOX, "only Chromium's protocol can drop a file")
    def test_a_dropped_file_and_a_chosen_folder_are_uploaded(self):
        folder = self.scratch()
        (folder / "trip/day 1").mkdir(parents=True)
        (folder / "trip/day 1/notes.txt").write_text("nested")
        (folder / "loose.txt").write_text("loose")
        page = self.open(f"files?container={self.container}&prefix=in/")
        expect(page.get_by_text("Nothing here yet")).to_be_visible()

        browser = self.context.new_cdp_session(page)
        data = {"items": [], "files": [f"{folder}/loose.txt"], "dragOperationsMask": 1}
        for step in ("dragEnter", "dragOver", "drop"):
            browser.send("Input.dispatchDragEvent", {"type": step, "x": 600, "y": 400, "data": data})
        expect(row(page, "loose.txt")).to_be_visible()
        page.locator("input[webkitdirectory]").set_input_files(folder / "trip")
        expect(row(page, "trip")).to_be_visible()
        self.assertEqual(
            [self.read("in/loose.txt"), self.read("in/trip/day 1/notes.txt")], [b"loose", b"nested"]
        )

    def test_no_file_is_replaced_without_asking(self):
        for name in "abc":
            self.send("PUT", name, b"old")
        page = self.open()
        choose_files(page, a=b"new", b=b"new", c=b"new", d=b"new")
        tray = card(page, "Uploads")
        expect(tray).to_contain_text(re.compile("Uploaded 1 file.*3 files exist already"))
        self.assertTrue(page.evaluate(IS_LEAVING_QUESTIONED))
        press(tray.get_by_role("listitem").filter(has=page.get_by_title("b", exact=True)), "Replace")
        expect(tray).to_contain_text("Uploaded 2 files")
        press(tray, "Skip all")
        expect(tray).to_contain_text("Uploaded 2 files, skipped 2")
        self.assertFalse(page.evaluate(IS_LEAVING_QUESTIONED))
        self.assertEqual([self.read(name) for name in "abcd"], [b"old", b"new", b"old", b"new"])

    def test_a_refused_upload_says_why_and_can_be_tried_again(self):
        self.send("POST", "", headers={"X-Container-Meta-Quota-Bytes": "3"})
        page = self.open()
        choose_files(page, big=b"four")
        expect(card(page, "Uploads")).to_contain_text(re.compile("1 failed.*quota"))
        self.send("POST", "", headers={"X-Container-Meta-Quota-Bytes": "4"})
        press(card(page, "Uploads"), "Try again")
        expect(row(page, "big")).to_be_visible()

    def test_a_large_file_goes_in_parts_and_a_retry_goes_on_from_there(self):
        body, file = random.Random(1).randbytes(17 << 20), self.scratch() / "film é.mp4"
        file.write_bytes(body)
        self.send("POST", "", headers={"X-Container-Meta-Quota-Bytes": str(len(body) - 1)})
        page = self.open()
        page.locator("input[multiple]").set_input_files(file)
        expect(card(page, "Uploads")).to_contain_text("1 failed")
        self.assertEqual(self.ask("HEAD", "").headers["x-container-bytes-unfinished"], str(16 << 20))
        self.send("POST", "", headers={"X-Container-Meta-Quota-Bytes": str(len(body))})
        press(card(page, "Uploads"), "Try again")
        expect(row(page, file.name)).to_contain_text("video/mp4")
        stored = self.s3.ok("GET", f"/{self.container}/{file.name}")
        self.assertTrue(stored.body == body and stored.headers["etag"].endswith('-2"'))

    def test_a_guest_uploads_to_a_container_that_it_opens_by_name(self):
        self.send("POST", "", headers={"X-Container-Read": "press:bob", "X-Container-Write": "press:bob"})
        page = self.open("files", self.new_user("press:bob", []))
        press(page, "Open a container")
        submit(page, "Open", {"Account": "AUTH_test", "Container": self.container})
        expect(page.get_by_text("Nothing here yet")).to_be_visible()
        choose_files(page, note=b"hello")
        row(page, "note").click()
        expect(page.locator(".panel h3")).to_have_text(["Details", "Metadata"])
