"""What holds after mpiexec has handed a job over, whichever the launcher. The launchers' scripts inherit these."""

import os
import re
import signal
import sys

from harness import BUILD, MPIEXEC, Outcome, Process, Word
from namespaces import ClusterTest

APART = BUILD / "tests/init/apart"
CARDS = BUILD / "tests/launch/cards"
RANK = BUILD / "tests/launch/rank"
STUCK = BUILD / "tests/diagnostics/stuck"
MASK = "$(grep Cpus_allowed_list /proc/self/status | cut -f 2)"
# The signals stay blocked, so a second SIGUSR1 is either lost in the first or still pending at the end.
COUNT_SIGNALS = """
import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
print("ready", flush=True)
print(signal.sigwaitinfo([signal.SIGUSR1]).si_pid != os.getpid(), signal.sigtimedwait([signal.SIGUSR1], 0.1))
"""


class ToAnyLauncher(ClusterTest):
    def launch(self, *arguments: Word) -> Process:
        """Starts mpiexec with two slots on alpha and two on beta."""
        raise NotImplementedError

    def job(self, *arguments: Word, feed: str | None = None) -> Outcome:
        return self.expect(self.finish(self.launch(*arguments), feed), 0)

    def check_binding_and_labels(self) -> None:
        here = self.succeeds(MPIEXEC, "-H", "localhost:2", "--label", "--report-bindings", "sh", "-c", f"echo {MASK}")
        masks = [line.split()[1] for line in here.lines()]
        done = self.job("--label", "--report-bindings", "--report", "sh", "-c",
                        f'echo $(hostname) $MPI_LOCALRANKID/$MPI_LOCALNRANKS {MASK} $STRAND_REPORT; echo e >&2')
        hosts = ["alpha", "alpha", "beta", "beta"]
        self.assertEqual(done.lines(), [f"[{rank}] {host} {rank % 2}/2 {masks[rank % 2]} on"
                                        for rank, host in enumerate(hosts)])
        errors = sorted(re.findall(r"^(?:\[\d\]|mpiexec:) .*", done.error, re.MULTILINE))  # launchers add their own
        self.assertEqual(errors[:4], [f"[{rank}] e" for rank in range(4)])
        if len(os.sched_getaffinity(0)) > 1:
            self.assertNotEqual(masks[0], masks[1])
            lines = sorted(here.error.splitlines())
            self.assertEqual(errors[4:], [re.sub(r"rank \d", f"rank {rank} on {host}", lines[rank % 2])
                                          for rank, host in enumerate(hosts)])

    def check_programs_and_their_text(self) -> None:
        (self.work / "a b").mkdir()
        text = '--mca a "b" $(touch run) `touch run`;%s,\n' + "é" * 30000
        show = ("sh", "-c", 'echo "${PWD##*/} $OWN $KEPT $(printf %s "$0" | cksum) $(cat)"; exec "$1" </dev/null')
        self.environment["KEPT"] = "k;k"
        done = self.job("-usize", 9, "-n", 1, "-wdir", "a b", "-env", "OWN=1 2", *show, text, RANK, ":",
                        "-n", 2, *show, text, RANK, feed="input")
        total = self.succeeds("cksum", feed=text).out.strip()
        self.assertEqual(done.lines(), [f"a b 1 2 k;k {total} input",
                                        *(f"rank {rank} of 3, program {min(rank, 1)}, universe 9" for rank in range(3)),
                                        *[f"work  k;k {total} "] * 2])
        self.assertEqual(list(self.work.glob("**/run")), [])

    def check_signals_and_endings(self) -> None:
        job = self.launch("--label", "-n", 3, sys.executable, "-c", COUNT_SIGNALS)
        for _ in range(3):
            self.read_line(job)
        job.send_signal(signal.SIGUSR1)
        self.assertEqual(self.expect(self.finish(job), 0).lines(), [f"[{rank}] True None" for rank in range(3)])

        crash = 'test $(hostname) = beta || exec sleep 600; echo last words; kill -SEGV $$'
        done = self.expect(self.finish(self.launch("--label", "-n", 3, "sh", "-c", crash)), None)
        self.assertIn("[2] last words\n", done.out)
        self.assertRegex(done.out + done.error, "Segmentation fault|EXIT CODE: 11\n")
        self.expect(self.finish(self.launch("-n", 2, RANK, ":", "./gone")), None, "rank 2 on beta: cannot run './gone'")

    def check_an_irregular_layout(self) -> None:
        done = self.job("-rankmap", "1,0,0,1,0", BUILD / "tests/cluster/threads")
        self.assertEqual([line.split()[3:7:3] for line in done.lines()],
                         [["beta,", "2,"] if rank in (0, 3) else ["alpha,", "3,"] for rank in range(5)])

    def check_time_limit(self) -> None:
        self.expect(self.finish(self.launch("--timeout", 2, STUCK, "ring")), None,
                    "hang report of 4 ranks, at the job's time limit(?s:.*)the job has timed out")

    def test_ranks_are_as_on_one_host(self) -> None:
        self.check_an_irregular_layout()
        self.check_binding_and_labels()
        self.check_programs_and_their_text()
        self.check_signals_and_endings()
        self.check_time_limit()


class ToListedHosts(ToAnyLauncher):
    def launch(self, *arguments: Word, hosts: str = "alpha:2,beta:2") -> Process:
        raise NotImplementedError

    def test_a_rank_may_leave_by_exit_after_finalize(self) -> None:
        done = self.expect(self.finish(self.launch(APART, "finalized", hosts="alpha:2,beta")), 0)
        self.assertEqual(done.lines(), ["rank 1 has finished", "rank 2 has finished"])
        self.expect(self.finish(self.launch(APART, "resumed", hosts="alpha:2,beta")), 0)

    def test_long_cards(self) -> None:
        self.play(lambda way: self.launch(CARDS, way, hosts="alpha,beta:2"), "world", "session")
