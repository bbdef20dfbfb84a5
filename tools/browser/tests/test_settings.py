"""A container's settings, and that each does what it says."""

import re

from playwright.sync_api import expect

from apus_tools.moving.client import Client
from apus_tools.moving.s3 import texts

from ..driver import card, choose, confirm, fill_in, press, row, submit, visit
from .case import ConsoleCase


class Settings(ConsoleCase):
    def open_settings(self):
        return self.open(f"files?container={self.container}&view=settings")

    def test_a_lock_holds_until_it_is_lifted(self):
        page = self.open_settings()
        press(card(page, "Object lock"), "Switch on")
        submit(page, "Switch on for good", {"Default retention": "GOVERNANCE", "Period": "2"})
        expect(card(page, "Object lock")).to_contain_text("kept for 2 days, in governance mode")
        expect(card(page, "Versioning").locator(".badge")).to_have_text("On")
        self.send("PUT", "ledger", b"1")
        visit(page, f"files?container={self.container}")
        row(page, "ledger").click()
        choose(page, page.locator(".versions li"), "Delete for good")
        confirm(page, "Delete")
        expect(page.locator(".prompt .error")).to_contain_text(re.compile("ledger: .*(lock|retention)"))
        submit(page, "Cancel")

        press(page, "Edit lock")
        submit(page, fields={"Retention": "", "Bypass": True, "Legal hold": True})
        expect(page.locator(".panel")).to_contain_text("RetentionNoneLegal holdOn")
        press(page, "Edit lock")
        submit(page, fields={"Legal hold": False})
        expect(page.locator(".panel")).to_contain_text("Legal holdOff")
        choose(page, page.locator(".versions li"), "Delete for good")
        submit(page, "Delete")
        self.assertEqual(self.s3.versions(self.container), [])

    def test_sharing_a_policy_and_the_block_decide_what_strangers_get(self):
        def seen():
            stranger = Client(self.port, f"{self.swift.root}/{self.container}")
            return [name for name in ("a", "public/b") if stranger.call("GET", f"/{name}").status == 200]

        for name in ("a", "public/b"):
            self.send("PUT", name)
        page = self.open_settings()
        for is_public, shown, names in [(True, "Public", ["a", "public/b"]), (False, "Shared", [])]:
            press(card(page, "Sharing"), "Edit")
            submit(page, fields={"Anyone may": is_public, "Readers": "press:zoë"})
            expect(card(page, "Sharing")).to_contain_text(re.compile(f"{shown}.*press:zoë"))
            self.assertEqual(seen(), names)

        press(card(page, "Access policy"), "Add")
        fill_in(page, {"Policy": "{"})
        confirm(page, "Save")
        expect(page.locator(".prompt .error")).not_to_be_empty()
        submit(page, fields={"Start from": "Anyone may download from a folder"})
        expect(card(page, "Access policy")).to_contain_text("Allow s3:GetObjectFor everyone")
        self.assertEqual(seen(), ["public/b"])
        press(card(page, "Public access block"), "Edit")
        submit(page, fields={"Keep a public policy": True})
        self.assertEqual(seen(), [])
        press(card(page, "Access policy"), "Remove")
        submit(page, "Remove")
        expect(card(page, "Access policy")).to_contain_text("None")

    def test_a_lifecycle_rule_keeps_what_its_form_does_not_show(self):
        tagged = (
            "<Filter><Tag><Key>k</Key><Value>v</Value></Tag></Filter><Expiration><Days>5</Days></Expiration>"
        )
        document = f"<LifecycleConfiguration><Rule><ID>old</ID><Status>Enabled</Status>{tagged}</Rule>"
        self.s3.ok("PUT", f"/{self.container}", f"{document}</LifecycleConfiguration>".encode(), lifecycle="")
        page = self.open_settings()
        rules = card(page, "Lifecycle").get_by_role("listitem")
        choose(page, rules, "Edit")
        submit(page, fields={"Names that start": "logs/", "Delete objects after": "7"})
        expect(rules).to_contain_text(re.compile("Delete after 7 days.*logs/.*tagged k=v"))
        press(card(page, "Lifecycle"), "Add rule")
        submit(page, fields={"Abort unfinished": "3", "Delete old versions": "30"})
        expect(rules).to_have_count(2)
        stored = self.s3.ok("GET", f"/{self.container}", lifecycle="")
        found = [
            texts(stored, name) for name in ("Prefix", "Key", "Days", "NoncurrentDays", "DaysAfterInitiation")
        ]
        self.assertEqual(found, [["logs/"], ["k"], ["7"], ["30"], ["3"]])
        for left in (1, 0):
            choose(page, rules.first, "Remove")
            submit(page, "Remove")
            expect(rules).to_have_count(left)
        self.assertEqual(self.s3.call("GET", f"/{self.container}", lifecycle="").status, 404)

    def test_replication_and_events_deliver(self):
        self.swift.call(
            "PUT", self.swift.root + "/mirror", b"", self.swift.headers | {"X-Versions-Enabled": "true"}
        )
        page = self.open_settings()
        expect(card(page, "Replication")).to_contain_text("Switch versioning on first")
        press(card(page, "Versioning"), "Switch on")
        submit(page, "Switch on")
        press(card(page, "Replication"), "Add rule")
        submit(page, fields={"Site": "This store", "Container there": "mirror"})
        expect(card(page, "Replication")).to_contain_text("Copy to mirror at this store")
        press(card(page, "Events"), "Add rule")
        submit(page, fields={"And end with": ".jpg"})
        expect(card(page, "Events")).to_contain_text("Report uploads to thumbnails")
        self.send("PUT", "told.jpg", b"bytes")
        self.eventually(lambda: self.s3.call("GET", "/mirror/told.jpg").body == b"bytes")
        self.eventually(lambda: any(b"told.jpg" in event for event in self.site.events))

    def test_a_quota_is_set_and_an_unfinished_upload_aborted(self):
        self.s3.ok("POST", f"/{self.container}/half a+b", uploads="")
        page = self.open_settings()
        expect(card(page, "Unfinished uploads")).to_contain_text("half a+b")
        press(card(page, "Unfinished uploads"), "Abort")
        submit(page, "Abort")
        expect(card(page, "Unfinished uploads")).to_contain_text("None")
        press(card(page, "Quota"), "Edit")
        submit(page, fields={"Size": "2 TB"})
        expect(card(page, "Quota")).to_contain_text("At most 2 TB.")
        self.assertEqual(self.ask("HEAD", "").headers["x-container-meta-quota-bytes"], str(2 * 10**12))
