"""Hangs and crashes that have to explain themselves in the same way under any launcher."""

import os
import re
import select
import signal
import time
from pathlib import Path

from harness import BUILD, PATIENCE, JobTest, Process, Word

STUCK = BUILD / "tests/diagnostics/stuck"
CRASHING = BUILD / "tests/diagnostics/crashing"
SCREEN_LINES = 24


def line_of(source: str, comment: str) -> str:
    """A pattern for the line that ends in that comment, such as stuck.c:19."""
    lines = (Path(__file__).parent / source).read_text().splitlines()
    [number] = [number for number, line in enumerate(lines, 1) if line.endswith(f"/* {comment} */")]
    return re.escape(f"{source}:{number}") + r"\b"


def at(comment: str) -> str:
    return line_of("stuck.c", comment)


class Explaining(JobTest):
    def launch(self, ranks: int, *command: Word, env: dict[str, str] | None = None) -> Process:
        raise NotImplementedError

    def hang(self, ranks: int, scene: str, env: dict[str, str] | None = None) -> Process:
        job = self.launch(ranks, STUCK, scene, env=env)
        self.addCleanup(job.kill)
        self.read_pids(job, ranks)
        return job

    def await_report(self, job: Process, *patterns: str, ask: bool = True) -> str:
        """The first report that has all the patterns. An earlier one may find ranks on their way to the hang."""
        assert job.stderr
        text, deadline = "", time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            if ask:
                job.send_signal(signal.SIGUSR1)
            for wait in (3.0, *[0.1] * 100):
                if not select.select([job.stderr], [], [], wait)[0]:
                    break
                text += os.read(job.stderr.fileno(), 1 << 16).decode()
            for report in text.split("Strand: hang report of ")[1:]:
                if all(re.search(pattern, report) for pattern in patterns):
                    return report
            self.assertIsNone(job.poll(), text)
        self.fail(f"no report has {patterns}:\n{text}")

    def report_of(self, ranks: int, scene: str, *patterns: str, timeout: bool = False) -> str:
        job = self.hang(ranks, scene, {"STRAND_HANG_TIMEOUT": "1"} if timeout else None)
        try:
            return self.await_report(job, *patterns, ask=not timeout)
        finally:
            job.terminate()
            self.finish(job)


class Scenes(Explaining):
    def test_a_wrong_tag_in_a_loop_of_tests(self) -> None:
        self.report_of(4, "wrong_tag",
                       rf"ranks 0-3: waiting for [\d.]+ s in a loop of MPI_Test at {at('test')} \(wrong_tag\)\n.*\n"
                       r" +a receive from rank {own - 1} with tag 7 on MPI_COMM_WORLD\n"
                       r" +not received: 4 bytes from rank {own - 1} with tag 8, which has another tag\n", timeout=True)

    def test_an_absent_rank(self) -> None:
        report = self.report_of(4, "absent",
                                rf"ranks 0-2: waiting for [\d.]+ s in MPI_Allreduce at {at('allreduce')} .*\n.*\n"
                                r" +on MPI_COMM_WORLD\n +rank 3 has not entered it\n",
                                rf"rank 3, thread \d+: outside MPI, in \S*sleep at {at('sleep')} \(oversleep\)\n"
                                rf" +called from {at('caller')} \(absent\)")
        self.assertNotIn("cycle", report)

    def test_a_rank_that_has_left_a_collective_is_not_absent(self) -> None:
        self.report_of(3, "passed", r"in MPI_Gather .*\n.*\n.*\n +rank 2 has not entered it\n",
                       r"rank 1, .* in \S*sleep at", r"rank 2, thread \d+: outside MPI at stuck.c:\d+ \(compute\)")

    def test_a_ring_of_blocking_sends(self) -> None:
        self.report_of(4, "ring", rf"ranks 0-3: waiting for [\d.]+ s in MPI_Send at {at('send')} ",
                       r"a send of 524288 bytes to rank {own \+ 1} with tag 5 ",
                       "a cycle of waits: rank 0 in MPI_Send -> rank 1 in MPI_Send -> rank 2 in MPI_Send -> "
                       "rank 3 in MPI_Send -> rank 0\n")

    def test_mismatched_collectives(self) -> None:
        job = self.launch(4, STUCK, "mismatch")
        self.expect(self.finish(job), None, r"rank [023] called MPI_Allreduce, but rank 1 called MPI_Barrier|"
                                            r"rank 1 called MPI_Barrier, but rank [023] called MPI_Allreduce")

    def test_a_crash(self) -> None:
        done = self.expect(self.finish(self.launch(4, CRASHING, "store", 3)), None,
                           r"Strand: rank 3, thread \d+: signal 11 \(Segmentation fault\) at address 0x0\n"
                           rf" +#0 +set_cell at \S*{line_of('crashing.c', 'store')}\n"
                           rf" +#1 +relax_grid at \S*{line_of('crashing.c', 'inlined')}\n"
                           rf" +#2 +crash at \S*{line_of('crashing.c', 'relax')}\n +#3 +main at ")
        self.assertIn("unfinished line", done.out)

    def test_sigusr1_reaches_a_handler_and_gives_a_report_for_the_others(self) -> None:
        job = self.hang(3, "checkpoint")
        self.await_report(job, "ranks 0-1: waiting .* in MPI_Allreduce", "rank 2 has not entered it")
        job.terminate()
        self.assertIn("checkpoint\n", self.finish(job).out)

    def test_a_stopped_rank_0_leaves_the_report_to_another(self) -> None:
        job = self.hang(3, "stopped", {"STRAND_HANG_TIMEOUT": "1"})
        self.await_report(job, "ranks 1-2: waiting .* in MPI_Barrier", "rank 0: no answer", ask=False)
        job.terminate()
        self.finish(job)
