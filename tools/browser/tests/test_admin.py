import re
import shutil

from playwright.sync_api import expect

from apus_tools import PEERS_HOME
from apus_tools.moving.client import Client
from apus_tools.moving.s3 import S3

from ..driver import card, choose, confirm, fill_in, line, press, submit, visit
from ..site import ADMIN, WAYS
from .case import ConsoleCase


def revealed(page, label):
    return page.get_by_role("textbox", name=label, exact=True).input_value()


class Admin(ConsoleCase):
    def test_the_overview_and_the_map_show_the_running_store(self):
        page = self.open("", ADMIN)
        expect(page.locator(".banner")).to_contain_text("Healthy")
        capacity = page.locator(".figure").first
        expect(capacity).to_contain_text(f"{self.site.disks} of {self.site.disks}")
        # Each node's folders are on this one file system.
        total, unit = re.search(r"free of ([\d.]+) (\w)iB", capacity.inner_text()).groups()
        file_systems = float(total) * 1024 ** " KMGTP".index(unit) / shutil.disk_usage(PEERS_HOME).total
        self.assertEqual(round(file_systems), 3 if "cluster" in WAYS else 1)
        expect(page.locator(".notes")).to_contain_text("share a file system")
        expect(page.locator(".figure").filter(has_text="Encryption")).to_contain_text("root key in a file")
        self.send("PUT", "o", bytes(3_000_000))
        expect(page.locator(".chart").nth(2).locator(".line").first).to_have_attribute("d", re.compile("M"))
        expect(page.locator(".legend").first).to_contain_text("Refused")
        page.get_by_role("link", name="Disks", exact=True).click()
        expect(page.locator(".disk .path")).to_contain_text([re.compile("/<b>two$"), re.compile("/one$")])

    def test_a_user_is_added_given_rights_and_removed(self):
        page, name = self.open("users", ADMIN), "test:<i>ann"
        press(page, "Add user")
        submit(page, "Add", {"Name": name, "Role": ""})
        ann = Client.sign_in(self.port, name, revealed(page, "Key"))
        submit(page, "Done")
        self.assertEqual(ann.call("GET", f"/{self.container}").status, 403)

        choose(page, line(page, name), "Add policy")
        editor = fill_in(page, {"Name": "reading", "Start from": "Read one container"}).locator("textarea")
        submit(page, fields={"Policy": editor.input_value().replace("CONTAINER", self.container)})
        self.assertEqual(ann.call("GET", f"/{self.container}").status, 204)
        press(page, "Check access")
        fill_in(page, {"User or": name, "Container or": f"{self.container}/o"})
        confirm(page, "Check")
        expect(page.locator(".verdict")).to_contain_text(re.compile("Allowed.*reading"))
        submit(page, "Close")
        press(line(page, name), "reading")
        press(page, "Remove this policy")
        submit(page, "Remove")
        expect(page.get_by_role("dialog")).to_have_count(0)
        self.assertEqual(ann.call("GET", f"/{self.container}").status, 403)

        choose(page, line(page, name), "Change role")
        submit(page, fields={"Role": ".admin", "Other groups": "editors"})
        expect(line(page, name)).to_contain_text("Ownereditors")
        choose(page, line(page, name), "Disable")
        submit(page, "Disable")
        expect(line(page, name)).to_contain_text("Disabled")
        self.assertEqual(ann.call("HEAD").status, 401)
        choose(page, line(page, name), "Remove")
        submit(page, "Remove")
        expect(line(page, name)).to_have_count(0)

    def test_an_owner_rotates_its_own_key_and_stays_signed_in(self):
        page = self.open("users", self.new_user("rotating:owner"))
        expect(page.get_by_role("rowheader")).to_have_text(["rotating:owner"])
        choose(page, line(page, "rotating:owner"), "Rotate key")
        submit(page, "Rotate")
        Client.sign_in(self.port, "rotating:owner", revealed(page, "Key"))
        submit(page, "Done")
        press(page, "Add user")
        submit(page, "Add", {"Name": "bob"})
        expect(line(page, "rotating:bob")).to_be_attached()

    def test_a_new_users_account_gets_a_quota_that_each_edit_shows(self):
        user = self.new_user("fresh:user")
        page = self.open("users", ADMIN)
        account = line(page, "AUTH_fresh")
        for before, size in [("", "500 GiB"), ("500 GiB", "2 TB"), ("2 TB", "1.5 GB")]:
            choose(page, account, "Set quota")
            expect(page.get_by_label("Size")).to_have_value(before)
            submit(page, fields={"Size": size})
            expect(account).to_contain_text(f"of {size}")
        client = Client.sign_in(self.port, *user)
        self.assertEqual(client.call("HEAD").headers["x-account-quota-bytes"], "1500000000")
        choose(page, account, "Traffic")
        expect(page.get_by_role("dialog").last).to_contain_text("Requests")
        submit(page, "Done")
        choose(page, account, "Suspend")
        submit(page, "Suspend")
        expect(account).to_contain_text("Suspended")
        self.assertEqual(client.call("HEAD").status, 401)
        choose(page, account, "Resume")
        expect(account).not_to_contain_text("Suspended")

    def test_a_key_is_made_with_a_scope_disabled_and_removed(self):
        page = self.open("keys")
        press(page, "New key")
        submit(page, "Create", {"User": "test:tester", "Only in": self.container, "Read-only": True})
        key = S3(self.port, revealed(page, "Access key"), revealed(page, "Secret"))
        submit(page, "Done")
        path = f"/{self.container}"
        self.assertEqual([key.call("GET", path).status, key.call("PUT", f"{path}/o").status], [200, 403])
        choose(page, line(page, key.key), "Disable")
        submit(page, "Disable")
        expect(line(page, key.key)).to_contain_text("Disabled")
        self.assertEqual(key.call("GET", path).status, 403)
        choose(page, line(page, key.key), "Enable")
        expect(line(page, key.key)).not_to_contain_text("Disabled")
        self.assertEqual(key.call("GET", path).status, 200)
        choose(page, line(page, key.key), "Remove")
        submit(page, "Remove")
        expect(line(page, key.key)).to_have_count(0)

    def test_a_storage_policy_is_added_changed_used_and_retired(self):
        page = self.open("storage", ADMIN)
        press(page, "Add policy")
        submit(page, "Add", {"Name": "scratch", "Copies": "2"})
        choose(page, line(page, "scratch"), "Set copies")
        fill_in(page, {"Copies": "1"})
        confirm(page, "Save")
        expect(page.get_by_role("alert")).to_contain_text("to confirm, tick the box")
        submit(page, fields={"Delete copies": True})
        expect(line(page, "scratch")).to_contain_text("1 copy")
        choose(page, line(page, "scratch"), "Set erasure coding")
        fill_in(page, {"Scheme": "6+3"})
        confirm(page, "Save")
        expect(page.get_by_role("alert")).to_contain_text("disks")
        submit(page, fields={"Scheme": "auto"})

        visit(page, f"files?account=AUTH_test&container={self.container}&view=settings")
        press(card(page, "Storage policy"), "Move")
        submit(page, "Move", {"Storage policy": "scratch", "Even if": True})
        self.assertEqual(self.ask("HEAD", "").headers["x-storage-policy"], "scratch")
        visit(page, "storage")
        choose(page, line(page, "scratch"), "Retire")
        submit(page, "Retire")
        expect(line(page, "scratch")).to_contain_text("Retired")

    def test_a_named_key_is_added_and_encrypts_a_container(self):
        page = self.open("storage", ADMIN)
        press(page, "Add key")
        submit(page, "Add", {"Name": "payroll"})
        expect(card(page, "Named keys")).to_contain_text("payroll")
        visit(page, f"files?account=AUTH_test&container={self.container}&view=settings")
        press(card(page, "Encryption"), "Edit")
        submit(page, fields={"Named key": "payroll"})
        expect(card(page, "Encryption")).to_contain_text("With the key payroll")
        self.send("PUT", "o")
        headers = self.s3.ok("HEAD", f"/{self.container}/o").headers
        self.assertIn("payroll", headers["x-amz-server-side-encryption-aws-kms-key-id"])
