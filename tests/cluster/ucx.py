"""What Strand tells UCX, and hosts with many devices.

usage: ucx.py BUILD
"""

import unittest

from harness import MPIEXEC
from namespaces import ClusterTest, require
from workouts import WORKOUT, reports

BETWEEN_NODES = {"STRAND_NETWORK": "ucx", "STRAND_SIMULATED_NODES": "2", "UCX_TLS": "tcp"}


class Ucx(ClusterTest):
    def setUp(self) -> None:
        super().setUp()
        self.show_interfaces_in_sysfs()

    def test_a_host_with_forty_devices(self) -> None:
        self.on("alpha", "ip", "-batch", "-", feed="".join(
            f"link add near{i} type veth peer far{i}\naddress add 10.0.{i}.1/24 dev near{i}\n"
            f"link set near{i} up\nlink set far{i} up\n" for i in range(40)))
        done = self.succeeds(*self.enter("alpha"), MPIEXEC, "-n", 4, WORKOUT, 2,
                             env=BETWEEN_NODES | {"UCX_NET_DEVICES": "all"})
        self.assertEqual([report.provider for report in reports(done)], ["ucx"] * 4)

    def test_it_learns_the_size_of_the_job_and_keeps_its_hooks_on_memory(self) -> None:
        log = self.work / "log"
        self.succeeds(*self.enter("alpha"), MPIEXEC, "-n", 3, WORKOUT, 1,
                      env=BETWEEN_NODES | {"UCX_LOG_LEVEL": "debug", "UCX_LOG_FILE": f"{log}.%p"})
        text = next(self.work.glob("log.*")).read_text()
        self.assertIn("estimated number of endpoints is 3", text)
        self.assertNotIn("UCX_MEM_EVENTS", text)

    def test_it_steps_in_for_a_libfabric_that_cannot_be_loaded(self) -> None:
        (self.work / "libfabric.so.1").touch()
        broken = BETWEEN_NODES | {"STRAND_NETWORK": "auto", "LD_LIBRARY_PATH": str(self.work)}
        job = [*self.enter("alpha"), MPIEXEC, "-n", 2, WORKOUT, 1]
        self.assertEqual(reports(self.succeeds(*job, env=broken))[0].provider, "ucx")
        self.fails(None, "cannot be loaded", *job, env=broken | {"STRAND_NETWORK": "ofi"})

    def test_the_two_settings_may_not_disagree(self) -> None:
        self.fails(None, "STRAND_TRANSPORT and STRAND_NETWORK name different libraries", WORKOUT, 1,
                   env=BETWEEN_NODES | {"STRAND_TRANSPORT": "ofi"})


if __name__ == "__main__":
    require()
    unittest.main()
