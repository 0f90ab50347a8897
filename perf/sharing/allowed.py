"""Reads the Markdown table of the cache lines that threads may share.

    | Line | Functions | Shared when |
    |---|---|---|
    | the order count | `count_next`, `tally_*` | they send to one peer (audit: `tcp/tags*`, `tcp/persistent`) |

A row allows the accesses that are charged to its functions. With "(audit: ...)" it does so only in those cases.
Names of functions and of cases may hold the shell's wildcards.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

HEADING = "Cache lines that two threads may write"
COLUMNS = ["Line", "Functions", "Shared when"]


class BadList(Exception):
    """Its text is for the user."""


def matches(name: str, globs: Iterable[str]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)


@dataclass(frozen=True)
class Row:
    line: str
    functions: tuple[str, ...]
    cases: tuple[str, ...]

    def allows(self, case: str, function: str) -> bool:
        return matches(case, self.cases) and matches(function, self.functions)


def quoted(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"`([^`]+)`", text))


def read_row(cells: list[str], cases: list[str]) -> Row:
    if len(cells) != len(COLUMNS):
        raise BadList(f"the row '{cells[0]}' has {len(cells)} cells, not {len(COLUMNS)}")
    limit = re.search(r"\(audit:([^)]*)\)", cells[2])
    row = Row(cells[0], quoted(cells[1]), quoted(limit[1]) if limit else ("*",))
    if not row.functions or not row.cases:
        raise BadList(f"the row '{row.line}' names no {'case' if row.functions else 'function'} in backticks")
    for glob in row.cases:
        if not any(fnmatchcase(case, glob) for case in cases):
            raise BadList(f"the row '{row.line}' is limited to '{glob}', which is no case of the audit")
    return row


def read_list(path: Path, cases: list[str]) -> list[Row]:
    """The first table under the heading, and before the next one."""
    section = re.search(rf"^#+ {HEADING}\s*$(.*?)(?=^#|\Z)", path.read_text(), re.MULTILINE | re.DOTALL)
    table = re.search(r"(?:^\|.*\n?)+", section[1], re.MULTILINE) if section else None
    if not table:
        raise BadList(f"{path} has no table under the heading '{HEADING}'")
    rows = [[cell.strip() for cell in row.strip().strip("|").split("|")] for row in table[0].splitlines()]
    if rows[0] != COLUMNS:
        raise BadList(f"the table in {path} has to have the columns: {' | '.join(COLUMNS)}")
    return [read_row(cells, cases) for cells in rows[2:]]
