"""Hosts that get 401 are shown, within bounds, since anyone can claim to be one."""

import json

from harness import Client, Host, run, wait_for
from harness.tokens import secure

WRONG = "tenure_host_wrong"


def knock(controller, host_id, token=WRONG):
    assert Client(controller.url, token).post(f"/v1/agents/{host_id}/lease").status == 401


def refused(controller):
    return {item["agent_id"]: (item["reason"], item["known"])
            for item in controller.items("/v1/refused-hosts")}


def test_host_that_one_controller_refuses_is_shown_by_all_until_it_has_a_lease(
        steady, start_controller, database):
    secure(steady)
    other = start_controller(steady=True, token=steady.token)
    Host(steady, "healthy").join()
    Host(steady, "retired").join().release()
    for host_id in "healthy", "retired", "new", "%3Cb%3E", "x" * 5000:
        knock(steady, host_id)
    knock(steady, "bare", token=None)
    wait_for(lambda: refused(other) == {"bare": ("no_token", False),
                                        "new": ("invalid_token", False),
                                        "retired": ("invalid_token", True)})
    wait_for(lambda: other.metric("tenure_hosts_refused") == 3)
    assert other.get("/v1/fleet")["refused_hosts"] == 3
    shown = run("tenure", "refused", "--json",
                env={"TENURE_URL": other.url, "TENURE_TOKEN": other.token})
    assert [item["agent_id"] for item in json.loads(shown.stdout)] == ["bare", "new", "retired"]
    assert database.value("SELECT count(*) FROM agents") == 2

    Host(other, "new").join().release()
    assert set(refused(steady)) == {"bare", "retired"}
    database.execute("UPDATE refused_hosts SET last_seen_at = now() - interval '1 hour'")
    wait_for(lambda: other.metric("tenure_hosts_refused") == 0)


def test_flood_of_claims_is_bounded_pushes_nobody_out_and_touches_no_lease(steady, database):
    secure(steady)
    host = Host(steady, "healthy").join()
    knock(steady, "real")
    wait_for(lambda: "real" in refused(steady))
    lease = database.value("SELECT xmin::text || xmax::text FROM agent_leases")

    def flood():
        for name in host.id, *(f"a-{number}" for number in range(300)):
            knock(steady, name)
        return len(refused(steady)) == 256

    wait_for(flood, timeout=120)
    assert "real" in refused(steady)
    shown = run("tenure", "refused", env={"TENURE_URL": steady.url, "TENURE_TOKEN": steady.token})
    assert "the list is full" in shown.stderr
    assert database.value("SELECT count(*) FROM refused_hosts") == 256
    assert database.value("SELECT xmin::text || xmax::text FROM agent_leases") == lease
    assert database.value("SELECT relpersistence FROM pg_class"
                          " WHERE relname = 'refused_hosts'") == "u"
