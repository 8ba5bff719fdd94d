"""A real sandbox, as its owner reaches it through a controller."""

from urllib.parse import urlencode

from .waiting import wait_for

# Counts in a file, from a process that has left its parent and its session.
DAEMON = "(setsid sh -c 'while :; do echo x >> ticks; sleep 0.02; done' &); exec sleep 600"


def write_templates(directory, **templates):
    for name, text in templates.items():
        (directory / f"{name}.conf").write_text(text + "\n")
    return directory


class Sandbox:
    """Creates it and waits until it has run."""

    def __init__(self, controller, **request):
        self.controller = controller
        # A host with a short lease can be ineligible for a moment on a busy machine.
        reply = None

        def placed():
            nonlocal reply
            reply = controller.post("/v1/sandboxes", request)
            return reply.status != 503 or reply["code"] != "no_eligible_host"

        wait_for(placed)
        self.created = reply.expect(201)
        self.id = self.created["id"]
        self.path = f"/v1/sandboxes/{self.id}"

    def row(self):
        return self.controller.sandbox(self.id)

    def wait(self, status):
        return self.controller.wait_status(self.id, status)

    def post(self, route, **body):
        return self.controller.post(f"{self.path}/{route}", body)

    def exec(self, line, **options):
        return self.post("exec", cmd=line, **options).expect()

    def out(self, line):
        result = self.exec(line)
        assert result["exit_code"] == 0, result
        return result["stdout"]

    def stream(self, line, **options):
        return self.controller.stream(f"{self.path}/exec/stream", "POST", {"cmd": line, **options})

    def read(self, path):
        return self.controller.get(f"{self.path}/fs?{urlencode({'path': path})}")

    def write(self, path, data):
        return self.controller.put(f"{self.path}/fs?{urlencode({'path': path})}", data)

    def logs(self):
        reply = self.controller.get(f"{self.path}/logs")
        assert reply.status == 200, reply
        return reply.text

    def delete(self):
        self.controller.delete(self.path).expect(204)
        return self.wait("deleted")
