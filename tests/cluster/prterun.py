"""Jobs under PRRTE, which speaks PMIx.

usage: prterun.py BUILD PRTERUN
"""

import os
import signal
import sys
import unittest

import handover
from any_launcher import PAIR, PLAIN, RANK, places
from harness import BUILD, MPIEXEC, Process, Word
from namespaces import require

PRTERUN = sys.argv.pop(1)
APART = BUILD / "tests/init/apart"
THREADS = BUILD / "tests/cluster/threads"


class Prterun(handover.ToListedHosts):
    """Jobs on one host are in a namespace too, since prterun listens on every interface."""

    def launch(self, *arguments: Word, hosts: str = "alpha:2,beta:2") -> Process:
        return self.start(*self.enter("alpha"), MPIEXEC, "--via", PRTERUN, "--allow-run-as-root", "--hosts", hosts,
                          *arguments, env={"PRTE_MCA_plm_ssh_agent": str(self.remote_shell()), "FI_PROVIDER": "tcp"})

    def test_two_hosts(self) -> None:
        done = self.expect(self.finish(self.launch(THREADS, hosts="alpha:2,beta")), 0)
        self.assertEqual(done.lines(), ["rank 0 on alpha, one of 2, program 0", "rank 1 on alpha, one of 2, program 0",
                                        "rank 2 on beta, one of 1, program 0"])

    def test_a_rank_may_start_mpi_programs_and_prterun(self) -> None:
        prterun: list[Word] = [PRTERUN, "--allow-run-as-root", "--map-by", ":oversubscribe", "-n", 2]
        done = self.succeeds(*self.enter("alpha"), *prterun, PLAIN, "nest", RANK)
        self.assertEqual(places(done), ["parent of 2"] * 2 + ["rank 0 of 1"] * 8)
        self.assertEqual(places(self.succeeds(*self.enter("alpha"), MPIEXEC, *prterun, RANK)), PAIR)

    def test_sessions_are_local(self) -> None:
        self.play(lambda scene: self.launch(APART, scene, hosts="alpha,beta:2"),
                  "late", "afterwards", "orders", "beside_init", "world_of_some")

    def test_threads_talk(self) -> None:
        done = self.expect(self.finish(self.launch("-n", 3, THREADS, ":", THREADS, hosts="alpha:4")), 0)
        self.assertEqual(done.lines(), [f"rank {rank} on alpha, one of 4, program {rank // 3}" for rank in range(4)])

    def test_a_rank_killed_in_mid_transfer_ends_the_job(self) -> None:
        job = self.launch(THREADS, "forever", hosts="alpha:4")
        os.kill(self.read_pids(job, 4)[3], signal.SIGKILL)
        self.expect(self.finish(job), None, "rank 3")

    def test_abort_gives_its_status(self) -> None:
        job = self.launch(BUILD / "tests/launch/rank", "abort", 42, hosts="alpha:2")
        self.expect(self.finish(job), 42, "MPI_Abort")

    def test_ports_and_names(self) -> None:
        self.expect(self.finish(self.launch(BUILD / "tests/dynamic/ports", hosts="alpha:3")), 0)


if __name__ == "__main__":
    require(PRTERUN)
    unittest.main()
