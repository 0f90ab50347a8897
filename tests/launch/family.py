"""The processes around a rank: wrappers that start it, and programs that it starts.

usage: family.py BUILD
"""

import os
import pty
import signal
import socket
import unittest
from pathlib import Path

from any_launcher import CLOSING, PAIR, PLAIN, RANK, check_children, check_wrappers, places, python
from harness import MPIEXEC, JobTest, Process, Word, eventually

# Its program gets no descriptor, and no ancestor has one either.
CLOSING_FOR_GOOD = python("os.closerange(3, 4096); os.execvp(sys.argv[1], sys.argv[1:])")
# Waits for SIGINT, and says whether another follows.
COUNTING = python("import signal; wanted = [signal.SIGINT]; signal.pthread_sigmask(signal.SIG_BLOCK, wanted); "
                  "print('ready'); signal.sigwait(wanted); open('interrupted', 'w'); "
                  "print(signal.sigtimedwait(wanted, 0.3))")


def is_stopped(pid: int) -> bool:
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "T"


class Family(JobTest):
    def launch(self, *command: Word) -> Process:
        return self.start(MPIEXEC, "-n", 2, *command)

    def places(self, *command: Word) -> list[str]:
        return places(self.expect(self.finish(self.launch(*command)), 0))

    def test_wrappers(self) -> None:
        check_wrappers(self, self.launch)
        self.assertEqual(self.places(*CLOSING_FOR_GOOD, RANK), PAIR)

    def test_a_wrapper_that_closes_the_standard_streams(self) -> None:
        self.places("sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh", PLAIN, "closed")

    def test_a_wrapper_that_wants_a_world_of_one(self) -> None:
        self.assertEqual(self.places("env", "-u", "PMI_FD", "-u", "PMI_SIZE", RANK), ["rank 0 of 1"] * 2)

    def test_a_pipe_in_place_of_the_lifeline_kills_nobody(self) -> None:
        wrapper = python("near, far = os.pipe(); os.dup2(near, int(os.environ['MPIEXEC_LIFELINE'])); "
                         "child = subprocess.Popen(sys.argv[1:], close_fds=False, stdout=-1); child.stdout.readline(); "
                         "os.write(far, b'x'); child.terminate(); print(child.wait())")
        self.assertEqual(self.finish(self.start(MPIEXEC, *wrapper, RANK, "wait")).out, "-15\n")

    def test_a_program_under_a_closing_wrapper_dies_with_mpiexec(self) -> None:
        job = self.launch(*CLOSING, *CLOSING_FOR_GOOD, PLAIN, "killed", 0)
        self.assertEqual([self.read_line(job) for _ in range(4)].count("after"), 2)
        job.kill()
        self.finish(job)

    def test_a_wrong_secret_gets_no_connection(self) -> None:
        self.fails(None, "none can be had", MPIEXEC, "sh", "-c", 'MPIEXEC_TICKET=${MPIEXEC_TICKET%.*.}.1. exec "$@"',
                   "sh", *CLOSING_FOR_GOOD, RANK)

    def test_a_rank_has_one_program_at_a_time(self) -> None:
        wrapper = python("first = subprocess.Popen([sys.argv[1], 'wait'], stdout=-1); first.stdout.readline(); "
                         "sys.exit(subprocess.call(sys.argv[1]))")
        self.fails(None, "another process is still using MPI as rank 0", MPIEXEC, *wrapper, RANK)

    def test_programs_in_turn(self) -> None:
        self.assertEqual(self.places("sh", "-ec", '"$0"; "$@" "$0"; "$0"', RANK, *CLOSING), sorted(PAIR * 3))

    def test_programs_with_sessions_in_turn(self) -> None:
        script = '''lag() { test $PMI_RANK = 0 || sleep 0.2; }
                    "$0" session together; lag; "$0" session together; lag; "$0" session; "$1"; "$0" session; lag; "$1"
                 '''
        self.assertEqual(self.places("sh", "-ec", script, PLAIN, RANK), sorted(PAIR * 2))

    def test_a_rank_that_runs_fewer_programs_is_named(self) -> None:
        self.fails(1, "rank 1 .* exited without running another MPI program", MPIEXEC, "sh", "-c", '"$0"; "$0"', RANK,
                   ":", RANK)

    def test_children(self) -> None:
        check_children(self, self.launch)

    def test_a_child_that_has_lost_its_parent(self) -> None:
        orphan = '(while kill -0 $$ 2>&-; do sleep 0.01; done; exec "$0") &'
        script = 'test -z "$MPIEXEC_CLAIM" || sh -c "$@" | cat'
        self.assertEqual(self.places(PLAIN, "nest", "sh", "-c", script, "sh", orphan, RANK),
                         ["parent of 2"] * 2 + ["rank 0 of 1"] * 4)

    def test_another_launchers_socket_that_nobody_has_kept(self) -> None:
        near, far = socket.socketpair()
        with near, far:
            self.fails(None, "close_fds=False", *CLOSING_FOR_GOOD, RANK, pass_fds=[far.fileno()],
                       env={"PMI_FD": str(far.fileno()), "PMI_RANK": "0", "PMI_SIZE": "1"})

    def test_ranks_stop_and_go_on_with_mpiexec(self) -> None:
        job = self.start(MPIEXEC, "-n", 2, RANK, "wait", preexec_fn=os.setpgrp)
        pids = [job.pid, *self.read_pids(job, 2)]
        for number, stopped in ((signal.SIGTSTP, True), (signal.SIGCONT, False)):
            job.send_signal(number)
            self.assertTrue(eventually(lambda: all(is_stopped(pid) == stopped for pid in pids)))
        job.terminate()
        self.expect(self.finish(job), 143)

    def test_what_is_typed_reaches_each_rank_once(self) -> None:
        near, far = pty.openpty()
        job = self.start("setsid", "-c", MPIEXEC, *COUNTING, ":", "setsid", *COUNTING, stdin=far)
        self.assertEqual([self.read_line(job) for _ in range(2)], ["ready"] * 2)
        job.send_signal(signal.SIGSTOP)  # two signals that come together count as one
        os.write(near, b"\x03")
        self.assertTrue(eventually((self.work / "interrupted").exists))
        job.send_signal(signal.SIGCONT)
        self.assertEqual(self.expect(self.finish(job), 130).lines(), ["None"] * 2)
        os.close(near)
        os.close(far)

    def test_a_signal_that_comes_twice_leaves_the_ranks_their_time(self) -> None:
        job = self.start(MPIEXEC, *COUNTING)
        self.read_line(job)
        for sent in (signal.SIGSTOP, signal.SIGINT, signal.SIGTERM, signal.SIGCONT):
            job.send_signal(sent)
        self.assertEqual(self.expect(self.finish(job), 130).out, "None\n")

    def test_a_rank_inherits_what_a_plain_process_would(self) -> None:
        show = python("print([line for line in open('/proc/self/status') if line[:4] in ('SigB', 'SigI', 'Umas')], "
                      "open('/proc/self/limits').read(), os.readlink('/proc/self/fd/7'))")
        shell = ("sh", "-c", 'trap "" HUP USR2; ulimit -Sn 100; umask 27; exec "$@" 7</dev/zero', "sh")
        self.assertEqual(self.succeeds(*shell, MPIEXEC, *show).out, self.succeeds(*shell, *show).out)


if __name__ == "__main__":
    unittest.main()
