"""What make installs, and when. Stand-ins for dpkg-query, apt-get and sudo keep this machine as it
is; `make test-fresh` runs the real ones."""

import re
import shutil

import pytest

from harness import ROOT, run

OUTER_MAKE = {"MAKEFLAGS": "", "MAKELEVEL": "0"}
STAND_INS = {
    "dpkg-query": "echo installed gcc; echo config-files libpq-dev; exit 1",
    "apt-get": 'echo "ran apt-get $*"',
    "id": "echo $STAND_IN_UID",
}


@pytest.fixture
def bare_make(tmp_path):
    """Runs make where there is no pkg-config, and dpkg has only gcc."""
    tools = tmp_path / "bin"
    tools.mkdir()
    for name in ["make", "sh", "env", "grep", "nproc", "find", "awk", "true", "mkdir", "sed"]:
        (tools / name).symlink_to(shutil.which(name))

    def make(*goals, uid=0, **stand_ins):
        for name, body in {**STAND_INS, **stand_ins}.items():
            (tools / name).write_text(f"#!/bin/sh\n{body}\n")
            (tools / name).chmod(0o755)
        return run(tools / "make", "-j8", f"BUILD={tmp_path}/build", *goals, cwd=ROOT,
                   env={**OUTER_MAKE, "PATH": tools, "STAND_IN_UID": uid})
    return make


def test_plain_make_names_what_is_missing_and_installs_nothing(bare_make):
    done = bare_make()
    assert done.returncode != 0
    missing = re.search(r"Missing Debian packages: (.*)", done.stderr)[1].split()
    assert "libpq-dev" in missing and "gcc" not in missing and "python3-pytest" not in missing
    assert done.stdout == ""


@pytest.mark.parametrize("goal, package", [
    ("run", "bubblewrap"), ("test", "python3-pytest"), ("lint", "clang-tidy"), ("deb", "debhelper"),
    ("test-vm", "debhelper"), ("test-fresh", "debhelper"), ("test-microvm", "cpio"),
])
def test_a_heavy_goal_says_what_it_installs_before_it_does_anything(bare_make, goal, package):
    done = bare_make(goal, **{"apt-get": STAND_INS["apt-get"] + "; exit 1"})
    said, update, install = done.stdout.splitlines()
    assert said.startswith("Installing missing Debian packages")
    assert update.endswith(" update")
    for line in said, install:
        assert {package, "libpq-dev"} <= set(line.split()) and "gcc" not in line.split()
    assert done.returncode != 0


def test_an_ordinary_user_installs_through_sudo(bare_make):
    done = bare_make("run", uid=1000, sudo='echo "ran sudo $*"')
    assert re.search(r"^ran sudo .*apt-get .* install .*libpq-dev", done.stdout, re.M)
    assert "ran apt-get" not in done.stdout


@pytest.mark.parametrize("stand_ins", [{}, {"sudo": "exit 1"}], ids=["absent", "refusing"])
def test_without_sudo_the_command_for_root_is_printed(bare_make, stand_ins):
    done = bare_make("run", uid=1000, **stand_ins)
    assert done.returncode != 0 and "ran apt-get" not in done.stdout
    assert done.stderr.startswith("Missing Debian packages") and "not found" not in done.stderr
    assert re.search(r"as root.*\n +apt-get update && apt-get install .*libpq-dev", done.stderr)
