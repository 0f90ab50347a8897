"""A provider that runs short of domains, contexts or registrations does not end the job.

usage: shortages.py BUILD PROFILE
"""

import sys
import unittest

from harness import MPIEXEC, JobTest
from workouts import WORKOUT, reports, standin

PROFILE = sys.argv.pop(1)


class Shortages(JobTest):
    def workers_despite(self, threads: int, **limits: int) -> list[int]:
        found = reports(self.succeeds(MPIEXEC, "-n", 2, WORKOUT, threads, env=standin(PROFILE, **limits)))
        for report in found:
            self.assertRegex(report.provider, PROFILE)
            self.assertGreater(report.counts["refused"], 0)
        return [report.counts["workers"] for report in found]

    def test_sixteen_threads_share_two_domains(self) -> None:
        self.assertEqual(self.workers_despite(16, DOMAINS=2), [2, 2])

    def test_threads_share_the_contexts_that_there_are(self) -> None:
        self.assertEqual(self.workers_despite(4, ENDPOINTS=3), [3, 3])

    def test_few_registrations_where_every_buffer_needs_one(self) -> None:
        """A worker takes two, and then the windows take theirs."""
        for live in 2, 7:
            self.workers_despite(4, LOCAL_MR=1, REGISTRATIONS=live)

    def test_no_memory_can_be_registered(self) -> None:
        self.workers_despite(2, REGISTERED_BYTES=1)

    def test_little_memory_can_be_registered(self) -> None:
        self.workers_despite(8, REGISTERED_BYTES=1_300_000)


if __name__ == "__main__":
    unittest.main()
