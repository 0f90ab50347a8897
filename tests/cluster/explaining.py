"""Hang reports and backtraces on two hosts, under Hydra.

usage: explaining.py BUILD MPIEXEC.HYDRA
"""

import sys
import unittest

import scenes
from harness import MPIEXEC, Process, Word
from namespaces import ClusterTest, require

HYDRA = sys.argv.pop(1)


class UnderHydra(ClusterTest, scenes.Scenes):
    def setUp(self) -> None:
        super().setUp()
        self.environment |= {"HYDRA_LAUNCHER": "rsh", "HYDRA_LAUNCHER_EXEC": str(self.remote_shell()),
                             "HYDRA_RMK": "user", "FI_PROVIDER": "tcp"}

    def launch(self, ranks: int, *command: Word, env: dict[str, str] | None = None) -> Process:
        hosts = f"alpha:{ranks // 2},beta:{ranks - ranks // 2}"
        return self.start(*self.enter("alpha"), HYDRA, "-hosts", hosts, "-n", ranks, *command, env=env)

    def test_64_ranks_fit_on_a_screen(self) -> None:
        report = self.report_of(64, "ring", "ranks 0-63: ", "a cycle of waits through 64 ranks")
        self.assertLessEqual(report.count("\n"), scenes.SCREEN_LINES)

    def test_the_time_limit_ends_a_handed_over_job_that_gives_no_report(self) -> None:
        self.fails(None, "mpiexec: the job has timed out", *self.enter("alpha"), MPIEXEC, "--via", HYDRA,
                   "--hosts", "alpha,beta", "--timeout", 1, "sleep", 1000)


if __name__ == "__main__":
    require(HYDRA)
    unittest.main()
