"""Following docs/backup.md to the letter."""

import re

from .postgres import PG_BIN
from .process import BUILD, ROOT, run
from .terminal import answering


def follow_manual(heading, directory, answer="", **variables):
    """Runs the first shell example under that heading, at a terminal where `answer` is typed.
    Gives its output."""
    page = (ROOT / "docs/backup.md").read_text()
    commands = re.search(rf"^#+ {heading}\n.*?```sh\n(.*?)```", page, re.M | re.S)[1]
    with answering(answer) as terminal:
        done = run("/bin/sh", "-ec", commands, cwd=directory, stdin=terminal,
                   env={"PATH": f"{BUILD}:{PG_BIN}:/usr/bin:/bin", **variables})
    assert done.returncode == 0, done.stderr
    return done.stdout
