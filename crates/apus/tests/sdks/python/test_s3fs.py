"""A round of usual work with fsspec's s3fs. The node's address is in AWS_ENDPOINT_URL."""

import os
import unittest

import s3fs
from s3fs.utils import FileExpired

MIB = 1 << 20


class Files(unittest.TestCase):
    def setUp(self):
        self.files = s3fs.S3FileSystem(default_block_size=5 * MIB)
        self.files.mkdir("fsspec")

    def tearDown(self):
        self.files.rm("fsspec", recursive=True)
        self.assertFalse(self.files.exists("fsspec"))

    def test_files_are_written_appended_to_moved_and_found(self):
        large = os.urandom(11 * MIB)
        with self.files.open("fsspec/a/large", "wb") as file:
            file.write(large)
        with self.files.open("fsspec/a/large", "ab") as file:
            file.write(b"more")
        self.files.touch("fsspec/a/b c/empty")
        self.files.setxattr("fsspec/a/b c/empty", bird="swift")
        self.files.mv("fsspec/a/large", "fsspec/moved/large")
        self.files.copy("fsspec/a/", "fsspec/moved/", recursive=True)
        self.files.rm("fsspec/a", recursive=True)
        self.assertEqual(self.files.find("fsspec"), ["fsspec/moved/b c/empty", "fsspec/moved/large"])
        self.assertEqual(self.files.getxattr("fsspec/moved/b c/empty", "bird"), "swift")
        self.assertTrue(self.files.cat("fsspec/moved/large") == large + b"more")

    def test_a_file_is_created_only_once(self):
        self.files.pipe("fsspec/once", b"first", mode="create")
        with self.assertRaises(FileExistsError):
            self.files.pipe("fsspec/once", b"second", mode="create")

    def test_a_reader_learns_that_its_file_has_changed(self):
        self.files.pipe("fsspec/changing", b"first")
        with self.files.open("fsspec/changing", cache_type="none") as file:
            self.assertEqual(file.read(1), b"f")
            self.files.pipe("fsspec/changing", b"other")
            with self.assertRaises(FileExpired):
                file.read(1)
