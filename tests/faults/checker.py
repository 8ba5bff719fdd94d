"""Judges a history against the promises. It shares no code with Tenure, and believes only what
was observed: what workloads wrote, and what was asked and answered.

Usage: python3 -m faults.checker HISTORY_FILE

One exchange is before another only if it ended before the other began, so neither a slow machine
nor a delayed message can make a correct history look wrong.
"""

import bisect
import collections
import functools
import itertools
import json
import math
import sys

from .eligibility import standings
from .history import CONTROL, FILE_BYTES

ENDED = ("deleted", "failed")
# A workload that is silent this long, while the control is not, has been frozen.
SILENCE_S = 1.0
# No restart comes sooner after an exit.
RESTART_DELAY_S = 1.0
# A work list may speak only for some of these classes of fencing token.
PARTS = 32

# A sandbox was like `row` at some moment between `began` and `ended`.
Sighting = collections.namedtuple("Sighting", "began ended row")


class Highest:
    """For each key, the highest value that anyone had seen by a given time."""

    def __init__(self, sightings):
        self.times, self.values = collections.defaultdict(list), collections.defaultdict(list)
        for at, key, value in sorted(sightings):
            if value > self.before(math.inf, key):
                self.times[key].append(at)
                self.values[key].append(value)

    def before(self, moment, key):
        count = bisect.bisect_left(self.times[key], moment)
        return self.values[key][count - 1] if count else 0


class Process:
    def __init__(self, beat):
        self.sandbox, self.token = beat["sandbox"], beat["token"]
        self.beats, self.end = [], math.inf


class Facts:
    """A history, sorted into the shapes that the checks ask about."""

    def __init__(self, history, silence_s=SILENCE_S):
        self.silence_s = silence_s
        kinds = collections.defaultdict(list)
        for record in history:
            kinds[record["kind"]].append(record)
        self.exchanges, self.faults = kinds["exchange"], kinds["fault"]
        self.execs, self.files = kinds["exec"], kinds["file"]
        self.final = kinds["final"][-1]
        self.rows = {row["id"]: row for row in self.final["sandboxes"]}

        processes = {}
        for beat in kinds["beat"]:
            if beat["process"] not in processes:
                processes[beat["process"]] = Process(beat)
            processes[beat["process"]].beats.append(beat["at"])
        for end in kinds["end"]:
            if end["process"] in processes and end["at"] < self.final["at"]:
                processes[end["process"]].end = end["at"]
        self.copies = collections.defaultdict(list)
        for process in sorted(processes.values(), key=lambda p: (p.token, p.beats[0])):
            self.copies[process.sandbox].append(process)
        self.control = [at for process in self.copies.pop(CONTROL, []) for at in process.beats]
        self.listening = [beat["heard"] for beat in kinds["beat"] if beat["sandbox"] == CONTROL]

        self.requests = {sent["body"]["id"]: sent["body"] for sent in self.asked("/schedule")}
        self.restarts = list(self.join_runs())
        self.lists = [work for work in self.answered("/work") if "sandboxes" in work["reply"]]
        self.grants = self.answered("/lease")
        self.writes = [write for write in self.answered("/status") if write["reply"]["applied"]]
        self.owners = {(item["id"], item["fencing_token"]): work["host"]
                       for work in self.lists for item in work["reply"]["sandboxes"]}
        self.deletes = [sent for sent in self.exchanges if sent["method"] == "DELETE"]
        # The run has one project, whose quota is set once, before anything that it limits.
        self.quota = next((put["body"] for put in self.answered("/projects/default")), {})

    @functools.cached_property
    def sightings(self):
        """By sandbox, each time that it was shown to a client or a host, and its final row."""
        shown = [Sighting(work["began"], work["ended"], item)
                 for work in self.lists for item in work["reply"]["sandboxes"]]
        shown += [Sighting(sent["began"], sent["ended"], sent["reply"])
                  for sent in self.answered("") if sent["route"] == "/schedule"
                  or (sent["method"] == "GET" and sent["route"].startswith("/sandboxes/"))]
        shown += [Sighting(self.final["at"], math.inf, row) for row in self.rows.values()]
        by_sandbox = collections.defaultdict(list)
        for sighting in shown:
            by_sandbox[sighting.row["id"]].append(sighting)
        return by_sandbox

    @functools.cached_property
    def standings(self):
        return standings(self.exchanges, self.faults)

    def placements(self):
        """(sandbox, host, since, until): each copy was given its host at some time in between."""
        asked_at = {sent["body"]["id"]: sent["began"] for sent in
                    sorted(self.asked("/schedule"), key=lambda sent: -sent["began"])}
        for sandbox, seen in self.sightings.items():
            for token in {each.row["fencing_token"] for each in seen} - {0}:
                first = min((each for each in seen if each.row["fencing_token"] == token),
                            key=lambda each: each.ended)
                since = max([asked_at[sandbox], *(each.began for each in seen
                                                  if each.row["fencing_token"] < token)])
                if host := self.owners.get((sandbox, token)) or first.row.get("owner_agent_id"):
                    yield sandbox, host, since, first.ended

    def jobs(self):
        """The sightings of each sandbox whose request allowed it to queue."""
        return {sandbox: seen for sandbox, seen in self.sightings.items()
                if "queue_seconds" in self.requests[sandbox]}

    def replace_when(self, sandbox):
        return self.requests.get(sandbox, {}).get("replace_when")

    def may_restart(self, sandbox):
        return self.requests.get(sandbox, {}).get("restart", "never") != "never"

    def join_runs(self):
        """Makes one copy of the runs of a main process that followed each other, if its request
        allowed that. Gives (copy, the last beat of a run, the first of the next)."""
        for sandbox in filter(self.may_restart, self.copies):
            joined, *later = self.copies[sandbox]
            self.copies[sandbox] = [joined]
            for run in later:
                if run.token == joined.token and joined.beats[-1] < run.beats[0]:
                    yield joined, joined.beats[-1], run.beats[0]
                    joined.beats, joined.end = joined.beats + run.beats, run.end
                else:
                    self.copies[sandbox].append(joined := run)

    def asked(self, ending):
        return [sent for sent in self.exchanges if sent["route"].endswith(ending)]

    def answered(self, ending):
        return [sent for sent in self.asked(ending) if sent["status"] in (200, 201, 202)]

    def listed(self, field):
        return [(work["ended"], item["id"], item[field])
                for work in self.lists for item in work["reply"]["sandboxes"]]

    def whole_lists(self):
        """Each work list, with what it left out filled in from the one that it came after."""
        by_cursor = {}
        for work in sorted(self.answered("/work"), key=lambda work: work["ended"]):
            reply = work["reply"]
            parts = reply.get("parts", range(PARTS)) if "sandboxes" in reply else ()
            items = reply.get("sandboxes", []) + [
                item for item in by_cursor.get((work["host"], work.get("after")), [])
                if item["fencing_token"] % PARTS not in parts]
            by_cursor[work["host"], reply.get("cursor", "")] = items
            yield work, items

    def host_faults(self):
        """By (sandbox, token), the reports in which a host took the blame."""
        reports = collections.defaultdict(list)
        for write in self.asked("/status"):
            if write["body"].get("fault") == "host":
                reports[subject(write), write["body"]["fencing_token"]].append(write)
        return reports

    def silent(self, since, until):
        """True if that is a long time, not counting any of it in which the machine stalled."""
        return (until - since >= self.silence_s
                and time_awake(self.control, since, until) >= self.silence_s)

    def silent_before_its_end(self, copy):
        """An end is timed by the journal, so the journal's own stalls do not count either."""
        last, end = copy.beats[-1], min(copy.end, self.final["at"])
        return self.silent(last, end) and time_awake(self.listening, last, end) >= self.silence_s


def time_awake(beats, since, until):
    within = beats[bisect.bisect(beats, since):bisect.bisect(beats, until)]
    return sum(b - a for a, b in itertools.pairwise(within) if b - a < 0.1)


def subject(exchange):
    """The sandbox or host that a route names."""
    return exchange["route"].split("/")[2]


def may_overlap(facts, old, new):
    """Copies of a `silent` sandbox may, if the old one's host first went a TTL unrenewed."""
    if facts.replace_when(old.sandbox) != "silent":
        return False
    host = facts.owners.get((old.sandbox, old.token))
    grants = sorted((grant["began"], grant["ended"], grant["reply"]["ttl_ms"] / 1000)
                    for grant in facts.grants if grant["host"] == host)
    until = [ended for _, ended, _ in grants[1:]] + [math.inf]
    return any(began + ttl_s < min(next_ended, new.beats[0]) and next_ended > old.beats[0]
               for (began, _, ttl_s), next_ended in zip(grants, until))


def two_copies(facts):
    for sandbox, copies in facts.copies.items():
        for old, new in itertools.combinations(copies, 2):
            if old.token == new.token:
                yield f"{sandbox}: copy {old.token} was started twice"
            elif old.beats[-1] >= new.beats[0] and not may_overlap(facts, old, new):
                yield (f"{sandbox}: copy {old.token} ran at {old.beats[-1]:.3f}, "
                       f"after copy {new.token} started at {new.beats[0]:.3f}")


def frozen_needlessly(facts):
    """A `confirmed` or `silent` copy runs until it ends, whatever becomes of its lease."""
    for sandbox, copies in facts.copies.items():
        runs_on = facts.replace_when(sandbox) in ("confirmed", "silent")
        for copy in copies if runs_on and not facts.may_restart(sandbox) else ():
            yield from (f"{sandbox}: copy {copy.token} did not run from {a:.3f} to {b:.3f}"
                        for a, b in itertools.pairwise(copy.beats) if facts.silent(a, b))
            if facts.silent_before_its_end(copy):
                yield f"{sandbox}: copy {copy.token} did not run after {copy.beats[-1]:.3f}"


def old_copy_spared(facts):
    """A host that asks about a copy which has been replaced is told to stop it."""
    tokens = Highest(facts.listed("fencing_token"))
    for asked in facts.answered("/inventory"):
        for verdict in asked["reply"]["verdicts"] if asked["reply"]["applied"] else ():
            sandbox, token = verdict["id"], verdict["fencing_token"]
            if verdict["verdict"] != "stop" and token < tokens.before(asked["began"], sandbox):
                yield f"{sandbox}: {asked['host']} kept copy {token} at {asked['began']:.3f}"


def restarted_without_a_lease(facts):
    """At some moment between the end of the delay and the new run, the host must have had a lease,
    and a list of that term which names the copy."""
    first_listed = {}
    for work, items in facts.whole_lists() if facts.restarts else ():
        for item in items:
            first_listed.setdefault(
                (work["host"], work["reply"].get("term"), item["fencing_token"]), work["ended"])
    for copy, exited, restarted in facts.restarts:
        host = facts.owners.get((copy.sandbox, copy.token))
        terms = {grant["reply"]["term"] for grant in facts.grants
                 if grant["host"] == host and grant["ended"] < restarted
                 and grant["began"] + grant["reply"]["ttl_ms"] / 1000 > exited + RESTART_DELAY_S}
        if not any(first_listed.get((host, term, copy.token), math.inf) < restarted
                   for term in terms):
            yield (f"{copy.sandbox}: copy {copy.token} was restarted at {restarted:.3f}, when"
                   f" {host} had no {'current list that named it' if terms else 'lease'}")


def ran_despite_host_fault(facts):
    """A host that takes the blame for a start says that nothing ran, and the job is run again.
    Its next agent may start that copy after all, but only once no such report can land."""
    rows = Highest((write["ended"], subject(write), write["body"]["lease_gen"])
                   for write in facts.writes)
    terms = Highest((grant["ended"], grant["host"], grant["reply"]["term"])
                    for grant in facts.grants)

    def is_shut_out(report, at):
        floor = max(rows.before(at, subject(report)), terms.before(at, report["host"]))
        return report["body"]["lease_gen"] < floor and not (report["reply"] or {}).get("applied")

    for (sandbox, token), reports in facts.host_faults().items():
        if any(copy.token == token and not is_shut_out(report, copy.beats[0])
               for copy in facts.copies.get(sandbox, []) for report in reports):
            yield f"{sandbox}: copy {token} ran, and its host said that it had not"


def write_by_non_owner(facts):
    tokens = Highest(facts.listed("fencing_token"))
    for write in facts.writes:
        sandbox, token = subject(write), write["body"]["fencing_token"]
        newest = tokens.before(write["began"], sandbox)
        if token < newest or facts.owners.get((sandbox, token)) != write["host"]:
            yield (f"{sandbox}: {write['host']} wrote for copy {token} at {write['began']:.3f}, "
                   f"when the sandbox was copy {newest} on {facts.owners.get((sandbox, newest))}")


def write_with_old_generation(facts):
    landed = [(write["ended"], subject(write), write["body"]["lease_gen"])
              for write in facts.writes]
    rows = Highest(landed + facts.listed("lease_gen"))
    terms = Highest((grant["ended"], grant["host"], grant["reply"]["term"])
                    for grant in facts.grants)
    for write in facts.writes:
        began, generation = write["began"], write["body"]["lease_gen"]
        floor = max(rows.before(began, subject(write)), terms.before(began, write["host"]))
        if generation < floor:
            yield (f"{subject(write)}: {write['host']} wrote with generation {generation} "
                   f"at {began:.3f}, when nothing below {floor} should land")


def acknowledged_write_lost(facts):
    for create in facts.answered("/schedule"):
        told = create["reply"]
        if facts.rows.get(told["id"], {}).get("fencing_token", -1) < told["fencing_token"]:
            yield f"{told['id']}: its create was acknowledged, and is not there"
    for delete in facts.deletes:
        status = facts.rows.get(subject(delete), {}).get("status")
        if delete["status"] == 204 and status not in (*ENDED, "stopping"):
            yield f"{subject(delete)}: its stop was acknowledged, and it is {status}"
    for write in facts.writes:
        row, said = facts.rows.get(subject(write), {}), write["body"]
        moved = row.get("fencing_token", 0) > said["fencing_token"]
        if said["status"] in ENDED and row.get("status") not in ENDED and not moved:
            yield f"{subject(write)}: `{said['status']}` applied, and it is {row.get('status')}"

    generations = Highest((grant["ended"], grant["host"], grant["reply"]["lease_gen"])
                          for grant in facts.grants)
    for grant in facts.grants:
        if grant["reply"]["lease_gen"] <= generations.before(grant["began"], grant["host"]):
            yield f"{grant['host']}: generation {grant['reply']['lease_gen']} did not rise"


def excuses(facts, copy):
    """When a copy could first have ended with good reason: a client's stop, or a power cut."""
    host = facts.owners.get((copy.sandbox, copy.token))
    yield from (delete["began"] for delete in facts.deletes if subject(delete) == copy.sandbox)
    yield from (fault["began"] for fault in facts.faults if fault["name"] == "reboot_host"
                and fault["target"] == host and fault["ended"] > copy.beats[0])


def keep_disturbed(facts):
    for sandbox, (copy, *others) in facts.copies.items():
        if facts.requests[sandbox]["on_host_loss"] != "keep" or facts.may_restart(sandbox):
            continue
        until = min([facts.final["at"], *excuses(facts, copy)])
        beats = [at for at in copy.beats if at < until] + [until]
        if others:
            yield f"{sandbox}: it was copied"
        elif copy.end < until:
            yield f"{sandbox}: it was stopped at {copy.end:.3f}, and nobody had asked"
        elif until == facts.final["at"] and facts.rows.get(sandbox, {}).get("status") in ENDED:
            yield f"{sandbox}: it was written off while it ran"
        else:
            yield from (f"{sandbox}: it did not run from {a:.3f} to {b:.3f}"
                        for a, b in itertools.pairwise(beats) if facts.silent(a, b))


def overbooked(facts):
    """A work list is one snapshot of all that a host has been given."""
    hosts = {host["id"]: host for host in facts.final["hosts"]}
    for (work, items), size in itertools.product(facts.whole_lists(), ("cpu", "memory_mb")):
        given = sum(facts.requests[item["id"]][size] for item in items)
        if given > hosts[work["host"]][f"{size}_total"]:
            yield f"{work['host']}: it had been given {given} {size} at {work['ended']:.3f}"


def placed_on_unfit_host(facts):
    for sandbox, host, since, until in facts.placements():
        for reason in facts.standings[host].surely(since, until):
            yield f"{sandbox}: it went to {host} between {since:.3f} and {until:.3f}: {reason}"


def false_refusal(facts):
    """A refusal counts each host once, under its first reason. No more hosts may be counted as
    draining, stale or unleased than can have been while it was asked, and none left out."""
    for sent in facts.asked("/schedule"):
        if (sent["reply"] or {}).get("code") != "no_eligible_host":
            continue
        counts, at = sent["reply"]["excluded"], f"{sent['body']['id']}: at {sent['began']:.3f}"
        cleared = [each.surely_not(sent["began"], sent["ended"])
                   for each in facts.standings.values()]
        for reason in "draining", "stale_heartbeat", "expired_lease":
            if counts[reason] > (most := sum(reason not in each for each in cleared)):
                yield f"{at}, {counts[reason]} hosts were counted as {reason}, of {most} at most"
        if sum(counts.values()) < sum("expired_lease" in each for each in cleared):
            yield f"{at}, a host with a lease was left out of {counts}"


def is_placed(row):
    return row["status"] not in ("queued", *ENDED)


def is_queued(row):
    return row["status"] == "queued"


def charge(request):
    """What a placed sandbox takes of each limit."""
    return {"cpu": request["cpu"], "memory_mb": request["memory_mb"], "sandboxes": 1,
            **request.get("resources", {})}


def limits(quota):
    return {**{name: quota[name] for name in ("cpu", "memory_mb", "sandboxes") if name in quota},
            **quota.get("resources", {})}


def surely_used(facts, name):
    """The least that can have been in use of one limit, each time that rose: (at, total, by whom).

    A sandbox is queued for one stretch and placed for one, so between two sightings in either
    state it was in that state throughout."""
    counts, changes = is_queued if name == "queued" else is_placed, []
    for sandbox, seen in facts.sightings.items():
        amount = 1 if name == "queued" else charge(facts.requests[sandbox]).get(name)
        since = min((each.ended for each in seen if counts(each.row)), default=math.inf)
        until = max((each.began for each in seen if counts(each.row)), default=0)
        if amount and since < until:
            changes += [(since, amount, sandbox), (until, -amount, sandbox)]
    held = {}
    for at, amount, sandbox in sorted(changes):
        if amount < 0:
            del held[sandbox]
        else:
            held[sandbox] = amount
            yield at, sum(held.values()), sorted(held)


def over_quota(facts):
    for name, limit in [*limits(facts.quota).items(),
                        ("queued", facts.quota.get("queued", math.inf))]:
        yield from (f"{name}: {total} of {limit} in use at {at:.3f}, by {', '.join(sandboxes)}"
                    for at, total, sandboxes in surely_used(facts, name) if total > limit)


def placed_twice(facts):
    """Each placement has a new token. Every one after the first must be a move, which is counted
    in the row, and is held to the other checks."""
    for job, seen in facts.jobs().items():
        tokens = {each.row["fencing_token"] for each in seen} - {0}
        tokens |= {copy.token for copy in facts.copies.get(job, [])}
        moves = facts.rows.get(job, {}).get("moves", math.inf)
        left_at = min((each.ended for each in seen if not is_queued(each.row)), default=math.inf)
        if len(tokens) > 1 + moves:
            yield f"{job}: it was placed as {sorted(tokens)}, and moved {moves} times"
        elif any(is_queued(each.row) and each.began > left_at for each in seen):
            yield f"{job}: it was queued again, after it had left the queue by {left_at:.3f}"
        elif tokens and any(each.row["status"] in ENDED and not each.row["fencing_token"]
                            for each in seen):
            yield f"{job}: it ended in the queue, and was also placed as {sorted(tokens)}"


def members_together(facts):
    """A copy has its place from before the first work list that names it until after the last."""
    zones = {host["id"]: host.get("labels", {}).get("zone") for host in facts.final["hosts"]}
    places = collections.defaultdict(lambda: collections.defaultdict(list))
    for work, items in facts.whole_lists():
        for item in items:
            request = facts.requests[item["id"]]
            if "spread" in request:
                place = work["host"] if request["spread"] == "host" else zones[work["host"]]
                places[request["group"], place][item["id"], item["fencing_token"]].append(work)

    def came_before_it_left(lists, others):
        return min(work["ended"] for work in lists) < max(work["began"] for work in others)

    for (group, place), copies in places.items():
        for (one, its), (other, others) in itertools.combinations(copies.items(), 2):
            if set(map(id, its)) & set(map(id, others)) or (
                    came_before_it_left(its, others) and came_before_it_left(others, its)):
                yield f"{group}: {one[0]} and {other[0]} were both in {place}"


def stream_misled(facts):
    tokens = Highest(facts.listed("fencing_token"))
    for run in facts.execs:
        newest = tokens.before(run["began"], run["sandbox"])
        if run["got"] != run["wanted"]:
            yield f"{run['sandbox']}: an exec gave {run['got']}, and not {run['wanted']}"
        elif run["token"] < newest:
            yield f"{run['sandbox']}: an exec ran in copy {run['token']}, after copy {newest} began"
    for file in facts.files:
        if (file["size"], file["lines"]) != (FILE_BYTES, 1):
            yield f"{file['sandbox']}: a file of {file['size']} bytes had {file['lines']} versions"


def is_overdue(facts, job):
    """Its time is counted on the database's wall clock, so a jump as it arrived can add to that."""
    asked = min(sent["began"] for sent in facts.asked("/schedule") if sent["body"]["id"] == job)
    stored = min(each.ended for each in facts.sightings[job])
    return (stored + facts.requests[job]["queue_seconds"] + SILENCE_S < facts.final["at"]
            and not any(fault["name"] == "jump_database_clock" and fault["began"] < stored
                        and fault["ended"] > asked for fault in facts.faults))


def hosts_with_room(facts, job):
    """None if its quota has no room for it. Hosts never run short of a custom resource."""
    wanted = charge(facts.requests[job])
    placed = [(row["owner_agent_id"], charge(facts.requests[row["id"]]))
              for row in facts.rows.values() if is_placed(row)]
    if any(name in wanted and wanted[name] + sum(has.get(name, 0) for _, has in placed) > limit
           for name, limit in limits(facts.quota).items()):
        return None
    willing = [host for host in facts.final["hosts"]
               if not host.get("draining") and not host.get("cannot_start")]
    return [host["id"] for host in willing if all(
        wanted[size] + sum(has[size] for owner, has in placed if owner == host["id"])
        <= host[f"{size}_total"] for size in ("cpu", "memory_mb"))]


def left_waiting(facts):
    rooms = {job: hosts_with_room(facts, job) for job, row in facts.rows.items() if is_queued(row)}
    # One host's room may be kept for a request that fits nowhere yet.
    kept = 1 if [] in rooms.values() else 0
    for job, hosts in rooms.items():
        if is_overdue(facts, job):
            yield f"{job}: it is still queued, and its time is up"
        elif hosts and len(hosts) > kept:
            yield f"{job}: it is still queued, and there is room on {', '.join(hosts)}"


def unsettled(facts):
    final = facts.final
    yield from left_waiting(facts)
    unfinished = [row for row in final["sandboxes"] if is_placed(row)]
    alive = {(copy.sandbox, copy.token): copy for copies in facts.copies.values()
             for copy in copies if copy.end == math.inf}
    for row in unfinished:
        copy = alive.pop((row["id"], row["fencing_token"]), None)
        truth = "absent" if not copy else (
            "running" if copy.beats[-1] > final["at"] - SILENCE_S else "paused")
        if truth == "absent" and row["status"] == "paused" and row.get("restarting"):
            continue
        if row["status"] != truth:
            yield f"{row['id']}: it is shown as {row['status']}, and its copy is {truth}"
    yield from (f"{sandbox}: copy {token} is left over" for sandbox, token in alive)
    yield from (f"{orphan['id']}: it is an orphan" for orphan in final["orphans"])
    for host in final["hosts"]:
        yield from (f"{host['id']}: it is {word}" for word in ("stale", "fenced") if host[word])
        owed = sum(row["cpu"] for row in unfinished if row["owner_agent_id"] == host["id"])
        if host["cpu_used"] != owed:
            yield f"{host['id']}: {host['cpu_used']} cpu is in use, and its sandboxes have {owed}"


def stale_too_soon(facts):
    for look in facts.answered("/agents"):
        for host in look["reply"]["items"]:
            cleared = facts.standings[host["id"]].surely_not(look["began"], look["ended"])
            if host["stale"] and "stale_heartbeat" in cleared:
                yield f"{host['id']}: stale at {look['began']:.3f}, with no heartbeat overdue"


def audit_failed(facts):
    """Tenure's opinion of itself is no evidence for it, but it does count against it."""
    yield from (f"{check['name']}: {check['examples']}"
                for check in facts.final["audit"]["checks"] if check["violations"])


CHECKS = [two_copies, frozen_needlessly, old_copy_spared, restarted_without_a_lease,
          ran_despite_host_fault, write_by_non_owner, write_with_old_generation,
          acknowledged_write_lost, keep_disturbed, overbooked, placed_on_unfit_host, false_refusal,
          over_quota, placed_twice, members_together, stream_misled, stale_too_soon, unsettled,
          audit_failed]


def check(history, checks=CHECKS, silence_s=SILENCE_S):
    """The violations, by the name of the check that found them."""
    facts = Facts(history, silence_s)
    found = {each.__name__: list(each(facts)) for each in checks}
    return {name: violations for name, violations in found.items() if violations}


def tally(history):
    """How much happened. A run in which nothing did proves nothing."""
    facts = Facts(history)
    queued = [facts.rows.get(job, {}) for job, seen in facts.jobs().items()
              if any(is_queued(each.row) for each in seen)]
    ends = collections.Counter(row.get("end_reason") for row in queued
                               if not row.get("fencing_token"))
    effects = collections.Counter()
    for fault in facts.faults:
        effects.update(fault["effects"])
    return {
        "faults": len(facts.faults),
        "failovers": sum(fault["name"] == "fail_over" for fault in facts.faults),
        "changes of the timers": len(facts.answered("/timing")),
        "sandboxes that ran": len(facts.copies),
        "replacements": sum(len(copies) - 1 for copies in facts.copies.values()),
        **{f"of them {when}": sum(len(copies) - 1 for sandbox, copies in facts.copies.items()
                                  if facts.replace_when(sandbox) == when)
           for when in ("confirmed", "silent")},
        "hosts switched off": sum(record["kind"] == "switched_off" for record in history),
        "hosts that left": sum(record["kind"] == "left" for record in history),
        "restarts": len(facts.restarts),
        "returns to a former host": sum(
            len(copies) - len({facts.owners.get((sandbox, copy.token)) for copy in copies})
            for sandbox, copies in facts.copies.items()),
        "moves after a host's fault": sum(
            facts.rows.get(sandbox, {}).get("fencing_token", 0) > token
            for sandbox, token in facts.host_faults()),
        "requests queued": len(queued),
        "placed from the queue": len(queued) - ends.total(),
        "deleted in the queue": ends["deleted"],
        "timed out in the queue": ends["queue_timeout"],
        "times at the quota": sum(total == limit for name, limit in limits(facts.quota).items()
                                  for _, total, _ in surely_used(facts, name)),
        "refused by the quota": sum(sent["status"] == 429 for sent in facts.asked("/schedule")),
        "refused for want of a host": sum((sent["reply"] or {}).get("code") == "no_eligible_host"
                                          for sent in facts.asked("/schedule")),
        "terms": len({grant["reply"]["term"] for grant in facts.grants}),
        "writes applied": len(facts.writes),
        "writes refused": len(facts.answered("/status")) - len(facts.writes),
        "streams whole": len(facts.execs) + len(facts.files),
        "streams refused or cut": sum(record["kind"] == "cut" for record in history),
        "journal lines": sum(len(copy.beats) for copies in facts.copies.values()
                             for copy in copies),
        **dict(sorted(effects.items())),
    }


def describe(found):
    return "\n".join(f"{name} ({len(violations)}):\n  " + "\n  ".join(violations[:5])
                     for name, violations in found.items())


if __name__ == "__main__":
    with open(sys.argv[1]) as lines:
        sys.exit(describe(check(map(json.loads, lines))) or None)
