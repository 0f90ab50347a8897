"""Runs strand_sweep briefly and reads what it writes. No speed is asserted.

usage: command.py BUILD
"""

import csv
import shlex
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

BUILD = Path(sys.argv.pop(1)).resolve()
WORKLOADS = 24


class Sweep(unittest.TestCase):
    def setUp(self) -> None:
        temporary = tempfile.TemporaryDirectory()
        self.addCleanup(temporary.cleanup)
        self.output = Path(temporary.name) / "it's `here`"

    def sweep(self, status: int, *options: str) -> subprocess.CompletedProcess[str]:
        command = [sys.executable, str(BUILD / "bin/strand_sweep"), "--seconds", "0.001", "--repeats", "1",
                   "--output", str(self.output), *options]
        done = subprocess.run(command, text=True, capture_output=True, timeout=200)
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def rows(self) -> list[dict[str, str]]:
        return list(csv.DictReader((self.output / "sweep.csv").read_text().splitlines()))

    def test_every_workload_runs_both_ways(self) -> None:
        done = self.sweep(0, "--lanes", "2")
        self.assertIn(f"[{WORKLOADS}/{WORKLOADS}]", done.stderr)
        rows = self.rows()
        self.assertEqual(len(rows), 2 * WORKLOADS)
        for row in rows:
            self.assertGreater(float(row["value"]), 0)
            self.assertRegex(done.stdout, rf"(?m)^{row['workload']} +{row['unit']} +\*?2( +[0-9.e-]+){{3}}$")
        ranks = {(row["workload"], row["layout"]): row["ranks"] for row in rows}
        self.assertEqual([ranks[name, "threads"] for name in ("self-tags", "rate-tags", "rate-peers")], ["1", "2", "3"])
        self.assertEqual([ranks[name, "processes"] for name in ("self-tags", "rate-tags")], ["2", "4"])
        self.assertEqual([ranks[name, "processes"] for name in ("self-halo-26-tags", "halo-26-tags")], ["2", "4"])
        if shutil.which("gnuplot"):
            self.assertIn("strand threads", "".join(ElementTree.parse(self.output / "sweep.svg").getroot().itertext()))
        else:
            self.assertIn("install gnuplot", done.stdout)

    def test_two_builds_side_by_side(self) -> None:
        done = self.sweep(0, "--only", " Self-Tags, ", "--lanes", "3, 1", "--beside", f"other={BUILD}")
        self.assertIn("strand/other", done.stdout)
        self.assertEqual([(row["lanes"], row["mpi"]) for row in self.rows() if row["layout"] == "threads"],
                         [("1", "strand"), ("1", "other"), ("3", "strand"), ("3", "other")])

    def test_wrong_data_fails_its_row_and_keeps_the_others(self) -> None:
        launcher = [str(BUILD / "bin/mpiexec"), "-x", f"LD_PRELOAD={BUILD}/tests/sweep/libcorrupt.so",
                    "-x", "ASAN_OPTIONS=verify_asan_link_order=0"]
        done = self.sweep(1, "--only", "16k,self-halo-comms,halo-26-tags,rate-tags", "--lanes", "1",
                          "--launcher", f"strand={shlex.join(launcher)}")
        self.assertIn("wrong data arrived", done.stderr)
        self.assertIn("6 of 8 measurements have no result", done.stderr)
        self.assertEqual([row["workload"] for row in self.rows()], ["rate-tags"] * 2)

    def test_mistakes_are_named(self) -> None:
        for option, value, words in [
            ("--only", "rates", "'rates' names no workload"),
            ("--lanes", "1,0", "from 1 to 1024"),
            ("--seconds", "nan", "not a number of seconds"),
            ("--beside", "a'b=/usr", "is not NAME=VALUE"),
            ("--launcher", "mpich=mpiexec", "not one of: strand"),
        ]:
            self.assertIn(words, self.sweep(2, option, value).stderr)
        self.assertIn("cannot run no-such-launcher", self.sweep(1, "--launcher", "strand=no-such-launcher").stderr)


if __name__ == "__main__":
    unittest.main()
