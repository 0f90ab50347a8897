"""The sharing audit finds the sharing that perf/sharing/seeded.c is known to have, and no other.

usage: seeded.py PROGRAM
"""

import contextlib
import io
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from allowed import HEADING, BadList, Row, read_list
from audit import report
from recording import Finding, Program, read_findings

PROGRAM = Path(sys.argv.pop(1)).resolve()
HEADER = f"## {HEADING}\n\nSome words.\n\n| Line | Functions | Shared when |\n|---|---|---|\n"
OTHERS = "| the others | `count_packed`, `publish`, `observe`, `copy_*`, `take_lock` | always |\n"


def rows_of(text: str) -> list[Row]:
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(text)
        file.flush()
        return read_list(Path(file.name), ["shm/tags", "tcp/tags"])


class Seeded(unittest.TestCase):
    findings: list[Finding]

    @classmethod
    def setUpClass(cls) -> None:
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run([str(PROGRAM), folder], check=True, timeout=50)
            cls.findings = read_findings(Program(PROGRAM), Path(folder))[1]

    def finding(self, function: str) -> Finding:
        return next(finding for finding in self.findings if finding.site.charged.function == function)

    def passes(self, case: str, text: str) -> bool:
        with contextlib.redirect_stdout(io.StringIO()):
            return report(case, self.findings, rows_of(text))

    def test_private_constant_moved_and_settled_lines_are_not_found(self) -> None:
        self.assertEqual({finding.site.charged.function for finding in self.findings},
                         {"count_shared", "count_packed", "publish", "observe", "copy_shared", "take_lock"})

    def test_a_shared_counter_has_its_rate_line_and_name(self) -> None:
        finding = self.finding("count_shared")
        self.assertEqual((finding.rate, len(finding.lines)), (995, 1))  # 398 of 400 turns
        self.assertIn("shared_counter", finding.variables)
        self.assertRegex(finding.site.charged.place, r"^perf/sharing/seeded.c:\d+$")

    def test_a_reader_names_the_writer(self) -> None:
        self.assertEqual((self.finding("observe").site.access, self.finding("observe").writers), ("read", {"publish"}))

    def test_a_lock_is_charged_to_its_taker(self) -> None:
        self.assertEqual(self.finding("take_lock").site.innermost.function, "sanitizer_acquire")

    def test_the_list_decides(self) -> None:
        limited = "| the counter | `count_shared` | over a network (audit: `tcp/*`) |\n"
        self.assertTrue(self.passes("tcp/tags", HEADER + OTHERS + limited))
        self.assertFalse(self.passes("shm/tags", HEADER + OTHERS + limited))
        self.assertFalse(self.passes("tcp/tags", HEADER + OTHERS))
        self.assertFalse(self.passes("tcp/tags", HEADER + OTHERS + "\n## Another heading\n\n" + limited))

    def test_mistakes_in_the_list_are_named(self) -> None:
        for text, words in [
            ("## Something else\n", "no table under the heading"),
            (HEADER.replace("Functions", "Path"), "has to have the columns"),
            (HEADER + "| a line | `f` |\n", "has 2 cells"),
            (HEADER + "| a line | f | always |\n", "names no function"),
            (HEADER + "| a line | `f` | (audit: `udp/*`) |\n", "no case of the audit"),
        ]:
            with self.assertRaisesRegex(BadList, words):
                rows_of(text)


if __name__ == "__main__":
    unittest.main()
