"""What the console says of a store in trouble. These tests have a site of their own."""

import os
import re
import signal

from playwright.sync_api import expect

from .. import site
from ..driver import card, choose, press, submit, visit
from .case import ConsoleCase


class Faults(ConsoleCase):
    def start_site(self):
        return self.enterContext(site.running())

    def test_a_hung_server_is_not_called_healthy(self):
        page = self.open("overview", site.ADMIN)
        expect(page.locator(".banner")).to_contain_text("Healthy")
        os.kill(self.site.server.pid, signal.SIGSTOP)
        expect(page.locator(".banner")).to_contain_text(re.compile("No status.*doesn.t answer"))
        expect(page.locator(".cards.stale")).to_have_count(3)
        os.kill(self.site.server.pid, signal.SIGCONT)
        expect(page.locator(".cards.stale")).to_have_count(0)

    def test_a_missing_disk_comes_with_advice(self):
        page = self.open("disks", site.ADMIN)
        expect(page.locator(".disk")).to_have_count(self.site.disks)
        self.site.lose_a_disk()
        missing = page.locator(".disk").filter(has_text="Not answering")
        expect(missing).to_contain_text("mount a blank disk at this path")
        expect(page.get_by_role("list", name="Findings")).to_contain_text("Bring them back or replace them")
        choose(page, missing, "Drain")
        expect(page.get_by_role("dialog").last).to_contain_text("Its volumes move to other disks")

    def test_a_site_that_takes_no_replicas_shows_with_its_backlog(self):
        self.send("POST", "", headers={"X-Versions-Enabled": "true"})
        page = self.open(f"files?account=AUTH_test&container={self.container}&view=settings", site.ADMIN)
        press(card(page, "Replication"), "Add rule")
        submit(page, fields={"Site": "north", "Container there": "photos"})
        self.send("PUT", "o")
        visit(page, "overview")
        expect(page.locator(".figure").filter(has_text="Replication to north")).to_contain_text("and failing")
        expect(page.locator(".banner")).to_contain_text("Degraded")
