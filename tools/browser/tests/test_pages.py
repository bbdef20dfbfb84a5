"""Every page, in a narrow window, and with a name on each control."""

from playwright.sync_api import expect

from ..driver import row, settled, visit
from ..site import ADMIN
from .case import ConsoleCase

NAMELESS = """main => [...main.querySelectorAll("button, a, input:not([hidden]), select")]
    .filter(it => !(it.textContent.trim() || it.ariaLabel || it.labels?.length)).map(it => it.outerHTML)"""


class Pages(ConsoleCase):
    def test_every_page_loads_and_fits_a_narrow_screen(self):
        name = "a long name " * 20
        self.send("POST", "", headers={"X-Versions-Enabled": "true"})
        self.send("PUT", name)
        self.admin("POST", "keys", {"user": "ops:root", "bucket": "b", "prefix": name})
        self.page.set_viewport_size({"width": 340, "height": 640})
        page = self.open("", ADMIN)
        files = f"files?account=AUTH_test&container={self.container}"
        for fragment, part in [
            ("disks", ".disk"),
            ("storage", ".setting"),
            ("users", ".users tbody a"),
            ("keys", ".keys tbody tr"),
            ("overview", ".figure"),
            ("files?account=AUTH_test", ".container-icon ~ .name"),
            (f"{files}&view=settings", "h2.group"),
            (f"{files}&view=versions", ".row .badge"),
            (files, "[aria-label=Objects] .tick"),
        ]:
            visit(page, fragment)
            expect(page.locator(part).first).to_be_visible()
            settled(page)
            expect(page.locator(".trouble")).to_have_count(0)
            self.assertEqual(page.locator("main").evaluate(NAMELESS), [], fragment)
            for selector in ("html", "main"):
                self.assertLessEqual(page.locator(selector).evaluate("it => it.scrollWidth"), 340, fragment)
        row(page, name).click()
        expect(page.locator(".versions li")).to_have_count(1)
        self.assertLessEqual(page.locator(".panel").evaluate("it => it.scrollWidth"), 340)
