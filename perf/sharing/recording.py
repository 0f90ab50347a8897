"""Reads what the recorder wrote, and sums its transfers by source line."""

import bisect
import os
import subprocess
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
LINE_BYTES = 64

# An access in these folders, or outside the source tree, is charged to its caller: "a lock" would say nothing.
HELPER_FOLDERS = ("locks/", "endpoints/base/", "/")


@dataclass(frozen=True, order=True)
class Frame:
    function: str
    place: str  # file:line, relative to the source tree where it is in it


@dataclass(frozen=True, order=True)
class Site:
    charged: Frame
    innermost: Frame
    access: str


@dataclass
class Finding:
    """A site that takes lines from other threads in both halves of a recording."""

    site: Site
    rate: float = 0  # transfers in 1,000 operations
    lines: set[tuple[int, int]] = field(default_factory=set)  # rank and address
    writers: set[str] = field(default_factory=set)  # the functions that take those lines to write them
    variables: set[str] = field(default_factory=set)  # the static variables on those lines


class Program:
    """The symbols of an executable that is loaded at a fixed address."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.frames: dict[int, list[Frame]] = {}
        rows = [row.split() for row in self.ask("nm", "--numeric-sort", "--print-size", str(path))]
        self.variables = [(int(row[0], 16), int(row[0], 16) + int(row[1], 16), row[3])
                          for row in rows if len(row) == 4 and row[2] in "bBdD"]

    @staticmethod
    def ask(*command: str, given: str = "") -> list[str]:
        return subprocess.run(command, input=given, text=True, stdout=subprocess.PIPE, check=True).stdout.splitlines()

    def learn(self, returns: set[int]) -> None:
        """Finds the call before each return address, with the functions that were inlined there."""
        given = "".join(f"{address - 1:x}\n" for address in returns - self.frames.keys())
        rows = iter(self.ask("addr2line", "--addresses", "--functions", "--inlines", "-e", str(self.path), given=given))
        frames: list[Frame] = []
        for row in rows:
            if row.startswith("0x"):
                frames = self.frames[int(row, 16) + 1] = []
                continue
            file, _, line = next(rows).partition(" (discriminator")[0].rpartition(":")
            file = os.path.realpath(file) if file.startswith("/") else file
            frames.append(Frame(row.partition(".")[0], f"{file.removeprefix(f'{SOURCE}/')}:{line}"))

    def site(self, returns: tuple[int, ...], access: str) -> Site:
        frames = [frame for address in returns for frame in self.frames[address]]
        charged = next((frame for frame in frames if not frame.place.startswith((*HELPER_FOLDERS, "?"))), frames[0])
        return Site(charged, frames[0], access)

    def variables_on(self, line: int) -> set[str]:
        names = set()
        index = bisect.bisect_left(self.variables, (line + LINE_BYTES,))
        while index > 0 and self.variables[index - 1][1] > line:
            index -= 1
            names.add(self.variables[index][2])
        return names


@dataclass
class Tally:
    halves: list[int] = field(default_factory=lambda: [0, 0])
    lines: set[tuple[int, int]] = field(default_factory=set)


def read_findings(program: Program, folder: Path) -> tuple[int, list[Finding]]:
    """Returns the operations of all ranks that recorded, and the findings, the most frequent first."""
    operations = 0
    by_stack: dict[tuple[str, str], Tally] = defaultdict(Tally)
    for file in folder.iterdir():
        count, *rows = file.read_text().splitlines()
        operations += int(count)
        rank = int(file.name)
        for row in rows:
            line, access, first, second, stack = row.split(maxsplit=4)
            tally = by_stack[stack, access]
            tally.halves[0] += int(first)
            tally.halves[1] += int(second)
            tally.lines.add((rank, int(line, 16)))
    stacks = {stack: tuple(int(word, 16) for word in stack.split()) for stack, _ in by_stack}
    program.learn({address for returns in stacks.values() for address in returns})

    by_site: dict[Site, Tally] = defaultdict(Tally)
    for (stack, access), part in by_stack.items():
        tally = by_site[program.site(stacks[stack], access)]
        tally.halves = [tally.halves[0] + part.halves[0], tally.halves[1] + part.halves[1]]
        tally.lines |= part.lines
    written = [(site.charged.function, tally.lines) for site, tally in by_site.items() if site.access == "write"]
    findings = [Finding(site, 1000 * sum(tally.halves) / max(operations, 1), tally.lines,
                        {function for function, lines in written if not lines.isdisjoint(tally.lines)},
                        {name for _, line in tally.lines for name in program.variables_on(line)})
                for site, tally in by_site.items() if all(tally.halves)]
    return operations, sorted(findings, key=lambda finding: (-finding.rate, finding.site))
