"""The end-to-end fixtures, and an agent that has the microvm template."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from e2e.conftest import *  # noqa: F401, F403
from harness import BUILD
from tenure import Client, Sandbox

SOURCES = Path(__file__).resolve().parents[2] / "src/microvm"

# Has the guest's kernel record each ioctl on its random device with the start of the seed that it
# brings, each reseed of its generator, and each program that it starts. Then boots as usual.
TRACING_INIT = """#!/bin/busybox sh
set -e
/bin/busybox mkdir /tracing
/bin/busybox mount -t tracefs tracefs /tracing
echo 'p:ioctl random_ioctl request=$arg2:x32 seed=+u8($arg3):x64' >> /tracing/kprobe_events
echo 'p:reseed crng_reseed' >> /tracing/kprobe_events
echo 1 > /tracing/events/kprobes/enable
echo 1 > /tracing/events/sched/sched_process_exec/enable
exec /bin/busybox sh /usual-init
"""


@pytest.fixture
def host(steady, start_agent):
    return start_agent(steady, templates=BUILD / "templates")


@pytest.fixture
def create(steady, host):
    """create(**request) gives a running guest."""
    return lambda **request: Sandbox.create("microvm", client=Client(steady.url), **request)


@pytest.fixture
def traced_templates(tmp_path):
    """A copy of the template whose guests, from the same programs, keep /tracing/trace."""
    files, templates, work = tmp_path / "files", tmp_path / "templates", BUILD / "microvm"
    files.mkdir()
    (files / "init").write_text(TRACING_INIT)
    shutil.copy(SOURCES / "guest/init.sh", files / "usual-init")
    with open(tmp_path / "initrd", "wb") as initrd:
        subprocess.run([SOURCES / "make-initrd.sh", work / "microvm-guest", work / "modules",
                        files], stdout=initrd, check=True)

    (templates / "microvm").mkdir(parents=True)
    program = shutil.copy(BUILD / "templates/microvm/microvm-host", templates / "microvm")
    conf = Path(shutil.copy(BUILD / "templates/microvm.conf", templates))
    settings = dict(re.findall(r"^env = (\w+)=(.*)", conf.read_text(), re.M))
    snapshot = "{MICROVM_ACCEL}-{MICROVM_MEMORY_MB}mb-{MICROVM_CPUS}cpu".format(**settings)
    subprocess.run([SOURCES / "make-snapshot.sh", program, work / "vmlinuz", tmp_path / "initrd",
                    templates / "microvm" / snapshot], env={**os.environ, **settings}, check=True)
    return templates
