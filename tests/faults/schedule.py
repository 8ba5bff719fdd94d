"""A seed fixes which faults strike what, when and for how long. The operating system still
decides how processes interleave, so a failure's seed is likely, not certain, to show it again."""

import collections
import concurrent.futures
import random
import time

from .kinds import KINDS

MEAN_GAP_S = 0.33
EXTRA_ROUNDS = 12
Fault = collections.namedtuple("Fault", "at_s name target lasts_s part harm")


def plan(seed, count, targets, names):
    """Every kind comes once before any is left to chance, so that a short run has them all."""
    chance = random.Random(seed)
    weights = [KINDS[name].weight for name in names]
    chosen = [*names, *chance.choices(names, weights, k=count)][:count]
    chance.shuffle(chosen)
    free_at_s, at_s = collections.defaultdict(float), 0
    for name in chosen:
        kind = KINDS[name]
        at_s += chance.uniform(0, 2 * MEAN_GAP_S)
        choices = targets[kind.targets]
        target = min(chance.sample(choices, len(choices)),
                     key=lambda each: max(at_s, free_at_s[each, kind.part]))
        fault = Fault(max(at_s, free_at_s[target, kind.part]), name, target,
                      chance.uniform(*kind.lasts_s), kind.part, kind.harm)
        free_at_s[target, kind.part] = fault.at_s + fault.lasts_s
        yield fault


def strike(fleet, fault, turn):
    with turn:
        began = time.monotonic()
        harm = fault.harm(fleet, fault.target, random.Random(repr(fault[:4])))
        next(harm)
        time.sleep(fault.lasts_s)
        try:
            next(harm)
        except StopIteration as healed:
            fleet.history.record("fault", name=fault.name, target=fault.target, began=began,
                                 ended=time.monotonic(), effects=healed.value or {})


def inflict(fleet, faults):
    """Returns when the last fault has healed. One that is slow to heal delays the next in line."""
    struck, began = [], time.monotonic()
    with concurrent.futures.ThreadPoolExecutor(64) as pool:
        for fault in sorted(faults):
            time.sleep(max(0, began + fault.at_s - time.monotonic()))
            if any(each.done() and each.exception() for each in struck):
                break
            turn = fleet.turns[fault.target, fault.part]
            struck.append(pool.submit(strike, fleet, fault, turn))
    for each in struck:
        each.result()


def harmless(history):
    """The kinds that count an effect which they have not had."""
    effects = collections.Counter()
    for fault in [record for record in list(history) if record["kind"] == "fault"]:
        effects.update({(fault["name"], what): count for what, count in fault["effects"].items()})
    return sorted({name for (name, _), count in effects.items() if not count})


def repeat_harmless(fleet, seed):
    """A fault can miss, as when its host has nothing for it to harm."""
    for number in range(EXTRA_ROUNDS):
        if names := [name for name in harmless(fleet.history) if name in KINDS]:
            inflict(fleet, plan(f"{seed} {number}", len(names), fleet.targets, names))
