"""The real psm3 provider, within a host and between two.

usage: psm3.py BUILD FOLDER
"""

import sys
import unittest
from pathlib import Path

from harness import BUILD, MPIEXEC, Outcome, Word, skip_all
from namespaces import ClusterTest, require
from workouts import WORKOUT, reports

FOLDER = Path(sys.argv.pop(1) if len(sys.argv) > 1 else "").resolve()
PLACEMENTS = ("alpha", "alpha"), ("alpha", "beta")
MEGABYTES_MAX = 200
NEIGHBOURS = BUILD / "tests/topo/neighbors"


class Psm3(ClusterTest):
    def setUp(self) -> None:
        """Only these two of the folder's libraries are wanted. With no time-out, no ping wakes a rank."""
        super().setUp()
        self.show_interfaces_in_sysfs()
        for library in "libfabric.so.1", "libpsm3-fi.so":
            (self.work / library).symlink_to(FOLDER / library)
        self.environment |= {"LD_LIBRARY_PATH": str(self.work), "FI_PROVIDER_PATH": str(self.work),
                             "FI_PROVIDER": "psm3", "STRAND_TRANSPORT": "ofi", "STRAND_NET_TIMEOUT": "0"}

    def run_on(self, hosts: tuple[str, str], *command: Word) -> Outcome:
        return self.succeeds(MPIEXEC, *self.enter(hosts[0]), *command, ":", *self.enter(hosts[1]), *command)

    def test_threads_have_contexts_of_their_own_in_bounded_memory(self) -> None:
        for hosts in PLACEMENTS:
            for threads in 4, 16:
                for report in reports(self.run_on(hosts, "taskset", "-c", "0,1", WORKOUT, threads)):
                    print(hosts, threads, "threads:", report)
                    self.assertEqual(report.provider, "psm3")
                    self.assertEqual(report.counts["workers"], 5)
                    self.assertLess(report.counts["megabytes"], MEGABYTES_MAX)

    def test_threads_share_the_one_context_of_a_host_without_a_device(self) -> None:
        for report in reports(self.run_on(PLACEMENTS[0], "PSM3_DEVICES=self,shm", WORKOUT, 4)):
            self.assertEqual((report.provider, report.counts["workers"]), ("psm3", 1))

    def test_a_sleeping_rank_is_woken(self) -> None:
        for hosts in PLACEMENTS:
            late = self.run_on(hosts, BUILD / "tests/cluster/lateness").out.split()
            print(hosts, "milliseconds late:", *late)
            self.assertEqual(len(late), 10)

    def test_sends_that_wait_for_each_other_get_through(self) -> None:
        """Sites turn off psm3's own thread, which would see to that, to have less jitter."""
        for hosts in PLACEMENTS:
            self.run_on(hosts, "PSM3_RCVTHREAD=0", BUILD / "tests/cluster/crossing")

    def test_ranks_may_exit_in_any_order(self) -> None:
        """Otherwise one job in three ends in a crash."""
        for _ in range(15):
            self.succeeds(MPIEXEC, "-n", 2, *self.enter("alpha"), NEIGHBOURS, ":", "-n", 2, *self.enter("beta"),
                          NEIGHBOURS)

    def test_messages_windows_and_threads(self) -> None:
        for hosts in PLACEMENTS:
            for program in "net/traffic", "net/one_sided", "p2p/modes", "p2p/completion", "rma/threads":
                with self.subTest(hosts=hosts, program=program):
                    self.run_on(hosts, BUILD / "tests" / program)


if __name__ == "__main__":
    if not (FOLDER / "libpsm3-fi.so").exists():
        skip_all("STRAND_PSM3 names no folder with libpsm3-fi.so")
    require("taskset")
    unittest.main()
