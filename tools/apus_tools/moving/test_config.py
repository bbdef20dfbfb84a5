"""`apus import-config`."""

import tomllib
from typing import Any

from .. import install
from . import rig
from .client import Client

PROXY = """\
[DEFAULT]
bind_port = 8081
workers = 8
[pipeline:main]
pipeline = catch_errors proxy-logging cache authtoken keystoneauth tempauth
# One was here.
    ratelimit name_check labels keymaster slo proxy-logging proxy-server

[app:proxy-server]
use = egg:swift#proxy
account_autocreate = True
max_containers_per_account = 5
[filter:catch_errors]
use = egg:swift#catch_errors
[filter:proxy-logging]
use = egg:swift#proxy_logging
[filter:cache]
use = egg:swift#memcache
memcache_servers = 127.0.0.1:1
[filter:authtoken]
paste.filter_factory = keystonemiddleware.auth_token:filter_factory
auth_url = http://127.0.0.1:1
username = swift
password = 100%% "se#cret"; \\n
project_name: service
token_cache_time = 60
[filter:keystoneauth]
use = egg:swift#keystoneauth
reseller_prefix = KEY_, IMAGE
operator_roles = member, admin
IMAGE_service_roles = service
[filter:tempauth]
use = egg:swift#tempauth
user_Shop_ann = hidden .admin http://old.example/v1/AUTH_Shop
user64_YV9i_w6k = hidden2
[filter:ratelimit]
use = egg:swift#ratelimit
container_ratelimit_100 = 5
container_ratelimit_20 = 50
[filter:name_check]
use = egg:swift#name_check
forbidden_chars = %%<
[filter:labels]
paste.filter_factory = inherit_label:filter_factory
[filter:keymaster]
use = egg:swift#keymaster
encryption_root_secret = hidden3
[filter:slo]
use = egg:swift#slo
max_manifest_segments = 5000
[filter:unused]
use = egg:swift#bulk
"""
SWIFT = """\
[swift-hash]
swift_hash_path_suffix = hidden4
[storage-policy:0]
name = gold
aliases = gold, yellow
[storage-policy:1]
name = cold
default = yes
policy_type = erasure_coding
[swift-constraints]
max_file_size = 1000
max_meta_count = 200
"""


class Config(rig.Case):
    def translate(self, *texts: str, status: int = 0) -> tuple[str, str, str]:
        """The settings, the filters and the report."""
        with rig.scratch() as folder:
            files = [folder / f"{number}.conf" for number in range(len(texts))]
            for file, text in zip(files, texts, strict=True):
                file.write_bytes(text.encode())
            made = [folder / "apus.toml", folder / "filters.conf"]
            report = self.apus("import-config", *files, "-o", made[0], "--filters", made[1], status=status)
            self.assertEqual([path for path in made if path.exists() and path.stat().st_mode & 0o077], [])
            settings, filters = (path.read_text() if path.exists() else "" for path in made)
        return settings, filters, report

    def test_each_option_becomes_a_setting_or_is_named(self) -> None:
        text, _, report = self.translate(PROXY, SWIFT)
        settings: dict[str, Any] = tomllib.loads(text)
        keystone = settings["auth"]["keystone"]
        self.assertEqual((keystone["password"], keystone["cache_time"]), ('100% "se#cret"; \\n', "1m"))
        roles = {"operator_roles": ["member", "admin"]}
        expected = [{"prefix": "KEY_", **roles}, {"prefix": "IMAGE", "service_roles": ["service"], **roles}]
        self.assertEqual(keystone["resellers"], expected)
        self.assertEqual([user["name"] for user in settings["users"]], ["Shop:ann", "a_b:é"])
        self.assertEqual(
            [step["objects"] for step in settings["swift"]["rate_limits"]["object_writes"]], [20, 100]
        )
        self.assertEqual(
            settings["policies"], [{"name": "gold", "aliases": ["yellow"]}, {"name": "cold", "default": True}]
        )
        needless, _, unsupported = report.partition("Not supported:")
        for name in (
            "workers",
            "memcache_servers",
            "account_autocreate",
            "swift_hash_path_suffix",
            "filter:unused",
        ):
            self.assertIn(name, needless)
        for name in (
            "per_account",
            "user_Shop_ann",
            "keymaster",
            "manifest_segments",
            "policy_type",
            "meta_count",
        ):
            self.assertIn(name, unsupported)
        self.assertNotIn("hidden", report)

    def test_apus_and_the_host_run_on_the_result(self) -> None:
        settings, filters, _ = self.translate(PROXY, SWIFT)
        with (
            rig.scratch() as folder,
            rig.node(self.binary, settings, {"APUS_WSGI_FOLDER": str(folder)}) as node,
        ):
            (folder / "filters.conf").write_text(filters)
            with rig.wsgi_host(folder / "filters.conf", folder, pypy=self.pypy):
                client = Client.sign_in(node.port, "Shop:ann", "hidden")
                client.ok("PUT", "/c", {"X-Storage-Policy": "yellow"})
                self.assertEqual([client.status("PUT", name) for name in ("/c/a>", "/c/a%")], [201, 400])
                self.assertEqual(client.call("PUT", "/c/big", body=bytes(1001)).status, 413)

    def test_swifts_sample_files_give_settings_that_start(self) -> None:
        etc = install.swift_source() / "etc"
        settings, _, _ = self.translate(
            *((etc / f"{it}.conf-sample").read_text() for it in ("proxy-server", "swift"))
        )
        with rig.node(self.binary, settings) as node:
            Client.sign_in(node.port).ok("PUT", "/c", {"X-Storage-Policy": "orange"})

    def test_a_file_reads_the_same_however_it_was_saved(self) -> None:
        saved = ["\ufeff" + text.replace("\n", "  \r\n\r\n") for text in (SWIFT, PROXY)]
        self.assertEqual(self.translate(*saved), self.translate(PROXY, SWIFT))

    def test_a_bad_file_is_refused_with_the_cause(self) -> None:
        for text, cause in [
            ("", "proxy-server.conf"),
            ("[DEFAULT]\nnonsense\n", "line 2"),
            (PROXY.replace("[filter:slo]", "[filter:slow]"), "slo, which has no section"),
            (PROXY.replace("time = 60", "time = soon"), "token_cache_time must be a number"),
            (PROXY.replace("user_Shop_ann", "user_Shop"), "user_ACCOUNT_USER"),
        ]:
            self.assertIn(cause, self.translate(text, status=1)[2])
