"""Seeded random operations through two controllers, with the promises checked as they go.

TEST_SEED runs one seed of your choice.
"""

import os
import random
from collections import Counter

import pytest
from harness import Host
from harness.fleet import age_heartbeat, expire_lease, pass_time

SEEDS = [int(os.environ["TEST_SEED"])] if "TEST_SEED" in os.environ else [1, 2]
STEPS = 400
OFFER = {"cpu_total": 6, "memory_mb_total": 4096, "net_slots_total": 5, "resources": {"gpu": 2}}

MISCOUNTED_HOSTS = """
    SELECT a.id FROM agents a, LATERAL (
        SELECT coalesce(sum(cpu), 0) AS cpu, coalesce(sum(memory_mb), 0) AS memory_mb, count(*)
        FROM sandboxes WHERE owner_agent_id = a.id AND status NOT IN ('deleted', 'failed')) s
    WHERE (a.cpu_used, a.memory_mb_used) <> (s.cpu, s.memory_mb)
       OR s.cpu > 6 OR s.memory_mb > 4096 OR s.count > 5"""
GENERATIONS = """
    SELECT 'host ' || agent_id AS name, lease_gen FROM agent_leases
    UNION ALL SELECT 'sandbox ' || id, lease_gen FROM sandboxes
    UNION ALL SELECT 'copy ' || id, fencing_token FROM sandboxes"""


class Fleet:
    """Each public method is one operation. Former holders and old copies keep on acting."""

    WEIGHTS = {"schedule": 20, "obey": 15, "report": 15, "contact": 20, "delete": 8, "operate": 5,
               "inventory": 3, "release": 2, "falter": 4, "reboot": 1, "skip_ahead": 3}

    def __init__(self, controllers, seed):
        self.random = random.Random(seed)
        self.controllers = controllers
        self.database = controllers[0].database
        self.hosts = [Host(controllers[0], name, **OFFER).join() for name in "abc"]
        self.copies = []
        self.outcomes = Counter()

    def step(self):
        [operation] = self.random.choices(list(self.WEIGHTS), list(self.WEIGHTS.values()))
        host = self.random.choice(self.hosts)
        host.client = self.random.choice(self.controllers)
        reply = getattr(self, operation)(host)
        assert not reply or reply.status < 500 or reply["code"] == "no_eligible_host", reply

    def schedule(self, host):
        reply = host.client.schedule(
            cpu=self.random.choice([0.25, 1, 2.5]), memory_mb=self.random.choice([128, 1500]),
            resources=self.random.choice([{}, {}, {"gpu": 1}]),
            on_host_loss=self.random.choice(["keep", "replace"]))
        self.outcomes[reply.status] += 1
        if reply.status == 201:
            self.copies.append(reply.json)
        return reply

    def obey(self, host):
        if host.lease_gen:
            host.obey()

    def report(self, host):
        if not self.copies:
            return
        copy = self.random.choice(self.copies[-12:])
        status = self.random.choice(["starting", "running", "paused", "deleted", "failed"])
        token = self.random.choice([host.lease_gen, host.term, copy["lease_gen"]]) or 1
        outcome = host.post(f"sandboxes/{copy['id']}/status", status=status, lease_gen=token,
                            fencing_token=copy["fencing_token"]).expect()
        self.outcomes[outcome.get("reason", "applied")] += 1
        if outcome["applied"]:
            assert host.id == copy["owner_agent_id"] and token >= copy["lease_gen"]

    def contact(self, host):
        host.lease()
        return host.heartbeat(cpu_managed=0, memory_mb_managed=0, net_slots_managed=0)

    def delete(self, host):
        if self.copies:
            return host.client.delete(f"/v1/sandboxes/{self.random.choice(self.copies)['id']}")

    def operate(self, host):
        action, body = self.random.choice(
            [("drain", {}), ("drain", {"move": True}), ("fence", {}), ("confirm-dead", {})]
            + 4 * [("undrain", {}), ("unfence", {})])
        return host.client.post(f"/v1/agents/{host.id}/{action}", body)

    def inventory(self, host):
        return host.post("inventory", lease_gen=host.lease_gen or 1, sandboxes=[])

    def release(self, host):
        return host.post("lease/release", lease_gen=host.lease_gen or 1)

    def falter(self, host):
        self.random.choice([age_heartbeat, expire_lease])(self.database, host.id)

    def reboot(self, host):
        self.hosts.append(Host(host.client, host.id, **OFFER))

    def skip_ahead(self, _):
        pass_time(self.database, self.random.choice([300, 1200, 2400]))
        for host in self.random.sample(self.hosts, len(self.hosts) - 1):
            self.contact(host)


@pytest.mark.parametrize("seed", SEEDS)
def test_promises_hold_under_random_operations(start_controller, database, seed):
    controllers = [start_controller(steady=True, interval="1s", reclaim_rate=100),
                   start_controller(steady=True, reclaim_rate=100)]
    fleet = Fleet(controllers, seed)
    highest = {}
    for step in range(STEPS):
        fleet.step()
        assert database.rows(MISCOUNTED_HOSTS) == [], step
        for row in database.rows(GENERATIONS):
            assert row["lease_gen"] >= highest.get(row["name"], 0), (step, row)
            highest[row["name"]] = row["lease_gen"]
        if step % 50 == 49:
            assert controllers[0].violations() == {}, step

    for host in controllers[0].items("/v1/agents"):
        assert host.get("resources_used", {}).get("gpu", 0) <= 2
    assert all(fleet.outcomes[outcome] for outcome in (201, 503, "not_owner")), fleet.outcomes
