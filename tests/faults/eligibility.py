"""When each host was surely undrained, fresh and leased, and when it surely was not, as far as a
history shows. In between, the checker allows either."""

import collections
import math

# A request with no clear answer may still be applied this long after its sender gave up.
LATE_S = 30
# A statement that read the database's clock during a jump may commit this long after it.
AFTER_JUMP_S = 3
# Whatever the timers are, a heartbeat keeps its host fresh for this many intervals. In a fault run
# it never does so for longer than a TTL.
FRESH_INTERVALS = 1.5


def settled(sent):
    """The latest that it can have taken effect."""
    return sent["ended"] + (0 if sent["status"] and sent["status"] < 500 else LATE_S)


def covers(stretches, since, until):
    reached = since
    for start, end in stretches:
        if start > reached:
            break
        reached = max(reached, end)
    return reached > until


def until_undone(done, undoers):
    """From an acknowledged request until the first that may have come after it."""
    return min((other["began"] for other in undoers if settled(other) > done["began"]),
               default=math.inf)


def hold_of(sent):
    return (sent["body"] or {}).get("hold", "default")


def fresh_until(beat, leases):
    """A new holder is stale until it has heartbeated itself."""
    rivals = [sent for sent in leases if sent["body"]["holder"] != beat["body"]["holder"]
              and sent["status"] != 409]
    return min(beat["began"] + FRESH_INTERVALS * beat["reply"]["interval_ms"] / 1000,
               until_undone(beat, rivals))


class Standing:
    """One host. `surely` and `surely_not` give the reasons of a refusal that held against it."""

    def __init__(self, asked, jumps, longest_ttl_s):
        self.jumps = jumps
        always = {"began": -math.inf, "ended": -math.inf, "status": 200}
        leaves = [sent for sent in asked["leave"] if sent["method"] == "POST"]
        self.drained, self.lifted = [], []
        for hold in {hold_of(sent) for sent in asked["drain"]}:
            drains, undrains = ([sent for sent in asked[route] if hold_of(sent) == hold]
                                for route in ("drain", "undrain"))
            self.drained += self.sure(drains, lambda _: math.inf, [*undrains, *leaves])
            self.lifted.append(self.sure([always, *undrains], lambda _: math.inf, drains))
        self.drained.sort()
        self.fit = {
            "stale_heartbeat": self.sure(
                asked["heartbeat"], lambda beat: fresh_until(beat, asked["lease"]),
                [*jumps, *leaves]),
            "expired_lease": self.sure(
                asked["lease"], lambda grant: grant["began"] + grant["reply"]["ttl_ms"] / 1000,
                [*jumps, *leaves, *asked["release"]])}
        self.perhaps_fit = {"stale_heartbeat": self.possible(asked["heartbeat"], longest_ttl_s),
                            "expired_lease": self.possible(asked["lease"], longest_ttl_s)}

    @staticmethod
    def sure(requests, lapses_at, undoers):
        return sorted((done["ended"], min(lapses_at(done), until_undone(done, undoers)))
                      for done in requests if done["status"] == 200)

    def meets_jump(self, since, until):
        return any(jump["began"] < until and since < jump["ended"] for jump in self.jumps)

    def possible(self, requests, lasts_s):
        """What a clock that had jumped has stamped may stand until it is overwritten."""
        def lapses_at(sent):
            if not self.meets_jump(sent["began"], settled(sent)):
                return settled(sent) + lasts_s
            return min((later["ended"] for later in requests
                        if later["status"] == 200 and later["began"] > settled(sent)),
                       default=math.inf)
        return [(sent["began"], lapses_at(sent)) for sent in requests]

    def surely_not(self, since, until):
        undrained = all(covers(stretches, since, until) for stretches in self.lifted)
        return ({"draining"} if undrained else set()) | {
            reason for reason, stretches in self.fit.items() if covers(stretches, since, until)}

    def surely(self, since, until):
        found = {"draining"} if covers(self.drained, since, until) else set()
        return found | {reason for reason, stretches in self.perhaps_fit.items()
                        if not self.meets_jump(since, until)
                        and not any(start < until and since < end for start, end in stretches)}


def standings(exchanges, faults):
    """By host."""
    asked = collections.defaultdict(lambda: collections.defaultdict(list))
    for sent in exchanges:
        words = sent["route"].split("/")
        if host := sent["host"] or (words[1] == "agents" and len(words) > 2 and words[2]):
            asked[host][words[-1]].append(sent)
    jumps = [{"began": fault["began"], "ended": fault["ended"] + AFTER_JUMP_S, "status": 200}
             for fault in faults if fault["name"] == "jump_database_clock"]
    longest_ttl_s = max(grant["reply"]["ttl_ms"] / 1000 for each in asked.values()
                        for grant in each["lease"] if grant["status"] == 200)
    return {host: Standing(each, jumps, longest_ttl_s) for host, each in asked.items()}
