"""Puts the simulation's table, read from standard input, and its plot into docs/timeouts.md."""

import re
import sys
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

DOCS = Path(__file__).resolve().parents[3] / "docs"


def plot(table):
    titles, _, *rows = [line.strip("| ").split(" | ") for line in table.splitlines()]
    matplotlib.rcParams.update({"svg.hashsalt": "tenure", "svg.fonttype": "none", "font.size": 9})
    figure = Figure(figsize=(10, 1.9), layout="constrained")
    for column, axes in enumerate(figure.subplots(1, 4, sharey=True), start=1):
        values = [int(row[column]) for row in reversed(rows[:3])]
        bars = axes.barh([row[0] for row in reversed(rows[:3])], values,
                         color=["#3565c9", "#98a2b3", "#98a2b3"])
        axes.bar_label(bars, [f"{value:,}" for value in values], padding=3)
        axes.set(title=titles[column], xticks=[], xlim=(0, 1.3 * max(values)))
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    (DOCS / "plots").mkdir(exist_ok=True)
    figure.savefig(DOCS / "plots/designs.svg", metadata={"Date": None, "Creator": None})


def main():
    table = sys.stdin.read()
    page = DOCS / "timeouts.md"
    page.write_text(re.sub(r"(?m)^\| Design \|.*\n(\|.*\n)*", table, page.read_text()))
    plot(table)
    print(table, end="")


if __name__ == "__main__":
    main()
