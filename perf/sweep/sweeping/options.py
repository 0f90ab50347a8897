"""The command line."""

import argparse
import contextlib
import re
import shlex
import sys
from pathlib import Path

from .sizes import size_list
from .workloads import WORKLOADS, Workload

SUMMARY = """Measures the same work done by threads and by processes, on Strand and on any other MPI that is named.

Prints a table, and writes sweep.csv and a plot. The manual page strand_sweep(1) has the method."""
MOST_LANES = 1024
USUAL_SIZES = "16..4M"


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


def make_parser() -> argparse.ArgumentParser:
    listing = "\n".join(f"  {each.name:27} {each.title}" for each in WORKLOADS)
    parser = argparse.ArgumentParser(prog="strand_sweep", description=SUMMARY, epilog=f"workloads:\n{listing}",
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="a few seconds: fewer workloads, one short run of each")
    parser.add_argument("--only", type=chosen_workloads, metavar="NAME,...",
                        help="these workloads; a part of a name, such as rma or tags, stands for several")
    parser.add_argument("--lanes", type=lane_counts, metavar="N,...",
                        help="these numbers of threads and processes (default: 1, 2, 4 ... until the CPUs are full)")
    parser.add_argument("--sizes", type=size_list, nargs="?", const=USUAL_SIZES, metavar="SIZE,...",
                        help="a table and a plot of ratios at these sizes, such as 8,64,1K or 8..4M or 8..4M:2 "
                             f"(alone: {USUAL_SIZES})")
    parser.add_argument("--compare", action="store_true",
                        help="a Markdown table of Strand's rates, and their ratios to the best of the other MPIs")
    parser.add_argument("--path", type=str.lower, choices=("node", "tcp"),
                        help="put every MPI on shared memory, or on TCP over loopback (default: both with --compare; "
                             "otherwise the environment decides)")
    parser.add_argument("--tuned", action="store_true",
                        help="also run MPICH with 16 VCIs, and Open MPI with yielding")
    parser.add_argument("--seconds", type=duration,
                        help="the length of a run (default: 0.3; 0.1 with --quick; 0.06 with --sizes)")
    parser.add_argument("--repeats", type=whole_number, metavar="N",
                        help="report the median of N runs (default: 3; 1 with --quick)")
    parser.add_argument("--beside", type=named, action="append", default=[], metavar="NAME=PREFIX",
                        help="also measure the MPI, or other build of Strand, that is installed in PREFIX")
    parser.add_argument("--launcher", type=named, action="append", default=[], metavar="NAME=COMMAND",
                        help="start the jobs of NAME, or of strand, with this (default: its mpiexec --bind-to none)")
    parser.add_argument("--output", type=Path, default=Path("sweep-results"), metavar="FOLDER",
                        help="where the files go (default: sweep-results)")
    return parser


def read_options() -> argparse.Namespace:
    parser = make_parser()
    options = parser.parse_args()
    if options.compare and not options.beside:
        parser.error("--compare needs another MPI: name one with --beside")
    if options.compare and not options.only and (options.lanes or options.sizes):
        parser.error("--compare has its own lanes and sizes; to choose others, name the workloads with --only")
    if options.sizes and options.only:
        fixed = ", ".join(each.name for each in options.only if not each.sized)
        options.only = [each for each in options.only if each.sized]
        if not options.only:
            parser.error(f"--sizes cannot change the size of {fixed}")
        if fixed:
            print(f"strand_sweep: leaving out what has a fixed size: {fixed}", file=sys.stderr)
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
