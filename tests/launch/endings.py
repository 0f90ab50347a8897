"""How a job ends when a rank, mpiexec or the protocol between them fails.

usage: endings.py BUILD
"""

import os
import signal
import socket
import sys
import unittest
from pathlib import Path

from harness import BUILD, MPIEXEC, PATIENCE, JobTest, Outcome, eventually

RANK = BUILD / "tests/launch/rank"
LOCKED = BUILD / "tests/launch/locked"


class LockedStreams(JobTest):
    def test_the_job_ends_and_its_output_comes_out(self) -> None:
        for how, status, why in (("abort", 3, "MPI_Abort was called"), ("error", None, "MPI_Send"),
                                 ("flushing", 3, "MPI_Abort was called")):
            with self.subTest(how=how):
                self.assertEqual(self.fails(status, why, MPIEXEC, LOCKED, how).out.strip(), "printed")
                self.assertEqual((self.work / "log").read_text(), "logged")

    def test_output_that_nobody_reads_does_not_hold_up_an_abort(self) -> None:
        self.fails(3, "MPI_Abort was called", MPIEXEC, LOCKED, "unread")

    def test_reports_come_out(self) -> None:
        self.expect(self.finish(self.start(MPIEXEC, "--report", LOCKED, "finalize")), 0, "report of rank 0")
        self.fails(124, "waiting for .* in MPI_Recv", MPIEXEC, "--timeout", 3, LOCKED, "wait",
                   env={"STRAND_HANG_TIMEOUT": "1"})


class FailingRanks(JobTest):
    def test_the_job_has_the_status_of_the_rank_that_failed(self) -> None:
        for action, number, status, why in (("exit", 7, 7, "exited with status 7"),
                                            ("exit", 0, 1, "exited without calling MPI_Finalize"),
                                            ("return", 3, 3, "exited with status 3"),
                                            ("abort", 42, 42, "aborted the job with status 42"),
                                            ("abort", 256, 1, "aborted the job"),
                                            ("abort", 0, 0, "aborted the job with status 0"),
                                            ("raise", 9, 137, r"was killed by signal 9 \(Killed\)")):
            with self.subTest(action=action, number=number):
                self.fails(status, rf"mpiexec: rank 2 \(.*rank, pid \d+\) {why}.*\n$",
                           MPIEXEC, "-n", 3, RANK, action, number)

    def test_a_rank_that_finds_its_peer_ended_is_not_blamed(self) -> None:
        self.fails(7, r"^mpiexec: rank 1 .* exited with status 7", MPIEXEC, "-n", 2, RANK, "leave-messages", 7)

    def test_a_fatal_error_is_explained_before_the_verdict(self) -> None:
        self.fails(None, "(?s)MPI_Send.*99.*mpiexec: rank 1 ", MPIEXEC, "-n", 2, RANK, "send-to", 99)

    def test_a_late_failure_loses_no_output(self) -> None:
        self.assertEqual(len(self.fails(3, "rank 2", MPIEXEC, "-n", 3, RANK, "return", 3).lines()), 3)

    def test_a_rank_that_never_calls_mpi_init(self) -> None:
        self.fails(1, r"rank 1 \(true\) exited without calling MPI_Init", MPIEXEC, RANK, ":", "true")

    def test_what_ranks_started_dies_with_them_even_if_it_ignores_signals(self) -> None:
        job = self.start(MPIEXEC, "sh", "-c", "read go; exit 5", ":",
                         "sh", "-c", "trap '' TERM; setsid sleep 600 & echo started; sleep 600")
        self.read_line(job)
        self.expect(self.finish(job, "\n"), 5, "rank 0")

    def test_a_reader_that_does_not_read_keeps_no_rank_alive(self) -> None:
        job = self.start(MPIEXEC, "--timeout", 1, "sh", "-c", "echo $$; exec yes")
        pid = self.read_line(job)
        self.assertTrue(eventually(lambda: not os.path.exists(f"/proc/{pid}")))
        self.expect(self.finish(job), 124)


class FromOutside(JobTest):
    def test_the_time_limit(self) -> None:
        self.fails(124, "timed out after 1 second", MPIEXEC, "-n", 2, RANK, "wait", env={"MPIEXEC_TIMEOUT": " 1 "})

    def test_signals_that_end_the_job(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            job = self.start(MPIEXEC, "-n", 2, RANK, "wait", preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
            self.read_pids(job, 2)
            job.send_signal(number)
            self.expect(self.finish(job), 128 + number, f"ended by signal {number:d} ")

    def test_ranks_die_with_mpiexec_also_under_a_script(self) -> None:
        job = self.start(MPIEXEC, RANK, "wait", ":", "sh", "-c", '"$0" wait; true', RANK)
        self.read_pids(job, 2)
        job.kill()
        self.expect(self.finish(job), -signal.SIGKILL)

    def test_user_signals_reach_every_rank(self) -> None:
        for sent, name in ((signal.SIGUSR1, "USR1"), (signal.SIGUSR1, "URG"), (signal.SIGUSR2, "USR2")):
            script = f"sleep 600 & trap 'kill $!; echo {name}; exit 0' {name}; echo ready $PMI_RANK $$; wait"
            job = self.start(MPIEXEC, "-n", 2, "sh", "-c", script)
            self.read_pids(job, 2)
            job.send_signal(sent)
            self.assertEqual(self.expect(self.finish(job), 0).lines(), [name] * 2)

    def test_sigusr1_reaches_a_rank_that_blocks_or_awaits_it(self) -> None:
        start = ("from signal import *; import os; pthread_sigmask(SIG_BLOCK, [SIGUSR1]); "
                 "print('ready 0', os.getpid(), flush=True)")
        for script, state in (("sigwait([SIGUSR1])", ") S "), ("while not sigpending(): pass", ") R ")):
            job = self.start(MPIEXEC, sys.executable, "-c", f"{start}\n{script}")
            status = Path(f"/proc/{self.read_pids(job, 1)[0]}/stat")
            self.assertTrue(eventually(lambda: state in status.read_text()))
            job.send_signal(signal.SIGUSR1)
            self.expect(self.finish(job), 0)

    def test_waiting_ranks_answer_sigusr1_and_go_on(self) -> None:
        job = self.start(MPIEXEC, "sh", "-c", '"$0" wait 2>&1; true', RANK, ":", RANK, "wait")
        self.read_pids(job, 2)
        assert job.stdout
        os.set_blocking(job.stdout.fileno(), False)
        heard = bytearray()

        def ask() -> bool:
            job.send_signal(signal.SIGUSR1)
            heard.extend(job.stdout.buffer.read() or b"")  # type: ignore[union-attr]
            return b"MPI_Recv" in heard

        self.assertTrue(eventually(ask))
        job.terminate()
        self.expect(self.finish(job), 143, "ended by signal 15 ")


class BadRequests(JobTest):
    def test_a_rank_that_does_not_speak_pmi_fails(self) -> None:
        for command, why in (("echo hello", "sent a malformed PMI line"),
                             (r"printf 'cmd=get\0\n'", "sent a malformed PMI line"),
                             ("echo cmd=%n%s", "sent an unknown or malformed PMI request, '%n%s'"),
                             ("echo cmd=put key=a", "malformed PMI request, 'put'"),
                             ("echo cmd=strand_spawn port=p programs=1,,,5", "malformed PMI request, 'strand_spawn'"),
                             ("head -c 2000000 /dev/zero", "sent a PMI line of over"),
                             ("yes cmd=get_maxes", "does not read the replies")):
            with self.subTest(command):
                self.fails(1, why, MPIEXEC, "bash", "-c", f"{command} >&$PMI_FD; exec sleep 600")


class OtherLaunchers(JobTest):
    GREETING = "cmd=response_to_init rc=0\ncmd=maxes vallen_max=16\ncmd=my_kvsname kvsname=k\n"

    def test_one_that_cannot_be_spoken_to_is_refused(self) -> None:
        for variables, why in (({"SLURM_STEP_NUM_TASKS": "4"}, "use srun --mpi=pmi2"),
                               ({"PMI_SIZE": "4", "PALS_RANKID": "0", "SLURM_STEP_NUM_TASKS": "4"}, "use srun --mpi"),
                               ({"PMI_SIZE": "4", "PALS_RANKID": "0"}, "use --pmi=pmix"),
                               ({"PMI_SIZE": "4", "PALS_RANKID": "3"}, "use --pmi=pmix"),
                               ({"PMI_SIZE": "4"}, "socket in PMI_FD"),
                               ({"OMPI_COMM_WORLD_SIZE": "2"}, "neither PMI-1 nor PMIx"),
                               ({"PMI_FD": "99", "PMI_RANK": "0", "PMI_SIZE": "2"}, "not an open socket")):
            self.assertEqual(self.fails(None, why, RANK, env=variables).out, "")

    def told(self, replies: str, rank: str = "0") -> Outcome:
        near, far = socket.socketpair()
        with near, far:
            near.sendall(replies.encode())
            near.shutdown(socket.SHUT_WR)
            return self.finish(self.start(RANK, pass_fds=[far.fileno()],
                                          env={"PMI_FD": str(far.fileno()), "PMI_RANK": rank, "PMI_SIZE": "1"}))

    def test_bad_replies_fail_mpi_init(self) -> None:
        for replies, why in (("", "closed its connection"), ("welcome\n", "malformed PMI line"),
                             ("x" * 5000, "line of over"), ("cmd=response_to_init rc=-1\n", "does not speak PMI"),
                             (self.GREETING + "cmd=other\n", "answered 'other' where PMI has 'appnum'")):
            with self.subTest(why):
                self.expect(self.told(replies), None, why)
        self.expect(self.told("", rank="1"), None, "no valid PMI_RANK")

    def test_one_with_short_values_and_no_map_of_hosts(self) -> None:
        fixed = dict(zip(("init", "get_maxes", "get_my_kvsname"), self.GREETING.splitlines()),
                     get_appnum="cmd=appnum appnum=4", get_universe_size="cmd=universe_size size=-1",
                     barrier_in="cmd=barrier_out", finalize="cmd=finalize_ack", put="cmd=put_result rc=0")
        store: dict[str, str] = {}
        near, far = socket.socketpair()
        near.settimeout(PATIENCE)
        with far:
            job = self.start(RANK, pass_fds=[far.fileno()],
                             env={"PMI_FD": str(far.fileno()), "PMI_RANK": "0", "PMI_SIZE": "1"})
        with near, near.makefile() as requests:
            for line in requests:
                fields = dict(word.split("=") for word in line.split())
                if fields["cmd"] == "put":
                    self.assertLess(len(fields["value"]), 16)
                    store[fields["key"]] = fields["value"]
                found = store.get(fields.get("key", ""))
                reply = fixed.get(fields["cmd"], f"cmd=get_result rc=0 value={found}" if found else "cmd=get_result rc=1")
                near.sendall(f"{reply}\n".encode())
        self.assertEqual(self.expect(self.finish(job), 0).out, "rank 0 of 1, program 4, universe -1\n")
        self.assertIn("host-0-0", store)


if __name__ == "__main__":
    unittest.main()
