"""A running tenured, which is also a client of itself."""

from .client import Client
from .metrics import parse_metrics
from .ports import free_port
from .process import BUILD, NO_GRACE, Process
from .waiting import wait_for


class Controller(Process, Client):
    """Keywords become flags: lease_ttl="3s" is --lease-ttl 3s. The port survives a restart."""

    def __init__(self, directory, database, *flags, interval="200ms", env=None, token=None,
                 ca_file=None, build=BUILD, advertised=False, **settings):
        self.port = free_port()
        self.database = database
        # A third of a short lease, which is what a renewal is allowed, can pass in one stall.
        self.has_short_lease = not str(settings.get("lease_ttl")).endswith(("m", "h"))
        argv = [build / "tenured", "--listen", f"127.0.0.1:{self.port}",
                "--database", getattr(database, "conninfo", database),
                "--renew-interval", interval, *flags]
        for name, value in settings.items():
            argv += ["--" + name.replace("_", "-"), value]
        scheme = "https" if "--tls-cert" in argv else "http"
        Client.__init__(self, f"{scheme}://127.0.0.1:{self.port}", token, ca_file)
        Process.__init__(self, directory, argv + ["--advertise-url", self.url] * advertised,
                         env={**NO_GRACE, **(env or {})})

    def ready(self):
        assert self.running(), f"{self.name} exited with {self.child.returncode}"
        return self.get("/readyz").status == 200

    def wait_ready(self):
        wait_for(self.ready, timeout=60)
        return self

    def restart(self, kill=False):
        return super().restart(kill).wait_ready()

    def schedule(self, **request):
        return self.post("/v1/schedule", request)

    def place(self, **request):
        return self.schedule(**request).expect(201)

    def sandbox(self, sandbox_id):
        return self.get(f"/v1/sandboxes/{sandbox_id}").expect()

    def status(self, sandbox_id):
        return self.sandbox(sandbox_id)["status"]

    def wait_status(self, sandbox_id, status, timeout=30):
        wait_for(lambda: self.status(sandbox_id) == status, f"{sandbox_id} to be {status}", timeout)
        return self.sandbox(sandbox_id)

    def host(self, host_id):
        return self.get(f"/v1/agents/{host_id}").expect()

    def operate(self, host_id, action, **body):
        """An operator's drain, undrain, fence, unfence or confirm-dead. Returns the host."""
        return self.post(f"/v1/agents/{host_id}/{action}", body).expect()

    def events(self, **filters):
        return self.items("/v1/events", **filters)

    def metrics(self):
        reply = self.get("/metrics")
        assert reply.status == 200, reply
        return parse_metrics(reply.text)

    def metric(self, name, **labels):
        pairs = ",".join(f'{label}="{value}"' for label, value in labels.items())
        return self.metrics()[f"{name}{{{pairs}}}" if labels else name]

    def violations(self):
        """The checks of the audit that fail, by name."""
        audit = self.get("/v1/audit").expect()
        failing = {check["name"]: check for check in audit["checks"] if check["violations"]}
        assert audit["checks"] and audit["ok"] == (not failing), audit
        return failing
