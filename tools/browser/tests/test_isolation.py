"""What users upload, or name things, stays inert."""

from playwright.sync_api import expect

from ..driver import card, press, row, sign_in, submit, visit
from .case import ConsoleCase

MARKUP = '<img src=x onerror="document.title=1">&amp;\'#?%2F'


class Isolation(ConsoleCase):
    def test_names_that_look_like_markup_stay_text(self):
        self.container = f"<b>{self.container}"
        self.send("PUT", "")
        self.send(
            "PUT", f"{MARKUP}/{MARKUP}", b"bytes", {"X-Object-Meta-Note": MARKUP, "Content-Type": "a/<i>"}
        )
        page = self.open("files")
        for name in (self.container, MARKUP):
            row(page, name).click()
            expect(page.get_by_role("heading", level=1)).to_have_text(name)
        row(page, MARKUP).click()
        expect(page.get_by_role("dialog")).to_contain_text(f"note{MARKUP}")
        self.assertEqual(self.downloaded(lambda: press(page, "Download"))[1], b"bytes")
        press(page, "Delete")
        expect(page.get_by_role("dialog").last).to_contain_text(f"{MARKUP}/{MARKUP}")
        expect(page.locator("main img, dialog img, main b, main i, dialog i")).to_have_count(0)

    def test_settings_that_look_like_markup_stay_text(self):
        page = self.open(f"files?container={self.container}&view=settings")
        press(card(page, "Lifecycle"), "Add rule")
        submit(page, fields={"Names that start": MARKUP, "Delete objects after": "9"})
        expect(card(page, "Lifecycle")).to_contain_text(MARKUP)
        visit(page, "keys")
        press(page, "New key")
        submit(page, "Create", {"Only in": self.container, "Only names": MARKUP})
        expect(page.get_by_role("table")).to_contain_text(MARKUP)
        expect(page.locator("main img, dialog img")).to_have_count(0)

    def test_an_uploaded_page_on_the_same_host_has_no_way_to_the_session(self):
        self.send("POST", "", headers={"X-Container-Read": ".r:*"})
        self.send("PUT", "page.html", b"<h1>Uploaded</h1>", {"Content-Type": "text/html"})
        uploaded = self.page
        uploaded.goto(self.origin + self.path("page.html"))
        with self.context.expect_page() as opened:
            uploaded.evaluate("() => { window.other = open('/_apus/console/') }")
        console = opened.value
        sign_in(console, "ops:root", "root key")
        expect(console.get_by_role("heading", name="Overview")).to_be_visible()

        console.reload()
        expect(console.get_by_role("heading", name="Overview")).to_be_visible()

        script = """async (url) => {
            const read = (get) => { try { return get() } catch (error) { return error.name } };
            return [
                read(() => other.document.title), read(() => other.history.state),
                document.cookie, localStorage.length, (await fetch('/_apus/v1/users')).status,
                (await (await fetch(url, { cache: 'force-cache' })).text()).includes('content="null"'),
            ];
        }"""
        self.assertEqual(
            uploaded.evaluate(script, console.url), ["SecurityError", "SecurityError", "", 0, 401, True]
        )

        console.goto(self.origin + self.path("page.html"))
        self.assertEqual(console.evaluate("[history.state, sessionStorage.length, name]"), [None, 0, ""])

    def test_a_page_is_downloaded_and_never_shown(self):
        self.send("PUT", "page.html", b"<h1>", {"Content-Type": "text/html", "Content-Disposition": "inline"})
        page = self.open()
        row(page, "page.html").click()
        self.assertEqual(self.downloaded(lambda: press(page, "Download")), ("page.html", b"<h1>"))
