"""Sessions are local under mpiexec. tests/cluster plays the same scenes under the other launchers.

usage: apart.py BUILD
"""

import unittest

from harness import BUILD, MPIEXEC, JobTest

APART = BUILD / "tests/init/apart"
TCP = {"STRAND_TRANSPORT": "ofi", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo", "FI_NET_IFACE": "lo"}


class Sessions(JobTest):
    def test_on_a_node(self) -> None:
        self.play(lambda scene: self.start(MPIEXEC, "-n", 3, APART, scene), "late", "afterwards", "orders",
                  "beside_init", "world_of_some", "absent", "gone", "waiting", "quick_exit")

    def test_over_tcp(self) -> None:
        self.play(lambda scene: self.start(MPIEXEC, "-n", 3, APART, scene, env=TCP), "late", "orders", "quick_exit")

    def test_a_rank_that_is_needed_but_gone_fails_the_job(self) -> None:
        self.fails(1, "rank 2 .* exited without calling MPI_Init", MPIEXEC, "-n", 3, APART, "needed")


if __name__ == "__main__":
    unittest.main()
