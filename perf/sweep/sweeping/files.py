"""Writes the figures and draws the plots."""

import csv
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from .libraries import Failure
from .measuring import Rates, cpus


def write_csv(path: Path, rates: Rates) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["mpi", "workload", "layout", "lanes", "ranks", "cpus", "bytes", "operations_per_second",
                         "value", "unit", "path"])
        for case, rate in rates.items():
            workload = case.workload
            writer.writerow([case.mpi, workload.name, case.layout, case.lanes,
                             sum(workload.ranks(case.layout, case.lanes)), cpus(), workload.size, f"{rate:.6g}",
                             f"{workload.figure(rate, case.lanes):.6g}", workload.unit, case.path])


def draw(plot: Path, lines: Iterable[str], table: Path) -> None:
    """The table is the file that already holds the figures."""
    script = plot.with_suffix(".gnuplot")
    script.write_text("\n".join(lines))
    plot.unlink(missing_ok=True)
    if not shutil.which("gnuplot"):
        print(f"Wrote {table}. For the plot, install gnuplot and run: gnuplot {script} > {plot}")
        return
    with plot.open("w") as file:
        if subprocess.run(["gnuplot", script], stdout=file).returncode != 0:
            raise Failure(f"gnuplot could not draw {script}; the figures are in {table}")
    print(f"Wrote {table} and {plot}")
