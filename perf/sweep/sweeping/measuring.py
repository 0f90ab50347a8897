"""Runs the jobs, and keeps the median rate of each case."""

import os
import re
import statistics
import sys
from collections import defaultdict
from dataclasses import dataclass

from .libraries import Failure, Mpi, run
from .workloads import Workload


@dataclass(frozen=True)
class Case:
    workload: Workload
    lanes: int
    mpi: str
    layout: str
    path: str = ""  # empty where the launcher and the environment decide


Rates = dict[Case, float]  # operations a second, for the cases that did not fail


def cpus() -> int:
    return len(os.sched_getaffinity(0))


def measure(mpi: Mpi, cases: list[Case], seconds: float) -> list[float]:
    """Runs one job. Its cases differ only in size."""
    case = cases[0]
    workload, ranks = case.workload, case.workload.ranks(case.layout, case.lanes)
    arguments = [case.layout, workload.pattern, workload.sharing, workload.wildcard, workload.history,
                 "naps" if case.path == "node" else "polls", case.lanes, workload.ends(), ranks[0], workload.faces,
                 seconds, *(each.workload.size for each in cases)]
    output = run([*mpi.command(case.path), "-n", str(sum(ranks)), str(mpi.worker), *map(str, arguments)],
                 60 + (5 + 10 * seconds) * len(cases), mpi.environment(case.path))
    found = re.findall(r"operations a second: (\S+)", output)
    if len(found) != len(cases):
        raise Failure(f"{mpi.worker} printed {len(found)} results for {len(cases)} sizes:\n{output.rstrip()}")
    return list(map(float, found))


def sweep(mpis: dict[str, Mpi], cases: list[Case], seconds: float, repeats: int, rates: Rates) -> None:
    """The jobs that are compared take turns, so that a change in the machine's load falls on all alike."""
    rows: dict[tuple[str, int, str], dict[tuple[str, str], list[Case]]] = defaultdict(lambda: defaultdict(list))
    for case in cases:
        rows[case.workload.name, case.lanes, case.path][case.mpi, case.layout].append(case)
    for number, ((name, lanes, path), jobs) in enumerate(rows.items(), 1):
        print(f"[{number}/{len(rows)}] {name}, {lanes} at once{path and ', '}{path}", file=sys.stderr, flush=True)
        trials: dict[tuple[str, str], list[list[float]]] = {job: [] for job in jobs}
        for _ in range(repeats):
            for job in list(trials):
                try:
                    trials[job].append(measure(mpis[job[0]], jobs[job], seconds))
                except Failure as failure:
                    print(f"strand_sweep: {failure}", file=sys.stderr)
                    del trials[job]
        for job, results in trials.items():
            rates.update(zip(jobs[job], map(statistics.median, zip(*results))))
