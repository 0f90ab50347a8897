"""Command lines that were written for Open MPI, Hydra and Intel MPI.

usage: launch_lines.py BUILD
"""

import re
import shlex
import unittest
from pathlib import Path

from harness import MPIEXEC, JobTest, Outcome

MACHINE = {"HWLOC_SYNTHETIC": "package:2 numa:2 l3:1 core:2 pu:2"}


class Lines(JobTest):
    def run_line(self, line: str, script: str = "true", feed: str | None = None, **variables: str) -> Outcome:
        """A "@" in the line is the script too."""
        words = [part for word in [*shlex.split(line), "@"] for part in (["sh", "-c", script] if word == "@" else [word])]
        return self.succeeds(MPIEXEC, *words, feed=feed, env=variables)

    def files(self) -> dict[str, str]:
        """Also removes them."""
        found = {path: path.read_text() for path in self.work.rglob("*") if path.is_file()}
        for path in found:
            path.unlink()
        return {str(path.relative_to(self.work)): text for path, text in found.items()}

    def test_job_scripts(self) -> None:
        (self.work / "hosts").write_text("localhost\nlocalhost\n")
        (self.work / "name").write_text("localhost\n")
        text = Path(__file__).with_suffix(".txt").read_text()
        if "quota" in self.run_line("--report-bindings", **MACHINE).error:
            text = text.partition("# With no count")[0]
        for line, wanted in re.findall(r"^(-.*) => (.*)", text, re.MULTILINE):
            with self.subTest(line):
                done = self.run_line(f"--report-bindings {line}", "echo", **MACHINE)
                seats = re.findall(r"is (?:bound to processors (\S+)|not bound)", done.error)
                self.assertEqual((" ".join(seat or "-" for seat in seats), len(done.lines())), (wanted, len(seats)))

    def test_one_line_names_what_is_ignored(self) -> None:
        self.assertRegex(self.run_line("-n 2 --mca btl self,vader -mca pml ob1 @ : --tune=my.conf -prot").error,
                         r"\Ampiexec: .* ignored: --mca btl, -mca pml, --tune my.conf, -prot\n\Z")
        self.assertEqual(self.run_line("-q --mca a b").error + self.run_line("--get-stack-traces").error, "")

    def test_a_variable_that_cannot_be_followed_is_ignored(self) -> None:
        self.assertRegex(self.run_line("-n 2", I_MPI_PIN_DOMAIN="[55,aa]").error, "ignored: I_MPI_PIN_DOMAIN\n")

    def test_the_rest_is_refused_with_the_nearest_equivalent(self) -> None:
        for line, message in (("--xml", "--xml is not supported; --tag-output"), ("--mapby core", "nearest is --map-by"),
                              ("--report-binding", "nearest is --report-bindings"), ("--zzz", "'--zzz'; mpiexec --help"),
                              ("--map-by moon", "--map-by is 'moon'; it must be hwthread, .* or none"),
                              ("--map-by core:fast", "modifier of --map-by is 'fast'"),
                              ("--map-by ppr:2", "as in ppr:2:package"), ("--map-by slot:pe=", r"\(PE\) is ''"),
                              ("--output xml", "--output is 'xml'"), ("-launcher pigeon", "must be ssh"),
                              ("-n 2 --stdin 2", "last rank is 1"), ("--mca btl", "no program to run")):
            self.fails(2, message, MPIEXEC, *line.split(), "true")

    def test_the_manual_has_the_options_of_the_help(self) -> None:
        manual = (Path(__file__).parents[2] / "docs/man/mpiexec.1").read_text().replace("\\-", "-")
        text = self.succeeds(MPIEXEC, "--help").out.partition("Accepted")[0]
        usual = re.findall(r"^  (-\S+)(?!.*\s as -)(?!.*\n +as -)", text, re.MULTILINE)
        self.assertEqual([name for name in usual if f" {name}" not in manual], [])

    def test_ranks_know_their_place(self) -> None:
        ranks = "MPIEXEC_RANK MPIEXEC_LOCAL_RANK OMPI_COMM_WORLD_RANK OMPI_COMM_WORLD_LOCAL_RANK " \
                "OMPI_COMM_WORLD_NODE_RANK MPI_LOCALRANKID"
        sizes = "MPIEXEC_SIZE MPIEXEC_LOCAL_SIZE OMPI_COMM_WORLD_SIZE OMPI_COMM_WORLD_LOCAL_SIZE MPI_LOCALNRANKS"
        done = self.run_line("-n 2 @ :", f"echo $(printenv {ranks} {sizes})", MPI_LOCALRANKID="7")
        self.assertEqual(done.lines(), [f"{rank} " * 6 + "3 3 3 3 3" for rank in range(3)])

    def test_which_variables_are_passed(self) -> None:
        for line, wanted in {"-genvall": "1,2,3", "-genvnone": ",,", "-genvlist A,BB": "1,,3", "-genvexcl A,B": ",,3",
                             "-genvnone -x A -genv B 5": "1,5,", "-genvnone -x B*": ",2,3", "--unset-env B*": "1,,",
                             "-envnone @ :": ",, 1,2,3", "-genvlist A -envlist B @ : -envall @ :": ",2, 1,2,3 1,,",
                             "-envexcl A @ :": ",2,3 1,2,3", "--set-env A=x=y": "x=y,2,3",
                             "-x A=4 @ : -x A=5 -x B=6 @ :": "4,6,3 5,6,3 4,6,3",
                             "--prepend-env A[+] 0 --append-env B[:] 4": "0+1,2:4,3"}.items():
            with self.subTest(line):
                done = self.run_line(f"-l {line}", 'printenv PATH >/dev/null && echo "$A,$B,$BB"', A="1", B="2", BB="3")
                self.assertEqual(" ".join(found[4:] for found in done.lines()), wanted)
        self.assertEqual(self.run_line("-iface lo", "echo $FI_TCP_IFACE").out, "lo\n")

    def test_a_folder_for_every_program(self) -> None:
        self.assertEqual(self.run_line("-gwdir / @ : -wdir . @ :", "pwd -P").lines(), ["/", "/", str(self.work)])

    def test_a_file_of_programs(self) -> None:
        (self.work / "programs").write_bytes(b"\xef\xbb\xbf# mine\r\n-genv A 'x y'\r\n\r\n-n 2 \\\r\n\tprintenv A # two\r\n"
                                             b'-np 1 echo "$A" a#b : echo last')
        for option in ("--app", "-configfile"):
            self.assertEqual(self.succeeds(MPIEXEC, option, "programs", "-l").lines(),
                             ["[0] x y", "[1] x y", "[2] $A a#b", "[3] last"])
        self.fails(2, "so 'true' cannot be another", MPIEXEC, "--app", "programs", "true")
        for text, message in (("-n\n2 true", "-n needs N"), ("echo 'a", "line 1: a quote"), ("", "names no program"),
                              ("--app programs", "already in"), ("true\n-n 2", "no program to run at the end")):
            (self.work / "programs").write_text(text)
            self.fails(2, message, MPIEXEC, "--app", "programs")

    def test_input(self) -> None:
        for line, wanted in (("--stdin 1", "0 3"), ("-s ALL", "3 3"), ("--stdin none", "0 0")):
            done = self.run_line(f"-l -n 2 {line}", "wc -c", feed="abc")
            self.assertEqual(" ".join(found[4:] for found in done.lines()), wanted)

    def test_output(self) -> None:
        for line, out, error, files in (
                ("--tag-output", "[1,0]<stdout>: o\n", "[1,0]<stderr>: e\n", {}),
                ("-prepend-pattern '%r> '", "0> o\n", "0> e\n", {}),
                ("--merge-stderr-to-stdout", "o\ne\n", "", {}),
                ("-outfile-pattern o.%r -errfile-pattern e.%r", "", "", {"o.0": "o\n", "e.0": "e\n"}),
                ("--output-filename log%r --output merge", "o\ne\n", "", {"log%r.0": "o\ne\n"}),
                ("--output FILE=log:NOCOPY", "", "", {"log.0": "o\ne\n"}),
                ("--output dir=logs", "o\n", "e\n", {"logs/1/rank.0/stdout": "o\n", "logs/1/rank.0/stderr": "e\n"}),
                ("--output-filename logs", "o\n", "e\n", {"logs/1/rank.0/stdout": "o\n", "logs/1/rank.0/stderr": "e\n"})):
            with self.subTest(line):
                done = self.run_line(line, "echo o; echo e >&2")
                self.assertEqual((done.out, done.error, self.files()), (out, error, files))
        self.assertRegex(self.run_line("-prepend-pattern %t:", "echo o").out, r"^\d{10}:o\n")
        self.assertRegex(self.run_line("--timestamp-output", "echo o").out, r"\d\d:\d\d:\d\d.*o\n")


if __name__ == "__main__":
    unittest.main()
