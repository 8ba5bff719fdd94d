"""What Tenure adds to the restore of a microVM. Needs `make microvm`."""

import json
import re
import socket
import statistics
import struct
import subprocess
import time

from figures import Bars, Figure
from harness import BUILD
from rig import Rig
from sandboxes import create, remove, sample_ms, spread

TEMPLATES = BUILD / "templates"
COMMAND = "true"

# Of src/microvm/wire/frame.h: channel, kind, number, length.
FRAME_HEADER = struct.Struct("<IHHI")
FRAME_OPEN, FRAME_REQUEST, FRAME_DATA, FRAME_EXIT = 2, 3, 4, 6


def run_in_guest(link, command):
    """The least that has the guest run a shell line: it is given no clock, seed or variables."""
    request = command.encode() + b"\0"
    link.sendall(FRAME_HEADER.pack(1, FRAME_OPEN, 0, 0)
                 + FRAME_HEADER.pack(1, FRAME_REQUEST, 0, len(request)) + request)
    link.settimeout(60)
    with link.makefile("rb") as frames:
        kind = FRAME_DATA
        while kind == FRAME_DATA:
            _, kind, number, length = FRAME_HEADER.unpack(frames.read(FRAME_HEADER.size))
            assert length == 0, "the command printed something"
    assert (kind, number) == (FRAME_EXIT, 0)


def qemu_restore(settings, command=None):
    """Seconds until qemu runs the guest, or until that has run the command. The hardware is that
    of src/microvm/host/machine.c."""
    accelerator, memory_mb, cpus = (settings[f"MICROVM_{name}"]
                                    for name in ("ACCEL", "MEMORY_MB", "CPUS"))
    snapshot = TEMPLATES / f"microvm/{accelerator}-{memory_mb}mb-{cpus}cpu"
    cable, far_end = socket.socketpair()
    link, guest_end = socket.socketpair()
    with open(snapshot / "devices") as devices, cable, far_end, link, guest_end:
        started = time.monotonic()
        with subprocess.Popen(
                ["qemu-system-x86_64", "-nodefaults", "-no-user-config", "-display", "none",
                 "-machine", "microvm,memory-backend=ram", "-accel", accelerator, "-m", memory_mb,
                 "-smp", cpus, "-cpu", "qemu64,+arat",
                 "-device", "virtio-serial-device,max_ports=2",
                 "-device", "virtserialport,chardev=link,nr=1",
                 "-chardev", f"socket,id=link,fd={guest_end.fileno()}",
                 "-device", "virtio-net-device,netdev=net,status=off",
                 "-netdev", f"socket,id=net,fd={cable.fileno()}",
                 "-object", f"memory-backend-file,id=ram,size={memory_mb}M,mem-path=memory,"
                 "share=off",
                 "-serial", "null", "-incoming", "defer", "-qmp", "stdio"],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=snapshot,
                pass_fds=[devices.fileno(), cable.fileno(), guest_end.fileno()]) as qemu:
            def execute(command, until='"return"', **arguments):
                print(json.dumps({"execute": command, "arguments": arguments}), file=qemu.stdin,
                      flush=True)
                assert any(until in line for line in qemu.stdout), f"qemu failed at {command}"

            try:
                execute("qmp_capabilities")
                execute("migrate-set-capabilities", capabilities=[
                    {"capability": name, "state": True} for name in ("x-ignore-shared", "events")])
                execute("migrate-incoming", until='"completed"', uri=f"fd:{devices.fileno()}")
                execute("cont", until='"RESUME"')
                if command:
                    run_in_guest(link, command)
                return time.monotonic() - started
            finally:
                qemu.kill()


def restore(samples):
    if not (TEMPLATES / "microvm.conf").exists():
        yield Figure("create to running / bare restore", None, note="run make microvm first")
        return
    settings = dict(re.findall(r"^env = (\w+)=(.*)", (TEMPLATES / "microvm.conf").read_text(),
                               re.MULTILINE))
    with Rig() as rig:
        controller = rig.controller()
        rig.agent(controller, "host", "--templates", TEMPLATES)

        def through_tenure(command=None):
            started = time.monotonic()
            sandbox = create(controller, template="microvm",
                             memory_mb=int(settings["MICROVM_MEMORY_MB"]))
            if command:
                answer = controller.post(f"/v1/sandboxes/{sandbox}/exec", {"cmd": command})
                assert answer.expect()["exit_code"] == 0
            seconds = time.monotonic() - started
            remove(controller, sandbox)
            return seconds

        ways = {"bare qemu, until it resumes": lambda: qemu_restore(settings),
                "Tenure, create to running": through_tenure,
                "bare qemu, until a command's answer": lambda: qemu_restore(settings, COMMAND),
                "Tenure, create to a command's answer": lambda: through_tenure(COMMAND)}
        times_ms = {name: [] for name in ways}
        for _ in range(samples):  # In turns, so that a busy spell slows all alike.
            for name, way in ways.items():
                times_ms[name] += sample_ms(1, way)
    for name, found in times_ms.items():
        yield from spread(name, found)
    medians = {name: statistics.median(found) for name, found in times_ms.items()}
    bare, ours, bare_answer, our_answer = medians.values()
    yield Figure("Tenure / bare qemu, to running", ours / bare, "x", "<= 2")
    yield Figure("Tenure / bare qemu, to a command's answer", our_answer / bare_answer, "x",
                 "<= 1.2")
    yield Bars(f"Restoring a microVM ({settings['MICROVM_ACCEL']}), p50, ms", medians)
