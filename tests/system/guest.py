"""A Debian machine under qemu's software emulation, with no network, driven by its guest agent."""

import base64
import json
import os
import shlex
import shutil
import socket
import subprocess

from harness import BUILD, Process, wait_for

IMAGES = BUILD / "system"


class Guest(Process):
    """`files` appear in /mnt. Whatever the guest writes is dropped when it stops."""

    def __init__(self, directory, files):
        payload = directory / "payload"
        payload.mkdir()
        for file in files:
            shutil.copy(file, payload)
        mke2fs = shutil.which("mke2fs", path=os.environ["PATH"] + ":/usr/sbin")
        subprocess.run([mke2fs, "-q", "-t", "ext4", "-d", payload, f"{payload}.img", "64M"],
                       check=True)

        self.channel, theirs = socket.socketpair()
        self.channel.settimeout(600)
        self.replies = self.channel.makefile("rb")
        super().__init__(directory, [
            "qemu-system-x86_64", "-accel", "tcg", "-m", "2048", "-smp", "2", "-nic", "none",
            "-display", "none", "-serial", "stdio", "-monitor", "none",
            "-kernel", IMAGES / "vmlinuz", "-initrd", IMAGES / "initrd.img",
            "-append", "root=/dev/vda rw console=ttyS0 systemd.default_timeout_start_sec=600",
            "-drive", f"file={IMAGES}/disk.img,format=raw,if=virtio,snapshot=on",
            "-drive", f"file={payload}.img,format=raw,if=virtio",
            "-chardev", f"socket,id=agent,fd={theirs.fileno()}", "-device", "virtio-serial",
            "-device", "virtserialport,chardev=agent,name=org.qemu.guest_agent.0",
        ], pass_fds=[theirs.fileno()])
        with theirs:
            self.start()
        self.boots = 0

    def wait_booted(self):
        self.boots += 1
        wait_for(lambda: self.log().count("] Linux version ") == self.boots, timeout=600)
        # qemu holds a request back until the guest agent has opened its port.
        self.sh("systemctl is-system-running --wait || true; mount /dev/vdb /mnt")

    def reboot(self):
        self.sh("systemd-run --on-active=1 --timer-property=AccuracySec=1s systemctl reboot")
        self.wait_booted()

    def ask(self, command, **arguments):
        self.channel.sendall(json.dumps({"execute": command, "arguments": arguments}).encode())
        return json.loads(self.replies.readline())["return"]

    def attempt(self, script):
        """Runs shell lines as root. Gives the exit status, and what they wrote to either stream."""
        pid = self.ask("guest-exec", path="/bin/sh", arg=["-ec", f"exec 2>&1\n{script}"],
                       **{"capture-output": True})["pid"]

        def ended():
            status = self.ask("guest-exec-status", pid=pid)
            return status["exited"] and status

        status = wait_for(ended, script, timeout=600, every=0.2)
        return status.get("exitcode", -1), base64.b64decode(status.get("out-data", "")).decode()

    def sh(self, script):
        status, output = self.attempt(script)
        assert status == 0, f"{script}\n{output}"
        return output.strip()

    def succeeds(self, script):
        return self.attempt(script)[0] == 0

    def api(self, path, body=None, method=None):
        """A call on the guest's controller, as its admin."""
        data = "" if body is None else f"-d {shlex.quote(json.dumps(body))}"
        reply = self.sh(f"""curl -sS --fail-with-body {data} {f'-X {method}' if method else ''} \\
            -H "Authorization: Bearer $(cat /etc/tenure/admin.token)" \\
            http://127.0.0.1:7420{path}""")
        return json.loads(reply) if reply else None
