"""Jobs that start apart and connect, and what a death in one does to the other.

usage: jobs.py BUILD
"""

import os
import signal
import subprocess
import unittest
from pathlib import Path

from harness import BUILD, MPIEXEC, JobTest, Word, eventually

PARTNER = BUILD / "tests/dynamic/partner"
SERVICE = f"test of jobs {os.getpid()}"
LAUNCHED: list[Word] = [MPIEXEC, "-n", 2, PARTNER]
ALONE: list[Word] = [PARTNER]
TCP = {"STRAND_TRANSPORT": "ofi", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo", "FI_NET_IFACE": "lo"}


def await_end(pids: list[int]) -> bool:
    def gone(pid: int) -> bool:
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
        except OSError:
            return True

    return eventually(lambda: all(gone(pid) for pid in pids))


class SeparateJobs(JobTest):
    def test_they_meet_by_a_published_name(self) -> None:
        for server, client, ending in ((LAUNCHED, ALONE, "disconnect"), (ALONE, LAUNCHED, "finalize")):
            serving = self.start(*server, "serve", SERVICE, ending)
            self.read_line(serving)
            self.assertEqual(self.succeeds(*client, "find", SERVICE, ending).out, f"met {1 + (server == LAUNCHED)}\n")
            self.assertEqual(self.expect(self.finish(serving), 0).out, f"met {1 + (client == LAUNCHED)}\n")
        self.fails(None, "is not published", PARTNER, "find", SERVICE, "finalize")

    def test_a_wait_for_a_caller_shows_in_the_hang_report(self) -> None:
        serving = self.start(*ALONE, "serve", SERVICE, "finalize", env={"STRAND_HANG_TIMEOUT": "1"},
                             stderr=subprocess.STDOUT)
        port = self.read_line(serving)
        self.assertIn("hang report", self.read_line(serving))
        self.assertIn("MPI_Comm_accept", self.read_line(serving))
        self.succeeds(*ALONE, "call", port, "finalize")
        self.expect(self.finish(serving), 0)

    def test_a_death_in_one_ends_the_other(self) -> None:
        serving = self.start(*LAUNCHED, "serve", SERVICE, "wait")
        calling = self.start(*LAUNCHED, "call", self.read_line(serving), "wait")
        self.read_pids(serving, 2)
        os.kill(self.read_pids(calling, 2)[1], signal.SIGKILL)
        self.expect(self.finish(calling), 137, "rank 1 .* was killed")
        self.expect(self.finish(serving), None, "a connected job .* has ended without disconnecting")

    def test_after_disconnecting_a_death_in_one_leaves_the_other(self) -> None:
        serving = self.start(*LAUNCHED, "serve", SERVICE, "part")
        calling = self.start(*LAUNCHED, "call", self.read_line(serving), "part")
        self.read_pids(serving, 2)
        os.kill(self.read_pids(calling, 2)[1], signal.SIGKILL)
        self.expect(self.finish(calling), 137)
        (self.work / "go").touch()
        self.assertEqual(self.expect(self.finish(serving), 0).out, "met 2\n")

    def test_a_copy_of_the_intercommunicator_keeps_their_fates_together(self) -> None:
        serving = self.start(*LAUNCHED, "serve", SERVICE, "copy-wait")
        calling = self.start(*LAUNCHED, "call", self.read_line(serving), "copy-wait")
        self.read_pids(serving, 2)
        os.kill(self.read_pids(calling, 2)[1], signal.SIGKILL)
        self.expect(self.finish(calling), 137)
        self.expect(self.finish(serving), None, "a connected job .* has ended without disconnecting")

    def test_a_death_as_the_others_are_still_disconnecting_leaves_them(self) -> None:
        serving = self.start(*LAUNCHED, "serve", SERVICE, "crash")
        self.fails(137, "was killed", MPIEXEC, "-n", 3, PARTNER, "call", self.read_line(serving), "crash")
        self.assertEqual(self.expect(self.finish(serving), 0).out, "met 3\n")

    def test_a_death_between_the_two_barriers_leaves_the_other(self) -> None:
        for env in (dict[str, str](), TCP):
            with self.subTest(env=env):
                (self.work / "go").unlink(missing_ok=True)
                serving = self.start(*ALONE, "serve", SERVICE, "copy-free", env=env)
                calling = self.start(*ALONE, "call", self.read_line(serving), "copy-free", env=env)
                self.read_pids(serving, 1)
                os.kill(self.read_pids(calling, 1)[0], signal.SIGKILL)
                self.expect(self.finish(calling), -signal.SIGKILL)
                (self.work / "go").touch()
                self.assertEqual(self.expect(self.finish(serving), 0).out, "met 1\n")


class SpawnedJobs(JobTest):
    def test_a_copy_of_the_intercommunicator_keeps_their_fates_together(self) -> None:
        job = self.start(*LAUNCHED, "spawn", "-", "copy-wait")
        os.kill(self.read_pids(job, 4)[-1], signal.SIGKILL)
        self.expect(self.finish(job), 137, "rank 1 of spawned job 1 .* was killed by signal 9")

    def test_once_all_copies_are_gone_a_death_ends_only_its_own_job(self) -> None:
        job = self.start(*LAUNCHED, "spawn", "-", "copy-part")
        pids = self.read_pids(job, 4)[2:]
        os.kill(pids[-1], signal.SIGKILL)
        self.assertTrue(await_end(pids))
        (self.work / "go").touch()
        self.assertEqual(self.expect(self.finish(job), 137).out, "met 2\n")

    def test_they_need_not_disconnect(self) -> None:
        self.assertEqual(self.succeeds(*ALONE, "spawn", "-", "finalize").lines(), ["met 1", "met 2"])
        self.assertEqual(self.succeeds(MPIEXEC, "-l", PARTNER, "spawn", "-", "finalize").lines(),
                         ["[0] met 2", "[1.0] met 1"])

    def test_the_death_of_a_child_ends_its_parents(self) -> None:
        for command, processes in ((LAUNCHED, 4), (ALONE, 3)):
            job = self.start(*command, "spawn", "-", "wait")
            os.kill(self.read_pids(job, processes)[-1], signal.SIGKILL)
            self.expect(self.finish(job), None, "rank 1 of spawned job 1 .* was killed by signal 9")

    def test_the_death_of_a_lone_parent_ends_its_children(self) -> None:
        job = self.start(*ALONE, "spawn", "-", "wait")
        self.read_pids(job, 3)
        job.kill()
        self.expect(self.finish(job), -signal.SIGKILL, "the spawning process .* ended without calling MPI_Finalize")

    def test_freeing_the_last_window_or_file_disconnects(self) -> None:
        for ending in ("window-crash", "file-crash"):
            with self.subTest(ending=ending):
                outcome = self.fails(137, "spawned job 1 .* was killed", MPIEXEC, "-l", PARTNER, "spawn", "-", ending)
                self.assertIn("[0] met 2", outcome.lines())

    def test_after_disconnecting_a_death_ends_only_its_own_job(self) -> None:
        child = "rank 1 of spawned job 1 .* was killed"
        cases: list[tuple[list[Word], slice, int, str, int, dict[str, str]]] = [
            (LAUNCHED, slice(2, 4), 137, child, 2, {}),
            (LAUNCHED, slice(2, 4), 137, child, 2, TCP),
            (LAUNCHED, slice(0, 2), 137, "mpiexec: rank 1 [(].* was killed", 2, {}),
            (ALONE, slice(1, 3), 0, child, 2, {}),
            (ALONE, slice(0, 1), -signal.SIGKILL, "the spawning process", 1, {})]
        for command, victims, status, why, met, env in cases:
            with self.subTest(command=command, victims=victims, env=env):
                (self.work / "go").unlink(missing_ok=True)
                job = self.start(*command, "spawn", "-", "part", env=env)
                pids = self.read_pids(job, 4 if command == LAUNCHED else 3)[victims]
                os.kill(pids[-1], signal.SIGKILL)
                self.assertTrue(await_end(pids))
                (self.work / "go").touch()
                self.assertEqual(self.expect(self.finish(job), status, why).out, f"met {met}\n")


if __name__ == "__main__":
    unittest.main()
