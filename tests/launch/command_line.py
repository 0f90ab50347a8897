"""mpiexec's options.

usage: command_line.py BUILD
"""

import unittest

from harness import BUILD, MPIEXEC, JobTest, Word

RANK = BUILD / "tests/launch/rank"


class Starting(JobTest):
    def test_a_program_alone_is_a_world_of_one(self) -> None:
        self.assertEqual(self.succeeds(RANK).out, "rank 0 of 1, program -1, universe -1\n")

    def test_several_programs_share_a_world(self) -> None:
        done = self.succeeds(MPIEXEC, "-usize", 9, "-n", 2, RANK, ":", RANK, ":", "-np=2", RANK)
        self.assertEqual(done.lines(), [f"rank {rank} of 5, program {program}, universe 9"
                                        for rank, program in enumerate((0, 0, 1, 2, 2))])

    def test_each_program_has_its_own_folder_and_variables(self) -> None:
        (self.work / "a b").mkdir()
        show = ("sh", "-c", 'echo "$PMI_RANK $(pwd -P) $OWN $ALL $KEPT $STRAND_REPORT"')
        done = self.succeeds(MPIEXEC, "-genv", "ALL", "x=y", "-x", "KEPT", "--report", "-wdir", "a b", "-env",
                             "OWN=1", *show, ":", "-env", "ALL=mine", *show, env={"KEPT": "k", "OWN": "0"})
        self.assertEqual(done.lines(), [f"0 {self.work}/a b 1 x=y k on", f"1 {self.work} 0 mine k on"])

    def test_arguments_arrive_untouched(self) -> None:
        words = ["", "-n", "a  b", "$(false)", "%s%n", "é", "*"]
        self.assertEqual(self.succeeds(MPIEXEC, "-n1", "--", "printf", "%s\n", *words).out.split("\n")[:-1], words)

    def test_programs_are_found_by_path_and_in_the_working_folder(self) -> None:
        (self.work / "here").symlink_to(RANK)
        self.succeeds(MPIEXEC, "here", ":", "-path", RANK.parent, "rank", ":", "-wdir", RANK.parent, "./rank")

    def test_a_rank_may_be_under_a_script_or_start_a_job_of_its_own(self) -> None:
        done = self.succeeds(MPIEXEC, "-n", 2, "sh", "-c", '"$0" -n 3 "$1" && "$1"; true', MPIEXEC, RANK)
        self.assertEqual([line[:11] for line in done.lines() if line.startswith("rank 1")],
                         ["rank 1 of 2", "rank 1 of 3", "rank 1 of 3"])

    def test_the_initial_error_handler(self) -> None:
        done = self.succeeds(MPIEXEC, "-initial-errhandler", "MPI_ERRORS_RETURN", "printenv",
                             "MPIEXEC_INITIAL_ERRHANDLER")
        self.assertEqual(done.out, "mpi_errors_return\n")

    def test_help_and_version(self) -> None:
        self.assertIn("--bind-to", self.succeeds(MPIEXEC, "--help").out)
        self.assertIn("Strand", self.succeeds(BUILD / "bin/mpirun", "--version").out)

    def test_mistakes_are_named(self) -> None:
        (self.work / "text").write_text("words")
        (self.work / "script").write_text("#!/bin/sh\r\ntrue\r\n")
        (self.work / "script").chmod(0o755)
        mistakes: list[tuple[int, str, list[Word]]] = [
            (2, "no program to run", []),
            (2, "no program to run after ':'", ["true", ":"]),
            (2, "-n is '0'", ["-n", 0, "true"]),
            (2, "-n is 'true'", ["-n", "true"]),
            (2, "-n needs N", ["-n"]),
            (2, "5000 ranks are more than the 4096", ["-n", 5000, "true"]),
            (2, "unknown option '--bind'", ["--bind", "core", "true"]),
            (2, "--bind-to is 'moon'", ["--bind-to", "moon", "true"]),
            (2, "--label takes no value", ["--label=no", "true"]),
            (2, "-env needs the name of a variable", ["-env", "=1", "true"]),
            (2, "cannot work in 'nowhere'", ["-wdir", "nowhere", "true"]),
            (127, "cannot run '%s%n': no such program", ["-n", 2, "true", ":", "%s%n"]),
            (126, "cannot run './text': it is not an executable", ["./text"]),
            (126, "script': its interpreter is missing", ["./script"]),
        ]
        for status, message, arguments in mistakes:
            with self.subTest(arguments):
                self.fails(status, message, MPIEXEC, *arguments)
        self.fails(2, "MPIEXEC_TIMEOUT is 'soon'", MPIEXEC, "true", env={"MPIEXEC_TIMEOUT": "soon"})

    def test_running_out_of_descriptors_is_reported(self) -> None:
        self.fails(1, "could not be started: Too many open files",
                   "sh", "-c", 'ulimit -n 40 && exec "$0" -n 30 sleep 600', MPIEXEC)


if __name__ == "__main__":
    unittest.main()
