import contextlib
import io
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from apus_tools import suites


class Judging(unittest.TestCase):
    def judge(self, results, exceptions="", whole=True):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "swift.txt").write_text("# A note\n[group]\nsuite.a\n\nsuite.b\n")
        (folder / "exceptions.toml").write_text(f"[swift]\n{exceptions}")
        with mock.patch.object(suites, "EXPECTED", folder), contextlib.redirect_stdout(io.StringIO()):
            return suites.judge("swift", results, whole=whole)

    def test_only_what_swift_passes_counts(self):
        self.assertTrue(self.judge({"suite.a": True, "suite.b": True, "suite.c": False}))
        self.assertFalse(self.judge({"suite.a": True, "suite.b": False, "suite.c": True}))

    def test_a_test_that_never_ran_fails_a_whole_run(self):
        self.assertFalse(self.judge({"suite.a": True}))
        self.assertTrue(self.judge({"suite.a": True}, whole=False))

    def test_a_selection_of_nothing_fails(self):
        self.assertFalse(self.judge({}, whole=False))

    def test_an_exception_excuses_its_own_test_only(self):
        self.assertTrue(self.judge({"suite.a": True, "suite.b": False}, '"suite.b" = "Internals."'))
        self.assertFalse(self.judge({"suite.a": False, "suite.b": False}, '"suite.b" = "Internals."'))

    def test_an_exception_needs_a_reason_and_a_known_test(self):
        with self.assertRaisesRegex(SystemExit, "suite.b needs a reason"):
            self.judge({}, '"suite.b" = " "')
        with self.assertRaisesRegex(SystemExit, "suite.z is not a test"):
            self.judge({}, '"suite.z" = "Internals."')
