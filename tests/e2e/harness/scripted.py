"""A stand-in for the controller, for what a real one says only by accident: an old list, a late
answer, half a reply. It grants every lease and applies every write unless told otherwise."""

import contextlib
import itertools
import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from .waiting import wait_for


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_GET(self):
        self.answer({name: value for name, [value] in parse_qs(urlsplit(self.path).query).items()})

    def do_POST(self):
        self.answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def answer(self, body):
        route = urlsplit(self.path).path.split("/")[4:]
        reply = self.server.reply_to(route, body, self.headers)
        if isinstance(reply, bytes):
            self.close_connection = True
        else:
            text = json.dumps(reply).encode()
            reply = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(text), text)
        self.wfile.write(reply)

    def handle(self):
        with contextlib.suppress(OSError):
            super().handle()

    def finish(self):
        with contextlib.suppress(OSError):
            super().finish()


class ScriptedController(ThreadingHTTPServer):
    """`overrides[last word of a route]` is a function of the body, and gives JSON, the raw bytes
    of a whole HTTP reply, or None for the usual answer."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.changed = threading.Condition()
        self.generations = itertools.count(1000)
        self.term = self.list_term = next(self.generations)
        self.ttl_ms = 60000
        self.rows = {}
        self.overrides = {}
        self.calls = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def place(self, **fields):
        token = next(self.generations)
        row = {"id": str(uuid.uuid4()), "status": "creating", "cpu": 1, "memory_mb": 64,
               "fencing_token": token, "lease_gen": token, "on_host_loss": "keep", **fields}
        self.put(row)
        return row

    def put(self, row, **changes):
        with self.changed:
            row.update(changes)
            self.rows[row["id"]] = row
            self.changed.notify_all()

    def run(self, **fields):
        row = self.place(**fields)
        self.wait_status(row, "running")
        return row

    def wait_status(self, row, status):
        wait_for(lambda: row["status"] == status, f"{row} to be {status}")

    def bodies(self, route):
        return [body for word, body, _ in list(self.calls) if word == route]

    def wait_calls(self, route, count=3):
        """Waits for that many more."""
        target = len(self.bodies(route)) + count
        wait_for(lambda: len(self.bodies(route)) >= target, f"{count} more calls of {route}")

    def work_list(self):
        rows = [dict(row) for row in list(self.rows.values())
                if row["status"] not in ("deleted", "failed")]
        cursor = str(hash(json.dumps([self.list_term, rows])))
        return {"term": self.list_term, "cursor": cursor, "sandboxes": rows, "commands": []}

    def reply_to(self, route, body, headers):
        word = route[-1]
        self.calls.append((word, body, headers))
        reply = self.overrides.get(word, lambda _: None)(body)
        return getattr(self, f"on_{word}")(route, body) if reply is None else reply

    def on_heartbeat(self, route, body):
        return {"draining": False, "fenced": False, "interval_ms": 200}

    def on_lease(self, route, body):
        return {"lease_gen": next(self.generations), "term": self.term, "ttl_ms": self.ttl_ms,
                "interval_ms": 200}

    def on_release(self, route, body):
        return {"applied": True}

    def on_work(self, route, body):
        with self.changed:
            self.changed.wait_for(lambda: self.work_list()["cursor"] != body.get("after"), 0.2)
            return self.work_list()

    def on_status(self, route, body):
        with self.changed:
            row = self.rows.get(route[1])
            if not row or row["fencing_token"] != body["fencing_token"]:
                return {"applied": False, "reason": "not_owner"}
            if row["status"] in ("stopping", "deleted") and body["status"] != "deleted":
                return {"applied": False, "reason": "bad_transition"}
            self.put(row, **{name: body[name] for name in ("status", "exit_code", "detail")
                             if name in body})
            return {"applied": True}

    def on_inventory(self, route, body):
        return {"verdicts": [{**copy, "verdict": "leave"} for copy in body["sandboxes"]]}
