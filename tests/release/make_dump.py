"""Has a release use a database, and prints the dump that the upgrade tests start from.

The release cannot make its schema on PostgreSQL 15.20, so this needs the programs of 15.18:

    TEST_BUILD=build/release/build TEST_PG_BIN=DIR PYTHONPATH=tests/e2e \\
        python3 tests/release/make_dump.py > tests/release/database.sql
"""

import contextlib
import sys
import tempfile

from harness import PG_BIN, Cluster, Controller, Host, run
from harness.fleet import join, pass_grace, pass_horizon, wait_owner, wait_ticks
from harness.release import CREATES
from harness.tokens import client_for, secure


def use(controller, database):
    """Leaves rows in every table that a dump holds, and a sandbox in every status."""
    controller.put("/v1/templates/small", {"cpu": 0.5, "memory_mb": 128}).expect()
    [main] = join(controller, "main", cpu_total=64, memory_mb_total=65536, region="eu",
                  labels={"rack": "r1"}, artifacts=["small"], resources={"gpu": 4},
                  stream_memory=True)
    for request in CREATES:
        main.run(controller.place(**request))
    for status in ("starting", "paused", "failed", "deleted"):
        sandbox = controller.place(id=status)
        if status != "starting":
            main.run(sandbox)
        main.report(sandbox, status, detail="it's \"over\"\n\\ é🙂")
    main.run(controller.place(id="stopping"))
    controller.delete("/v1/sandboxes/stopping").expect(204)
    main.inventory({"id": "stray", "cpu": 1, "memory_mb": 64})

    [silent] = join(controller, "silent", labels={"doomed": "yes"})
    silent.run(controller.place(id="lost", labels={"doomed": "yes"}))
    silent.run(controller.place(id="moved", labels={"doomed": "yes"}, on_host_loss="replace"))
    [heir] = join(controller, "heir", labels={"doomed": "yes"})
    pass_grace(database, alive=[main, heir])
    heir.run(wait_owner(controller, "moved", "heir"))
    controller.wait_status("lost", "lost")

    [rebooted] = join(controller, "rebooted", region="us")
    rebooted.run(controller.place(id="before-reboot", region="us", grace_seconds=86400))
    pass_horizon(database, alive=[main, heir])
    Host(controller, "rebooted", region="us").join()
    controller.place(id="creating", region="eu")
    controller.operate("heir", "drain", hold="kernel", reason="a new one")
    controller.operate("silent", "fence")

    secure(controller)
    client_for(controller, "client", project="blue").post("/v1/schedule", {"id": "blue"})
    controller.delete(f"/v1/tokens/{client_for(controller, 'operator').token_name}").expect(204)
    wait_ticks(database)


def main():
    with contextlib.closing(Cluster.create()) as cluster, tempfile.TemporaryDirectory() as logs:
        database = cluster.create_database()
        controller = Controller(logs, database, interval="5s", lease_ttl="30m", stale_after="30m")
        with contextlib.closing(controller.start()):
            use(controller.wait_ready(), database)
        dumped = run(PG_BIN / "pg_dump", "--no-owner", "--no-privileges", database.conninfo)
        assert dumped.returncode == 0, dumped.stderr
        sys.stdout.write(dumped.stdout)


if __name__ == "__main__":
    main()
