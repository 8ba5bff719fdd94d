"""Sandboxes that publish a port, and their clients."""

import random
import socket
import urllib.request

from .sandbox import Sandbox
from .waiting import wait_for

# Answers with the sandbox's id, and is quick to start.
WEB = "echo -n $TENURE_SANDBOX_ID > index.html; exec busybox httpd -f -p 8080"

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def own_address():
    """On loopback, with every port to itself."""
    return "127." + ".".join(str(random.SystemRandom().randint(2, 254)) for _ in range(3))


def serve(controller, command=WEB, ports=(8080,), **request):
    """A sandbox that is serving, with the `address` of its first port."""
    box = Sandbox(controller, command=command, ports=list(ports), **request)
    box.address = wait_serving(controller, box.id)["endpoints"][0]["address"]
    return box


def wait_serving(controller, sandbox_id, serving=True):
    wait_for(lambda: controller.sandbox(sandbox_id)["serving"] == serving,
             f"{sandbox_id} to have serving={serving}")
    return controller.sandbox(sandbox_id)


def listed(client, **query):
    return [item["id"] for item in client.get("/v1/endpoints", **query).expect()["items"]]


def connect(address, timeout=20):
    host, _, port = address.rpartition(":")
    return socket.create_connection((host.strip("[]"), int(port)), timeout)


def fetch(address, host=None, path="/", timeout=20):
    request = urllib.request.Request(f"http://{address}{path}",
                                     headers={"Host": host} if host else {})
    with DIRECT.open(request, timeout=timeout) as reply:
        return reply.read().decode()


def refuses(address):
    try:
        connect(address).close()
    except (ConnectionRefusedError, ConnectionResetError):
        return True
    return False
