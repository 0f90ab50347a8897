#!/usr/bin/env python3
"""Measures the same work done by threads and by processes, on Strand and on any other MPI that is named.

Prints a table, and writes sweep.csv and a plot, sweep.svg. The manual page strand_sweep(1) has the method.
"""

import argparse
import contextlib
import csv
import itertools
import math
import os
import re
import shlex
import shutil
import signal
import statistics
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

PREFIX = Path(__file__).resolve().parents[1]
WORKER_SOURCE = PREFIX / "share/strand/sweep/worker.c"
LAYOUTS = ("threads", "processes")
MOST_LANES = 1024
MIB = 1 << 20


class Failure(Exception):
    """Its text is for the user."""


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    pattern: str
    sharing: str
    wildcard: str = "exact"
    size: int = 8
    faces: int = 0
    unit: str = "M/s"
    quick: bool = False
    always_processes: tuple[bool, bool] = (False, False)  # at the first ends, and at the second

    def ends(self) -> int:
        return 1 if self.pattern.endswith("loopback") else 2

    def ranks(self, layout: str, lanes: int) -> list[int]:
        """How many ranks hold the first ends of the lanes, and then the second ends."""
        return [lanes if forced or layout == "processes" else 1 for forced in self.always_processes[: self.ends()]]

    def figure(self, rate: float, lanes: int) -> float:
        return {"M/s": rate / 1e6, "GB/s": rate * self.size / 1e9, "us": 1e6 * lanes / rate}[self.unit]


WORKLOADS = [
    Workload("self-comms", "Messages to oneself, a communicator each", "loopback", "comms", quick=True),
    Workload("self-tags", "Messages to oneself, a tag each", "loopback", "tags", quick=True),
    Workload("self-halo-comms", "Halo to oneself, 6 faces, a communicator each", "halo-loopback", "comms", size=1024,
             faces=6, quick=True),
    Workload("self-halo-6-tags", "Halo to oneself, 6 tags each", "halo-loopback", "tags", size=1024, faces=6,
             quick=True),
    Workload("self-halo-26-tags", "Halo to oneself, 26 tags each", "halo-loopback", "tags", size=64, faces=26,
             quick=True),
    Workload("halo-comms", "Halo, 6 faces, a communicator each", "halo", "comms", size=1024, faces=6, quick=True),
    Workload("halo-6-tags", "Halo, 6 tags each", "halo", "tags", size=1024, faces=6, quick=True),
    Workload("halo-26-tags", "Halo, 26 tags each", "halo", "tags", size=64, faces=26, quick=True),
    Workload("rate-comms", "Message rate, a communicator each", "stream", "comms", quick=True),
    Workload("rate-tags", "Message rate, a tag each", "stream", "tags", quick=True),
    Workload("rate-peers", "Message rate, one tag to a peer each", "stream", "peers", always_processes=(False, True)),
    Workload("rate-any-source", "MPI_ANY_SOURCE, a tag each", "stream", "tags", "any-source"),
    Workload("rate-any-tag", "MPI_ANY_TAG, a communicator each", "stream", "comms", "any-tag"),
    Workload("rate-any-tag-shared", "MPI_ANY_TAG, one communicator, a peer each", "stream", "peers", "any-tag",
             always_processes=(True, False)),
    Workload("latency-comms", "Latency, a communicator each", "pingpong", "comms", unit="us"),
    Workload("latency-tags", "Latency, a tag each", "pingpong", "tags", unit="us", quick=True),
    Workload("bandwidth-16k", "Bandwidth of 16 KiB messages", "stream", "tags", size=16384, unit="GB/s"),
    Workload("bandwidth-1m", "Bandwidth of 1 MiB messages", "stream", "tags", size=MIB, unit="GB/s"),
    Workload("rma-put", "MPI_Put, one window", "put", "window", quick=True),
    Workload("rma-get", "MPI_Get, one window", "get", "window"),
    Workload("rma-fetch-add", "MPI_Fetch_and_op and flush, one window", "fetch-add", "window"),
    Workload("coll-allreduce", "MPI_Allreduce, a communicator each", "allreduce", "comms", quick=True),
    Workload("coll-allreduce-1m", "MPI_Allreduce of 1 MiB", "allreduce", "comms", size=MIB, unit="GB/s"),
    Workload("coll-bcast", "MPI_Bcast, a communicator each", "broadcast", "comms"),
]


@dataclass(frozen=True)
class Mpi:
    name: str
    launcher: list[str]
    worker: Path


@dataclass(frozen=True)
class Case:
    workload: Workload
    lanes: int
    mpi: str
    layout: str


Rates = dict[Case, float]  # operations a second, for the cases that did not fail


def cpus() -> int:
    return len(os.sched_getaffinity(0))


# Measuring


def run(command: list[str], limit: float) -> str:
    """Returns what the command prints. If it has to be ended, so are the processes that it started."""
    try:
        job = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                               text=True, errors="replace", start_new_session=True)
    except OSError as error:
        raise Failure(f"cannot run {command[0]}: {error.strerror}") from error
    try:
        output = job.communicate(timeout=limit)[0]
    except subprocess.TimeoutExpired as error:
        raise Failure(f"{shlex.join(command)} did not end in {limit:.0f} seconds") from error
    finally:
        for number in (signal.SIGTERM, signal.SIGKILL):
            if job.poll() is None:
                os.killpg(job.pid, number)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    job.wait(5)
    if job.returncode != 0:
        raise Failure(f"{shlex.join(command)} ended with status {job.returncode}:\n{output.rstrip()}")
    return output


def measure(mpi: Mpi, case: Case, seconds: float) -> float:
    workload, ranks = case.workload, case.workload.ranks(case.layout, case.lanes)
    arguments = [case.layout, workload.pattern, workload.sharing, workload.wildcard, case.lanes, ranks[0],
                 workload.size, workload.faces, seconds]
    output = run([*mpi.launcher, "-n", str(sum(ranks)), str(mpi.worker), *map(str, arguments)], 60 + 10 * seconds)
    found = re.search(r"operations a second: (\S+)", output)
    if not found:
        raise Failure(f"{mpi.worker} printed no result:\n{output.rstrip()}")
    return float(found[1])


def prepare(name: str, prefix: Path, launcher: list[str] | None, folder: Path) -> Mpi:
    """Builds the worker in the output folder, which other hosts may share, and makes sure that a job can start."""
    mpi = Mpi(name, launcher or [str(prefix / "bin/mpiexec"), "--bind-to", "none"], folder / f"worker-{name}")
    run([str(prefix / "bin/mpicc"), "-O2", "-pthread", str(WORKER_SOURCE), "-o", str(mpi.worker),
         "-Xlinker", "-rpath", "-Xlinker", str(prefix / "lib")], 300)
    measure(mpi, Case(WORKLOADS[0], 2, name, "processes"), 0.001)
    return mpi


def sweep(mpis: dict[str, Mpi], cases: list[Case], seconds: float, repeats: int, rates: Rates) -> None:
    """The cases of one row of the table take turns, so that a change in the machine's load falls on all alike."""
    rows = [list(row) for _, row in itertools.groupby(cases, lambda case: (case.workload, case.lanes))]
    for number, row in enumerate(rows, 1):
        print(f"[{number}/{len(rows)}] {row[0].workload.name}, {row[0].lanes} at once", file=sys.stderr, flush=True)
        samples: dict[Case, list[float]] = {case: [] for case in row}
        for _ in range(repeats):
            for case in list(samples):
                try:
                    samples[case].append(measure(mpis[case.mpi], case, seconds))
                except Failure as failure:
                    print(f"strand_sweep: {failure}", file=sys.stderr)
                    del samples[case]
        rates.update({case: statistics.median(values) for case, values in samples.items()})


# Reporting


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
    for workload, lanes in dict.fromkeys((case.workload, case.lanes) for case in cases):
        row = [workload.name, workload.unit, f"{'*' if lanes * workload.ends() > cpus() else ''}{lanes}"]
        for name in names:
            threads, processes = (Case(workload, lanes, name, layout) for layout in LAYOUTS)
            ratio = ratio_text(Case(workload, lanes, own, "threads"), processes if name == own else threads, rates)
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


def write_csv(path: Path, rates: Rates) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["mpi", "workload", "layout", "lanes", "ranks", "cpus", "bytes", "operations_per_second",
                         "value", "unit"])
        for case, rate in rates.items():
            workload = case.workload
            writer.writerow([case.mpi, workload.name, case.layout, case.lanes,
                             sum(workload.ranks(case.layout, case.lanes)), cpus(), workload.size, f"{rate:.6g}",
                             f"{workload.figure(rate, case.lanes):.6g}", workload.unit])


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


def write_files(folder: Path, names: list[str], rates: Rates) -> None:
    table, script, plot = (folder / f"sweep.{kind}" for kind in ("csv", "gnuplot", "svg"))
    write_csv(table, rates)
    script.write_text("\n".join(plot_script(names, rates)))
    plot.unlink(missing_ok=True)
    if not shutil.which("gnuplot"):
        print(f"Wrote {table}. For the plot, install gnuplot and run: gnuplot {script} > {plot}")
        return
    with plot.open("w") as file:
        if subprocess.run(["gnuplot", script], stdout=file).returncode != 0:
            raise Failure(f"gnuplot could not draw {script}; the figures are in {table}")
    print(f"Wrote {table} and {plot}")


# The command line


def named(text: str) -> tuple[str, str]:
    """The name goes into a file name and a gnuplot script, so it has to be plain."""
    found = re.fullmatch(r"\s*([\w.+-]{1,32})\s*=\s*(\S.*?)\s*", text, re.ASCII)
    if not found:
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=VALUE, with a name of up to 32 letters, digits or .+-_")
    return found[1], found[2]


def words_of(text: str) -> list[str]:
    return text.replace(",", " ").lower().split() or [""]


def whole_number(text: str) -> int:
    if not re.fullmatch(r"\s*[0-9]{1,9}\s*", text) or not 1 <= int(text) <= MOST_LANES:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 to {MOST_LANES}")
    return int(text)


def lane_counts(text: str) -> list[int]:
    return sorted({whole_number(word) for word in words_of(text)})


def duration(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0.001 <= float(text) <= 3600:
            return float(text)
    raise argparse.ArgumentTypeError(f"'{text}' is not a number of seconds from 0.001 to 3600")


def chosen_workloads(text: str) -> list[Workload]:
    """A word that is no workload's name stands for all those that hold it between dashes."""
    chosen = []
    for word in words_of(text):
        found = [each for each in WORKLOADS if each.name == word]
        found = found or [each for each in WORKLOADS if f"-{word}-" in f"-{each.name}-"]
        if not found:
            raise argparse.ArgumentTypeError(f"'{word}' names no workload; --help lists them")
        chosen += found
    return list(dict.fromkeys(chosen))


def read_options() -> argparse.Namespace:
    listing = "\n".join(f"  {each.name:21} {each.title}" for each in WORKLOADS)
    parser = argparse.ArgumentParser(prog="strand_sweep", description=__doc__, epilog=f"workloads:\n{listing}",
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="a few seconds: fewer workloads, one short run of each")
    parser.add_argument("--only", type=chosen_workloads, metavar="NAME,...",
                        help="these workloads; a part of a name, such as rma or tags, stands for several")
    parser.add_argument("--lanes", type=lane_counts, metavar="N,...",
                        help="these numbers of threads and processes (default: 1, 2, 4 ... until the CPUs are full)")
    parser.add_argument("--seconds", type=duration, help="the length of a run (default: 0.3; 0.1 with --quick)")
    parser.add_argument("--repeats", type=whole_number, metavar="N",
                        help="report the median of N runs (default: 3; 1 with --quick)")
    parser.add_argument("--beside", type=named, action="append", default=[], metavar="NAME=PREFIX",
                        help="also measure the MPI, or other build of Strand, that has PREFIX/bin/mpicc")
    parser.add_argument("--launcher", type=named, action="append", default=[], metavar="NAME=COMMAND",
                        help="start the jobs of NAME, or of strand, with this (default: its mpiexec --bind-to none)")
    parser.add_argument("--output", type=Path, default=Path("sweep-results"), metavar="FOLDER",
                        help="where the files go (default: sweep-results)")
    options = parser.parse_args()
    names = ["strand", *(name for name, _ in options.beside)]
    if len(set(names)) < len(names):
        parser.error("each --beside needs a name of its own, other than strand")
    options.launchers = {}
    for name, command in options.launcher:
        if name not in names:
            parser.error(f"--launcher names '{name}', which is not one of: {', '.join(names)}")
        try:
            options.launchers[name] = shlex.split(command)
        except ValueError as error:
            parser.error(f"cannot read the launcher of {name}: {error}")
    return options


def usual_lanes(workload: Workload, quick: bool) -> list[int]:
    most = min(max(2, cpus() // workload.ends()), MOST_LANES)
    return sorted({1, 2, most} if quick else {most, *(1 << power for power in range(most.bit_length()))})


def main() -> int:
    options = read_options()
    folder = options.output.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    prefixes = {"strand": PREFIX} | {name: Path(prefix).expanduser().absolute() for name, prefix in options.beside}
    mpis = {name: prepare(name, prefix, options.launchers.get(name), folder) for name, prefix in prefixes.items()}
    cases = [Case(workload, lanes, name, layout)
             for workload in options.only or [each for each in WORKLOADS if each.quick or not options.quick]
             for lanes in options.lanes or usual_lanes(workload, options.quick)
             for name in mpis for layout in LAYOUTS]
    rates: Rates = {}
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sweep(mpis, cases, options.seconds or (0.1 if options.quick else 0.3),
              options.repeats or (1 if options.quick else 3), rates)
    except KeyboardInterrupt:
        print("strand_sweep: interrupted; reporting what has been measured", file=sys.stderr)
    if rates:
        print_table(cases, list(mpis), rates)
        write_files(folder, list(mpis), rates)
    if len(rates) < len(cases):
        raise Failure(f"{len(cases) - len(rates)} of {len(cases)} measurements have no result")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (Failure, OSError) as problem:
        sys.exit(f"strand_sweep: {problem}")
