"""The disk under the stores, at its own speed."""

import mmap
import os
import time

from ..apus import scratch_folder

BLOCK_BYTES = 8 << 20
FILE_BYTES_MAX = 4 << 30


def sequential_speed(seconds: int) -> tuple[float, float]:
    """Bytes a second of one direct stream of incompressible data: written and flushed, then read."""
    # An anonymous mapping is aligned as direct I/O requires.
    with scratch_folder() as folder, mmap.mmap(-1, BLOCK_BYTES) as block:
        block.write(os.urandom(BLOCK_BYTES))
        descriptor = os.open(folder / "stream", os.O_RDWR | os.O_CREAT | os.O_DIRECT)
        with open(descriptor, "r+b", buffering=0) as file:
            started = time.monotonic()
            while time.monotonic() - started < seconds and file.tell() < FILE_BYTES_MAX:
                file.write(block)
            os.fdatasync(file)
            written, length = time.monotonic(), file.tell()
            file.seek(0)
            while file.readinto(block):
                pass
            return length / (written - started), length / (time.monotonic() - written)
