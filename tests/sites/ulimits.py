"""A small job runs under tight resource limits, and a limit that is too tight is named.

usage: ulimits.py BUILD
"""

import os
import shutil
import unittest

from harness import BUILD, MPIEXEC, JobTest, Word

WORKOUT = BUILD / "tests/sites/workout"
SURROUNDINGS = BUILD / "tests/sites/surroundings"
KIB, MIB = 1 << 10, 1 << 20


def under(**limits: int) -> list[Word]:
    return ["prlimit", *(f"--{name.rstrip('_')}={value}" for name, value in limits.items())]


@unittest.skipUnless(shutil.which("prlimit"), "prlimit is not installed")
class Limits(JobTest):
    def test_tight_limits(self) -> None:
        for limits in (under(as_=48 * MIB), under(data=14 * MIB), under(stack=64 * KIB), under(fsize=8 * MIB),
                       under(stack=4096 * MIB, as_=48 * MIB), under(nofile=24, memlock=0)):
            with self.subTest(limits=limits):
                self.succeeds(*limits, MPIEXEC, "-n", 2, WORKOUT, "before=undumpable")

    def test_limits_that_are_too_tight(self) -> None:
        self.fails(None, r"ulimit -f\) is 256 KiB", *under(fsize=256 * KIB), MPIEXEC, "-n", 2, WORKOUT)
        self.fails(None, "ulimit -n", *under(nofile=16), MPIEXEC, "-n", 2, WORKOUT)
        self.fails(None, "ulimit -n", MPIEXEC, "-n", 2, *under(nofile=6), WORKOUT)

    def test_a_window_past_a_limit(self) -> None:
        for limits, words in (under(as_=48 * MIB), "MPI_ERR_NO_MEM.*ulimit -v"), (under(fsize=MIB), "ulimit -f"):
            for line in self.succeeds(*limits, MPIEXEC, "-n", 2, SURROUNDINGS, 64).lines():
                self.assertRegex(line, words)

    @unittest.skipUnless(os.geteuid() == 0 and shutil.which("setpriv"), "it takes root to find a user with no process")
    def test_no_thread_to_spare(self) -> None:
        user = 2_000_000_000 + os.getpid()
        alone: list[Word] = ["setpriv", f"--reuid={user}", "--inh-caps=+dac_override", "--ambient-caps=+dac_override"]
        self.succeeds(MPIEXEC, "-n", 2, *alone, *under(nproc=1), WORKOUT, "unhelped")
        self.succeeds(*alone, *under(nproc=6), MPIEXEC, "-n", 2, WORKOUT, "unhelped")
        self.fails(None, "no thread .*ulimit -u", MPIEXEC, "-n", 2, *alone, *under(nproc=1), WORKOUT,
                   "before=undumpable")
        self.fails(None, "ulimit -u", *alone, *under(nproc=2), MPIEXEC, "-n", 2, WORKOUT)


if __name__ == "__main__":
    unittest.main()
