import tempfile
import unittest
from pathlib import Path
from unittest import mock

from apus_tools.loop_disk import LoopDisk


class GuardTest(unittest.TestCase):
    def test_a_folder_that_is_not_the_loop_devices_mount_point_is_never_shut_down(self):
        with tempfile.TemporaryDirectory() as name, mock.patch("apus_tools.loop_disk.output_of") as run:
            folder = Path(name)
            disk = LoopDisk(folder / "image", folder / "device", folder)
            disk.device.touch()
            for looks_mounted in (False, True):
                with (
                    mock.patch.object(Path, "is_mount", return_value=looks_mounted),
                    mock.patch.object(Path, "is_block_device", return_value=True),
                    self.assertRaisesRegex(SystemExit, "was not shut down"),
                ):
                    disk.cut_power()
            run.assert_not_called()
