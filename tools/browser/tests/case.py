"""One site and one browser for all the tests, and a fresh tab and container for each."""

import atexit
import json
import time
import unittest
import urllib.request
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from urllib.parse import quote

from apus_tools.endpoint import SwiftEndpoint
from apus_tools.moving.client import Client
from apus_tools.moving.s3 import S3

from .. import driver, site
from ..site import ADMIN, OWNER


def until_exit(manager):
    stack = ExitStack()
    resource = stack.enter_context(manager)
    # Only now, so that it ends before Python removes the temporary folders that it has made.
    atexit.register(stack.close)
    return resource


@cache
def browser():
    return until_exit(driver.running())


@cache
def shared_site():
    return until_exit(site.running())


class ConsoleCase(unittest.TestCase):
    def start_site(self):
        return shared_site()

    def setUp(self):
        self.site = self.start_site()
        self.origin, self.port = self.site.origin, self.site.server.port
        self.swift, self.s3 = SwiftEndpoint(self.port), S3(self.port, *OWNER)
        self.container = self._testMethodName.removeprefix("test_").replace("_", "-")[:50]
        self.send("PUT", "")
        self.context = self.enterContext(driver.passing_context(browser()))
        self.faults = []
        self.page = self.new_tab()

    def tearDown(self):
        self.assertEqual(self.faults, [])

    def new_tab(self):
        page = self.context.new_page()
        page.on("pageerror", lambda error: self.faults.append(f"{error.message}\n{error.stack}"))
        page.on("request", lambda it: it.url.startswith(self.origin) or self.faults.append(it.url))
        page.on("console", lambda it: "Content Security Policy" in it.text and self.faults.append(it.text))
        return page

    def open(self, fragment=None, who=OWNER, page=None):
        fragment = f"files?container={self.container}" if fragment is None else fragment
        page = page or self.page
        page.goto(f"{self.origin}/_apus/console/#{fragment}")
        driver.sign_in(page, *who)
        page.locator(".frame").wait_for()
        return page

    def path(self, name):
        return f"{self.swift.root}/{quote(self.container)}/{quote(name)}"

    def send(self, method, name, body=b"", headers=None):
        return self.swift.call(method, self.path(name), body, self.swift.headers | (headers or {}))

    def ask(self, method, name, headers=None):
        """The answer, whatever its status."""
        return Client.sign_in(self.port).call(method, f"/{self.container}/{name}".rstrip("/"), headers)

    def read(self, name):
        return self.ask("GET", name).body

    def admin(self, method, route, body=None):
        client = Client.sign_in(self.port, *ADMIN)
        answer = Client(self.port, token=client.token).call(
            method, f"/_apus/v1/{route}", body=json.dumps(body or {}).encode()
        )
        self.assertEqual(answer.status, 200, answer.body)
        return answer.json()

    def new_user(self, name, groups=(".admin",)):
        return name, self.admin("POST", "users", {"name": name, "groups": groups})["key"]

    def downloaded(self, start):
        with self.page.expect_download() as started:
            start()
        return started.value.suggested_filename, Path(started.value.path()).read_bytes()

    def eventually(self, condition):
        deadline = time.monotonic() + driver.PATIENCE_MILLISECONDS / 1000
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            self.page.wait_for_timeout(100)


def fetch(request):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return response.read()
