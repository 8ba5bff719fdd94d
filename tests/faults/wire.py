"""The network between one host and the controllers. It knows HTTP, so it can lose, delay and
repeat whole messages, and it records each one that it delivers."""

import collections
import contextlib
import http.server
import json
import random
import select
import socket
import threading
import time
from urllib.parse import parse_qs, urlsplit

from harness import Client, free_port

from .checker import PARTS

REMEMBERED, REPEATED = 20, 5
CUT_SHARE = 0.2


def exchange(history, client, host, method, path, body):
    """Sends a request and records it. Gives the Reply, or None if there was none."""
    began, reply = time.monotonic(), None
    with contextlib.suppress(OSError):
        reply = client.request(method, path, body)
    route = urlsplit(path).path.removeprefix(f"/v1/agents/{host}" if host else "/v1")
    history.record("exchange", host=host, method=method, route=route, body=body, began=began,
                   ended=time.monotonic(), status=reply and reply.status,
                   reply=reply and reply.json,
                   after=parse_qs(urlsplit(path).query).get("after", [None])[0])
    return reply


class Relay(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        wire, length = self.server.wire, int(self.headers.get("Content-Length", 0))
        body = json.loads(self.rfile.read(length)) if length else None
        wire.remember(self.path, body)
        trouble = wire.trouble
        if trouble == "refuse":
            return self.hang_up()
        if trouble == "lose_requests" or (trouble == "lose_renewals" and "/lease" in self.path):
            return self.go_silent()
        if trouble == "bad_gateway":
            return self.answer(502, b"<html>Bad Gateway</html>")

        wire.hold_if("delay_requests")
        if "Upgrade" in self.headers:
            return self.carry_stream()
        reply = wire.deliver(self.server.controller, self.command, self.path, body)
        wire.hold_if("delay_replies")
        if not reply or wire.trouble == "refuse":
            return self.hang_up()
        if wire.trouble == "lose_replies":
            return self.go_silent()
        self.answer(reply.status, reply.body)

    do_GET = do_POST = relay

    def carry_stream(self):
        """Bytes that are lost leave the connection silent for good, as TCP would."""
        self.hang_up()
        wire, address = self.server.wire, urlsplit(self.server.controller.url)
        with socket.create_connection((address.hostname, address.port), timeout=10) as controller:
            lines = [self.requestline, *map(": ".join, self.headers.items()), "", ""]
            controller.sendall("\r\n".join(lines).encode())
            peers = {self.connection: controller, controller: self.connection}
            while wire.trouble not in ("refuse", "bad_gateway"):
                if wire.trouble in ("lose_requests", "lose_replies"):
                    return self.connection.settimeout(10) or self.go_silent()
                for end in select.select(list(peers), [], [], 0.1)[0]:
                    if not (data := end.recv(65536)):
                        return
                    if wire.trouble == "cut_streams" and random.random() < CUT_SHARE:
                        wire.streams_cut += 1
                        return peers[end].sendall(data[:random.randrange(len(data))])
                    peers[end].sendall(data)

    def answer(self, status, body):
        self.wfile.write(f"HTTP/1.1 {status} -\r\nContent-Length: {len(body)}\r\n\r\n".encode()
                         + body)

    def hang_up(self):
        self.close_connection = True

    def go_silent(self):
        self.rfile.read()
        self.hang_up()

    def handle(self):
        # An agent that is killed leaves half a request, or nobody to take the reply.
        with contextlib.suppress(OSError, json.JSONDecodeError):
            super().handle()

    def log_message(self, *_):
        pass


class Wire:
    """`trouble` is None, or the word for what is going wrong; see Relay.relay."""

    def __init__(self, history, host, controller_urls):
        self.history, self.host = history, host
        self.trouble, self.longest_delay_s, self.streams_cut = None, 0, 0
        # The last generation granted, and the fencing tokens in the last work list.
        self.lease_gen, self.listed = None, set()
        # By route, so that frequent messages do not push out the rare ones.
        self.sent = collections.defaultdict(lambda: collections.deque(maxlen=REMEMBERED))
        self.servers = [self.listen(url) for url in controller_urls]
        self.urls = [f"http://127.0.0.1:{server.server_port}" for server in self.servers]

    def listen(self, controller_url):
        server = http.server.ThreadingHTTPServer(("127.0.0.1", free_port()), Relay)
        server.socket.listen(128)
        server.wire, server.controller = self, Client(controller_url, timeout=70)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return server

    def remember(self, path, body):
        """The requests of `--leave` are an operator's word, which nobody says again later."""
        if body is not None and not path.endswith(("/drain", "/leave")):
            self.sent[path.rpartition("/")[2]].append((path, body))

    def hold_if(self, trouble):
        """Each message has its own delay, so they overtake each other and outlive the fault."""
        if self.trouble == trouble:
            time.sleep(random.uniform(0, self.longest_delay_s))

    def deliver(self, controller, method, path, body):
        reply = exchange(self.history, controller, self.host, method, path, body)
        if reply and reply.status == 200 and path.endswith("/lease"):
            self.lease_gen = reply["lease_gen"]
        if reply and reply.status == 200 and "/work" in path and "sandboxes" in reply.json:
            parts = reply.json.get("parts", range(PARTS))
            self.listed = ({token for token in self.listed if token % PARTS not in parts}
                           | {item["fencing_token"] for item in reply["sandboxes"]})
        return reply

    def send_again(self, messages, chance):
        controller = Client(chance.choice(self.servers).controller.url, timeout=1)
        for path, body in chance.sample(messages, min(REPEATED, len(messages))):
            if not self.deliver(controller, "POST", path, body):
                return

    def close(self):
        self.trouble = "refuse"
        stoppers = [threading.Thread(target=server.shutdown) for server in self.servers]
        for stopper in stoppers:
            stopper.start()
        for stopper, server in zip(stoppers, self.servers):
            stopper.join()
            server.server_close()
