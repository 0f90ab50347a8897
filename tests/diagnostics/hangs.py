"""Hang reports and backtraces on one node.

usage: hangs.py BUILD SANITIZER
"""

import platform
import re
import sys
import unittest

import scenes
from harness import MPIEXEC, Process, Word
from scenes import CRASHING, SCREEN_LINES, STUCK, at, line_of

SANITIZED = sys.argv.pop(1) != "none"
# A sanitizer's handlers would count as the program's own.
NO_HANDLERS = ":handle_segv=0:handle_sigbus=0:handle_sigfpe=0"


class OnOneNode(scenes.Explaining):
    def launch(self, ranks: int, *command: Word, env: dict[str, str] | None = None) -> Process:
        for name in ("ASAN_OPTIONS", "TSAN_OPTIONS"):
            self.environment[name] = self.environment.get(name, "") + NO_HANDLERS
        return self.start(MPIEXEC, "-n", ranks, *command, env=env)


class Scenes(OnOneNode, scenes.Scenes):
    pass


class Hangs(OnOneNode):
    def test_a_slow_loop_of_probes(self) -> None:
        self.report_of(2, "slow_probe", rf"rank 1, .* in a loop of MPI_Iprobe at {at('probe')} .*\n.*\n"
                                        r" +a message from rank 0 with tag 4 ", timeout=True)

    def test_tests_between_messages_are_no_hang(self) -> None:
        self.assertEqual(self.succeeds(MPIEXEC, STUCK, "busy", env={"STRAND_HANG_TIMEOUT": "1"}).error, "")

    def test_a_job_of_one_answers_a_signal(self) -> None:
        self.report_of(1, "wrong_tag", "rank 0, .* waiting in a loop of MPI_Test", "not received: 4 bytes")

    def test_finalize_and_constructors_name_the_absent(self) -> None:
        self.report_of(3, "finalize_early", r"ranks 0,2: .* in MPI_Finalize .*\n.*\n +rank 1 has not entered it",
                       "cycle of waits: rank 0 in MPI_Finalize -> rank 1 in MPI_Recv -> rank 0")
        self.report_of(4, "other_kinds", r"in MPI_Comm_dup .*\n.*\n.*\n +rank 2 has not entered it",
                       r"MPI_Ibarrier on .*\n +rank 3 has not entered it",
                       r"from rank 0 with tag 3 on .* \(world rank 1\)", r"a cycle of waits \(one of 2\)")

    def test_a_continuation_request_names_its_operations(self) -> None:
        self.report_of(2, "continuation", "a continuation request with 1 pending callback", "from rank 1 with tag 6 ",
                       "cycle of waits")

    def test_reports_go_on_in_a_session_after_finalize(self) -> None:
        self.report_of(2, "second_session", r"in MPI_Barrier .*\n.*\n.*\n +rank 1 has not entered it")

    def test_each_thread_is_shown(self) -> None:
        self.report_of(2, "threads", *(f"from rank {rank} with tag {tag} " for rank in (0, 1) for tag in (0, 1, 2)),
                       rf"ranks 0-1: outside MPI, in \S*join\S* at {at('join')}", "a cycle of waits")

    def test_a_rank_that_has_not_started(self) -> None:
        job = self.start(MPIEXEC, "sleep", 1000, ":", "-n", 2, STUCK, "ring", env={"STRAND_HANG_TIMEOUT": "1"})
        self.await_report(job, "waiting .* in MPI_Init", "rank 0: no answer", ask=False)
        job.terminate()
        self.finish(job)

    @unittest.skipIf(platform.machine() != "x86_64", "only there is epoll_wait restarted")
    def test_the_program_notices_no_report(self) -> None:
        job = self.hang(2, "undisturbed")
        for _ in range(2):
            self.await_report(job, r"rank 0, .* in \S*epoll_\S* at", r"rank 1, .* in \S*sleep at")
        job.terminate()
        self.assertNotIn("woken", self.finish(job).out)

    def test_a_wrapper_that_catches_every_signal_lives(self) -> None:
        job = self.start(MPIEXEC, "-n", 2, "bash", "-c", 'trap : EXIT; "$0" absent; true', STUCK)
        self.read_pids(job, 2)
        self.await_report(job, "rank 1 has not entered it")
        job.terminate()
        self.expect(self.finish(job), 143)

    def test_threads_that_listen_while_others_work_are_no_cycle(self) -> None:
        self.assertNotIn("cycle", self.report_of(2, "listening", "(?s)waiting for .* waiting for ", r"\(compute\)"))

    def test_a_call_is_itself_again_after_a_callback(self) -> None:
        self.report_of(2, "after_callback", r"in MPI_Win_free at .*\n.*\n +on the window .*\n +rank 1 has not entered it")

    @unittest.skipIf(SANITIZED, "so many ranks take too long")
    def test_many_wishes_to_a_stopped_rank_give_one_true_report(self) -> None:
        done = self.fails(124, "ranks 1-23: waiting .*(?s:.*)\n  rank 0: no answer", MPIEXEC, "--timeout", 3, "-n", 24,
                          STUCK, "stopped")
        self.assertEqual(done.error.count("hang report"), 1)

    def test_the_time_limit_gives_one_report_first(self) -> None:
        done = self.fails(124, r"(?s)^Strand: hang report of 3 ranks, at the job's time limit\n.*"
                               r"\nmpiexec: the job timed out after 2 seconds [^\n]*\n$",
                          MPIEXEC, "--timeout", 2, "-n", 3, STUCK, "ring")
        self.assertEqual(done.error.count("hang report"), 1)

    @unittest.skipIf(SANITIZED, "so many ranks take too long")
    def test_64_ranks_fit_on_a_screen(self) -> None:
        for scene, *patterns in (("ring", "ranks 0-63: ", "a cycle of waits through 64 ranks"),
                                 ("absent", "ranks 0-62: ", "rank 63 has not entered it"),
                                 ("pairs", "ranks 0-63: ", "with tag {0 to 63}", r"\(one of 32\)"),
                                 ("named_each", "ranks 0-63: ", "they differ; rank 0 has:\n.*comm-of-0\n")):
            with self.subTest(scene=scene):
                self.assertLessEqual(self.report_of(64, scene, *patterns).count("\n"), SCREEN_LINES)


class Crashes(OnOneNode):
    def crash(self, how: str, status: int, *patterns: str, ranks: int = 2, who: Word = 1) -> str:
        return self.expect(self.finish(self.launch(ranks, CRASHING, how, who)), status, *patterns).error

    def test_kinds_of_crash(self) -> None:
        self.crash("abort", 134, r"signal 6 \(Aborted\)\n(?s:.*) crash at ", "rank 1 .* killed by signal 6")
        self.crash("call", 139, rf"#0 +crash at \S*{line_of('crashing.c', 'call')}")
        self.crash("thread", 139, r"#1 +relax_grid at ")
        self.crash("buffer", 139, rf"PMPI_Pack in libmpi_abi.*\n +#\d+ +crash at \S*{line_of('crashing.c', 'buffer')}")

    @unittest.skipIf(SANITIZED, "a sanitizer has its own stack for signals")
    def test_a_stack_that_overflows(self) -> None:
        self.crash("overflow", 139, r"recurse at .* \(\d+ times\)")

    def test_the_programs_own_handler_stays(self) -> None:
        self.assertNotIn("Strand:", self.crash("handled", 9))
        self.assertNotIn("Strand:", self.crash("chained", 9))

    def test_a_forked_child_is_no_rank(self) -> None:
        self.assertEqual(self.crash("child", 0), "")

    @unittest.skipIf(SANITIZED, "so many ranks take too long")
    def test_64_ranks_that_crash_alike_fit_on_a_screen(self) -> None:
        error = self.crash("thread", 139, "relax_grid", ranks=64, who="all")
        self.assertLess(len(re.findall("Strand: rank", error)), 8)  # a late one may come after the first has died

    def test_a_normal_run_loads_no_debugging_library(self) -> None:
        loaded = self.expect(self.finish(self.launch(1, "env", "LD_DEBUG=files", CRASHING, "store", 5)), 0).error
        self.assertIn("libmpi_abi", loaded)
        self.assertNotIn("libdw", loaded)


if __name__ == "__main__":
    unittest.main()
