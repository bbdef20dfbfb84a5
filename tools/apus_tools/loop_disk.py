"""An XFS file system in a file, whose power can be cut."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .process import fail, output_of

IMAGE_BYTES = 3 << 30


@dataclass(frozen=True)
class LoopDisk:
    image: Path
    device: Path
    folder: Path

    def mount(self) -> None:
        output_of("mount", "-t", "xfs", self.device, self.folder)
        try:
            os.listdir(self.folder)
        except OSError as error:
            fail(
                f"{self.folder} is still shut down ({error.strerror}), as when another mount namespace "
                "holds it. Run this while no tests or containers start."
            )

    def unmount(self) -> None:
        # A file system that was shut down answers no question about itself.
        if f"\n{self.device} " in Path("/proc/self/mounts").read_text():
            output_of("umount", self.device)

    def cut_power(self) -> None:
        """Stops the file system at once. It drops what it hasn't written, its log included."""
        # While the folder is open, it can't be unmounted between the check and the shutdown.
        held = os.open(self.folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            if not self.is_own_mount(held):
                fail(f"{self.folder} is not where {self.image} is mounted, so it was not shut down")
            output_of("xfs_io", "-x", "-c", "shutdown", self.folder)
        finally:
            os.close(held)

    def is_own_mount(self, folder_descriptor: int) -> bool:
        """A shutdown hits whichever file system holds the path, and that could be the machine's own."""
        backing_file = Path("/sys/block", self.device.name, "loop/backing_file")
        return (
            self.folder.is_mount()
            and self.device.is_block_device()
            and os.fstat(folder_descriptor).st_dev == self.device.stat().st_rdev
            and backing_file.exists()
            and backing_file.read_text().removesuffix("\n") == str(self.image.resolve())
        )


@contextmanager
def loop_disk(folder: Path) -> Iterator[LoopDisk]:
    """A new file system, mounted at `folder`, with its image beside that."""
    image = folder.with_suffix(".image")
    with open(image, "xb") as file:
        file.truncate(IMAGE_BYTES)
    output_of("mkfs.xfs", "-q", image)
    folder.mkdir()
    disk = LoopDisk(image, Path(output_of("losetup", "--find", "--show", image).strip()), folder)
    try:
        disk.mount()
        yield disk
    finally:
        disk.unmount()
        output_of("losetup", "--detach", disk.device)
