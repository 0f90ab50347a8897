"""cycles.py passes layered trees, and names the includes of each kind of cycle that is seeded in one."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

LAYERED = {
    "low/a.h": "#include <stdio.h>\n",
    "high/b.h": '#include "low/a.h"\n#include "high/inner/c.h"\n#include "high/b2.h"\n',
    "high/b2.h": '#include "b.h"\n',
    "high/inner/c.h": '#include "low/a.h"\n',
    "high/other/d.h": '#include "high/b.h"\n',
}


def check(seeded: dict[str, str], *roots: str) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as top:
        for name, text in (LAYERED | seeded).items():
            Path(top, name).parent.mkdir(parents=True, exist_ok=True)
            Path(top, name).write_text(text, encoding="utf-8")
        command = [sys.executable, str(Path(__file__).with_name("cycles.py")), top, *(roots or ("low", "high"))]
        return subprocess.run(command, capture_output=True, text=True, timeout=30, check=False)


class Cycles(unittest.TestCase):
    def assert_names(self, seeded: dict[str, str], *includes: str) -> None:
        outcome = check(seeded)
        self.assertEqual(outcome.returncode, 1)
        for include in includes:
            self.assertIn(include, outcome.stdout)

    def test_layers_pass(self) -> None:
        outcome = check({})
        self.assertEqual((outcome.returncode, outcome.stdout), (0, ""))

    def test_across_roots_with_no_cycle_of_files(self) -> None:
        self.assert_names(
            {"low/e.c": '\n#include "high/b2.h"\n'}, "low/e.c:2 includes high/b2.h", "high/b.h:1 includes low/a.h"
        )

    def test_child_and_parent(self) -> None:
        self.assert_names(
            {"high/inner/e.def": '#  include "../b.h"\n'},
            "high/inner/e.def:1 includes high/b.h",
            "high/b.h:2 includes high/inner/c.h",
        )

    def test_three_folders(self) -> None:
        self.assert_names(
            {"high/inner/e.c": "#include <high/other/d.h>\n"},
            "high -> high/inner -> high/other -> high",
            "high/other/d.h:1 includes high/b.h",
        )

    def test_a_root_without_sources_fails(self) -> None:
        self.assertIn("has no sources", check({}, "low", "missing").stderr)


if __name__ == "__main__":
    unittest.main()
