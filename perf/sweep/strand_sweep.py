#!/usr/bin/env python3
"""Chooses what to measure, measures it and reports it. The manual page strand_sweep(1) has the method."""

import argparse
import signal
import sys
from pathlib import Path

PREFIX = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(PREFIX / "share/strand/sweep"))
sys.dont_write_bytecode = True

from sweeping import ratios, scaling
from sweeping.files import write_csv
from sweeping.libraries import STRAND, UNKNOWN, Failure, Mpi, build_worker, family_of
from sweeping.measuring import Case, Rates, cpus, measure, sweep
from sweeping.options import MOST_LANES, read_options
from sweeping.workloads import BY_NAME, COMPARISON, LAYOUTS, OVER_SIZES, WORKLOADS, Workload


def paths_of(options: argparse.Namespace) -> list[str]:
    return [options.path] if options.path else list(COMPARISON) if options.compare else [""]


def usual_lanes(workload: Workload, quick: bool) -> list[int]:
    most = min(max(2, cpus() // workload.ends()), MOST_LANES)
    return sorted({1, 2, most} if quick else {most, *(1 << power for power in range(most.bit_length()))})


def rows_on(path: str, options: argparse.Namespace) -> list[tuple[Workload, int]]:
    """Each workload at each of its sizes, with a number of lanes."""
    if options.compare and not options.only:
        return [(BY_NAME[name].at(size), lanes) for name, lanes, sizes in COMPARISON[path] for size in sizes]
    if options.compare or options.sizes:
        return [(workload.at(size), lanes) for workload in options.only or [BY_NAME[name] for name in OVER_SIZES]
                for lanes in options.lanes or [1] for size in options.sizes or [workload.size]]
    return [(workload, lanes)
            for workload in options.only or [each for each in WORKLOADS if each.quick or not options.quick]
            for lanes in options.lanes or usual_lanes(workload, options.quick)]


def plan(options: argparse.Namespace, mpis: list[Mpi]) -> list[Case]:
    layouts = ("threads",) if options.beside and (options.compare or options.sizes) else LAYOUTS
    return [Case(workload, lanes, mpi.name, layout, path)
            for path in paths_of(options) for workload, lanes in rows_on(path, options)
            for mpi in mpis if mpi.takes(workload, path) for layout in layouts]


def prepare(options: argparse.Namespace, folder: Path) -> list[Mpi]:
    """Builds the workers in the output folder, which other hosts may share, and makes sure that jobs can start."""
    prefixes = {"strand": PREFIX} | {name: Path(prefix).expanduser().absolute() for name, prefix in options.beside}
    mpis = [Mpi(name, prefix, STRAND if name == "strand" else family_of(prefix), options.launchers.get(name),
                folder / f"worker-{name}") for name, prefix in prefixes.items()]
    for mpi in mpis:
        if not (mpi.prefix / "bin").is_dir():
            raise Failure(f"there is no MPI in {mpi.prefix}: it has no folder bin")
        if mpi.family is UNKNOWN and not mpi.launcher and "tcp" in paths_of(options):
            raise Failure(f"cannot tell how to put {mpi.name} on TCP; give it a --launcher that does, or --path node")
        build_worker(mpi, mpis)
        for path in paths_of(options):
            measure(mpi, [Case(WORKLOADS[0], 2, mpi.name, "processes", path)], 0.001)
    tuned = [each for mpi in mpis for each in mpi.tuned() if options.tuned and each.name not in prefixes]
    return mpis + tuned


def main() -> int:
    options = read_options()
    folder = options.output.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    mpis = prepare(options, folder)
    cases = plan(options, mpis)
    seconds = options.seconds or (0.06 if options.sizes else 0.1 if options.quick else 0.3)
    rates: Rates = {}
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sweep({mpi.name: mpi for mpi in mpis}, cases, seconds, options.repeats or (1 if options.quick else 3), rates)
    except KeyboardInterrupt:
        print("strand_sweep: interrupted; reporting what has been measured", file=sys.stderr)
    if rates:
        write_csv(folder / "sweep.csv", rates)
        report = (ratios.report_comparison if options.compare else
                  ratios.report_sizes if options.sizes else scaling.report)
        report(folder, cases, rates)
    if len(rates) < len(cases):
        raise Failure(f"{len(cases) - len(rates)} of {len(cases)} measurements have no result")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (Failure, OSError) as problem:
        sys.exit(f"strand_sweep: {problem}")
