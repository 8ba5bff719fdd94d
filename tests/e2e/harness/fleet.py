"""Steps that tests of the controller share: setting a fleet up, and moving its time along."""

import uuid
from concurrent.futures import ThreadPoolExecutor

from .host import Host
from .waiting import wait_for

# The `steady` controller's timers.
TTL_S = 30 * 60
GRACE_S = 5 * 60

# For tests in real time: short enough to wait out, long enough to outlast a stall of two seconds.
BRISK = {"interval": "200ms", "lease_ttl": "3s", "stale_after": "3s", "reclaim_grace": "500ms",
         "claim_timeout": "1m"}
BRISK_TTL_S = 3
BRISK_TAKEOVER_S = 3.5


def in_parallel(function, arguments, threads=32):
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, arguments))


def join(controller, *host_ids, **offer):
    return [Host(controller, host_id, **offer).join() for host_id in host_ids]


def busy_hosts(controller, names):
    hosts = [join(controller, name, region=name)[0] for name in names]
    for host in hosts:
        host.run(controller.place(region=host.id))
    return hosts


def granted(call, **body):
    """The body of a host's lease or heartbeat. Under a short TTL the controller gives the database
    under a second for those, and a host asks again."""
    return wait_for(lambda: (reply := call(**body)).status != 503 and reply).expect()


def run_on(host, **request):
    """Places and claims a sandbox that only this host suits, though its lease may flicker."""
    request.setdefault("id", str(uuid.uuid4()))

    def attempt():
        placed = host.client.post("/v1/schedule", request)
        if placed.status == 503:
            return None
        assert placed.json.get("owner_agent_id") == host.id, placed
        return host.report(placed.json, "running")["applied"] and placed.json

    return wait_for(attempt, f"a sandbox to run on {host.id}")


def used(controller, host_id):
    host = controller.host(host_id)
    return host["cpu_used"], host["memory_mb_used"]


def standing(controller, host_id):
    host = controller.host(host_id)
    return {word for word in ("stale", "fenced", "draining") if host[word]}


def wait_owner(controller, sandbox_id, host_id):
    wait_for(lambda: controller.sandbox(sandbox_id)["owner_agent_id"] == host_id,
             f"{sandbox_id} to move to {host_id}")
    return controller.sandbox(sandbox_id)


def expire_lease(database, host_id):
    database.execute("UPDATE agent_leases SET expires_at = now() - interval '1 ms'"
                     " WHERE agent_id = %s", host_id)


def age_renewals(database, minutes):
    database.execute("UPDATE agent_leases SET renewed_at = renewed_at - make_interval(mins => %s),"
                     " expires_at = expires_at - make_interval(mins => %s)", minutes, minutes)


def age_heartbeat(database, host_id):
    database.execute("UPDATE agents SET heartbeat_at = now() - make_interval(secs => %s)"
                     " WHERE id = %s", TTL_S + 1, host_id)


def fleet_clock_s(database):
    return database.value("SELECT clock_ms FROM fleet") / 1000


def wait_fleet_time(database, seconds):
    until = fleet_clock_s(database) + seconds
    wait_for(lambda: fleet_clock_s(database) >= until, timeout=60)


def wait_ticks(database, count=3):
    """Waits for rounds of housekeeping, so that what was going to happen has happened."""
    for _ in range(count):
        wait_fleet_time(database, 0.001)


def pass_time(database, seconds, alive=()):
    """Skips ahead under a `steady` controller, while the hosts in `alive` keep in touch."""
    with database.connect() as session:
        while seconds > 0:
            step = min(seconds, TTL_S // 3)
            seconds -= step
            session.execute("SELECT FROM fleet FOR NO KEY UPDATE")
            session.execute("SELECT FROM agent_leases ORDER BY agent_id FOR NO KEY UPDATE")
            session.execute("UPDATE agent_leases SET expires_at = expires_at - step,"
                            " renewed_at = renewed_at - step"
                            " FROM make_interval(secs => %s) AS step", [step])
            session.execute("UPDATE agents"
                            " SET heartbeat_at = heartbeat_at - make_interval(secs => %s)"
                            " WHERE heartbeat_at > 'epoch'", [step])
            session.execute("UPDATE fleet SET clock_ms = clock_ms + %s", [step * 1000])
            session.commit()
            for host in alive:
                host.join()


def pass_horizon(database, alive=()):
    pass_time(database, TTL_S + 10, alive)


def pass_grace(database, alive=()):
    pass_time(database, TTL_S + GRACE_S + 10, alive)
