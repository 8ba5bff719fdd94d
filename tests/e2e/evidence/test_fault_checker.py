"""The fault run's checker passes a clean history, and names each violation planted in one."""

import pytest

from faults.checker import check
from faults.history import CONTROL, FILE_BYTES

END = 10


def exchange(at, route, host=None, body=None, reply=None, status=200, method="POST", took=0.01):
    return {"kind": "exchange", "host": host, "method": method, "route": route, "body": body,
            "began": at, "ended": at + took, "status": status, "reply": reply}


def beats(process, sandbox, token, since, until):
    return [{"kind": "beat", "process": process, "sandbox": sandbox, "token": token, "at": at / 20,
             "heard": at / 20} for at in range(round(since * 20), round(until * 20))]


def end(process, at):
    return {"kind": "end", "process": process, "at": at}


def row(sandbox, token, host):
    return {"id": sandbox, "fencing_token": token, "lease_gen": token, "owner_agent_id": host,
            "status": "running", "cpu": 1, "memory_mb": 64}


def create(sandbox, token, policy, status=201, **size):
    request = {"id": sandbox, "on_host_loss": policy, "cpu": 1, "memory_mb": 64, **size}
    return exchange(0, "/schedule", body=request, status=status, reply=row(sandbox, token, "a"))


def delete(at, sandbox, status=204):
    return exchange(at, f"/sandboxes/{sandbox}", method="DELETE", status=status)


def grant(at, host, term, generation, **options):
    return exchange(at, "/lease", host, {"holder": "one"}, **options,
                    reply={"term": term, "lease_gen": generation, "ttl_ms": 1500})


def heartbeat(at, host):
    return exchange(at, "/heartbeat", host, {"holder": "one"}, {"interval_ms": 500})


def work(at, host, *rows):
    return exchange(at, "/work", host, reply={"sandboxes": list(rows)}, method="GET")


def write(at, host, sandbox, token, generation, status="running", applied=True, **options):
    return exchange(at, f"/sandboxes/{sandbox}/status", host, reply={"applied": applied},
                    body={"status": status, "fencing_token": token, "lease_gen": generation},
                    **options)


def executed(at, token, got=("once", 3)):
    return {"kind": "exec", "sandbox": "moved", "began": at, "token": token, "got": list(got),
            "wanted": ["once", 3]}


def downloaded(size=FILE_BYTES, lines=1):
    return {"kind": "file", "sandbox": "kept", "size": size, "lines": lines}


class Story:
    """`kept` stays on host a. `moved` is frozen there at 4, starts on b at 5, and dies at 7."""

    def __init__(self):
        self.final = {
            "kind": "final", "at": END, "orphans": [], "audit": {"checks": []},
            "sandboxes": [row("kept", 11, "a"), row("moved", 30, "b")],
            "hosts": [{"id": host, "stale": False, "fenced": False, "cpu_total": 2, "cpu_used": 1,
                       "memory_mb_total": 128} for host in "ab"]}
        self.records = [
            grant(0, "a", 10, 10), grant(0, "b", 20, 20), grant(6, "a", 40, 40),
            heartbeat(0, "a"), heartbeat(0, "b"), grant(1, "b", 20, 21), heartbeat(1, "b"),
            create("kept", 11, "keep"), create("moved", 12, "replace"),
            work(0.5, "a", row("kept", 11, "a"), row("moved", 12, "a")),
            work(4.5, "b", row("moved", 30, "b")),
            write(0.7, "a", "kept", 11, 12), write(0.7, "a", "moved", 12, 12),
            write(4.7, "b", "moved", 30, 30), write(6.5, "a", "moved", 12, 40, applied=False),
            *beats(0, CONTROL, 0, 0, END), *beats(1, "kept", 11, 1, END),
            *beats(2, "moved", 12, 1, 4), *beats(3, "moved", 30, 5, END), end(2, 7)]

    def add(self, *records):
        self.records += records
        return self

    def silence(self, process, since, until):
        self.records = [record for record in self.records if not (
            record.get("process") == process and since < record["at"] < until)]
        return self

    def amend(self, table, index, **fields):
        self.final[table][index].update(fields)
        return self

    def end_kept(self, at):
        self.silence(1, at, END).add(end(1, at))
        return self.amend("sandboxes", 0, status="deleted").amend("hosts", 0, cpu_used=0)

    def give_a(self, **size):
        return self.add(create("more", 13, "keep", status=None, **size),
                        work(3, "a", row("kept", 11, "a"), row("more", 13, "a")))

    def pair(self, spread, *sightings):
        """Two members of a group. Each sighting is a time, a host, and those that it listed."""
        for host in self.final["hosts"]:
            host["labels"] = {"zone": "one"}
        return self.add(
            *(create(name, 13, "keep", status=None, group="g", spread=spread) for name in "xy"),
            *(work(at, host, *(row(name, 13, host) for name in names))
              for at, host, names in sightings))

    def blame_a(self, sandbox, token):
        record = write(0.8, "a", sandbox, token, token, status="failed", applied=False)
        record["body"]["fault"] = "host"
        return self.add(record)

    def restart(self, leased=True, listed=True, at=9):
        """`kept` exits at 7, and runs again. Its host's lease of term 40 has ended by 8."""
        request = next(sent["body"] for sent in self.records if sent.get("route") == "/schedule")
        request["restart"] = "always"
        self.silence(1, 7, END).add(end(1, 7), *beats(4, "kept", 11, at, END))
        listing = work(8.6 if listed else 6.5, "a", row("kept", 11, "a"))
        listing["reply"]["term"] = 50 if leased and listed else 40
        return self.add(listing, *[grant(8.5, "a", 50, 50)] * leased)

    def reboot(self, host):
        return self.add({"kind": "fault", "name": "reboot_host", "target": host, "began": 7.9,
                         "ended": 9})


def seen(at, job, status, token=0, **options):
    return exchange(at, f"/sandboxes/{job}", method="GET", **options,
                    reply={"id": job, "status": status, "fencing_token": token})


def limit(story, **quota):
    return story.add(exchange(0, "/projects/default", body=quota, method="PUT"))


def queue(story, job, *sightings, **request):
    """It asks for a seat, and is queued at 0."""
    asked = create(job, 0, "keep", status=202,
                   **{"queue_seconds": 600, "resources": {"seat": 1}, **request})
    asked["reply"] = {"id": job, "status": "queued", "fencing_token": 0}
    story.final["sandboxes"].append(dict(asked["reply"], moves=0))
    return story.add(asked, *sightings)


def ended(story, job, *sightings, token=0, moves=0):
    queue(story, job, *sightings)
    return story.amend("sandboxes", -1, status="deleted", fencing_token=token, moves=moves)


def ran(story, job, since, until, **options):
    return ended(story, job, seen(since, job, "creating", 50, **options),
                 seen(until, job, "stopping", 50), token=50)


def one_seat(story):
    return ran(limit(story, resources={"seat": 1}), "first", 1, 3)


def given_twice(story, moves):
    return ended(story, "job", work(2, "b", row("job", 50, "b")), token=51, moves=moves)


def seen_stale(story, at):
    return story.add(heartbeat(2, "a"),
                     exchange(at, "/agents", reply={"items": [{"id": "a", "stale": True}]}))


def jump(story, began):
    return story.add({"kind": "fault", "name": "jump_database_clock", "target": "database",
                      "began": began, "ended": began + 1})


def running_on(story, when, until=7, renewals=()):
    """The old copy of `moved` is not frozen at 4. Leases last 2."""
    story.add(*(grant(at, "a", 10, 12 + at) for at in renewals), *beats(2, "moved", 12, 4, until))
    for record in story.records:
        if record.get("route") == "/lease":
            record["reply"]["ttl_ms"] = 2000
        elif record.get("route") == "/schedule" and record["body"]["id"] == "moved":
            record["body"]["replace_when"] = when
    return story


def journal_stalled(story, since, until):
    for record in story.records:
        if since < record.get("heard", 0) < until:
            record["heard"] = until
    return story


def verdict(at, word):
    return exchange(at, "/inventory", "a", reply={
        "applied": True, "verdicts": [{"id": "moved", "fencing_token": 12, "verdict": word}]})


def operate(at, verb, **options):
    return exchange(at, f"/agents/b/{verb}", **options)


def placed_on_b(story, at, *records):
    asked = dict(create("late", 31, "keep", cpu=0), began=at, ended=at + 0.1,
                 reply=row("late", 31, "b"))
    story.final["sandboxes"].append(dict(asked["reply"], status="deleted"))
    return story.add(asked, *records)


def refused(story, *records, **counts):
    """At 0.5, when both hosts are fresh and leased."""
    excluded = {"draining": 0, "stale_heartbeat": 0, "expired_lease": 0, **counts}
    return story.add(*records, dict(create("no", 0, "keep", status=503), began=0.5, ended=0.6,
                                    reply={"code": "no_eligible_host", "excluded": excluded}))


INNOCENT = {
    "placed as a drain arrives": lambda story: placed_on_b(story, 2, operate(2.05, "drain")),
    "placed after an unsure undrain": lambda story: placed_on_b(
        story, 2, operate(1.5, "drain"), operate(1, "undrain", status=None)),
    "placed while the clock was behind": lambda story: placed_on_b(jump(story, 7.5), 8),
    "refused for room": lambda story: refused(story, insufficient_capacity=2),
    "refused after an unsure drain": lambda story: refused(
        story, operate(0.1, "drain", status=503), operate(0.2, "undrain"), draining=1, spread=1),
    "refused after a release": lambda story: refused(
        story, exchange(0.2, "/lease/release", "b"), expired_lease=1, spread=1),
    "stale when a heartbeat is overdue": lambda story: seen_stale(story, 2.8),
    "stale after a jump": lambda story: seen_stale(jump(story, 2.5), 2.7),
    "stale under a new holder": lambda story: seen_stale(story, 2.7).add(
        exchange(2.5, "/lease", "a", {"holder": "two"}, status=None)),
    "silent copies overlap": lambda story: running_on(story, "silent"),
    "end heard of late": lambda story: journal_stalled(
        running_on(story, "confirmed", until=4), 4, 7),
    "verdicts": lambda story: story.add(verdict(4, "leave"), verdict(6.5, "stop")),
    "one after another in a quota": lambda story: ran(one_seat(story), "next", 3.5, 5),
    "slow answer about a quota": lambda story: ran(one_seat(story), "next", 2, 5, took=2),
    "replacement in a full quota": lambda story: limit(story, sandboxes=2),
    "moved before its claim": lambda story: given_twice(story, moves=1),
    "late word that it is queued": lambda story: ran(story, "job", 2, 4).add(
        seen(1, "job", "queued", took=2)),
    "waiting for a host": lambda story: queue(story, "job", cpu=2),
    "waiting for its quota": lambda story: queue(limit(story, cpu=2), "job"),
    "waiting behind kept room": lambda story: queue(queue(
        story.amend("hosts", 0, draining=True), "large", cpu=2), "small"),
    "queued while the clock was ahead": lambda story: queue(
        jump(story, -0.5), "job", cpu=2, queue_seconds=5),
    "nothing": lambda story: story,
    "write racing a takeover": lambda story: story.add(write(4.4, "a", "moved", 12, 12, took=1)),
    "streams": lambda story: story.add(executed(3, 12), executed(6, 30), downloaded()),
    "slow grant": lambda story: story.add(grant(5, "a", 10, 13, took=3)),
    "create with no answer": lambda story: story.add(create("unsure", 13, "keep", status=None)),
    "stop with no answer": lambda story: story.add(delete(8, "moved", status=503)),
    "host's fault, nothing ran": lambda story: story.give_a().blame_a("more", 13),
    "host's fault, claimed again": lambda story: story.blame_a("moved", 12).add(
        write(0.9, "a", "moved", 12, 13, status="starting")),
    "host exactly full": lambda story: story.give_a(cpu=1, memory_mb=64),
    "members in turn": lambda story: story.pair(
        "zone", (1, "a", "x"), (2, "a", "x"), (3, "b", "y")),
    "members apart": lambda story: story.pair("host", (1, "a", "x"), (2, "b", "y"), (3, "a", "x")),
    "stop on request": lambda story: story.end_kept(8).add(delete(7.9, "kept")),
    "power cut": lambda story: story.end_kept(8).reboot("a"),
    "restart": lambda story: story.restart(),
    "machine stalled": lambda story: story.silence(1, 2, 5).silence(0, 2, 5),
    "paused": lambda story: story.silence(3, 8, END).amend("sandboxes", 1, status="paused"),
}

PLANTED = {
    "placed_on_unfit_host": {
        "drained": lambda story: placed_on_b(story, 2, operate(1.9, "drain")),
        "stale": lambda story: placed_on_b(story, 8, grant(7.5, "b", 50, 50)),
        "unleased": lambda story: placed_on_b(story, 8, heartbeat(7.5, "b")),
    },
    "false_refusal": {
        "undrained": lambda story: refused(story, operate(0.1, "drain"), operate(0.2, "undrain"),
                                           draining=1, spread=1),
        "fresh": lambda story: refused(story, stale_heartbeat=1, spread=1),
        "leased": lambda story: refused(story, expired_lease=1, spread=1),
        "empty fleet": lambda story: refused(story),
    },
    "stale_too_soon": {"before its next heartbeat is due": lambda story: seen_stale(story, 2.7)},
    "frozen_needlessly": {
        "confirmed": lambda story: running_on(story, "confirmed", until=4),
        "silent": lambda story: running_on(story, "silent").silence(2, 2, 4),
    },
    "old_copy_spared": {"told to leave it": lambda story: story.add(verdict(6.5, "leave"))},
    "stream_misled": {
        "false exit": lambda story: story.add(executed(3, 12, ("once", 137))),
        "exec run twice": lambda story: story.add(executed(3, 12, ("onceonce", 3))),
        "exec in a replaced copy": lambda story: story.add(executed(6, 12)),
        "short file": lambda story: story.add(downloaded(size=4096)),
        "mixed file": lambda story: story.add(downloaded(lines=2)),
    },
    "two_copies": {
        "confirmed copies overlap": lambda story: running_on(story, "confirmed"),
        "silent on a host that renewed": lambda story: running_on(story, "silent",
                                                                  renewals=[1, 2, 3, 4]),
        "late freeze": lambda story: story.add(*beats(2, "moved", 12, 4, 5.1)),
        "restarted while it ran": lambda story: story.restart(at=6),
        "thaw after the move": lambda story: story.add(*beats(2, "moved", 12, 6, 6.05)),
        "started twice": lambda story: story.add(*beats(4, "moved", 12, 4.2, 4.4), end(4, 4.4)),
    },
    "restarted_without_a_lease": {
        "lease had ended": lambda story: story.restart(leased=False),
        "list of an earlier term": lambda story: story.restart(listed=False),
    },
    "ran_despite_host_fault": {
        "given back after it ran": lambda story: story.blame_a("moved", 12),
        "claimed again too late": lambda story: story.blame_a("moved", 12).add(
            write(1.1, "a", "moved", 12, 13, status="starting")),
    },
    "write_by_non_owner": {
        "former owner": lambda story: story.add(write(7, "a", "moved", 12, 40)),
        "another host's copy": lambda story: story.add(write(7, "a", "moved", 30, 40)),
    },
    "write_with_old_generation": {
        "below the row's": lambda story: story.add(write(2, "a", "kept", 11, 11)),
        "of an ended term": lambda story: story.add(write(7, "a", "kept", 11, 12)),
    },
    "acknowledged_write_lost": {
        "create": lambda story: story.add(create("gone", 13, "keep")),
        "queued create": lambda story: story.add(create("gone", 0, "keep", status=202)),
        "stop": lambda story: story.add(delete(8, "moved")),
        "exit": lambda story: story.add(write(8, "b", "moved", 30, 30, status="failed")),
        "generation": lambda story: story.add(grant(7, "a", 40, 40)),
    },
    "keep_disturbed": {
        "stopped": lambda story: story.end_kept(8),
        "stopped before the request": lambda story: story.end_kept(8).add(delete(9, "kept")),
        "power cut elsewhere": lambda story: story.end_kept(8).reboot("b"),
        "frozen": lambda story: story.silence(1, 2, 4),
        "copied": lambda story: story.end_kept(8).reboot("a").add(
            *beats(4, "kept", 50, 9, 9.5), end(4, 9.5)),
    },
    "members_together": {
        "on a host": lambda story: story.pair("host", (1, "a", "xy")),
        "in a zone": lambda story: story.pair("zone", (1, "a", "x"), (2, "b", "y"), (3, "a", "x")),
    },
    "overbooked": {
        "cpu": lambda story: story.give_a(cpu=1.5),
        "memory": lambda story: story.give_a(memory_mb=65),
    },
    "over_quota": {
        "custom resource": lambda story: ran(one_seat(story), "next", 2, 5),
        "cpu": lambda story: limit(story, cpu=1.5),
        "sandboxes": lambda story: ran(limit(story, sandboxes=2), "job", 1, 3),
        "queued": lambda story: queue(
            ended(limit(story, queued=1), "job", seen(2, "job", "queued")), "more", cpu=2),
    },
    "placed_twice": {
        "two hosts, and no move": lambda story: given_twice(story, moves=0),
        "back in the queue": lambda story: ran(story, "job", 2, 4).add(seen(5, "job", "queued")),
        "after it ended in the queue": lambda story: ran(story, "job", 2, 4).add(
            seen(1, "job", "failed")),
    },
    "unsettled": {
        "queued beside room": lambda story: queue(limit(story, cpu=3), "job"),
        "queued beside room that is not kept": lambda story: queue(
            queue(story, "large", cpu=2), "small"),
        "queued past its time": lambda story: queue(jump(story, 2), "job", cpu=2, queue_seconds=5),
        "still lost": lambda story: story.amend("sandboxes", 0, status="lost"),
        "still frozen": lambda story: story.silence(3, 8, END),
        "old copy not killed": lambda story: story.silence(2, 6, END),
        "dead but shown running": lambda story: story.silence(3, 8, END).add(end(3, 8)),
        "still fenced": lambda story: story.amend("hosts", 0, fenced=True),
        "room never freed": lambda story: story.amend("hosts", 0, cpu_used=2),
    },
}


@pytest.mark.parametrize("change", INNOCENT)
def test_checker_passes_what_the_promises_allow(change):
    story = INNOCENT[change](Story())
    assert check([*story.records, story.final]) == {}


@pytest.mark.parametrize("name, change",
                         [(name, change) for name in PLANTED for change in PLANTED[name]])
def test_checker_names_a_planted_violation_and_nothing_else(name, change):
    story = PLANTED[name][change](Story())
    assert list(check([*story.records, story.final])) == [name]
