"""Copies the last results into docs/performance.md, so that no figure there is typed by hand.

What lies between <!-- bench CASE --> and <!-- end --> is replaced, for each case with a result.
"""

import json
import re
import shutil

from bench import CASES, RESULTS, spell
from figures import Figure, show
from harness import ROOT

PAGE = ROOT / "docs/performance.md"
PLOTS = ROOT / "docs/plots"


def table_row(figure):
    name = figure.name.replace("  ", "↳ ", 1)
    note = figure.note and f"({figure.note})"
    result = " ".join(filter(None, [show(figure.value), figure.unit, note]))
    verdict = figure.verdict().replace("MISSED", "**missed**")
    return f"| {name} | {result} | {figure.target and f'{figure.target}, {verdict}'} |"


def section(case):
    record = json.loads((RESULTS / f"{case.name}.json").read_text())
    figures = [Figure(found["name"], found["value"], found["unit"], found["target"], found["note"])
               for found in record["figures"]]
    changed = dict(record["settings"].items() - case.settings.items())
    words = f"{case.name} {spell(dict(sorted(changed.items())))}".strip()
    machine = "{cores} cores of {processor}, {memory_gib} GiB, load {load_average:.1f} at the start"
    lines = [f'`make bench CASES="{words}"` ({spell(record["settings"])}) took',
             f"{record['seconds']} s on {machine.format(**record['machine'])}.", "",
             "| Figure | Measured | Target |", "|---|---|---|", *map(table_row, figures)]
    if (plot := RESULTS / f"{case.name}.svg").exists():
        PLOTS.mkdir(exist_ok=True)
        shutil.copy(plot, PLOTS)
        lines += ["", f"![The figures of {case.name}, plotted](plots/{plot.name})"]
    return "\n".join(lines)


def main():
    page = PAGE.read_text()
    for case in CASES:
        if (RESULTS / f"{case.name}.json").exists():
            page, places = re.subn(f"(?s)(?<=<!-- bench {case.name} -->).*?(?=<!-- end -->)",
                                   lambda _: f"\n{section(case)}\n", page)
            assert places == 1, f"{PAGE} needs one place for {case.name}"
    PAGE.write_text(page)


if __name__ == "__main__":
    main()
