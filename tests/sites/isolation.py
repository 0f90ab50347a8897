"""Ranks share memory although they cannot look into each other's processes.

usage: isolation.py BUILD
"""

import shutil
import subprocess
import unittest
from pathlib import Path

from harness import BUILD, MPIEXEC, JobTest, Word

WORKOUT = BUILD / "tests/sites/workout"
USER: list[Word] = ["unshare", "--user", "--map-root-user"]
PID: list[Word] = ["--pid", "--fork", "--kill-child"]


def hiding(*folders: str) -> list[Word]:
    """What goes before a command that is to find these folders empty."""
    script = "".join(f"mount -t tmpfs none {folder} && " for folder in folders)
    return ["--mount", "sh", "-c", script + 'exec "$@"', "sh"]


class States(JobTest):
    def test_not_dumpable(self) -> None:
        self.succeeds(MPIEXEC, "-n", 2, WORKOUT, "before=undumpable")

    def test_not_dumpable_from_mid_run(self) -> None:
        for way in "single", "staged":
            self.succeeds(MPIEXEC, "-n", 2, WORKOUT, "between=undumpable", env={"STRAND_LONG_COPY": way})

    def test_a_seccomp_filter(self) -> None:
        for when in "before", "between":
            self.succeeds(MPIEXEC, "-n", 2, WORKOUT, f"{when}=seccomp")


class Containers(JobTest):
    def setUp(self) -> None:
        if not shutil.which("unshare") or subprocess.run([*map(str, USER + PID), "--net", "--mount-proc", "true"],
                                                         capture_output=True).returncode:
            self.skipTest("namespaces may not be made")
        super().setUp()

    def test_a_user_namespace_each(self) -> None:
        self.succeeds(MPIEXEC, "-n", 2, *USER, WORKOUT)

    def test_a_process_namespace_each(self) -> None:
        self.succeeds(MPIEXEC, "-n", 2, *USER, *PID, "--mount-proc", WORKOUT)
        self.succeeds(MPIEXEC, "-n", 2, *USER, *PID, WORKOUT)

    def test_one_rank_in_a_container_with_a_name_of_its_own(self) -> None:
        self.succeeds(MPIEXEC, WORKOUT, ":", *USER, *PID, "--mount-proc", "--uts", "sh", "-c",
                      'hostname other && exec "$0"', WORKOUT)

    def test_no_proc(self) -> None:
        self.succeeds(*USER, *hiding("/proc"), MPIEXEC, "-n", 2, WORKOUT)

    def test_a_network_namespace_each(self) -> None:
        if tuple(map(int, Path("/proc/sys/kernel/osrelease").read_text().split(".")[:2])) < (5, 14):
            self.skipTest("sockets do not tell their namespace")
        done = self.succeeds(*USER, *hiding("/dev/shm"), "sh", "-c", '"$@" && ls -A /dev/shm', "sh",
                             MPIEXEC, "-n", 2, *USER, *PID, "--net", "--mount-proc", WORKOUT)
        self.assertEqual(done.out, "")

    def test_containers_that_share_nothing_are_told_to_use_the_network(self) -> None:
        self.fails(None, "container shares neither .* STRAND_TRANSPORT=ofi",
                   MPIEXEC, "-n", 2, *USER, "--net", *hiding("/dev/shm"), WORKOUT)


if __name__ == "__main__":
    unittest.main()
