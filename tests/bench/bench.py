"""Runs the benchmarks: bench.py [CASE | SET | SETTING=VALUE | list]...

A setting applies to each chosen case that has it. Results go to build/bench/CASE.json and .svg.
A missed target is printed and recorded; only a case that could not finish makes the run fail.
"""

import dataclasses
import json
import multiprocessing
import signal
import sys
import time
from typing import Callable

import agents
import churn
import fleets
import microvm
import neighbours
import outages
import profiles
import queues
import rates
import sandboxes
import services
import starts
import streams
import turnover
import waiting
from figures import Figure, save_plots
from harness import BUILD
from rig import describe_machine

RESULTS = BUILD / "bench"


@dataclasses.dataclass
class Case:
    name: str
    set: str
    measure: Callable
    settings: dict
    # It only waits, for minutes, so it runs while the others do.
    alongside: bool = False


# secure is 1 for TLS and a token.
LARGE = {"secure": 0, "hosts": 50_000, "polls": 10_000}
MEDIUM = {"secure": 1, "hosts": 10_000, "polls": 2000}
FLOOD = {"seconds": 10, "connections": 512}
MIX = {"secure": 1, "hosts": 1000, "placements": 30_000, "rounds": 3, "connections": 512}
HOLDING = {"secure": 1, "seconds": 600, "p99_ms": 100, "runs": 3}
STORM = {**MEDIUM, "seconds": 30, "connections": 128}

CASES = [
    Case("takeover", "default", outages.takeover, {"grace": 300}, alongside=True),
    Case("fleet-10k", "default", fleets.steady,
         {"secure": 0, "hosts": 10_000, "polls": 10_000, "seconds": 90, "p99_ms": 50,
          "controller_mb": 100}),
    Case("placements", "default", rates.placements, {"secure": 0, "hosts": 1000, **FLOOD}),
    Case("waiting", "default", waiting.beside_placements, {"hosts": 1000, "rounds": 3, **FLOOD}),
    Case("queue", "default", queues.measure,
         {"queued": 100_000, "hosts": 1000, "rounds": 3, "idle_seconds": 20, "samples": 100,
          **FLOOD}),
    Case("sandboxes", "default", sandboxes.latency, {"samples": 100}),
    Case("starts", "default", starts.beside_plain, {"samples": 60, "files": 50_000, "mb": 500}),
    Case("streams", "default", streams.measure,
         {"mb": 1000, "rounds": 3, "samples": 2000, "hosts": 10_000, "count": 8, "seconds": 30}),
    Case("density", "default", sandboxes.density, {"count": 500, "samples": 100}),
    Case("promotion", "default", outages.promotion, {"hosts": 1000, "down_seconds": 5}),

    Case("vs-bare", "peers", rates.renewals_beside_bare, {"hosts": 10_000, **FLOOD}),
    Case("vs-apiserver", "peers", rates.renewals_beside_peers,
         {"secure": 1, "hosts": 5000, "seconds": 10}),
    Case("vs-scheduler", "peers", rates.placements_beside_peers,
         {"secure": 1, "hosts": 1000, "large_hosts": 50_000, "pods": 5000, "rounds": 3, **FLOOD}),
    Case("mix-vs-scheduler", "peers", turnover.beside_peer, {**MIX, "pods": 3000}),
    Case("vs-nomad", "peers", sandboxes.beside_nomad, {"secure": 1, "samples": 60}),
    Case("service", "peers", services.measure, {"rate": 100, "rounds": 5}),
    Case("microvm", "peers", microvm.restore, {"samples": 20}),

    Case("fleet-50k", "long", fleets.in_a_row(fleets.steady),
         {**LARGE, **HOLDING, "controller_mb": 250}),
    Case("fleet-100k", "long", fleets.in_a_row(fleets.steady),
         {**LARGE, **HOLDING, "hosts": 100_000}),
    Case("mix-50k", "long", turnover.by_fleet_size, {**MIX, "large_hosts": 50_000}),
    Case("idle-polls", "long", fleets.idle_polls, {"secure": 1, "hosts": 10_000, "seconds": 30}),
    Case("agents", "long", fleets.in_a_row(agents.steady),
         {"hosts": 20_000, "controllers": 2, "creates": 10, "seconds": 600, "runs": 1}),
    Case("agents-50k", "long", fleets.in_a_row(agents.steady),
         {"hosts": 50_000, "controllers": 2, "creates": 10, "seconds": 600, "runs": 3}),
    Case("profiles", "long", profiles.measure,
         {"hosts": 1000, "large_hosts": 50_000, "placements": 30_000, **FLOOD}),
    Case("reconnect", "long", fleets.reconnect, {**LARGE, "seconds": 70}),
    Case("reconnect-tls", "long", fleets.reconnect, {**LARGE, "secure": 1, "seconds": 70}),
    Case("create-storm", "long", fleets.create_storm, STORM),
    Case("refusal-storm", "long", fleets.refusal_storm, STORM),
    Case("million-ended", "long", fleets.million_ended,
         {**STORM, "ended": 1_000_000}),
    Case("long-transaction", "long", fleets.long_transaction, {**MEDIUM, "seconds": 300}),
    Case("neighbours", "long", neighbours.measure,
         {"loads": "all", "secure": 0, "hosts": 5000, "polls": 500, "creates": 25, "calm": 10,
          "seconds": 12, "connections": 20, "starts": 150, "residents": 1000, "inventories": 5000,
          "large_hosts": 50_000, "events": 1_000_000, "listed": 100}),
    Case("scaling", "long", fleets.scaling, {"secure": 0, "hosts": 50_000, "seconds": 30}),
    Case("soak", "long", fleets.soak,
         {**MEDIUM, "hosts": 5000, "polls": 1000, "seconds": 1800}),
    Case("churn", "long", churn.measure, {"agents": 3, "per_minute": 110, "seconds": 3600}),
]


def spell(settings):
    return " ".join(f"{name}={value}" for name, value in settings.items())


def choose(words):
    """The cases that the words ask for, with their settings changed. Raises ValueError."""
    changes = dict(word.split("=", 1) for word in words if "=" in word)
    names = {word for word in words if "=" not in word} or {"default"}
    if unknown := names - {"all", *(case.name for case in CASES), *(case.set for case in CASES)}:
        raise ValueError(f"no case or set is named {', '.join(sorted(unknown))}")
    chosen = [case for case in CASES if names & {case.name, case.set, "all"}]
    for name, value in changes.items():
        if not any(name in case.settings for case in chosen):
            raise ValueError(f"none of these cases has the setting {name}")
        if name == "loads":
            neighbours.choose(value)
        elif not value.isdecimal():
            raise ValueError(f"{name} must be a whole number, not {value!r}")
    return [dataclasses.replace(case, settings={name: type(value)(changes.get(name, value))
                                                for name, value in case.settings.items()})
            for case in chosen]


def measure(case):
    machine, started = describe_machine(), time.monotonic()
    found = list(case.measure(**case.settings))
    seconds = round(time.monotonic() - started)
    figures = [item for item in found if isinstance(item, Figure)]
    print(f"\n{case.name} {spell(case.settings)} ({seconds} s)",
          *(figure.row() for figure in figures), sep="\n", flush=True)
    record = {"settings": case.settings, "machine": machine, "seconds": seconds,
              "figures": [{**dataclasses.asdict(figure), "verdict": figure.verdict()}
                          for figure in figures]}
    (RESULTS / f"{case.name}.json").write_text(json.dumps(record, indent=1) + "\n")
    if plots := [item for item in found if not isinstance(item, Figure)]:
        save_plots(plots, RESULTS / f"{case.name}.svg")


def run(cases):
    """Each in a process of its own, so that one's failure spoils no other. Returns those failed."""
    RESULTS.mkdir(exist_ok=True)
    print(spell(describe_machine()), flush=True)
    workers = [multiprocessing.Process(target=measure, args=[case], name=case.name)
               for case in cases]
    for case, worker in zip(cases, workers):
        for earlier_result in RESULTS.glob(f"{case.name}.*"):
            earlier_result.unlink()
        worker.start()
        if not case.alongside:
            worker.join()
    for worker in workers:
        worker.join()
    return [worker.name for worker in workers if worker.exitcode]


def main(words):
    if words == ["list"]:
        for case in CASES:
            print(f"{case.set:<9}{case.name:<18}{spell(case.settings)}")
        return 0
    try:
        cases = choose(words)
    except ValueError as error:
        print(f"bench: {error}; see make bench CASES=list", file=sys.stderr)
        return 2
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the cases clean up.
    failed = run(cases)
    print(f"\nResults are in {RESULTS}.")
    if failed:
        print(f"bench: did not finish: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
