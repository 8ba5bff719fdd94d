"""What a case yields: figures, each with its target if it has one, and plots."""

import operator
from dataclasses import dataclass

COMPARISONS = {"<": operator.lt, "<=": operator.le, ">=": operator.ge, "=": operator.eq}


def show(value):
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


@dataclass
class Figure:
    """`target` reads like "< 50". A value of None was not measured, and `note` says why."""

    name: str
    value: float | None
    unit: str = ""
    target: str = ""
    note: str = ""

    def verdict(self):
        if not self.target or self.value is None:
            return ""
        comparison, bound = self.target.split()
        return "met" if COMPARISONS[comparison](self.value, float(bound)) else "MISSED"

    def row(self):
        return (f"  {self.name:<58}{show(self.value):>10} {self.unit:<8}{self.target:<9}"
                f"{self.verdict():<7}{self.note}").rstrip()


def errors(name, *tallies, target="= 0"):
    """Every failed request in the load generator's tallies, with the reasons as the note."""
    reasons = {}
    for tally in tallies:
        for reason, count in tally["errors"].items():
            reasons[reason] = reasons.get(reason, 0) + count
    note = ", ".join(f"{reason}: {count}" for reason, count in reasons.items())
    return Figure(name, sum(reasons.values()), target=target, note=note)


@dataclass
class Bars:
    title: str
    values: dict

    def draw(self, axes):
        bars = axes.barh(list(self.values), list(self.values.values()), height=0.6)
        axes.bar_label(bars, list(map(show, self.values.values())), padding=3)
        axes.invert_yaxis()
        axes.margins(x=0.15)


@dataclass
class Curve:
    title: str
    x_label: str
    points: list

    def draw(self, axes):
        xs, ys = zip(*self.points)
        axes.plot(xs, ys, marker="o" if len(xs) < 10 else "")
        axes.set_xlabel(self.x_label)
        axes.set_ylim(0, max(ys) * 1.15 or 1)


def save_plots(plots, path):
    import matplotlib.figure  # Here, so that its memory and start-up time follow the measurement.

    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "tenure", "font.size": 9,
                                "axes.spines.top": False, "axes.spines.right": False}):
        page = matplotlib.figure.Figure(figsize=(7, 1.9 * len(plots)), layout="constrained")
        for plot, (axes,) in zip(plots, page.subplots(len(plots), squeeze=False)):
            axes.set_title(plot.title, loc="left")
            plot.draw(axes)
        page.savefig(path, metadata={"Date": None, "Creator": None})
