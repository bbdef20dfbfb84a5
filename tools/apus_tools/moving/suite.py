"""Swift's functional tests with auth version 3."""

import re
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from .. import PEERS_HOME, conformance, install
from ..peers import keystone
from . import rig

# The tests that need Keystone, or that it changes. None of them may be skipped.
KEYSTONE_TESTS = re.compile(r"test_access_control|NonDefaultDomain|ContainerACLs|ServiceToken")
SETTINGS = """\
policies = [{ name = "gold", default = true }, { name = "silver" }]
[swift]
allow_open_expired = true
storage_domains = ["example.net"]
"""


def config(url: str) -> str:
    lines = [
        "[func_test]",
        "auth_version = 3",
        f"auth_uri = {url}/",
        "service_prefix = SERVICE",
        "collate = C",
    ]
    for number, user in enumerate(keystone.USERS, 1):
        keys = [
            f"{key}{number if number > 1 else ''}" for key in ("username", "password", "account", "domain")
        ]
        lines += [f"{key} = {value}" for key, value in zip(keys, user, strict=False)]
    return "\n".join([*lines, "storage_domain = example.net", ""])


def run(binary: Path, pattern: str) -> bool:
    install.swift()
    requirements = [f"swift=={install.SWIFT_VERSION}", *install.SWIFT_CLIENTS, "python-keystoneclient==6.0.0"]
    python = install.python_environment("swift-keystone", *requirements) / "python"
    folder = Path(tempfile.mkdtemp(prefix="keystone-suite-", dir=PEERS_HOME))
    with (
        rig.scratch() as home,
        keystone.running(home) as service,
        rig.node(binary, SETTINGS + keystone.SETTINGS, service.variables()) as node,
    ):
        service.list_store(node.port)
        arguments = [
            *conformance.SUITES["swift"],
            "-o",
            "python_files=test*.py",
            "-k",
            pattern,
            "--timeout=600",
        ]
        results = conformance.run_pytest(config(service.url), arguments, folder, python)

    cases = ElementTree.parse(folder / "report.xml").iter("testcase")
    skipped = {f"{it.get('classname')}.{it.get('name')}" for it in cases if it.find("skipped") is not None}
    own = {name for name in results if KEYSTONE_TESTS.search(name)}
    failed = {name for name, passed in results.items() if not passed} - (skipped - own)
    print(*sorted(failed), sep="\n")
    print(f"Keystone's tests: {len(own - failed)} of {len(own)} passed")
    print(f"All: {sum(results.values())} passed, {len(failed)} failed, {len(skipped - own)} skipped")
    print(f"The log is in {folder}")
    return bool(results) and not failed
