"""Jobs inside the namespaces that containers are made of, and beside other users.

usage: containers.py BUILD
"""

import os
import unittest
from pathlib import Path

from harness import BUILD, MPIEXEC, JobTest, Word
from namespaces import require

THREADS = BUILD / "tests/cluster/threads"
CONTAINER: list[Word] = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
NOBODY = 65534


class Containers(JobTest):
    def test_a_job_needs_no_network_and_no_dev_shm_and_mpiexec_may_be_process_1(self) -> None:
        done = self.succeeds(*CONTAINER, "--net", "sh", "-c", 'mount -t tmpfs -o ro none /dev/shm && exec "$@"', "sh",
                             MPIEXEC, "-n", 2, THREADS)
        self.assertIn("one of 2", done.out)

    def test_ranks_in_containers_of_their_own_can_use_the_network(self) -> None:
        self.succeeds(MPIEXEC, "-n", 2, *CONTAINER, THREADS, env={"STRAND_TRANSPORT": "ofi", "FI_PROVIDER": "tcp"})

    def test_another_user_cannot_open_the_shared_memory(self) -> None:
        job = self.start(MPIEXEC, THREADS, "silent")
        files = Path(f"/proc/{self.read_pids(job, 1)[0]}/fd").iterdir()
        memory = next(file for file in files if os.readlink(file).startswith("/memfd:strand"))
        self.assertEqual(memory.stat().st_mode & 0o777, 0o600)
        self.succeeds("head", "-c1", memory)
        self.fails(1, "Permission denied", "head", "-c1", memory, user=NOBODY, env={"LC_ALL": "C"})
        job.terminate()
        self.finish(job)


if __name__ == "__main__":
    require()
    unittest.main()
