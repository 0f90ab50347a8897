"""Runs perf/costs with tiny crowds and reads what it prints. No time is asserted.

usage: table.py MPIEXEC COSTS
"""

import subprocess
import sys
import unittest

MPIEXEC, COSTS = sys.argv.pop(1), sys.argv.pop(1)


class Costs(unittest.TestCase):
    def costs(self, status: int, ranks: int, *options: str) -> subprocess.CompletedProcess[str]:
        done = subprocess.run([MPIEXEC, "-n", str(ranks), COSTS, *options], text=True, capture_output=True, timeout=200)
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def rows(self, ranks: int, *options: str) -> list[list[str]]:
        return [line.split() for line in self.costs(0, ranks, "--repeats", "1", *options).stdout.splitlines()[1:]]

    def test_every_row_is_printed(self) -> None:
        names = self.costs(0, 1, "--list").stdout.split()
        self.assertIn("unexpected-tags/remove-newest", names)
        self.assertEqual(len(names), len(set(names)))
        rows = self.rows(2, "--scale", "0.0001")
        self.assertEqual([row[0] for row in rows], names)
        self.assertEqual({len(row[:5]) for row in rows}, {5})

    def test_rows_are_chosen_and_scaled(self) -> None:
        rows = self.rows(1, "--scale", "0.01", "ops/remove-*", "groups/add")
        self.assertEqual([row[:2] for row in rows],
                         [["groups/add", "50"], ["ops/remove-oldest", "50"], ["ops/remove-newest", "50"]])

    def test_bad_arguments_are_named(self) -> None:
        self.assertIn("no row is named 'nothing'", self.costs(2, 1, "nothing").stderr)
        self.assertIn("--scale is '0', and must be a number from 0.0001 to 100", self.costs(2, 1, "--scale", "0").stderr)
        self.assertIn("--repeats is '1.5', and must be a whole number", self.costs(2, 1, "--repeats", "1.5").stderr)
        self.assertIn("the job has 3 ranks", self.costs(2, 3).stderr)


if __name__ == "__main__":
    unittest.main()
