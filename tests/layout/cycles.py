"""Fails if the includes among some folders form a cycle, and names the includes that form it.

    cycles.py TOP ROOT...

Each ROOT is a folder of TOP. A folder and one inside it count as different folders.
"""

import os
import re
import sys
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

SHOWN = 5  # includes for each step of a cycle: the step that is at fault has few
SUFFIXES = {".c", ".h", ".def"}
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


@dataclass(frozen=True)
class Include:
    source: Path
    line: int
    target: Path


Graph = dict[Path, dict[Path, list[Include]]]  # from a folder, to a folder


def includes_of(top: Path, source: Path) -> Iterator[Include]:
    """Those that name a file of the project, beside the source or from the top."""
    for number, line in enumerate((top / source).read_text(encoding="utf-8").splitlines(), 1):
        if match := INCLUDE.match(line):
            places = (Path(os.path.normpath(base / match[1])) for base in (source.parent, Path()))
            if target := next((place for place in places if (top / place).is_file()), None):
                yield Include(source, number, target)


def read_graph(top: Path, roots: list[str]) -> Graph:
    graph: Graph = {}
    for root in roots:
        sources = sorted(path.relative_to(top) for path in (top / root).rglob("*") if path.suffix in SUFFIXES)
        if not sources:
            sys.exit(f"{top / root} has no sources")
        for source in sources:
            for include in includes_of(top, source):
                if include.target.parent != source.parent:
                    graph.setdefault(source.parent, {}).setdefault(include.target.parent, []).append(include)
    return graph


def shortest_cycle(graph: Graph, start: Path) -> list[Path]:
    """The folders on the way from `start` back to it; none if there is no way."""
    ways = deque([[start]])
    seen = {start}
    while ways:
        way = ways.popleft()
        for folder in graph.get(way[-1], {}):
            if folder == start:
                return way
            if folder not in seen:
                seen.add(folder)
                ways.append([*way, folder])
    return []


def describe(graph: Graph, cycle: list[Path]) -> Iterator[str]:
    closed = [*cycle, cycle[0]]
    yield "include cycle: " + " -> ".join(map(str, closed))
    for folder, following in zip(cycle, closed[1:]):
        includes = graph[folder][following]
        for include in includes[:SHOWN]:
            yield f"    {include.source}:{include.line} includes {include.target}"
        if len(includes) > SHOWN:
            yield f"    and {len(includes) - SHOWN} more from {folder} to {following}"


def main() -> int:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    graph = read_graph(Path(sys.argv[1]), sys.argv[2:])
    cycles: dict[frozenset[Path], list[Path]] = {}
    for folder in sorted(graph):
        if cycle := shortest_cycle(graph, folder):
            cycles.setdefault(frozenset(cycle), cycle)
    for cycle in cycles.values():
        print("\n".join(describe(graph, cycle)))
    return 1 if cycles else 0


if __name__ == "__main__":
    sys.exit(main())
