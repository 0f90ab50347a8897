"""The table and the plot of rates against lanes, with threads beside processes."""

import math
from collections.abc import Iterator
from pathlib import Path

from .files import draw
from .measuring import Case, Rates, cpus
from .workloads import LAYOUTS


def figure_text(case: Case, rates: Rates) -> str:
    if case not in rates:
        return "-"
    figure = case.workload.figure(rates[case], case.lanes)
    return f"{figure:.3g}" if figure < 100 else f"{figure:.0f}"


def ratio_text(case: Case, other: Case, rates: Rates) -> str:
    return f"{rates[case] / rates[other]:.2f}" if case in rates and other in rates else "-"


def table_rows(cases: list[Case], names: list[str], rates: Rates) -> Iterator[list[str]]:
    own, *others = names
    yield ["", "", "", own, "", "", *(word for name in others for word in (name, "", f"{own}/{name}"))]
    yield ["workload", "unit", "lanes", *LAYOUTS, "ratio", *[*LAYOUTS, "threads"] * len(others)]
    for workload, lanes, path in dict.fromkeys((case.workload, case.lanes, case.path) for case in cases):
        row = [workload.name, workload.unit, f"{'*' if lanes * workload.ends() > cpus() else ''}{lanes}"]
        for name in names:
            threads, processes = (Case(workload, lanes, name, layout, path) for layout in LAYOUTS)
            ratio = ratio_text(Case(workload, lanes, own, "threads", path),
                               processes if name == own else threads, rates)
            row += [figure_text(threads, rates), figure_text(processes, rates), ratio]
        yield row


def print_table(cases: list[Case], names: list[str], rates: Rates) -> None:
    rows = list(table_rows(cases, names, rates))
    widths = [max(map(len, column)) for column in zip(*rows)]
    print()
    for name, *cells in rows:
        print("  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip())
    print("\nA lane is one thread or process at each end. Ratios compare speeds: above 1, Strand's threads are faster.")
    if any(row[2].startswith("*") for row in rows):
        print(f"* More threads than the {cpus()} CPUs here, so they took turns.")


def plot_script(names: list[str], rates: Rates) -> Iterator[str]:
    """A panel for each workload, a colour for each MPI, and dashes for processes."""
    workloads = list(dict.fromkeys(case.workload for case in rates))
    columns = min(3, len(workloads))
    rows = math.ceil(len(workloads) / columns)
    yield f"set terminal svg size {400 * columns},{300 * rows} font 'sans,11' background 'white' noenhanced"
    yield f"set multiplot layout {rows},{columns}"
    yield "set logscale x 2\nset yrange [0:*]\nset offsets 0, 0, graph 0.1, 0\nset grid\nset key below height 1"
    yield f"set xlabel 'lanes, on {cpus()} CPUs'"
    for workload in workloads:
        mine = [case for case in rates if case.workload == workload]
        counts = sorted({case.lanes for case in mine})
        yield f"set title '{workload.title}'\nset ylabel '{workload.unit}'"
        yield f"set xrange [{counts[0] / 1.1}:{counts[-1] * 1.1}]\nset xtics ({', '.join(map(str, counts))})"
        lines = dict.fromkeys((case.mpi, case.layout) for case in mine)
        style = {"threads": "dashtype 1 pointtype 7", "processes": "dashtype 2 pointtype 6"}
        yield "plot " + ", ".join(f"'-' title '{name} {layout}' with linespoints linewidth 2 pointsize 0.6 "
                                  f"linecolor {names.index(name) + 1} {style[layout]}" for name, layout in lines)
        for line in lines:
            yield from (f"{case.lanes} {workload.figure(rates[case], case.lanes):.6g}" for case in mine
                        if (case.mpi, case.layout) == line)
            yield "e"
    yield "unset multiplot\n"


def report(folder: Path, cases: list[Case], rates: Rates) -> None:
    names = list(dict.fromkeys(case.mpi for case in cases))
    print_table(cases, names, rates)
    draw(folder / "sweep.svg", plot_script(names, rates), folder / "sweep.csv")
