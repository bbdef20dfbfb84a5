import re

from playwright.sync_api import expect

from ..chromium import confirm, press, sign_in, visit
from .case import ConsoleCase

ADMIN = ("ops:root", "root key")


class Admin(ConsoleCase):
    def test_a_session_outlasts_a_reload_and_ends_at_signing_out(self):
        page = self.open("overview", key="wrong")
        expect(page.get_by_role("alert")).to_have_text("The user or the key is wrong.")
        sign_in(page, "test:tester", "testing")
        expect(page.get_by_role("navigation", name="Pages")).to_have_text("Containers")
        page.reload()
        page.get_by_role("link", name="Containers").click()
        press(page, "Sign out")
        page.wait_for_url(f"{self.origin}/_apus/console/")
        page.go_back()
        page.reload()
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()

    def test_the_overview_and_the_map_show_the_running_store(self):
        page = self.open("", *ADMIN)
        expect(page.locator(".banner")).to_contain_text("Healthy")
        expect(page.locator(".figure").first).to_contain_text("2 of 2")
        self.send("PUT", "o", bytes(3_000_000))
        expect(page.locator(".chart").nth(1)).to_contain_text("MiB")
        expect(page.locator(".chart").nth(2).locator(".line").first).to_have_attribute("d", re.compile("M"))
        page.get_by_role("link", name="Disks").click()
        expect(page.locator(".disk")).to_contain_text([re.compile("/<b>two"), re.compile("/one")])

    def test_a_user_is_added_given_a_quota_and_removed(self):
        page = self.open("users", *ADMIN)
        press(page, "Add user")
        page.get_by_label("Name").fill("test:<i>ann")
        confirm(page, "Add")
        key = page.get_by_role("textbox", name="Key").input_value()
        confirm(page, "Done")
        press(page.get_by_role("row").filter(has_text="AUTH_test"), "Set quota")
        page.get_by_label("Size").fill("2 gib")
        confirm(page, "Save")
        expect(page.get_by_role("row").filter(has_text="AUTH_test")).to_contain_text("of 2 GiB")

        other = self.context.new_page()
        other.goto(self.origin)
        sign_in(other, "test:<i>ann", key)
        expect(other.locator(".summary")).to_contain_text("of 2 GiB")
        press(page.get_by_role("row").filter(has_text="test:<i>ann"), "Remove")
        confirm(page, "Remove")
        expect(page.get_by_role("row").filter(has_text="test:<i>ann")).to_have_count(0)
        other.get_by_role("option").first.click()
        expect(other.get_by_role("alert")).to_contain_text("Your session has ended")

    def test_no_page_is_wider_than_a_narrow_screen(self):
        self.send("PUT", "a long name " * 20)
        self.page.set_viewport_size({"width": 340, "height": 640})
        page = self.open("", *ADMIN)
        expect(page.locator(".banner")).to_be_visible()
        files = f"files?account=AUTH_test&container={self.container}"
        for fragment, part in [
            ("disks", ".disk"),
            ("users", ".controls button"),
            (files, ".tick"),
            ("overview", ".figure"),
        ]:
            visit(page, fragment)
            expect(page.locator(part).first).to_be_visible()
            for selector in ("html", "main"):
                self.assertLessEqual(page.locator(selector).evaluate("it => it.scrollWidth"), 340, fragment)
