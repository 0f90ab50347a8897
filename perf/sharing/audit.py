#!/usr/bin/env python3
"""Lists the cache lines that one thread of a process writes and another touches in steady state.

Each case runs a pattern with 64 threads on a library that is built with memory-access hooks. The exit status is 1
if a case fails, or shares a line that the list does not allow.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

sys.dont_write_bytecode = True

from allowed import BadList, Row, matches, read_list
from recording import SOURCE, Finding, Program, read_findings

CASE_SECONDS = 300
NAMES_SHOWN = 4

# The environment of the cases whose names match; later rows win, and so does the caller's own environment.
# With fewer cores than threads, one that is only descheduled must not count as away, nor a wait for it as long.
ENVIRONMENT = [
    ("*", "STRAND_SLEEP_MICROSECONDS", "1000000000"),
    ("*-waiting", "STRAND_SLEEP_MICROSECONDS", "200000"),
    ("*", "STRAND_SWEEP_MICROSECONDS", "1000000"),
    ("*", "STRAND_TIDY_MILLISECONDS", "1000000000"),
    ("*", "MALLOC_ARENA_MAX", "256"),  # glibc allows 8 for each core
    ("tcp/*", "STRAND_TRANSPORT", "ofi"),
    ("tcp/*", "FI_PROVIDER", "tcp"),
    ("tcp/*", "STRAND_NET_CONTEXTS", "64"),
]


@dataclass(frozen=True)
class Case:
    transport: str
    pattern: str
    ranks: int
    bystanders: str = "busy"

    @property
    def name(self) -> str:
        return f"{self.transport}/{self.pattern}" + ("" if self.bystanders == "busy" else f"-{self.bystanders}")


# On a node, messages to oneself take the same way as any other, so one rank is enough for most patterns.
# A case takes several times as long over tcp, which therefore leaves out variants that differ only in matching.
CASES = [
    *(Case("shm", pattern, 1) for pattern in (
        "comms", "comms-any-source", "comms-any-tag", "comms-any-both", "comms-main-first", "comms-traded",
        "tags", "tags-any-source", "tags-main-first", "tags-traded", "tags-26",
        "callbacks", "callbacks-shared", "persistent", "partitioned", "partitions")),
    *(Case("shm", pattern, 1, bystanders) for pattern in ("comms", "tags") for bystanders in ("idle", "waiting")),
    Case("shm", "peers", 1 + 64),
    *(Case("shm", pattern, 2) for pattern in ("collectives", "put", "accumulate")),
    *(Case("tcp", pattern, 2) for pattern in (
        "comms", "comms-any-both", "tags", "tags-main-first", "tags-traded",
        "persistent", "partitioned", "partitions", "collectives",
        "put", "accumulate", "put-windows", "accumulate-windows")),
    Case("tcp", "tags", 2, "idle"),
    Case("tcp", "comms", 2, "waiting"),
    Case("tcp", "peers", 1 + 16),
]


def record(case: Case, mpiexec: Path, driver: Path, folder: Path) -> str | None:
    """Returns what went wrong, if anything did."""
    environment = {name: value for glob, name, value in ENVIRONMENT if matches(case.name, [glob])} | dict(os.environ)
    command = [mpiexec, "--bind-to", "none", "-n", str(case.ranks), driver, folder, case.pattern, case.bystanders]
    with subprocess.Popen([str(word) for word in command], env=environment, stdin=subprocess.DEVNULL) as job:
        try:
            status = job.wait(CASE_SECONDS)
        except subprocess.TimeoutExpired:
            return f"it did not end in {CASE_SECONDS} seconds"
        finally:
            job.terminate()
    if status != 0:
        return f"it ended with status {status}"
    return None if any(folder.iterdir()) else "it recorded nothing"


def some_of(names: set[str]) -> str:
    more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(sorted(names)[:NAMES_SHOWN]) + more


def describe(finding: Finding) -> str:
    site = finding.site
    parts = [f"{finding.rate:9.2f} {len(finding.lines):6}  {site.access:5}  "
             f"{site.charged.function}  {site.charged.place}"]
    if site.innermost != site.charged:
        parts.append(f"in {site.innermost.function} {site.innermost.place}")
    if finding.variables:
        parts.append(f"on {some_of(finding.variables)}")
    if site.access == "read" and finding.writers:
        parts.append(f"written by {some_of(finding.writers)}")
    return "; ".join(parts)


def report(case: str, findings: list[Finding], rows: list[Row]) -> bool:
    """Prints the findings under the rows that allow them. Returns whether all are allowed."""
    groups: dict[Row | None, list[Finding]] = {}
    for finding in findings:
        row = next((row for row in rows if row.allows(case, finding.site.charged.function)), None)
        groups.setdefault(row, []).append(finding)
    for row, group in groups.items():
        lines = set().union(*(finding.lines for finding in group))
        verdict = f"allowed, as {row.line}" if row else "NOT ALLOWED"
        print(f"  {verdict}: "
              f"{sum(finding.rate for finding in group):.2f} transfers in 1,000 operations, on {len(lines)} lines")
        for finding in group:
            print(f"    {describe(finding)}")
    return None not in groups


def audit(case: Case, mpiexec: Path, program: Program, rows: list[Row]) -> bool:
    start = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="strand-sharing-") as folder:
        problem = record(case, mpiexec, program.path, Path(folder))
        if problem:
            print(f"{case.name}: FAILED: {problem}")
            return False
        operations, findings = read_findings(program, Path(folder))
    print(f"{case.name}: {operations:,} operations in {time.monotonic() - start:.1f} s"
          f"{'' if findings else '; nothing is shared'}")
    return report(case.name, findings, rows)


def main() -> int:
    names = [case.name for case in CASES]
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"cases: {' '.join(names)}")
    parser.add_argument("--build", type=Path, default=SOURCE / "build", metavar="FOLDER",
                        help="where the targets sharing_driver and mpiexec are built")
    parser.add_argument("--list", type=Path, default=SOURCE / "docs/architecture.md", metavar="FILE",
                        help="the Markdown file with the table of allowed lines")
    parser.add_argument("--only", action="append", metavar="CASE",
                        help="a case such as shm/tags, a pattern such as tags, or a wildcard such as 'tcp/*'; "
                             "may be repeated")
    options = parser.parse_args()
    chosen = {word: [case for case in CASES if matches(case.name, [word, f"*/{word}"])] for word in options.only or "*"}
    for word, found in chosen.items():
        if not found:
            parser.error(f"'{word}' names no case; --help lists them")
    try:
        rows = read_list(options.list, names)
    except (BadList, OSError) as problem:
        parser.error(str(problem))
    mpiexec, driver = options.build / "bin/mpiexec", options.build / "perf/sharing/sharing_driver"
    if not mpiexec.exists() or not driver.exists():
        parser.error(f"build the targets sharing_driver and mpiexec in {options.build} first")

    print("Columns: transfers in 1,000 operations, distinct lines, access, function, source line", flush=True)
    program = Program(driver.absolute())
    cases = dict.fromkeys(case for found in chosen.values() for case in found)
    failed = []
    for case in cases:
        if not audit(case, mpiexec.absolute(), program, rows):
            failed.append(case.name)
        sys.stdout.flush()
    print(f"\n{len(cases) - len(failed)} of {len(cases)} cases pass" + (f"; not {' '.join(failed)}" if failed else ""))
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
