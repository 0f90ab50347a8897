"""What a rank learns of its launcher, its processors and its control group. The groups are mock files.

usage: processors.py BUILD
"""

import os
import shutil
import subprocess
import unittest
from pathlib import Path

from harness import BUILD, MPIEXEC, JobTest, Word

SURROUNDINGS = BUILD / "tests/sites/surroundings"
CPUS = sorted(os.sched_getaffinity(0))
WRAPPER: list[Word] = ["sh", "-c", '"$@"; exit', "sh"]
PRIVATE = ["unshare", "--user", "--map-root-user", "--mount"]
MIB = 1 << 20


class Launcher(JobTest):
    def test_yama_is_told_of_the_launcher_past_a_wrapper(self) -> None:
        job = self.start(MPIEXEC, "-n", 2, *WRAPPER, SURROUNDINGS)
        self.assertEqual(self.expect(self.finish(job), 0).out.count(f"tracer={job.pid}\n"), 2)
        self.assertIn("tracer=0\n", self.succeeds(SURROUNDINGS).out)

    def test_a_pmix_launcher_is_the_first_ancestor_outside_the_job(self) -> None:
        done = self.succeeds(*WRAPPER, *WRAPPER, SURROUNDINGS, "launcher", env={"PMIX_NAMESPACE": "job"})
        self.assertEqual(int(done.out), os.getpid())


@unittest.skipUnless(len(CPUS) > 1 and shutil.which("taskset"), "it takes two processors, and taskset")
class Affinity(JobTest):
    def test_a_job_on_one_processor_is_crowded(self) -> None:
        done = self.succeeds("taskset", "-c", CPUS[0], MPIEXEC, "-n", 2, SURROUNDINGS)
        self.assertEqual(done.out.count("crowded=1 cores=1"), 2)

    def test_ranks_with_different_cpusets_number_the_processors_alike(self) -> None:
        if CPUS[1] > 31:
            self.skipTest("the topology is written for the first 32 processors")
        nodes = 'nodeset="0x1" complete_nodeset="0x1"'
        both = hex(1 << CPUS[0] | 1 << CPUS[1])
        units = "".join(f'<object type="PU" os_index="{cpu}" cpuset="{1 << cpu:#x}" complete_cpuset="{1 << cpu:#x}" '
                        f'{nodes}/>' for cpu in CPUS[:2])
        for index, cpu in enumerate(CPUS[:2]):
            (self.work / "host.xml").write_text(
                f'<?xml version="1.0"?>\n<topology version="2.0"><object type="Machine" os_index="0" cpuset="{both}" '
                f'complete_cpuset="{both}" allowed_cpuset="{1 << cpu:#x}" {nodes} allowed_nodeset="0x1">'
                f'<object type="NUMANode" os_index="0" cpuset="{both}" complete_cpuset="{both}" {nodes}/>'
                f'{units}</object></topology>\n')
            done = self.succeeds("taskset", "-c", cpu, SURROUNDINGS, "unit",
                                 env={"HWLOC_XMLFILE": "host.xml", "HWLOC_THISSYSTEM": "1", "HWLOC_PLUGINS_PATH": ""})
            self.assertEqual(done.out, f"unit={index}\n")


class Groups(JobTest):
    def setUp(self) -> None:
        if not shutil.which("unshare") or subprocess.run([*PRIVATE, "mount", "--bind", "/tmp", "/sys/fs/cgroup"],
                                                         capture_output=True).returncode:
            self.skipTest("namespaces may not be made")
        super().setUp()

    def inside(self, unified: bool, files: dict[str, object]) -> list[Word]:
        """What goes before a command whose process is to be in the group /job/step, with those files."""
        root = self.work / "groups"
        shutil.rmtree(root, ignore_errors=True)
        root.mkdir()
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(f"{text}\n")
        lines = "" if unified else "3:cpuset:/\n2:cpu,cpuacct:/job/step\n1:memory:/job/step\n"
        Path(self.work, "membership").write_text(lines + "0::/job/step\n")
        script = 'mount --rbind groups /sys/fs/cgroup && mount --bind membership /proc/$$/cgroup && exec "$@"'
        return [*PRIVATE, "sh", "-c", script, "sh"]

    @unittest.skipUnless(len(CPUS) > 1, "it takes two processors")
    def test_the_quota_of_the_job_makes_it_crowded_and_a_rank_s_share_does_not(self) -> None:
        cases: list[tuple[bool, dict[str, object], int]] = [
            (True, {"job/cpu.max": "50000 100000", "job/step/cpu.max": "max 100000"}, 1),
            (True, {"job/cpu.max": "150000 100000"}, 0),
            (False, {"cpu/cpu.cfs_quota_us": 100000, "cpu/cpu.cfs_period_us": 100000}, 1),
            (False, {"cpu/job/cpu.cfs_quota_us": -1, "cpu/job/cpu.cfs_period_us": 100000}, 0)]
        for unified, files, crowded in cases:
            done = self.succeeds(*self.inside(unified, files), MPIEXEC, "-n", 2, "--bind-to", "hwthread", SURROUNDINGS)
            self.assertEqual(done.out.count(f"crowded={crowded} cores=1"), 2, files)
        self.assertIn("cores=1 ", self.succeeds(*self.inside(*cases[0][:2]), SURROUNDINGS).out)

    def test_a_window_past_the_memory_limit_is_an_error(self) -> None:
        cases: list[tuple[bool, dict[str, object]]] = [
            (True, {"job/memory.max": 16 * MIB, "job/memory.swap.max": 0, "job/step/memory.max": "max",
                    "job/memory.stat": f"anon {4 * MIB}\nfile {12 * MIB}\nshmem {4 * MIB}"}),
            (False, {"memory/job/memory.limit_in_bytes": 16 * MIB, "memory/job/memory.memsw.limit_in_bytes": 16 * MIB,
                     "memory/job/memory.stat": f"rss 0\ntotal_rss {4 * MIB}\ntotal_shmem {4 * MIB}"})]
        for unified, files in cases:
            self.assertEqual(self.succeeds(*self.inside(unified, files), SURROUNDINGS, 7).out, "window: made\n")
            lines = self.succeeds(MPIEXEC, SURROUNDINGS, 9, ":", *self.inside(unified, files), SURROUNDINGS, 9).lines()
            self.assertEqual([("MPI_ERR_NO_MEM" in line, "cgroup" in line) for line in lines],
                             [(True, False), (True, True)], lines)


if __name__ == "__main__":
    unittest.main()
