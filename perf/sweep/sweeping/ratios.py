"""Strand's rate over its best rival's: the table of --compare, and the table and the plot of --sizes.

The rivals are the other MPIs or, where none is named, Strand's own processes.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .files import draw
from .measuring import Case, Rates
from .sizes import size_text

# Okabe and Ito's colours, which most colour-blind readers can tell apart, with grey for their yellow.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#888888")
POINTS = (7, 5, 9, 11, 13, 6, 4)


@dataclass(frozen=True)
class Result:
    case: Case
    rate: float | None
    ratio: float | None
    rival: str

    def ratio_text(self) -> str:
        if self.ratio is None:
            return "-"
        return f"{self.ratio:.{2 if self.ratio < 2 else 1 if self.ratio < 10 else 0}f}"

    def rate_text(self) -> str:
        if self.rate is None:
            return "-"
        rounded = float(f"{self.rate:.3g}")
        scale, suffix = (1e6, " M") if rounded >= 1e6 else (1e3, " k") if rounded >= 1e3 else (1, "")
        return f"{rounded / scale:g}{suffix}"


def results_of(cases: list[Case], rates: Rates) -> Iterator[Result]:
    """Strand's threads come first among the cases that are compared."""
    rows = defaultdict(list)
    for case in cases:
        rows[case.workload, case.lanes, case.path].append(case)
    for own, *rivals in rows.values():
        best = max((case for case in rivals if case in rates), key=rates.__getitem__, default=None)
        ratio = rates[own] / rates[best] if best and own in rates else None
        yield Result(own, rates.get(own), ratio, best.mpi if best else "-")


def has_peers(cases: list[Case]) -> bool:
    return all(case.layout == "threads" for case in cases)


def markdown(head: list[str], rows: list[list[str]]) -> str:
    top, *lines = (f"| {' | '.join(row)} |\n" for row in [head, *rows])
    return "".join([top, "|---" * len(head), "|\n", *lines])


def work_text(case: Case) -> str:
    return re.sub(r"MPI_\w+", r"`\g<0>`", case.workload.title)


def shape_text(case: Case) -> str:
    ranks = case.workload.ranks(case.layout, case.lanes)
    if len(set(ranks)) == 1:
        return f"{sum(ranks)} × {case.lanes // ranks[0]}"
    return " + ".join(f"{count} × {case.lanes // count}" for count in ranks)


def report_comparison(folder: Path, cases: list[Case], rates: Rates) -> None:
    head = ["Path", "Work", "Ranks × threads", "Size", "Operations a second", "Times the best peer", "Best peer"]
    table = markdown(head, [
        [result.case.path.replace("tcp", "TCP"), work_text(result.case), shape_text(result.case),
         "" if result.case.workload.pattern in ("barrier", "split") else size_text(result.case.workload.size),
         result.rate_text(), result.ratio_text(), result.rival] for result in results_of(cases, rates)])
    (folder / "comparison.md").write_text(table, encoding="utf-8")
    print(f"\n{table}\nWrote {folder / 'sweep.csv'} and {folder / 'comparison.md'}")


def plot_script(lines: list[list[Result]], meaning: str) -> Iterator[str]:
    """The white background keeps it readable on a dark page. Both axes are logarithmic."""
    sizes = sorted({result.case.workload.size for line in lines for result in line})
    ratios = [1.0, *(result.ratio for line in lines for result in line if result.ratio)]
    low, high = min(ratios) / 1.25, max(ratios) * 1.25
    steps = (1, 1.5, 2, 3, 5, 7) if high / low < 30 else (1, 2, 5)
    marks = [step * 10.0**power for power in range(-4, 5) for step in steps]
    labelled = sizes[:: math.ceil(len(sizes) / 12)]
    several = len({line[0].case.lanes for line in lines}) > 1
    yield f"set terminal svg size 800,{400 + 18 * len(lines)} font 'sans,11' background 'white' noenhanced"
    yield "set logscale xy\nunset mxtics\nunset mytics\nset grid\nset key below Left reverse height 1"
    yield f"set xlabel 'size of a message'\nset ylabel \"{meaning}\""
    yield f"set xrange [{sizes[0] / 1.3}:{sizes[-1] * 1.3}]\nset yrange [{low}:{high}]"
    yield "set xtics (" + ", ".join(f"'{size_text(size)}' {size}" for size in labelled) + ")"
    yield "set ytics (" + ", ".join(f"'{mark:g}' {mark:g}" for mark in marks if low <= mark <= high) + ")"
    yield "set arrow from graph 0, first 1 to graph 1, first 1 nohead linewidth 1.5 dashtype 2 linecolor 'black'"
    yield "plot " + ", ".join(
        f"'-' title '{line[0].case.workload.title}{f' ({shape_text(line[0].case)})' if several else ''}' "
        f"with linespoints linewidth 2 pointsize 0.6 linecolor '{COLOURS[number % len(COLOURS)]}' "
        f"pointtype {POINTS[number % len(POINTS)]}".replace("×", "x") for number, line in enumerate(lines))
    for line in lines:
        yield from (f"{result.case.workload.size} {result.ratio:.6g}" for result in line if result.ratio)
        yield "e"
    yield ""


def report_sizes(folder: Path, cases: list[Case], rates: Rates) -> None:
    grouped = defaultdict(list)
    for result in results_of(cases, rates):
        grouped[result.case.workload.name, result.case.lanes].append(result)
    lines = list(grouped.values())
    table = markdown(["Work", "Ranks × threads", *(size_text(result.case.workload.size) for result in lines[0])],
                     [[work_text(line[0].case), shape_text(line[0].case), *map(Result.ratio_text, line)]
                      for line in lines])
    meaning = "Strand's rate over the best peer's" if has_peers(cases) else "The rate of threads over that of processes"
    (folder / "sizes.md").write_text(table, encoding="utf-8")
    print(f"\n{meaning}:\n\n{table}")
    (folder / "sizes.svg").unlink(missing_ok=True)
    if drawable := [line for line in lines if any(result.ratio for result in line)]:
        draw(folder / "sizes.svg", plot_script(drawable, meaning), folder / "sweep.csv")
