import pytest
from harness import Client, wait_for
from harness.tokens import client_for, secure


class Team(Client):
    """A client of one project."""

    def ask(self, name=None, **request):
        return self.post("/v1/schedule", {"id": name, **request})

    def place(self, name=None, **request):
        return self.ask(name, **request).expect(201)

    def queue(self, name=None, **request):
        return self.ask(name, **{"queue_seconds": 600, **request}).expect(202)

    def sandbox(self, name):
        return self.get(f"/v1/sandboxes/{name}").expect()

    def end(self, name):
        self.delete(f"/v1/sandboxes/{name}").expect(204)

    def having(self, status):
        return [each["id"] for each in self.items("/v1/sandboxes", status=status)]

    def placed(self, name):
        wait_for(lambda: self.sandbox(name)["status"] != "queued", f"{name} to leave the queue")
        return self.sandbox(name)

    def why(self, name):
        return self.get(f"/v1/sandboxes/{name}/queue").expect()

    def why_lost(self, name):
        """A replacement joins the queue at a tick, which may be after it is marked lost."""
        wait_for(lambda: self.get(f"/v1/sandboxes/{name}/queue").status == 200)
        return self.why(name)

    def at(self, controller):
        return Team(controller.url, self.token)


@pytest.fixture
def admin(steady):
    """A controller with tokens on. Its audit must pass at the end."""
    yield secure(steady)
    assert steady.violations() == {}


@pytest.fixture
def red(admin):
    return Team(admin.url, client_for(admin, "client", project="red").token)


@pytest.fixture
def blue(admin):
    return Team(admin.url, client_for(admin, "client", project="blue").token)


@pytest.fixture
def second(admin, start_controller):
    """Another controller on the same database."""
    return start_controller(steady=True, token=admin.token)
