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
WORKLOADS = 56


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
        done = self.sweep(1, "--only", "16k,self-halo-comms,halo-26-tags,rate-tags,halo-subarray,rate-one-tag,"
                          "poll-improbe,poll-testsome,coll-alltoall,rma-fence", "--lanes", "1",
                          "--launcher", f"strand={shlex.join(launcher)}")
        self.assertIn("wrong data arrived", done.stderr)
        self.assertIn("18 of 20 measurements have no result", done.stderr)
        self.assertEqual([row["workload"] for row in self.rows()], ["rate-tags"] * 2)

    def table(self, name: str) -> list[list[str]]:
        lines = (self.output / name).read_text(encoding="utf-8").splitlines()
        return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if not line.startswith("|---")]

    def test_sizes_are_set_against_the_best_peer(self) -> None:
        done = self.sweep(0, "--sizes", "1.5 KiB, 8 .. 64b:2,72k", "--only", "poll-testsome,rma-fence,fetch-add",
                          "--beside", f"a={BUILD}", "--beside", f"b={BUILD}", "--repeats", "2")
        self.assertIn("fixed size: rma-fetch-add", done.stderr)
        head, *lines = self.table("sizes.md")
        self.assertEqual(head[2:], ["8 B", "16 B", "32 B", "64 B", "1536 B", "72 KiB"])
        rates = {(row["workload"], int(row["bytes"]), row["mpi"]): float(row["operations_per_second"])
                 for row in self.rows()}
        for name, line in zip(("poll-testsome", "rma-fence"), lines, strict=True):
            for size, cell in zip((8, 16, 32, 64, 1536, 73728), line[2:], strict=True):
                ratio = rates[name, size, "strand"] / max(rates[name, size, "a"], rates[name, size, "b"])
                self.assertAlmostEqual(float(cell), ratio, delta=0.006 + 0.05 * ratio)
        if shutil.which("gnuplot"):
            words = "".join(ElementTree.parse(self.output / "sizes.svg").getroot().itertext())
            for expected in ("best peer", "MPI_Testsome", "72 KiB"):
                self.assertIn(expected, words)

    def test_sizes_without_peers_set_threads_against_processes(self) -> None:
        done = self.sweep(0, "--sizes", "24..200", "--only", "self-halo-comms-traded,scatter", "--lanes", "3")
        self.assertIn("threads over that of processes", done.stdout)
        head, *lines = self.table("sizes.md")
        self.assertEqual(head[2:], ["24 B", "96 B", "200 B"])
        self.assertEqual([line[1] for line in lines], ["1 × 3", "2 × 3", "2 × 3"])
        self.assertEqual({row["layout"] for row in self.rows()}, {"threads", "processes"})

    def test_comparison_has_the_rows_of_the_performance_page(self) -> None:
        done = self.sweep(0, "--compare", "--path", "node", "--tuned", "--beside", f"other={BUILD}")
        self.assertIn((self.output / "comparison.md").read_text(encoding="utf-8"), done.stdout)
        lines = self.table("comparison.md")[1:]
        self.assertEqual({(line[0], line[6]) for line in lines}, {("node", "other")})
        for expected in (["`MPI_Allreduce` among eight", "8 × 1", "8 B"], ["Ping-pong, a tag each", "2 × 8", "8 B"],
                         ["Message rate, a tag each", "2 × 1", "1 MiB"]):
            self.assertIn(expected, [line[1:4] for line in lines])
        for line in lines:
            self.assertRegex(" ".join(line[4:6]), r"^[0-9.]+( [kM])? [0-9.]+$")

    def test_a_path_reaches_the_launcher_as_settings(self) -> None:
        """The launcher starts no job, and gives a rate that shows which path it was told."""
        script = 'echo "operations a second: $([ "$STRAND_TRANSPORT $FI_TCP_IFACE" = "ofi lo" ] && echo {} || echo {})"'
        self.sweep(0, "--compare", "--only", "rma-put", "--beside", f"other={BUILD}",
                   "--launcher", "strand=" + shlex.join(["sh", "-c", script.format(3000, 8000000)]),
                   "--launcher", "other=" + shlex.join(["sh", "-c", script.format(2000, 500000)]))
        self.assertEqual([[line[0], *line[4:]] for line in self.table("comparison.md")[1:]],
                         [["node", "8 M", "16", "other"], ["TCP", "3 k", "1.50", "other"]])

    def test_mistakes_are_named(self) -> None:
        for option, value, words in [
            ("--only", "rates", "'rates' names no workload"),
            ("--lanes", "1,0", "from 1 to 1024"),
            ("--seconds", "nan", "not a number of seconds"),
            ("--beside", "a'b=/usr", "is not NAME=VALUE"),
            ("--launcher", "mpich=mpiexec", "not one of: strand"),
            ("--sizes", "8,big", "'big' is not a size"),
            ("--sizes", "12", "not a multiple of 8 bytes"),
            ("--sizes", "1G", "to 256 MiB"),
            ("--sizes", "1M..8", "ends below its start"),
            ("--sizes", "8..1M:1", "a factor of 2 or more"),
            ("--sizes=8", "--only=barrier", "cannot change the size of coll-barrier"),
            ("--compare", "--tuned", "needs another MPI"),
            ("--path", "udp", "invalid choice"),
        ]:
            self.assertIn(words, self.sweep(2, option, value).stderr)
        self.assertIn("cannot run no-such-launcher", self.sweep(1, "--launcher", "strand=no-such-launcher").stderr)


if __name__ == "__main__":
    unittest.main()
