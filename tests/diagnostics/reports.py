"""Hang reports name a program's mistake, and the closing account tells how its threads fared."""
import os
import re
import signal
import subprocess
import sys
import threading
import unittest
from collections.abc import Iterator
from contextlib import contextmanager

MPIEXEC, DEADLOCK, HALO, CROWDING = sys.argv[1:5]
ENVIRONMENT = os.environ | {"MPIEXEC_TIMEOUT": "60", "OMP_NUM_THREADS": "3", "OMP_WAIT_POLICY": "passive"}


@contextmanager
def job(*arguments: str, **settings: str) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen([MPIEXEC, *arguments], env=ENVIRONMENT | settings, text=True, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        try:
            yield process
        finally:
            process.terminate()


class Reports(unittest.TestCase):
    def read_until(self, process: "subprocess.Popen[str]", *patterns: str) -> None:
        assert process.stdout
        text = ""
        while not all(re.search(pattern, text) for pattern in patterns):
            line = process.stdout.readline()
            self.assertTrue(line, f"the job ended without {patterns}:\n{text}")
            text += line

    def finished(self, *arguments: str, **settings: str) -> str:
        with job(*arguments, **settings) as process:
            output = process.communicate()[0]
        self.assertEqual(process.returncode, 0, output)
        return output

    def read_deadlock(self, process: "subprocess.Popen[str]") -> None:
        self.read_until(process,
                        r"rank 1, thread \d+: waiting for [\d.]+ s in MPI_Recv at deadlock.*\n(?: +called .*\n)?"
                        r" +a receive from rank 0 with tag 2 on halo\n"
                        r" +not received: 8 bytes from rank 0 with tag 0, which has another tag\n",
                        r"rank 0, thread \d+: waiting for [\d.]+ s in MPI_Barrier at .*\n +on halo",
                        "a cycle of waits")
        self.assertIsNone(process.poll())

    def test_time_out_shows_the_wrong_tag(self) -> None:
        with job("-n", "2", DEADLOCK, STRAND_HANG_TIMEOUT="1") as process:
            self.read_deadlock(process)

    def test_signal_shows_it_too(self) -> None:
        with job("-n", "2", DEADLOCK, STRAND_HANG_TIMEOUT="1") as process:
            self.read_deadlock(process)  # the time-out reports once, so the next report is the signal's
            threading.Timer(0.1, process.send_signal, [signal.SIGUSR1]).start()
            self.read_deadlock(process)

    def test_job_goes_on_after_a_report(self) -> None:
        with job("-n", "3", CROWDING, "wait", STRAND_HANG_TIMEOUT="1") as process:
            self.read_until(process, r"rank 1, .* in MPI_Ssend at .*\n(?: +called .*\n)?"
                                     r" +a send of 0 bytes to rank 0 with tag 7",
                            r"rank 2, .* in MPI_Finalize at ")
            process.communicate("\n")
            self.assertEqual(process.returncode, 0)

    def test_account_of_threads_that_keep_apart(self) -> None:
        output = self.finished("-n", "2", "--report", HALO, "8", "30", "1000")
        self.assertIn("correct", output)
        self.assertEqual(output.count("transport: shared memory\n  runs on CPUs: "), 2)
        sent = [int(count) for count in re.findall(r"^ +\d+ +(\d+) ", output, re.M)]
        self.assertEqual(sum(count >= 1000 for count in sent), 6)  # two ranks, three threads
        self.assertNotIn("advice", output)

    def test_account_advises_threads_that_do_not(self) -> None:
        output = self.finished("-n", "1", "--report", CROWDING)
        meetings = re.findall(r"advice: threads met (\d+) times on ([^.]*)\.", output)
        self.assertCountEqual([where for _, where in meetings],
                              ["one-tag with tag 5, sending to one rank",
                               "one-tag with tag 5, receiving from one rank",
                               "any-source with tag 6, sending to one rank",
                               "any-source with tag 6, receiving, where MPI_ANY_SOURCE is in use",
                               "any-tag, receiving, where MPI_ANY_TAG is in use"], output)
        for times, _ in meetings:
            self.assertAlmostEqual(int(times), 500, delta=100)  # the turns of the thread that is not the owner
        self.assertIn("advice: MPI_ANY_TAG put", output)
        self.assertNotIn("STRAND_ENDPOINTS", output)

    def test_account_advises_more_endpoints(self) -> None:
        output = self.finished("-n", "1", "--report", CROWDING, STRAND_ENDPOINTS="1")
        self.assertIn("advice: threads shared endpoints because STRAND_ENDPOINTS is 1.", output)

    def test_account_names_the_provider(self) -> None:
        output = self.finished("-n", "2", "--report", HALO, "8", "30", "40", STRAND_TRANSPORT="ofi",
                               FI_PROVIDER="sockets")
        self.assertIn("correct", output)
        self.assertIn("transport: libfabric, provider sockets (scalable endpoints)", output)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
