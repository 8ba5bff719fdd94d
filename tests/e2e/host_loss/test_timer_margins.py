"""The rule of margins, on random histories. The statements are the real ones. Time is simulated,
and each history is probed just before every moment that a host relies on."""

import json
import random

import pytest
from harness.fleet import join
from harness.schema import logic_version
from harness.source import STATEMENTS

HOSTS = "abcd"
ROUNDS = 120


def random_timers(chance):
    interval = chance.choice([50, 200, 1000, 10_000, 60_000, 600_000])
    return {"renew_interval_ms": interval, "lease_ttl_ms": interval * chance.choice([3, 6, 100]),
            "stale_after_ms": int(interval * chance.choice([1.6, 3, 100]))}


class World:
    def __init__(self, connection, chance):
        self.connection, self.chance = connection, chance
        self.now = self.lag = 0
        self.timers = {}
        # By host: when it last heard, and the stale threshold of the timers that it heard of.
        self.heard = {}
        # Each grant's host, a grace, and the time until which that host may then run a copy.
        self.promised = []
        self.sql("SELECT set_config('tenure.controller', 'on', false),"
                 " set_config('tenure.left_out', '{}', false),"
                 " set_config('synchronous_commit', 'off', false),"
                 " set_config('tenure.logic_version', %s, false)", str(logic_version()))
        self.holders = {row["agent_id"]: row["holder"] for row in self.sql(
            "UPDATE agent_leases SET ttl = '1 day', expires_at = now() + '1 day' RETURNING *")}

    def sql(self, text, *parameters):
        return self.connection.execute(text, parameters).fetchall()

    def run(self, name, **item):
        sql = STATEMENTS[name].replace("%", "%%").replace("$1", "%s::json")
        return self.sql(sql, json.dumps([item]))

    def longest_lag(self):
        return 3 * max(50, self.timers["renew_interval_ms"] // 20)

    def advance(self, ms, lag=0):
        """The fleet clock follows, up to `lag` behind."""
        owed, self.now = self.lag + ms, self.now + ms
        self.lag = min(owed, lag)
        self.sql("UPDATE fleet SET clock_ms = clock_ms + %s RETURNING 1", owed - self.lag)

    def change(self):
        if self.chance.random() < 0.7:
            self.advance(0)
        self.timers = random_timers(self.chance)
        self.run("set_timers", **self.timers)
        self.lag = min(self.lag, self.longest_lag())  # no step makes up for more

    def renew(self):
        host = self.chance.choice(HOSTS)
        self.advance(self.longest_lag(), lag=self.chance.choice([0, self.longest_lag()]))
        [row] = self.run("renew", agent_id=host, holder=self.holders[host])
        grant = json.loads(row["lease_document"])
        assert (grant["interval_ms"], grant["ttl_ms"]) == (
            self.timers["renew_interval_ms"], self.timers["lease_ttl_ms"])
        self.heard[host] = self.now, self.timers["stale_after_ms"]
        grace = self.chance.choice([0, 1000, 10 * grant["ttl_ms"]])
        self.promised.append((host, grace, self.now + grant["ttl_ms"] + grace))

    def go_to_the_next_edge(self):
        edges = [until for *_, until in self.promised] + list(map(sum, self.heard.values()))
        ahead = [edge - 1 - self.now for edge in edges if edge - 1 > self.now]
        self.advance(min(ahead, default=0))
        return bool(ahead)

    def stale_after(self):
        return self.sql("SELECT timing_ms('stale_after') AS ms")[0]["ms"]

    def has_passed(self, host, grace):
        return self.sql("SELECT has_passed(horizon_ms, %s) FROM agent_leases WHERE agent_id = %s",
                        grace, host)[0]["has_passed"]

    def check(self):
        in_force = self.stale_after()
        for host, (at, expected) in self.heard.items():
            assert not in_force <= self.now - at < expected, f"{host} is stale too soon"
        self.promised = [each for each in self.promised if each[2] > self.now]
        for host, grace in {each[:2] for each in self.promised}:
            assert not self.has_passed(host, grace), f"{host} loses its work too soon"


@pytest.mark.parametrize("seed", range(4))
def test_no_changes_make_a_host_stale_or_replaced_sooner_than_it_was_told(steady, database, seed):
    join(steady, *HOSTS)
    steady.stop()
    with database.connect(autocommit=True) as connection:
        world = World(connection, random.Random(seed))
        world.change()
        world.advance(3_600_000)
        for _ in range(ROUNDS):
            world.chance.choice([world.change, world.renew, *[world.go_to_the_next_edge] * 2])()
            world.check()
        while world.go_to_the_next_edge():
            world.check()

        # And the margins do end.
        world.advance(2 * 100 * 600_000)
        assert world.stale_after() == world.timers["stale_after_ms"]
        assert all(world.has_passed(host, 0) for host in HOSTS)
