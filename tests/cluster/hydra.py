"""Jobs on two hosts under MPICH's Hydra, to which mpiexec hands over.

usage: hydra.py BUILD MPIEXEC.HYDRA
"""

import os
import signal
import sys
import unittest

import handover
from any_launcher import PLAIN, check_all
from harness import BUILD, MPIEXEC, Process, Word
from namespaces import ADDRESSES, require

HYDRA = sys.argv.pop(1)
THREADS = BUILD / "tests/cluster/threads"
APART = BUILD / "tests/init/apart"
RANK = BUILD / "tests/launch/rank"
PARTNER = BUILD / "tests/dynamic/partner"


class TwoHosts(handover.ToListedHosts):
    def setUp(self) -> None:
        super().setUp()
        self.environment |= {"HYDRA_LAUNCHER": "rsh", "HYDRA_LAUNCHER_EXEC": str(self.remote_shell()),
                             "HYDRA_RMK": "user", "FI_PROVIDER": "tcp"}

    def launch(self, *arguments: Word, hosts: str = "alpha:2,beta:2") -> Process:
        return self.start(*self.enter("alpha"), MPIEXEC, "--via", HYDRA, "--hosts", hosts, *arguments)

    def test_threads_talk_within_and_between_hosts(self) -> None:
        done = self.expect(self.finish(self.launch("-n", 3, THREADS, ":", THREADS)), 0)
        self.assertEqual(done.lines(), ["rank 0 on alpha, one of 2, program 0", "rank 1 on alpha, one of 2, program 0",
                                        "rank 2 on beta, one of 2, program 0", "rank 3 on beta, one of 2, program 1"])

    def test_ranks_are_plain_processes(self) -> None:
        hydra: list[Word] = [HYDRA, "-launcher", "fork", "-n", 2]
        check_all(self, lambda *command: self.start(*self.enter("alpha"), *hydra, *command))
        done = self.expect(self.finish(self.start(*self.enter("alpha"), *hydra, PLAIN, "nest", *hydra, RANK)), 0)
        self.assertEqual(done.out.count("rank 1 of 2"), 8)

    def test_a_job_that_a_rank_starts_has_its_own_program_number_and_universe(self) -> None:
        done = self.job("-usize", 77, "-n", 1, MPIEXEC, RANK, ":", "-n", 2, HYDRA, "-launcher", "fork", "-n", 1, RANK)
        self.assertEqual(done.out.count("rank 0 of 1, program 0"), 3)
        self.assertNotIn("universe 77", done.out)

    def test_an_uneven_placement_is_understood(self) -> None:
        done = self.expect(self.finish(self.launch("-n", 5, THREADS, hosts="alpha,beta")), 0)
        self.assertEqual([line.split()[3:7] for line in done.lines()],
                         [[host, "one", "of", count] for host, count in (("alpha,", "3,"), ("beta,", "2,")) * 3][:5])

    def test_sessions_are_local(self) -> None:
        self.play(lambda scene: self.launch(APART, scene, hosts="alpha,beta:2"),
                  "late", "afterwards", "orders", "beside_init", "world_of_some", "absent", "gone")

    def test_a_rank_killed_in_mid_transfer_ends_the_job(self) -> None:
        job = self.launch(THREADS, "forever")
        victim = self.read_pids(job, 4)[3]
        os.kill(victim, signal.SIGKILL)
        self.assertRegex(self.expect(self.finish(job), None).out, r"PID \d+ RUNNING AT beta")

    def test_a_rank_that_finds_its_peer_ended_lets_hydra_report_that(self) -> None:
        job = self.launch(RANK, "leave-transfer", hosts="alpha,beta")
        victim = self.read_pids(job, 2)[1]
        self.assertIn(f"PID {victim} RUNNING AT beta", self.expect(self.finish(job), None).out)

    def test_an_abort_loses_no_output(self) -> None:
        for _ in range(5):  # the order in which Hydra reads varies
            job = self.launch(RANK, "abort-unheard", 42, hosts="alpha,beta")
            self.assertIn("last words", self.expect(self.finish(job), 42, "rank 1: MPI_Abort").out)

    def test_a_cut_link_ends_the_job_and_names_a_peer(self) -> None:
        job = self.launch("-genv", "STRAND_NET_TIMEOUT=3", THREADS, "forever")
        self.read_pids(job, 4)
        self.cut_cable()
        self.expect(self.finish(job), None, "rank [01]: rank [23] is lost on the network")

    def test_a_cut_link_is_noticed_by_ranks_that_have_never_talked(self) -> None:
        job = self.launch("-genv", "STRAND_NET_TIMEOUT=3", THREADS, "silent", hosts="alpha,beta")
        self.read_pids(job, 2)
        self.cut_cable()
        self.expect(self.finish(job), None, "rank 0: rank 1 is lost on the network")

    def test_a_job_on_both_hosts_spawns(self) -> None:
        done = self.expect(self.finish(self.launch(PARTNER, "spawn", "-", "disconnect", hosts="alpha,beta")), 0)
        self.assertEqual(done.lines(), ["met 2", "met 2"])

    def test_jobs_on_different_hosts_connect_and_notice_a_cut(self) -> None:
        self.environment["STRAND_NET_TIMEOUT"] = "3"
        server = self.start(*self.enter("beta"), PARTNER, "serve", "service", "wait",
                            env={"STRAND_PORT_ADDRESS": ADDRESSES["beta"]})
        client = self.start(*self.enter("alpha"), PARTNER, "call", self.read_line(server), "wait")
        self.read_pids(server, 1)
        self.read_pids(client, 1)
        self.cut_cable()
        for job in (server, client):
            self.expect(self.finish(job), None, "rank 0 of a connected job is lost")


if __name__ == "__main__":
    require(HYDRA, "nft")
    unittest.main()
