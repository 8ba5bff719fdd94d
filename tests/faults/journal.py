"""The workload, and the journal outside Tenure to which it sends its token and the time."""

import contextlib
import socketserver
import sys
import threading
import time

from harness import free_port

# The time is read by the workload itself, so a line proves that it was running at that moment.
# With CRASHES set, that many of a copy's runs fail after a second. A file's length keeps the
# count, which takes no room on a full disk.
WORKLOAD = """
import _socket, os, sys, time
journal = _socket.socket()
journal.connect(("127.0.0.1", int(sys.argv[1])))
me = os.environ["TENURE_SANDBOX_ID"] + " " + os.environ["TENURE_FENCING_TOKEN"]
until = float("inf")
if "CRASHES" in os.environ:
    with open("runs", "a") as runs:
        if runs.tell() < int(os.environ["CRASHES"]):
            until = time.monotonic() + 1
        runs.truncate(runs.tell() + 1)
while time.monotonic() < until:
    journal.sendall(f"{me} {time.monotonic()}\\n".encode())
    time.sleep(0.04)
sys.exit(7)
"""


class Reader(socketserver.StreamRequestHandler):
    def handle(self):
        history = self.server.history
        with history.lock:
            process = self.server.workloads = self.server.workloads + 1
        with contextlib.suppress(OSError):
            for line in self.rfile:
                sandbox, token, at = line.decode().split()
                history.record("beat", sandbox=sandbox, token=int(token), process=process,
                               at=float(at), heard=time.monotonic())
        history.record("end", process=process, at=time.monotonic())


class Journal(socketserver.ThreadingTCPServer):
    """Each workload keeps one connection, so a closed one is a death and a quiet one a freeze."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, history):
        super().__init__(("127.0.0.1", free_port()), Reader)
        self.history = history
        self.workloads = 0
        self.workload = [sys.executable, "-ISc", WORKLOAD, str(self.server_address[1])]
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()
