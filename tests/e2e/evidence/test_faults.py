"""A short fault run, and what keeps the long ones honest. See docs/guarantees.md."""

import json
import sys
import time

import pytest

from faults import checker, mutants, run, schedule
from faults.clock import Clock
from faults.history import History
from faults.kinds import KINDS, QUICK_KINDS
from harness import ROOT
from harness import run as run_program

FAULTS = 60
# Beside other tests a workload may be kept waiting, which looks the same as a short freeze.
SILENCE_S = 3
WANTED = ("restarts", "streams whole", "placed from the queue", "times at the quota")
TARGETS = {"hosts": ["a", "b", "c"], "controllers": ["x", "y"], "database": ["database"]}


def test_promises_hold_under_each_quick_kind_of_fault(tmp_path):
    seed = 1
    history = run.run(tmp_path, seed, FAULTS, [*QUICK_KINDS], wanted=WANTED)
    found = checker.check(history, silence_s=SILENCE_S)
    assert not found, (f"{checker.describe(found)}\nThe history is in {tmp_path}. "
                       "Run this test again for the same faults.")
    assert {record["name"] for record in history if record["kind"] == "fault"} == set(QUICK_KINDS)
    assert all(map(checker.tally(history).get, WANTED))


def run_apart(tmp_path, *flags):
    """In a process of its own, which can have its own mounts. It fails on a violation, and if a
    kind of fault has done no harm."""
    directory = tmp_path / "run"
    done = run_program(sys.executable, "-m", "faults.run", directory, "--seed=1", *flags,
                       env={"PYTHONPATH": f"{ROOT}/tests:{ROOT}/tests/e2e"}, timeout=None)
    assert done.returncode == 0, done.stdout + done.stderr
    with open(directory / "history.jsonl") as lines:
        return list(map(json.loads, lines))


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_each_other_kind_of_fault_does_its_harm_and_breaks_no_promise(tmp_path):
    others = [name for name in KINDS if name not in QUICK_KINDS]
    history = run_apart(tmp_path, f"--faults={len(others)}", "--kinds", *others)
    assert {record["name"] for record in history
            if any(record.get("effects", {}).values())} == set(others)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_promises_hold_through_a_rolling_upgrade_among_faults(tmp_path):
    tally = checker.tally(run_apart(tmp_path, "--from-release", "--faults=80",
                                    "--kinds", *QUICK_KINDS))
    assert (tally["controllers upgraded"], tally["agents upgraded"]) == (2, 6)
    assert tally["shims left by the release"] > 0


def test_kind_is_harmless_until_it_has_had_each_of_its_effects():
    def fault(name, **effects):
        return {"kind": "fault", "name": name, "effects": effects}
    assert schedule.harmless([
        fault("uncounted"), fault("missed", cut=0), fault("half", cut=2, silenced=0),
        fault("in the end", cut=1, silenced=0), fault("in the end", cut=0, silenced=1),
    ]) == ["half", "missed"]


def test_history_ends_where_it_was_judged(tmp_path):
    history = History(tmp_path / "history")
    history.record("early")
    judged = history.so_far()
    history.record("late", and_longer="than the last")
    history.conclude(*judged, {"kind": "final"})
    history.record("later")
    written = list(map(json.loads, (tmp_path / "history").read_text().splitlines()))
    assert written == history == [{"kind": "early"}, {"kind": "final"}]


def test_jump_moves_the_wall_clock_and_no_other(cleanup):
    clock = Clock()
    cleanup.callback(clock.close)
    clock.set(-3600)
    wall, monotonic = map(float, run_program(
        sys.executable, "-c", "import time; print(time.time(), time.monotonic())", env=clock.env
    ).stdout.split())
    assert (round((wall - time.time()) / 3600), round((monotonic - time.monotonic()) / 3600)) == (
        -1, 0)


def test_seed_decides_the_schedule():
    first, again, other = (list(schedule.plan(seed, 200, TARGETS, [*KINDS])) for seed in (7, 7, 8))
    assert first == again != other


@pytest.mark.parametrize("name", mutants.MUTANTS)
def test_mutant_still_applies(name):
    mutant = mutants.MUTANTS[name]
    for patch in mutant.patches:
        assert mutants.patched(patch) != (mutants.ROOT / patch.file).read_text()
    assert set(mutant.kinds) <= set(KINDS)
    assert mutant.caught_by in [check.__name__ for check in checker.CHECKS]


def test_patch_that_no_longer_fits_is_an_error():
    with pytest.raises(LookupError, match="up to date"):
        mutants.patched(mutants.Patch("Makefile", "no such line", ""))
