"""What Tenure adds to the restore of a microVM. Needs `make microvm`."""

import json
import re
import socket
import statistics
import subprocess
import time

from figures import Bars, Figure
from harness import BUILD
from rig import Rig
from sandboxes import create, sample_ms, spread

TEMPLATES = BUILD / "templates"


def qemu_restore(settings):
    """Seconds until qemu runs the guest. The hardware is that of src/microvm/host/machine.c."""
    accelerator, memory_mb, cpus = (settings[f"MICROVM_{name}"]
                                    for name in ("ACCEL", "MEMORY_MB", "CPUS"))
    snapshot = TEMPLATES / f"microvm/{accelerator}-{memory_mb}mb-{cpus}cpu"
    cable, far_end = socket.socketpair()
    with open(snapshot / "devices") as devices, cable, far_end:
        started = time.monotonic()
        with subprocess.Popen(
                ["qemu-system-x86_64", "-nodefaults", "-no-user-config", "-display", "none",
                 "-machine", "microvm,memory-backend=ram", "-accel", accelerator, "-m", memory_mb,
                 "-smp", cpus, "-cpu", "qemu64,+arat",
                 "-device", "virtio-serial-device,max_ports=2",
                 "-device", "virtserialport,chardev=link,nr=1", "-chardev", "null,id=link",
                 "-device", "virtio-net-device,netdev=net,status=off",
                 "-netdev", f"socket,id=net,fd={cable.fileno()}",
                 "-object", f"memory-backend-file,id=ram,size={memory_mb}M,mem-path=memory,"
                 "share=off",
                 "-serial", "null", "-incoming", "defer", "-qmp", "stdio"],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=snapshot,
                pass_fds=[devices.fileno(), cable.fileno()]) as qemu:
            def execute(command, until='"return"', **arguments):
                print(json.dumps({"execute": command, "arguments": arguments}), file=qemu.stdin,
                      flush=True)
                assert any(until in line for line in qemu.stdout), f"qemu failed at {command}"

            execute("qmp_capabilities")
            execute("migrate-set-capabilities", capabilities=[
                {"capability": name, "state": True} for name in ("x-ignore-shared", "events")])
            execute("migrate-incoming", until='"completed"', uri=f"fd:{devices.fileno()}")
            execute("cont", until='"RESUME"')
            seconds = time.monotonic() - started
            qemu.kill()
    return seconds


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
                controller.post(f"/v1/sandboxes/{sandbox}/exec", {"cmd": command}).expect()
            seconds = time.monotonic() - started
            controller.delete(f"/v1/sandboxes/{sandbox}").expect(204)
            controller.wait_status(sandbox, "deleted")
            return seconds

        ways = {"bare qemu, until it resumes": lambda: qemu_restore(settings),
                "Tenure, create to running": through_tenure,
                "Tenure, create to a command's answer": lambda: through_tenure("true")}
        times_ms = {name: [] for name in ways}
        for _ in range(samples):  # In turns, so that a busy spell slows all alike.
            for name, way in ways.items():
                times_ms[name] += sample_ms(1, way)
    for name, found in times_ms.items():
        yield from spread(name, found)
    medians = {name: statistics.median(found) for name, found in times_ms.items()}
    bare, ours, _ = medians.values()
    yield Figure("Tenure / bare qemu", ours / bare, "x", "<= 2")
    yield Bars(f"Restoring a microVM ({settings['MICROVM_ACCEL']}), p50, ms", medians)
