"""A wall clock of its own for a program. See wall_clock.c."""

import os
import shutil
import struct
import tempfile
from pathlib import Path

from harness import BUILD

LIBRARY = "tests/faults/wall_clock.so"


class Clock:
    """Add `env` to a program's environment."""

    def __init__(self):
        # Where all can read it, because PostgreSQL runs as another user when we are root.
        self.directory = Path(tempfile.mkdtemp(prefix="tenure-test-clock-"))
        self.offset = open(self.directory / "offset", "wb")
        self.set(0)
        self.env = {
            "LD_PRELOAD": shutil.copy(BUILD / LIBRARY, self.directory),
            "TEST_CLOCK_OFFSET": self.offset.name,
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}
        for path in [self.directory, *self.directory.iterdir()]:
            path.chmod(0o755)

    def set(self, offset_s):
        os.pwrite(self.offset.fileno(), struct.pack("q", offset_s), 0)

    def close(self):
        self.offset.close()
        shutil.rmtree(self.directory)
