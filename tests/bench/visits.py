"""What the churn's clients do. A visit creates a sandbox, uses it in a few ways, and ends it.

Its number decides all that it does, and is in every name that it makes up, so that whatever a
program keeps by id, group, label, size, project or token has a new one to keep.
"""

import contextlib
import random
import time

from harness import Client, wait_for
from harness.serving import WEB, fetch
from harness.websocket import Socket, open_exec

FILE_BYTES = 300_000
CHATTY = f"(while :; do echo tick; sleep 1; done &); {WEB}"
ENDED = "deleted", "failed"


class Visit(Client):
    """A client with connections of its own. `attempt` runs and counts each of its steps."""

    def __init__(self, admin, tokens, number, attempt):
        super().__init__(admin.url, tokens[number % len(tokens)], admin.ca_file)
        self.admin = Client(admin.url, admin.token, admin.ca_file)
        self.number, self.attempt = number, attempt
        self.random = random.Random(number)
        self.controller = self  # As open_exec expects of a sandbox.
        self.id = f"visit-{number}"
        self.path = f"/v1/sandboxes/{self.id}"
        self.afterwards = contextlib.ExitStack()

    def make(self):
        with self.afterwards:
            self.afterwards.callback(self.kept_connection().close)
            if self.number % 10 == 0 and not self.attempt(self.new_project):
                return
            self.afterwards.callback(self.delete, self.path)
            start = self.random.choices(list(STARTS), STARTS.values())[0]
            if self.attempt(start, self) and start in STAYING:
                for use in self.random.sample(USES, 2):
                    time.sleep(self.random.uniform(0, 2))
                    self.attempt(use, self)
                self.attempt(self.random.choice(ENDINGS), self)

    def new_project(self):
        self.afterwards.callback(self.admin.kept_connection().close)
        made = self.admin.post("/v1/tokens", {"role": "client", "project": self.id}).expect(201)
        self.afterwards.callback(self.admin.delete, f"/v1/tokens/{made['name']}")
        self.admin.put(f"/v1/projects/{self.id}", {"cpu": 100}).expect()
        self.afterwards.callback(self.admin.delete, f"/v1/projects/{self.id}")
        self.token = made["token"]

    def create(self, status=201, **fields):
        request = {"id": self.id, "command": CHATTY, "group": self.id,
                   "cpu": self.random.randint(10, 2000) / 1000,
                   "memory_mb": self.random.randint(64, 4096),
                   "labels": self.random.choice([{}, {"pool": "churn"}]),
                   "metadata": {self.id: "x"}, "env": {"FILL": "x" * self.random.randrange(4000)}}
        self.post("/v1/sandboxes", {**request, **fields}).expect(status)

    def wait_until(self, condition, what):
        def look():
            sandbox = self.get(self.path).expect()
            return condition(sandbox) and sandbox
        return wait_for(look, what, every=0.25)

    def wait_ended(self):
        return self.wait_until(lambda sandbox: sandbox["status"] in ENDED, "its end")

    def execute(self, line, status=200, **options):
        return self.post(f"{self.path}/exec", {"cmd": line, **options}).expect(status)

    @contextlib.contextmanager
    def reading(self, route):
        """Hangs up afterwards, whatever is still to come."""
        with contextlib.closing(self.connect()) as connection:
            with self.send(connection, "GET", f"{self.path}/{route}", None, None, {}) as reply:
                assert reply.status == 200, reply.read()
                yield reply

    def forward(self):
        self.execute("until busybox nc 127.0.0.1 8080 < /dev/null; do sleep 0.1; done")
        return Socket(self, f"{self.path}/forward?port=8080")


def plain_create(visit):
    visit.create()


def create_with_a_port(visit):
    visit.create(ports=[8080])
    sandbox = visit.wait_until(lambda sandbox: sandbox["serving"], "it to serve")
    assert fetch(sandbox["endpoints"][0]["address"]) == visit.id
    assert visit.get("/v1/endpoints", group=visit.id).expect()["items"]


def create_that_restarts(visit):
    visit.create(restart="on_failure", on_host_loss="replace",
                 command=f"[ -e ran ] || {{ touch ran; exit 1; }}; {CHATTY}")
    visit.wait_until(lambda sandbox: sandbox["restarts"] and not sandbox["restarting"], "a restart")


def create_that_queues(visit):
    """The hosts have one region, which the first member of the group takes."""
    ahead = f"{visit.id}-ahead"
    try:
        visit.create(id=ahead, spread="region")
        visit.create(202, spread="region", queue_seconds=60)
        visit.get(f"{visit.path}/queue").expect()
    finally:
        visit.delete(f"/v1/sandboxes/{ahead}")
    visit.wait_until(lambda sandbox: sandbox["status"] == "running", "its turn")


def create_that_times_out_in_the_queue(visit):
    visit.create(202, labels={visit.id: "nowhere"}, queue_seconds=2)
    assert visit.get(f"{visit.path}/wait").expect()["end_reason"] == "queue_timeout"


def create_that_is_refused(visit):
    visit.create(503, resources={visit.id: 1})


def job_that_keeps_its_files(visit):
    visit.create(command="echo done > result", keep_files_seconds=20)
    assert visit.get(f"{visit.path}/wait").expect()["exit_code"] == 0
    assert visit.get(f"{visit.path}/fs?path=result").body == b"done\n"


def plain_exec(visit):
    assert visit.execute("cat", stdin=visit.id)["stdout"] == visit.id


def exec_cut(visit):
    with visit.stream(f"{visit.path}/exec/stream", "POST", {"cmd": "echo a; sleep 600"}) as events:
        assert next(events)["event"] == "stdout"


def detached_exec(visit):
    record = visit.execute("echo a; sleep 600", 201, detach=True)
    with Socket(visit, f"{visit.path}/execs/{record['exec_id']}/attach") as attached:
        assert attached.message()["type"] == "started"
        attached.read_until(b"a\n")


def terminal(visit):
    with open_exec(visit, "read line; exit $line", tty=True) as opened:
        opened.tell(type="resize", rows=50, cols=120)
        opened.type(b"7\n")
        assert opened.message()["exit_code"] == 7


def terminal_cut(visit):
    with open_exec(visit, "yes", tty=True) as opened:
        opened.read_until(b"y")


def file_copy(visit):
    data = visit.random.randbytes(visit.random.randrange(FILE_BYTES))
    visit.put(f"{visit.path}/fs?path=tree/file", data).expect()
    assert visit.get(f"{visit.path}/fs?path=tree/file").body == data
    assert data in visit.get(f"{visit.path}/fs?path=tree&format=tar").body


def upload_cut(visit):
    with contextlib.closing(visit.connect()) as connection:
        connection.request("PUT", f"{visit.path}/fs?path=half", bytes(FILE_BYTES), {
            "Authorization": f"Bearer {visit.token}", "Content-Length": 2 * FILE_BYTES})
        visit.get(f"{visit.path}/fs/stat?path=half").expect(404)


def download_cut(visit):
    visit.execute("truncate -s 100M large")
    with visit.reading("fs?path=large") as file:
        assert file.read(FILE_BYTES) == bytes(FILE_BYTES)


def forward(visit):
    with visit.forward() as port:
        port.socket.send_binary(b"GET / HTTP/1.0\r\n\r\n")
        assert b"".join(iter(port.receive, b"")).endswith(visit.id.encode())


def forward_cut(visit):
    with visit.forward() as port:
        port.socket.send_binary(b"GET / HT")


def followed_log_cut(visit):
    with visit.reading("logs?follow=true") as log:
        assert log.readline() == b"tick\n"


def event_stream_cut(visit):
    with visit.stream("/v1/events", sandbox_id=visit.id, last=1) as events:
        assert next(events)["data"]["sandbox_id"] == visit.id


def pause_and_resume(visit):
    visit.post(f"{visit.path}/pause").expect()
    visit.get(f"{visit.path}/stats").expect()
    visit.post(f"{visit.path}/resume").expect()


def delete(visit):
    visit.delete(visit.path).expect(204)
    visit.wait_ended()


def delete_under_a_followed_log(visit):
    with visit.reading("logs?follow=true") as log:
        delete(visit)
        assert log.read().startswith(b"tick\n")


def end_of_lifetime(visit):
    visit.patch(f"{visit.path}/lifecycle", {"expires_in_seconds": 10}).expect()
    assert visit.wait_ended()["end_reason"] == "ttl"


# With their weights.
STAYING = {plain_create: 10, create_with_a_port: 3, create_that_restarts: 2, create_that_queues: 2}
STARTS = {**STAYING, create_that_times_out_in_the_queue: 1, create_that_is_refused: 1,
          job_that_keeps_its_files: 1}
USES = [plain_exec, exec_cut, detached_exec, terminal, terminal_cut, file_copy, upload_cut,
        download_cut, forward, forward_cut, followed_log_cut, event_stream_cut, pause_and_resume]
ENDINGS = [delete, delete_under_a_followed_log, end_of_lifetime]
