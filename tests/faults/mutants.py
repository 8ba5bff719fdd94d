"""Shows that the fault run can fail. Each mutant is a scratch copy of Tenure with one safeguard
taken out, and the checker must catch it, under the name of the promise that the safeguard keeps."""

import argparse
import collections
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from harness import ROOT

from . import checker
from .clock import LIBRARY

SOURCES = ("src", "include", "sql", "deploy", "tests/faults")
SEEDS, FAULTS = range(1, 11), 80
Patch = collections.namedtuple("Patch", "file old new")
# `kinds` are the faults that the safeguard is there for. HARMLESS ones space them out, since with
# most hosts cut off at once the brake would hold, and nothing would be replaced.
HARMLESS = ["jump_host_clock", "jump_controller_clock"]
Mutant = collections.namedtuple("Mutant", "caught_by kinds patches")

MUTANTS = {
    "owner-predicate": Mutant(
        "write_by_non_owner", ["refuse_connections", "retry_with_new_lease"],
        [Patch("sql/statements/sandboxes/write_status.sql",
               "AND s.owner_agent_id = r.agent_id AND is_copy_of(s, r.holder, r.fencing_token)",
               "")]),
    "generation-predicate": Mutant(
        "write_with_old_generation", ["delay_requests", "repeat_messages"],
        [Patch("sql/statements/sandboxes/write_status.sql", "AND s.lease_gen <= r.lease_gen", "")]),
    "spread-recheck": Mutant(
        "members_together", ["refuse_connections"],
        [Patch("sql/statements/placement/place.sql", "TABLE too_close UNION ALL ", "")]),
    "drain-recheck": Mutant(
        "placed_on_unfit_host", ["delay_database"],
        [Patch("sql/logic/31_eligibility.sql", "WHEN a.draining THEN 'draining'", "")]),
    "cached-no": Mutant(
        "false_refusal", ["delay_database"],
        [Patch("src/controller/placement/placer.c",
               "else if (just_read && choice.kind == CHOICE_NO_HOST)",
               "else if (choice.kind == CHOICE_NO_HOST)")]),
    "shim-freeze": Mutant(
        "two_copies", ["refuse_connections", "retry_with_new_lease"],
        [Patch("src/shim/supervisor.c", "if (!stays_frozen())", "if (false && !stays_frozen())"),
         # Or a shim past its deadline would wake without end, and starve the run.
         Patch("src/shim/supervisor.c", "next_ms = copy.limits.deadline_ms;",
               "next_ms = SHIM_NEVER;")]),
    "restart-lease": Mutant(
        "restarted_without_a_lease", ["refuse_connections", "lose_renewals"],
        [Patch("src/agent/work/reconcile.c", "        if (has_unwanted_files(copy) &&",
               "        if (((struct copy *)copy)->facts.restart_due)\n"
               "            copy_restart(copy, SHIM_NEVER);\n"
               "        if (has_unwanted_files(copy) &&")]),
    "confirmation": Mutant(
        "two_copies", ["refuse_connections"],
        [Patch("sql/logic/20_confirmation.sql", "AND NOT is_confirmed_off(l, s.holder)",
               "AND false")]),
    "verified-off": Mutant(
        "two_copies", ["slow_fencing"] * 3,
        [Patch("src/controller/power/fence_agent.c", "status != EXIT_IS_OFF || !said_off(agent)",
               "status != 0 && !said_off(agent)")]),
    "fence-timeout": Mutant(
        "two_copies", ["hang_fencing"],
        [Patch("src/controller/power/fence_agent.c",
               '"the fence agent did not finish within --fence-timeout"', "NULL")]),
    "whole-file": Mutant(
        "stream_misled", ["abandon_upload", "cut_streams"],
        [Patch("src/helper/files.c", "return NULL;\n        if (!write_all(file->fd,",
               "break;\n        if (!write_all(file->fd,")]),
    "spare-keep": Mutant(
        "keep_disturbed", ["refuse_connections"],
        [Patch("sql/logic/41_reclaim.sql", " AND power_fence_obstacle(a, l) IS NULL", "")]),
    "no-deadline": Mutant(
        "frozen_needlessly", ["refuse_connections"],
        [Patch("src/agent/work/worklist.c", 'field_text(sandbox, "replace_when")', "NULL")]),
    "stop-verdict": Mutant(
        "old_copy_spared", ["refuse_connections"],
        [Patch("sql/statements/orphans/take_inventory.sql", "s.fencing_token > c.fencing_token",
               "false")]),
    "fleet-clock": Mutant(
        "two_copies", ["refuse_connections", "jump_database_clock"],
        [Patch("sql/logic/12_clocks.sql",
               "RETURN (SELECT clock_ms FROM fleet WHERE only_row);",
               "RETURN epoch_ms(statement_timestamp());"),
         Patch("sql/logic/12_clocks.sql", "f.clock_ms > moment_ms",
               "fleet_clock_ms() > moment_ms")]),
    "horizon-recheck": Mutant(
        "two_copies", ["return_at_the_last_moment"],
        [Patch("sql/statements/reclaim/reclaim_host.sql", " AND is_overdue(s, l)", ""),
         Patch("sql/logic/41_reclaim.sql",
               "NOT has_ended(s.status) AND is_overdue(s, l)", "NOT has_ended(s.status)")]),
    "forgotten-generation": Mutant(
        "acknowledged_write_lost", ["leave_and_reuse_id", "jump_database_clock"],
        [Patch("sql/logic/61_membership.sql", "(SELECT forgotten_gen FROM fleet WHERE only_row)",
               "0")]),
    "old-margins": Mutant(
        "stale_too_soon", ["change_timers"] * 4,
        [Patch("sql/logic/23_timer_changes.sql", "PERFORM keep_margins();", "NULL;")]),
    "quota-recheck": Mutant(
        "over_quota", ["delay_database", "pause_controller"],
        [Patch("sql/logic/44_quotas.sql", "    RETURN beyond;", "    RETURN NULL;")]),
    "queued-predicate": Mutant(
        "placed_twice", ["delay_database", "pause_controller"],
        [Patch("sql/statements/queue/dequeue.sql",
               "s.status = 'queued' AND s.lease_gen = r.lease_gen",
               "s.status IN ('queued', 'creating')"),
         Patch("sql/statements/queue/dequeue.sql",
               "AND s.owner_agent_id IS NULL\n      AND s.lease_gen <= r.lease_gen", "")]),
}


def patched(patch, text=None):
    """The file's new text. A patch that no longer fits is an error, never a mutant that passes."""
    text = text or (ROOT / patch.file).read_text()
    if text.count(patch.old) != 1:
        raise LookupError(f"{patch.file} has {patch.old!r} {text.count(patch.old)} times, not once:"
                          " bring tests/faults/mutants.py up to date")
    return text.replace(patch.old, patch.new)


def build(tree, patches):
    """One tree serves every mutant, and keeps its objects: only what differs is compiled again."""
    wanted = {str(path.relative_to(ROOT)): path.read_bytes()
              for top in SOURCES for path in (ROOT / top).rglob("*") if path.is_file()}
    wanted["Makefile"] = (ROOT / "Makefile").read_bytes()
    for patch in patches:
        wanted[patch.file] = patched(patch, wanted[patch.file].decode()).encode()
    for copy in [path for top in SOURCES for path in (tree / top).rglob("*")]:
        if copy.is_file() and str(copy.relative_to(tree)) not in wanted:
            copy.unlink()
    for name, content in wanted.items():
        copy = tree / name
        if not copy.exists() or copy.read_bytes() != content:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
            shutil.copymode(ROOT / name, copy)
    outside_make = {name: value for name, value in os.environ.items() if "MAKE" not in name}
    subprocess.run(["make", "-C", tree, "BUILD=build", "all", f"build/{LIBRARY}"],
                   env=outside_make, stdout=subprocess.DEVNULL, check=True)


def hunt(scratch, name, mutant):
    build(scratch / "tree", mutant.patches)
    for seed in SEEDS:
        directory = scratch / f"{name}-{seed}"
        done = subprocess.run([sys.executable, "-m", "faults.run", directory, f"--seed={seed}",
                               f"--faults={FAULTS}", "--settle=5", "--kinds", *mutant.kinds,
                               *HARMLESS],
                              env={**os.environ, "TEST_BUILD": str(scratch / "tree/build")},
                              capture_output=True, text=True)
        assert "Traceback" not in done.stderr, done.stderr
        with open(directory / "history.jsonl") as lines:
            found = checker.check(map(json.loads, lines)).get(mutant.caught_by)
        if found:
            print(f"{name}: caught with seed {seed}: {mutant.caught_by} ({len(found)}): {found[0]}",
                  flush=True)
            return True
    print(f"{name}: NOT CAUGHT in {len(SEEDS)} runs", flush=True)
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path, help="for the copy, and each run's history")
    parser.add_argument("--only", nargs="+", choices=MUTANTS, default=list(MUTANTS))
    options = parser.parse_args()
    caught = [hunt(options.scratch.resolve(), name, MUTANTS[name]) for name in options.only]
    sys.exit(not all(caught))


if __name__ == "__main__":
    main()
