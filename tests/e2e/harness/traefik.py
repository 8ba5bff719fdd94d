"""Traefik as the guide starts it, and steady requests through it."""

import collections
import http.client
import re
import shlex
import threading
import time

from .ports import free_port
from .process import ROOT, Process
from .waiting import wait_for


def guide():
    """The blocks of commands under "Run a service"."""
    section = (ROOT / "docs/services.md").read_text().partition("\n## Run a service\n")[2]
    return re.findall(r"```bash\n(.*?)```", section.partition("\n## ")[0], re.S)


class Traefik(Process):
    def __init__(self, directory, controller, *flags, query=""):
        self.address = f"127.0.0.1:{free_port()}"
        [line] = [block for block in guide() if block.startswith("traefik")]
        line = line.replace("\\\n", "").replace("http://127.0.0.1:7420", controller.url)
        line = line.replace("127.0.0.1:8000", self.address)
        argv = shlex.split(line.replace("format=traefik", f"format=traefik{query}"))
        super().__init__(directory, [*argv, *flags], env={"HOME": str(directory)}, cwd=directory)


class Visitors:
    """Each keeps a connection, and asks `rate` times a second. Nothing is tried twice."""

    def __init__(self, address, host, count=4, rate=25):
        self.failures, self.seconds = collections.Counter(), []
        self.stopped = threading.Event()
        self.threads = [threading.Thread(target=self.visit, args=[address, host, rate])
                        for _ in range(count)]

    def visit(self, address, host, rate):
        connection = http.client.HTTPConnection(address, timeout=10)
        due = time.monotonic()
        while not self.stopped.wait(due - time.monotonic()):
            began = time.monotonic()
            due = max(due + 1 / rate, began)
            try:
                connection.request("GET", "/", headers={"Host": host})
                reply = connection.getresponse()
                reply.read()
                if reply.status != 200:
                    self.failures[f"HTTP {reply.status}"] += 1
            except (OSError, http.client.HTTPException) as error:
                self.failures[type(error).__name__] += 1
                connection.close()
            self.seconds.append(time.monotonic() - began)
        connection.close()

    def wait_requests(self, count):
        until = len(self.seconds) + count
        wait_for(lambda: len(self.seconds) >= until, timeout=120)

    def __enter__(self):
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *details):
        self.stopped.set()
        for thread in self.threads:
            thread.join()
