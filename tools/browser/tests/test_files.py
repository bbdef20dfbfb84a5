import io
import random
import tarfile
import unittest

from playwright.sync_api import expect

from ..driver import IS_FIREFOX, choose, confirm, fill_in, press, row, submit, visit
from .case import ConsoleCase, fetch


def type_pair(page, name, value):
    page.keyboard.type(name)
    page.keyboard.press("Tab")
    page.keyboard.type(value)


class Files(ConsoleCase):
    def test_a_container_is_made_filled_emptied_and_deleted(self):
        page = self.open("files")
        press(page, "New container")
        fill_in(page, {"Name": self.container, "Keep older": True})
        confirm(page, "Create")
        expect(page.get_by_role("alert")).to_have_text("A container has that name already.")
        self.assertNotIn("x-versions-enabled", self.ask("HEAD", "").headers)
        submit(page, "Create", {"Name": "a new one"})
        expect(page.get_by_text("Nothing here yet")).to_be_visible()
        body = random.Random(1).randbytes(300_000)
        page.locator("input[multiple]").set_input_files({"name": "é 1.bin", "mimeType": "", "buffer": body})
        expect(page.get_by_text("Uploaded 1 file")).to_be_visible()

        row(page, "é 1.bin").click()
        self.assertEqual(self.downloaded(lambda: press(page, "Download")), ("é 1.bin", body))
        confirm(page, "Delete")
        submit(page, "Delete")
        expect(page.get_by_text("Nothing here yet")).to_be_visible()

        visit(page, "files")
        page.get_by_role("searchbox", name="Names").fill("a new")
        expect(page.get_by_role("option")).to_have_count(1)
        row(page, "a new one").locator(".tick").click()
        press(page, "Delete 1")
        confirm(page, "Delete")
        expect(page.get_by_role("alert")).to_contain_text("still has objects or old versions")
        submit(page, "Delete", {"Delete all objects": True, "Type": "delete"})
        expect(row(page, "a new one")).to_have_count(0)

    def test_versions_and_a_temporary_link(self):
        self.send("POST", "", headers={"X-Versions-Enabled": "true"})
        for body in (b"first", b"second", b"third"):
            self.send("PUT", "a/../plan?.txt", body)
        page = self.open(f"files?container={self.container}&prefix=a/../")
        expect(row(page, "plan?.txt").locator(".object-icon")).to_be_visible()
        row(page, "plan?.txt").click()
        versions = page.locator(".versions li")
        expect(versions).to_have_count(3)
        self.assertEqual(self.downloaded(lambda: choose(page, versions.last, "Download"))[1], b"first")
        choose(page, versions.first, "Delete for good")
        submit(page, "Delete")
        expect(versions).to_have_count(2)
        self.assertEqual(self.read("a/../plan?.txt"), b"second")
        choose(page, versions.last, "Restore")
        submit(page, "Restore")
        expect(versions.last).to_contain_text("Current")

        press(page, "Temporary link")
        submit(page, "Make link")
        link = page.get_by_role("textbox", name="Link").input_value()
        self.assertEqual(fetch(link.replace(self.origin, f"http://127.0.0.1:{self.port}")), b"first")
        confirm(page, "Copy")
        expect(page.get_by_role("button", name="Copied")).to_be_visible()

    def test_a_deleted_file_is_found_restored_and_deleted_for_good(self):
        self.send("PUT", "gone", b"from before versioning")
        self.send("POST", "", headers={"X-Versions-Enabled": "true"})
        self.send("DELETE", "gone")
        page = self.open()
        press(page, "Look for deleted files")
        expect(row(page, "gone").locator(".badge")).to_have_text(["Deletion", "Old"])
        row(page, "gone").first.click()
        press(page, "Restore the newest version")
        expect(page.get_by_role("button", name="Download")).to_be_visible()
        self.assertEqual(self.read("gone"), b"from before versioning")
        press(page, "Close")
        page.get_by_label("Select all").check()
        press(page, "Delete 2")
        submit(page, "Delete")
        self.assertEqual(self.ask("DELETE", "").status, 204)

    def test_editing_metadata_keeps_all_else(self):
        kept = {"content-disposition": "inline", "x-delete-at": "4000000001", "x-object-meta-zoë_a.b": "é"}
        self.ask("PUT", "o", kept | {"x-object-meta-gone": "1", "cache-control": "max-age=5"})
        page = self.open()
        row(page, "o").click()
        press(page, "Edit metadata")
        page.get_by_role("button", name="Remove the item").first.click()
        press(page, "Add item")
        type_pair(page, "author", "Zoë")
        submit(page, fields={"Content type": "text/plain"})
        expect(page.locator(".panel")).to_contain_text("authorZoë")
        expect(row(page, "o")).to_contain_text("text/plain")
        headers = self.ask("HEAD", "o").headers
        self.assertEqual(headers | kept | {"cache-control": "max-age=5"}, headers)
        self.assertNotIn("x-object-meta-gone", headers)

        press(page, "Edit tags")
        press(page, "Add tag")
        type_pair(page, "stage", "draft")
        submit(page)
        expect(page.locator(".panel")).to_contain_text("stagedraft")

    def test_everything_works_by_keyboard(self):
        for name in ("a", "folder/b", "folder/deep/c", "z"):
            self.send("PUT", name)
        page = self.open()
        names = page.get_by_role("option").locator(".name")
        for keys, shown in [
            ([], ["a", "folder", "z"]),
            (["ArrowDown", "Enter"], ["b", "deep"]),
            (["Backspace"], ["a", "folder", "z"]),
            (["Shift+ArrowUp", "Delete", "Tab", "Enter"], ["z"]),
        ]:
            for key in keys:
                page.keyboard.press(key)
            expect(names).to_have_text(shown)
        expect(page.get_by_role("dialog")).to_have_count(0)
        page.keyboard.press("Enter")
        expect(page.get_by_role("button", name="Download")).to_be_visible()
        page.keyboard.press("Tab")
        expect(page.get_by_role("button", name="Download")).to_be_focused()
        for key in ("Escape", "/", "y"):
            page.keyboard.press(key)
        expect(page.get_by_text("No name starts with that")).to_be_visible()

    @unittest.skipIf(IS_FIREFOX, "Playwright sends Firefox two single clicks")
    def test_a_double_click_opens_just_what_it_began_on(self):
        for name in ("folder/inner/deep", "folder/o"):
            self.send("PUT", name)
        page = self.open()
        row(page, "folder").dblclick(delay=150)
        row(page, "o").dblclick(delay=150)
        expect(page.locator(".panel")).to_contain_text("folder/o")

    def test_a_long_listing_is_fetched_as_far_as_it_is_seen_and_keeps_its_place(self):
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            for number in range(1300):
                tar.addfile(tarfile.TarInfo(f"{number:04}"))
        self.swift.call("PUT", self.path("") + "?extract-archive=tar", archive.getvalue(), self.swift.headers)
        listings = []
        self.page.on(
            "request", lambda it: it.url.endswith("/swift") and it.method == "GET" and listings.append(it)
        )
        page = self.open()
        expect(row(page, "0000")).to_be_visible()
        self.assertEqual(len(listings), 1)
        page.keyboard.press("End")
        expect(row(page, "1000")).to_be_attached()
        page.keyboard.press("End")
        expect(row(page, "1299")).to_be_in_viewport()
        self.assertLess(page.get_by_role("option").count(), 50)

        row(page, "1295").locator(".tick").click()
        row(page, "1297").click(modifiers=["Shift"])
        press(page, "Delete 3")
        submit(page, "Delete")
        expect(row(page, "1296")).to_have_count(0)
        expect(row(page, "1299")).to_be_in_viewport()

        page.get_by_role("searchbox").fill("015")
        expect(page.get_by_role("option")).to_have_count(10)
        page.get_by_role("searchbox").fill("")
        expect(row(page, "0000")).to_be_visible()
        row(page, "0000").locator(".tick").click()
        page.keyboard.press("Control+a")
        expect(page.get_by_role("button", name="Delete 1,297")).to_be_visible()
