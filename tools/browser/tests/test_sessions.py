from playwright.sync_api import expect

from apus_tools.moving.client import Client

from ..driver import press, row, sign_in, token_of
from ..site import ADMIN, OWNER
from .case import ConsoleCase


class Sessions(ConsoleCase):
    def status_with(self, token):
        return Client(self.port, self.swift.root, token).call("HEAD").status

    def test_a_session_outlasts_a_reload_and_ends_at_signing_out(self):
        page = self.page
        page.goto(self.origin)
        sign_in(page, OWNER[0], "wrong")
        expect(page.get_by_role("alert")).to_have_text("The user or the key is wrong.")
        sign_in(page, *OWNER)
        pages = page.get_by_role("navigation", name="Pages").get_by_role("link")
        expect(pages).to_have_text(["Containers", "Keys", "Users"])
        page.reload()
        expect(pages).to_have_count(3)
        token, address = token_of(page), page.url
        self.assertEqual(self.status_with(token), 204)
        press(page, "Sign out")
        page.wait_for_url("**/?leave=*")
        self.assertEqual(self.status_with(token), 401)
        page.goto(address)
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()

    def test_tabs_sign_in_apart_and_out_together(self):
        first, second = self.open("files", ADMIN), self.open("files", page=self.new_tab())
        for page, (user, _) in [(first, ADMIN), (second, OWNER)]:
            page.reload()
            expect(page.locator(".whoami")).to_have_text(user)
        admins = token_of(first)
        press(second, "Sign out")
        second.wait_for_url("**/?leave=*")
        self.assertEqual(self.status_with(admins), 401)
        first.bring_to_front()
        first.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        expect(first.get_by_role("alert")).to_contain_text("Your session has ended")

    def test_uploads_wait_for_a_session_that_has_ended(self):
        page = self.open()
        expect(page.get_by_text("Nothing here yet")).to_be_visible()
        Client(self.port, token=token_of(page)).call("DELETE", "/_apus/v1/session")
        files = [{"name": f"{number}.txt", "mimeType": "", "buffer": b"x"} for number in range(5)]
        page.locator("input[multiple]").set_input_files(files)
        expect(page.get_by_text("Sign in again to upload 5 more files")).to_be_visible()
        with page.expect_response("**/console/?tab=*"):
            sign_in(page, *OWNER)
        expect(page.get_by_text("Uploaded 5 files")).to_be_visible()
        page.reload()
        expect(row(page, "4.txt")).to_be_visible()
