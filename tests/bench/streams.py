"""Files and keystrokes through a stream, each beside the same through two chained socat relays."""

import contextlib
import os
import socket
import socketserver
import statistics
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from figures import Bars, Figure, errors
from harness import free_port, wait_for
from harness.sandbox import Sandbox
from harness.sockets import MIB, Wire, head
from harness.websocket import open_exec
from rig import MB, Rig, memory_mb

WIDE_BUFFER = "-b131072"


def chain(rig, port, *flags):
    """Two relays in front of that port. Gives the first one's."""
    for _ in range(2):
        behind, port = port, free_port()
        rig.processes.start("/usr/bin/socat", *flags, "-t600",
                            f"TCP-LISTEN:{port},bind=127.0.0.1,fork,reuseaddr,nodelay",
                            f"TCP:127.0.0.1:{behind},nodelay")
        wait_for(lambda: socket.create_connection(("127.0.0.1", port)).close() is None)
    return port


class FarEnd(socketserver.BaseRequestHandler):
    """Does what a sandbox would: writes what comes to a file, or sends one."""

    def handle(self):
        order = self.request.recv(2, socket.MSG_WAITALL)
        if order[:1] == b"<":
            with open(self.server.source, "rb") as file:
                self.request.sendfile(file)
        elif order:
            with open(f"{self.server.source}.{order[1]}", "wb", buffering=0) as file:
                drain(self.request, file.write)


def drain(connection, take=len):
    room, total = memoryview(bytearray(MIB)), 0
    while got := connection.recv_into(room):
        total += take(room[:got])
    return total


class Relayed:
    def __init__(self, rig, source, *flags):
        server = rig.enter_context(socketserver.ThreadingTCPServer(("127.0.0.1", 0), FarEnd))
        server.source = self.source = source
        threading.Thread(target=server.serve_forever, daemon=True).start()
        rig.callback(server.shutdown)
        self.address = "127.0.0.1", chain(rig, server.server_address[1], *flags)

    def put(self, lane=0):
        with socket.create_connection(self.address) as relay, open(self.source, "rb") as file:
            relay.sendall(b">%c" % lane)
            relay.sendfile(file)
            relay.shutdown(socket.SHUT_WR)
            drain(relay)
        assert os.path.getsize(f"{self.source}.{lane}") == os.path.getsize(self.source)

    def get(self, lane=0):
        with socket.create_connection(self.address) as relay:
            relay.sendall(b"<%c" % lane)
            assert drain(relay) == os.path.getsize(self.source)

    def clear(self, lane=0):
        os.unlink(f"{self.source}.{lane}")


class Streamed:
    def __init__(self, box, source):
        self.box, self.source = box, source
        self.url = f"{box.controller.url}{box.path}/fs?path="
        self.curl("-T", source, f"{self.url}source")

    def curl(self, *words):
        subprocess.run(["curl", "-fsS", "--noproxy", "*", "-o", "/dev/null", *words], check=True)

    def put(self, lane=0):
        self.curl("-T", self.source, f"{self.url}copy.{lane}")

    def get(self, lane=0):
        self.curl(f"{self.url}source")

    def clear(self, lane=0):
        self.curl("-X", "DELETE", f"{self.url}copy.{lane}")


def make_source(rig, mb):
    path = rig.directory / "source"
    with open(path, "wb") as file:
        for _ in range(mb):
            file.write(os.urandom(int(MB)))
    return path


def timed(function):
    began = time.perf_counter()
    function()
    return time.perf_counter() - began


def rates(paths, mb, rounds):
    """The paths take turns, so that a slow spell of the machine falls on all."""
    seconds = {(name, way): [] for name in paths for way in ("in", "out")}
    for _ in range(rounds):
        for name, path in paths.items():
            os.sync()
            seconds[name, "in"].append(timed(path.put))
            path.clear()
            seconds[name, "out"].append(timed(path.get))
    found = {key: mb / statistics.median(times) for key, times in seconds.items()}
    for way in "in", "out":
        yield Figure(f"{mb:,} MB {way}: Tenure / socat", found["Tenure", way] / found["socat", way],
                     "x", ">= 0.5")
        yield from (Figure(f"  {name}", found[name, way], "MB/s") for name in paths)
    yield Bars("MB a second", {f"{name}, {way}": rate for (name, way), rate in found.items()})


@contextlib.contextmanager
def growth(processes):
    """Afterwards the dict has how far each one's resident size rose above where it began."""
    for process in processes.values():
        Path(f"/proc/{process.pid}/clear_refs").write_text("5")
    found = {name: memory_mb(process.pid) for name, process in processes.items()}
    yield found
    found.update({name: memory_mb(process.pid, "VmHWM") - found[name]
                  for name, process in processes.items()})


@contextlib.contextmanager
def transfers(path, count):
    """Half go in and half come out, again and again. Gives a list with an item for each made."""
    done, made = threading.Event(), []

    def repeat(lane):
        while not done.is_set():
            made.append((path.get if lane % 2 else path.put)(lane))
        if lane % 2 == 0:
            path.clear(lane)

    with ThreadPoolExecutor(count) as pool:
        lanes = [pool.submit(repeat, lane) for lane in range(count)]
        try:
            yield made
        finally:
            done.set()
        for lane in lanes:
            lane.result()


def echo_ms(send, receive, samples):
    return statistics.median(timed(lambda: (send(), receive())) * 1000 for _ in range(samples))


def keystrokes(rig, box, samples):
    with open_exec(box, "stty raw -echo; echo set; exec cat", tty=True) as terminal:
        terminal.read_until(b"set\n")
        ours = echo_ms(lambda: terminal.type(b"x"), lambda: terminal.read_until(b"x"), samples)
    port = free_port()
    rig.processes.start("/usr/bin/socat", f"TCP-LISTEN:{port},bind=127.0.0.1,fork,nodelay",
                        "EXEC:cat,pty,rawer")
    wait_for(lambda: socket.create_connection(("127.0.0.1", port)).close() is None)
    with socket.create_connection(("127.0.0.1", chain(rig, port))) as relay:
        relay.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        theirs = echo_ms(lambda: relay.send(b"x"), lambda: relay.recv(1), samples)
    yield Figure("a keystroke's echo, p50", ours, "ms", "< 2")
    yield Figure("  socat", theirs, "ms")


def renewals_beside(rig, controller, paths, hosts, count, seconds):
    fleet, p99_ms, details = rig.fleet(controller, hosts), {}, []
    for name, path in paths.items():
        os.sync()
        with transfers(path, count) as made:
            fleet.settled_report()
            time.sleep(seconds)
            renewals, finished = fleet.settled_report()["renewals"], len(made)
        p99_ms[name] = renewals["p99_ms"]
        details += [Figure(f"  {name}", p99_ms[name], "ms", note=f"{finished} transfers finished"),
                    errors(f"  renewals that failed beside {name}", renewals)]
    yield Figure(f"renewal p99 at {hosts:,} hosts, beside {count} transfers: Tenure / socat",
                 p99_ms["Tenure"] / p99_ms["socat"], "x", "<= 2")
    yield from details


def measure(mb, rounds, samples, hosts, count, seconds):
    with Rig() as rig:
        controller = rig.controller()
        agent = rig.agent(controller, "real")
        box, source = Sandbox(controller), make_source(rig, mb)
        yield from keystrokes(rig, box, samples)

        with growth({"controller": controller, "agent": agent}) as grown:
            paths = {"Tenure": Streamed(box, source), "socat": Relayed(rig, source)}
            with Wire(controller, head("GET", f"{box.path}/fs?path=source")) as stalled:
                wide = {"socat, 128 KiB buffers": Relayed(rig, source, WIDE_BUFFER)}
                yield from rates({**paths, **wide}, mb, rounds)
                assert stalled.recv(12) == b"HTTP/1.1 200" and controller.metric("tenure_streams")
        for name, more in grown.items():
            yield Figure(f"{name}'s memory meanwhile, a reader stalled", more, "MB more", "< 20")
        yield from renewals_beside(rig, controller, paths, hosts, count, seconds)
