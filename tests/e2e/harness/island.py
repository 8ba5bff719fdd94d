"""A host and the world beyond it, in namespaces of the test's own, with no way to any real network.

    the host: HOST, with a resolver on its loopback  <-->  beyond: PUBLIC, and each of PRIVATE

Both sides answer on PORT at every address, by TCP and UDP, with their name. Run as a program, this
file is one side's servers.
"""

import os
import select
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

HOST, ROUTER, PUBLIC, PORT = "198.51.100.1", "198.51.100.2", "203.0.113.7", 8000
PRIVATE = ["10.1.2.3", "100.64.0.9", "169.254.9.9", "172.16.0.9", "192.168.0.9"]
RESOLVER = "127.0.0.53"
IP_PKTINFO = 8
IS_ROOT = os.geteuid() == 0
NOBODY = 65534

# An agent that is not root needs these two devices as udev makes them, which a container's are not.
DEVICES = """
mount -t tmpfs -o mode=755 devices devices
mknod -m 666 devices/fuse c 10 229; mount --bind devices/fuse /dev/fuse
mknod -m 666 devices/tun c 10 200; mount --bind devices/tun /dev/net/tun
"""


class Island:
    def __init__(self, processes, cleanup):
        from .waiting import wait_for

        self.processes = processes
        self.directory = Path(tempfile.mkdtemp(prefix="tenure-island-")).resolve()
        cleanup.callback(shutil.rmtree, self.directory)
        self.directory.chmod(0o755)
        self.templates = self.directory / "templates"
        self.templates.mkdir()
        (self.directory / "devices").mkdir()
        (self.directory / "resolv.conf").write_text(f"nameserver {RESOLVER}\n")

        serve = [sys.executable, "-IS", __file__]
        host = processes.start("unshare", "--net", "--mount",
                               *([] if IS_ROOT else ["--map-root-user"]), *serve, "host")
        wait_for(lambda: "serving" in host.log())
        self.enter = self.entrance(host.pid)
        beyond = processes.start(*self.enter, "unshare", "--net", *serve, "beyond")
        wait_for(lambda: "serving" in beyond.log())
        self.shell(f"""
            cd {self.directory}; mount --bind resolv.conf /etc/resolv.conf
            {DEVICES if IS_ROOT else ""}
            ip link add out type veth peer name in netns {beyond.pid}
            ip address add {HOST}/24 dev out; ip link set out up; ip route add default via {ROUTER}
            nsenter -t {beyond.pid} -n sh -ec '
                ip address add {ROUTER}/24 dev in; ip link set in up
                for each in {PUBLIC} {" ".join(PRIVATE)}; do ip address add $each dev lo; done'""")
        self.bridged = set()

    @staticmethod
    def entrance(pid):
        return ["nsenter", "-t", str(pid), "--net", "--mount",
                *([] if IS_ROOT else ["--user", "--preserve-credentials"])]

    def shell(self, lines):
        """Runs them on the host, as its root."""
        return subprocess.check_output([*self.enter, "sh", "-ec", f"PATH=$PATH:/sbin; {lines}"],
                                       text=True, timeout=60)

    def bridge(self, port):
        """Puts a port of the real loopback on the host's, for the agent to find its controller."""
        if port in self.bridged:
            return
        self.bridged.add(port)
        path = self.directory / f"port-{port}"
        for ends in ([], f"UNIX-LISTEN:{path},fork", f"TCP:127.0.0.1:{port},nodelay"), \
                (self.enter, f"TCP-LISTEN:{port},bind=127.0.0.1,fork,nodelay", f"UNIX:{path}"):
            self.processes.start(*ends[0], "socat", "-d", "-d", *ends[1:]).wait_log("listening")

    def serve_disks(self):
        """As tenure-disks.socket does, with the rights that its service has."""
        from .process import BUILD

        path = self.directory / "disks"
        self.processes.start("systemd-socket-activate", "--seqpacket", "--accept", "--inetd",
                             "--listen", path, "setpriv", "--no-new-privs",
                             "--bounding-set=-all,+sys_admin,+dac_override", BUILD / "tenure-shim",
                             "--disk", cwd=self.directory).wait_log("Listening")
        os.chown(path, NOBODY, NOBODY)

    def agent(self, controller, *flags, unprivileged=False, **options):
        """An eligible Agent on the host, with self.templates."""
        from .agent import Agent

        self.bridge(controller.port)
        agent = Agent(self.processes.directory, controller.url, "a", *flags,
                      unprivileged=unprivileged, templates=self.templates, **options)
        user, agent.options = agent.options, {}
        if user:
            become = ["setpriv", f"--reuid={user['user']}", f"--regid={user['group']}",
                      "--clear-groups", "--no-new-privs", "--bounding-set=-all"]  # as its unit does
        else:
            become = [] if IS_ROOT else \
                ["unshare", f"--map-user={os.geteuid()}", f"--map-group={os.getegid()}"]
        agent.argv = [*self.enter, *become, *agent.argv]
        return self.processes.add(agent).start().wait_eligible(controller)


def resolve(query):
    """Every name has the address PUBLIC, and no other record."""
    question = query[12:query.index(0, 12) + 5]
    is_address = question.endswith(b"\0\1\0\1")
    record = b"\xc0\x0c\0\1\0\1\0\0\0\1\0\4" + socket.inet_aton(PUBLIC)
    return query[:2] + b"\x81\x80\0\1\0" + bytes([is_address]) + bytes(4) + question + \
        record * is_address


def serve(name):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    listener = socket.create_server(("", PORT))
    echo, resolver = (socket.socket(type=socket.SOCK_DGRAM) for _ in range(2))
    echo.bind(("", PORT))
    echo.setsockopt(socket.SOL_IP, IP_PKTINFO, 1)  # to answer from the address that was asked
    resolver.bind((RESOLVER, 53))
    print("serving", flush=True)
    while True:
        for ready in select.select([listener, echo, resolver], [], [])[0]:
            if ready is listener:
                with listener.accept()[0] as connection:
                    connection.sendall(name)
            else:
                data, asked_at, _, sender = ready.recvmsg(2048, 64)
                ready.sendmsg([name if ready is echo else resolve(data)], asked_at, 0, sender)


if __name__ == "__main__":
    serve(sys.argv[1].encode())
