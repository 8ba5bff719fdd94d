"""A tenured that runs its own PostgreSQL."""

import os

import psycopg

from .client import Client
from .ports import free_port
from .postgres import PG_BIN
from .process import BUILD, NO_GRACE, Process
from .waiting import wait_for

ENV = {"PATH": f"{PG_BIN}:{os.environ['PATH']}"}


class Embedded(Process, Client):
    def __init__(self, directory, data_dir, program=BUILD / "tenured", env=None, **options):
        listen = f"127.0.0.1:{free_port()}"
        place = ["--data-dir", data_dir] if data_dir else []
        Process.__init__(self, directory, [program, "--listen", listen, *place],
                         env={**ENV, **NO_GRACE, **(env or {})}, **options)
        Client.__init__(self, f"http://{listen}")
        self.data_dir = data_dir

    def ready(self):
        assert self.running(), self.log()
        return self.get("/readyz").status == 200

    def wait_ready(self):
        wait_for(self.ready, timeout=120)
        return self

    def sql(self, statement, **overrides):
        conninfo = self.wait_log(r'conninfo="([^"]+)"')[1]
        with psycopg.connect(conninfo, **overrides) as connection:
            return connection.execute(statement).fetchone()

    def server_pid(self):
        return int((self.data_dir / "tenure-db/postmaster.pid").read_text().split()[0])

    def remember(self, name):
        self.put(f"/v1/templates/{name}", {"cpu": 1, "memory_mb": 64}).expect()

    def remembered(self):
        return [template["name"] for template in self.items("/v1/templates")]
