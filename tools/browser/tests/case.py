"""One node and one browser for all the tests, and a fresh tab and container for each."""

import atexit
import unittest
import urllib.request
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from urllib.parse import quote

from apus_tools import apus
from apus_tools.endpoint import SwiftEndpoint

from .. import chromium

SETTINGS = """
users = [
  { name = "test:tester", key = "testing", groups = [".admin"] },
  { name = "ops:root", key = "root key", groups = [".admin", ".reseller_admin"] },
]
"""
RESOURCES = ExitStack()
atexit.register(RESOURCES.close)


@cache
def rig():
    folder = RESOURCES.enter_context(apus.scratch_folder())
    (folder / "apus.toml").write_text(SETTINGS)
    command = ["serve", "--config", folder / "apus.toml", "--data", folder / "one", folder / "<b>two"]
    node = RESOURCES.enter_context(apus.running(chromium.BINARY, *command, log=folder / "log"))
    return node, RESOURCES.enter_context(chromium.running())


class ConsoleCase(unittest.TestCase):
    def setUp(self):
        node, browser = rig()
        self.origin = f"http://127.0.0.1:{node.port}"
        self.swift = SwiftEndpoint(node.port)
        self.container = self._testMethodName
        self.send("PUT", "")
        self.context = self.enterContext(browser.new_context(locale="en-US"))
        self.context.set_default_timeout(chromium.PATIENCE_MILLISECONDS)
        self.page = self.context.new_page()
        self.faults = []
        self.page.on("pageerror", lambda error: self.faults.append(error.stack))
        self.page.on("request", lambda it: it.url.startswith(self.origin) or self.faults.append(it.url))
        self.page.on(
            "console", lambda it: "Content Security Policy" in it.text and self.faults.append(it.text)
        )

    def tearDown(self):
        self.assertEqual(self.faults, [])

    def open(self, fragment=None, user="test:tester", key="testing"):
        fragment = f"files?container={self.container}" if fragment is None else fragment
        self.page.goto(f"{self.origin}/_apus/console/#{fragment}")
        chromium.sign_in(self.page, user, key)
        return self.page

    def path(self, name):
        return f"{self.swift.root}/{quote(self.container)}/{quote(name)}"

    def send(self, method, name, body=b"", headers=None):
        return self.swift.call(method, self.path(name), body, self.swift.headers | (headers or {}))

    def read(self, name):
        return fetch(urllib.request.Request(self.origin + self.path(name), headers=self.swift.headers))

    def downloaded(self, control):
        with self.page.expect_download() as started:
            control.click()
        return started.value.suggested_filename, Path(started.value.path()).read_bytes()


def fetch(request):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return response.read()
