"""How long recovery takes at the default timing: from a dead host, and from a dead database."""

import contextlib
import datetime
import time

from figures import Figure
from fleets import standing, watch
from harness import Cluster, Host, wait_for
from rig import Rig


def takeover(grace):
    """Counted from the host's last renewal, which is the earliest that it could have died."""
    with Rig() as rig:
        controller = rig.controller()
        agents = {name: rig.agent(controller, name) for name in ("first", "second")}
        ttl = controller.get("/v1/fleet")["timing"]["lease_ttl_ms"] / 1000
        request = {"on_host_loss": "replace", "grace_seconds": grace, "cpu": 0.1}
        sandbox = controller.post("/v1/sandboxes", request).expect(201)
        owner = sandbox["owner_agent_id"]
        agents[owner].kill()
        expired = datetime.datetime.fromisoformat(controller.host(owner)["expires_at"]).timestamp()

        def runs_elsewhere():
            now = controller.sandbox(sandbox["id"])
            return now["status"] == "running" and now["owner_agent_id"] != owner

        wait_for(runs_elsewhere, timeout=2 * (ttl + grace), every=0.1)
        yield Figure("TTL and grace", ttl + grace, "s")
        yield Figure("from the last renewal to running on another host",
                     time.time() - (expired - ttl), "s", f"< {(ttl + grace) * 1.02 + 3:.1f}")


def promotion(hosts, down_seconds):
    """The primary of a synchronous pair crashes, and a while later its standby is promoted."""
    with Rig() as rig:
        primary = rig.enter_context(contextlib.closing(Cluster.create(fsync="on")))
        database = primary.create_database()
        standby = rig.enter_context(contextlib.closing(primary.replicate(fsync="on")))
        primary.configure("synchronous_standby_names", "*")
        controller = rig.controller(database=database.conninfo_at(primary.port, standby.port))
        fleet = rig.fleet(controller, hosts)
        probe = Host(controller, "probe").join()
        interval = probe.lease()["interval_ms"] / 1000

        primary.stop(crash=True)
        time.sleep(down_seconds)
        asked = time.monotonic()
        standby.promote()
        wait_for(lambda: probe.lease().status == 200, timeout=60, every=0.01)
        yield Figure("from pg_promote() to the first renewal", time.monotonic() - asked, "s",
                     f"< {interval:g}")
        report = watch(fleet, 1.5 * interval)
        yield Figure("longest that a host waited to renew, outage included",
                     report["renewals"]["max_ms"] / 1000, "s")
        yield from standing(controller, report)
