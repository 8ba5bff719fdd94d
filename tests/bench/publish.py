"""Copies the last results into docs/performance.md, so that no figure there is typed by hand.

Each case has two places on that page, and each of its figures goes to one of them:

- Its rows in the opening table get its headline figures, and any that missed a target. They start
  at the row whose first cell links to #CASE, and go on while the first cell is empty.
- What lies between <!-- bench CASE --> and <!-- end --> gets its command and its other figures.

A case with no result is left as it stands.
"""

import json
import re
import shutil
import textwrap

from bench import CASES, RESULTS, spell
from figures import Figure, show
from harness import ROOT

PAGE = ROOT / "docs/performance.md"
PLOTS = ROOT / "docs/plots"

# For each case, a pattern that matches the start of its headline figures' names.
HEADLINES = {
    "vs-apiserver": r"Tenure",
    "vs-bare": r"Tenure /",
    "vs-scheduler": r"Tenure, |Tenure / ",
    "mix-vs-scheduler": r"Tenure",
    "mix-50k": r"Tenure",
    "vs-nomad": r"Tenure|Nomad's",
    "microvm": r"Tenure, create to running|Tenure /",
    "sandboxes": r"create|exec",
    "streams": r"\S",
    "starts": r"\S",
    "density": r"with \d+ / empty|processes for each|memory for each",
    "placements": r"placements",
    "queue": r"rate|freed|idle",
    "fleet-10k": r"renewal p99|controller's peak",
    "waiting": r"creates",
    "fleet-50k": r"runs|hosts falsely stale|controller's peak",
    "fleet-100k": r"runs|hosts falsely stale",
    "agents": r"hosts connected|hosts falsely stale|renewal p99|controller's memory",
    "agents-50k": r"runs|hosts falsely stale",
    "profiles": r"a ",
    "scaling": r"controller CPU",
    "idle-polls": r"controller CPU",
    "soak": r"updates",
    "churn": r"steps|(controller|agent-\d+)'s (memory|descriptors):",
    "reconnect": r"hosts falsely fenced|longest",
    "reconnect-tls": r"hosts falsely fenced|longest",
    "create-storm": r"creates|renewal p99 during",
    "refusal-storm": r"refusals|renewal p99 during",
    "million-ended": r"placements|renewal p99 during",
    "long-transaction": r"renewal p99",
    "neighbours": r"\S",
    "takeover": r"from the last renewal",
    "service": r"requests failed|Tenure|Nomad",
    "promotion": r"from pg_promote",
}


def is_headline(case, figure):
    return figure.verdict() == "MISSED" or re.match(HEADLINES[case.name], figure.name)


def measured(figure):
    note = figure.note and f"({figure.note})"
    return " ".join(filter(None, [show(figure.value), figure.unit, note]))


def target(figure):
    verdict = figure.verdict().replace("MISSED", "**missed**")
    return ", ".join(filter(None, [figure.target, verdict]))


def with_details(figures):
    """Pairs each figure with its details: those that follow it, and whose names are indented."""
    groups = []
    for figure in figures:
        if figure.name.startswith(" "):
            groups[-1][1].append(figure)
        else:
            groups.append((figure, []))
    return groups


def table_rows(case, figures, first_cell):
    rows = []
    for main, details in with_details(figures):
        for figure in [main, *details]:
            if is_headline(case, figure):
                subject = main.name.split(": ")[0]
                name = main.name if figure is main else f"{subject}: {figure.name.strip()}"
                label = "" if rows else first_cell
                rows.append(f"| {label} | {name} | {measured(figure)} | {target(figure)} |\n")
    assert rows, f"HEADLINES matches no figure of {case.name}"
    return "".join(rows)


def other_figures(case, figures):
    """A list with an item for each figure that has details, and for each run that has none."""
    def phrases(some):
        return [f"{one.name.strip()}: {measured(one)}" + (one.target and f" ({target(one)})")
                for one in some if not is_headline(case, one)]

    items, run = [], []
    for main, details in with_details(figures):
        if more := phrases(details):
            [lead] = phrases([main]) or [main.name]
            items += ["; ".join(run), f"{lead} — {'; '.join(more)}"]
            run = []
        else:
            run += phrases([main])
    return [f"- {item}" for item in [*items, "; ".join(run)] if item]


def section(case, record, figures):
    changed = dict(record["settings"].items() - case.settings.items())
    words = f"{case.name} {spell(dict(sorted(changed.items())))}".strip()
    machine = "{cores} cores of {processor}, {memory_gib} GiB, load {load_average:.1f} at the start"
    run = (f"({spell(record['settings'])}) took {record['seconds']} s on "
           f"{machine.format(**record['machine'])}.")
    if (plot := RESULTS / f"{case.name}.svg").exists():
        PLOTS.mkdir(exist_ok=True)
        shutil.copy(plot, PLOTS)
        run += f" [Plot](plots/{plot.name})."
    caption = textwrap.fill(f'`make bench CASES="{words}"` {run}', 110, break_on_hyphens=False)
    return "\n".join([caption, "", *other_figures(case, figures)])


def replace_once(page, pattern, replacement):
    page, places = re.subn(pattern, replacement, page)
    assert places == 1, f"{PAGE} needs one place that matches {pattern}"
    return page


def publish(page, case):
    record = json.loads((RESULTS / f"{case.name}.json").read_text())
    figures = [Figure(found["name"], found["value"], found["unit"], found["target"], found["note"])
               for found in record["figures"]]
    page = replace_once(page, rf"(?m)^\| (\[[^]]*\]\(#{case.name}\)) \|.*\n(?:\| +\|.*\n)*",
                        lambda found: table_rows(case, figures, found[1]))
    return replace_once(page, f"(?s)(?<=<!-- bench {case.name} -->).*?(?=<!-- end -->)",
                        lambda _: f"\n{section(case, record, figures)}\n")


def main():
    page = PAGE.read_text()
    for case in CASES:
        if (RESULTS / f"{case.name}.json").exists():
            page = publish(page, case)
    PAGE.write_text(page)


if __name__ == "__main__":
    main()
