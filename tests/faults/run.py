"""One fault run: start a fleet, harm it, leave it in peace, and judge what was seen."""

import argparse
import contextlib
import secrets
import shutil
import signal
import sys
import time
from pathlib import Path

from harness import wait_for

from . import checker, disks, schedule, upgrade
from .fleet import Fleet
from .jobs import Jobs
from .kinds import DISK_KINDS, KINDS
from .power import Caretaker
from .users import Users

# The faults begin once this many sandboxes have run.
WARM_SANDBOXES = 8
SETTLE_S = 45


def settle(fleet, patience_s):
    """Ends the history with the first state that is settled or, failing that, the last."""
    deadline = time.monotonic() + patience_s
    while True:
        time.sleep(1)
        late = time.monotonic() > deadline
        try:
            final = fleet.survey()
        except (OSError, AssertionError):
            if late:
                raise
            continue
        records, length = fleet.history.so_far()
        if late or not checker.check([*records, final], [checker.unsettled]):
            return fleet.history.conclude(records, length, final)


def wait_until_seen(fleet, wanted):
    """On a slow machine, the faults can be over before the clients have done all of these."""
    def has_all():
        with contextlib.suppress(AssertionError):
            final = fleet.survey()
            return all(map(checker.tally([*fleet.history, final]).get, wanted))
    if wanted:
        wait_for(has_all, f"each of {wanted}", timeout=90, every=1)


def run(directory, seed, count, names, settle_s=SETTLE_S, wanted=(), from_release=False):
    """Gives the history, and leaves it in the directory beside every program's log. The clients
    go on until the tally has some of everything that is `wanted`."""
    if has_disks := any(name in DISK_KINDS for name in names):
        disks.enter_own_mounts()
    with contextlib.ExitStack() as cleanup:
        fleet = Fleet(directory, cleanup, has_disks, from_release)
        with contextlib.closing(Users(fleet, seed)) as fleet.users:
            wait_for(lambda: fleet.journal.workloads > WARM_SANDBOXES, "sandboxes to start", 60)
            if from_release:
                upgrade.roll(fleet, seed, count // 2)
                count -= count // 2
            for host in fleet.hosts:
                fleet.closing(Caretaker(fleet, host, seed))
            with contextlib.closing(Jobs(fleet, seed)):
                schedule.inflict(fleet, schedule.plan(seed, count, fleet.targets, names))
                schedule.repeat_harmless(fleet, seed)
                wait_until_seen(fleet, wanted)
        settle(fleet, settle_s)
    return fleet.history


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="for the history and logs; it is replaced")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**9))
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS), metavar="KIND")
    parser.add_argument("--settle", type=float, default=SETTLE_S, metavar="SECONDS")
    parser.add_argument("--from-release", action="store_true",
                        help="start on the last release, and upgrade during half of the faults")
    options = parser.parse_args()
    if (options.directory / "history.jsonl").exists():
        shutil.rmtree(options.directory)
    options.directory.mkdir(parents=True)

    print(f"seed {options.seed}; history and logs go to {options.directory}", flush=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    began = time.monotonic()
    history = run(options.directory.resolve(), options.seed, options.faults, options.kinds,
                  options.settle, from_release=options.from_release)
    print(", ".join(f"{count} {what}" for what, count in checker.tally(history).items()))
    found = checker.check(history)
    if harmless := schedule.harmless(history):
        found["faults that did no harm"] = harmless
    if found:
        sys.exit(f"{checker.describe(found)}\nFAILED: make faults SEED={options.seed}"
                 f" FAULTS={options.faults}{' UPGRADE=1' * options.from_release}")
    print(f"no violation in {time.monotonic() - began:.0f} s")


if __name__ == "__main__":
    main()
