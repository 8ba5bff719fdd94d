"""A rolling upgrade from the last release, in the order of docs/upgrading.md, among faults."""

import contextlib

from harness import BUILD, wait_for

from . import schedule
from .kinds import QUICK_KINDS

# The release cannot have its timers changed, and its hosts cannot leave or take the blame.
KINDS = [name for name in QUICK_KINDS
         if name not in ("change_timers", "leave_and_reuse_id", "break_starts")]
# Nor can its controller start again, once the schema has been upgraded.
RESTARTS = ("kill_controller", "restart_controller")
READY_S = 15


def upgrade_controller(fleet, name, chance):
    """If the schema's upgrade does not fit beside the other controller, that one goes next."""
    controller = fleet.controllers[name]
    with fleet.turns["database", "upgrade"]:
        controller.stop()
        yield
        controller.argv[0] = str(BUILD / "tenured")
        controller.start()
        with contextlib.suppress(AssertionError):
            wait_for(controller.ready, timeout=READY_S)
    return {"controllers upgraded": 1}


def upgrade_agent(fleet, name, chance):
    agent = fleet.hosts[name].agent
    with fleet.turns["database", "upgrade"]:
        agent.stop()
        inherited = len(agent.shims())
        yield
        agent.argv[0] = str(agent.install({}))
        agent.start()
    return {"agents upgraded": 1, "shims left by the release": inherited}


def replace_each(fleet, programs, harm, faults):
    """They are spread evenly among the faults."""
    spacing_s = max((fault.at_s for fault in faults), default=0) / (len(programs) + 1)
    schedule.inflict(fleet, faults + [
        schedule.Fault(spacing_s * number, harm.__name__, name, 0.1, "process", harm)
        for number, name in enumerate(programs, 1)])


def roll(fleet, seed, count):
    """Half of the faults come while the controllers are replaced, and half with the agents."""
    def plan(stage, names):
        return list(schedule.plan(f"{stage} {seed}", count // 2, fleet.targets, names))

    replace_each(fleet, fleet.controllers, upgrade_controller,
                 plan("controllers", [name for name in KINDS if name not in RESTARTS]))
    for controller in fleet.controllers.values():
        controller.wait_ready()
    replace_each(fleet, fleet.hosts, upgrade_agent, plan("agents", KINDS))
    fleet.has_release = False
