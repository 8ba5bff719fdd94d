"""Creates that wait until their sandbox runs, beside placements that wait for nothing."""

from figures import Bars, Figure, errors, show
from fleets import call_errors
from load import Agents, issue_tokens
from rates import SANDBOX, metered_flood, middle, place, report_rate
from rig import Rig


def creates(hosts, **load):
    """On hosts that behave as tenure-agent does: each claims a sandbox, and then reports it."""
    with Rig() as rig:
        controller = rig.controller(secure=True)
        with controller.session() as session:
            issue_tokens(session, controller.token, hosts)
        fleet = rig.start(Agents(rig.directory, controller, range(hosts)))
        fleet.wait_joined()
        tally = metered_flood(controller, "post", path="/v1/sandboxes", body=SANDBOX, expect=201,
                              **load)
        return {**tally, "hosts": fleet.report()}


def placements(hosts, **load):
    with Rig() as rig:
        controller = rig.controller(secure=True)
        rig.fleet(controller, hosts)
        return place(controller, **load)


def beside_placements(rounds, **load):
    """The two take turns, and each gets its median."""
    tallies = [(creates(**load), placements(**load)) for _ in range(rounds)]
    waited, placed = map(middle, zip(*tallies))
    yield from report_rate("creates that wait", waited)
    yield Figure("  renewal p99", waited["hosts"]["renewals"]["p99_ms"], "ms")
    yield errors("errors in all rounds", *(tally for both in tallies for tally in both))
    yield call_errors(*(each["hosts"] for each, _ in tallies))
    yield from report_rate("placements", placed)
    each = ", ".join(show(first["rate"] / second["rate"]) for first, second in tallies)
    yield Figure("creates that wait / placements", waited["rate"] / placed["rate"], "x", ">= 0.4",
                 f"by round: {each}")
    yield Bars("A second", {"creates that wait": waited["rate"], "placements": placed["rate"]})
