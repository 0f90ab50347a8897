"""Which host and which processors each rank gets. Machines are hwloc's synthetic ones, and quotas mock files.

usage: placement.py BUILD
"""

import os
import re
import shlex
import shutil
import subprocess
import unittest

from harness import MPIEXEC, JobTest, Word

MACHINE = {"HWLOC_SYNTHETIC": "package:2 numa:2 l3:1 core:2 pu:2"}
PRIVATE = ["unshare", "--user", "--map-root-user", "--mount"]


class ThisMachine(JobTest):
    def masks(self, *options: Word) -> list[set[int]]:
        done = self.succeeds(MPIEXEC, "-l", *options, "grep", "Cpus_allowed:", "/proc/self/status")
        numbers = (int(line.split()[-1].replace(",", ""), 16) for line in done.lines())
        return [{bit for bit in range(number.bit_length()) if number >> bit & 1} for number in numbers]

    def test_ranks_divide_the_allowed_processors(self) -> None:
        allowed = os.sched_getaffinity(0)
        self.assertEqual(self.masks("-n", 1), [allowed])
        self.assertEqual(self.masks("-n", 2, "--bind-to", "NONE"), [allowed] * 2)
        self.assertEqual(self.masks("-n", len(allowed) + 1), [allowed] * (len(allowed) + 1))
        self.assertEqual([len(mask) for mask in self.masks("-n", 3, "--bind-to", "hwthread")], [1] * 3)
        if len(allowed) > 1:
            first, second = self.masks("-n", 2)
            self.assertEqual((first | second <= allowed, first & second), (True, set()))

    def test_ranks_stay_within_the_processors_of_mpiexec(self) -> None:
        allowed = os.sched_getaffinity(0)
        self.addCleanup(os.sched_setaffinity, 0, allowed)
        os.sched_setaffinity(0, {max(allowed)})
        self.assertEqual(self.masks("-n", 2, "--bind-to", "core"), [{max(allowed)}] * 2)

    def test_a_memory_policy_reaches_the_ranks(self) -> None:
        done = self.finish(self.start(MPIEXEC, "-membind", "interleave", "head", "-1", "/proc/self/numa_maps"))
        if "kernel refuses" in done.error or not os.path.exists("/proc/self/numa_maps"):
            self.skipTest("there are no memory policies here")
        self.assertIn(" interleave:", done.out)


class Processors(JobTest):
    def seats(self, line: str, machine: dict[str, str] = MACHINE) -> str:
        done = self.succeeds(MPIEXEC, "--dry-run", "--report-bindings", *shlex.split(line), "true", env=machine)
        return " ".join(re.findall(r"bound to processors (\S+)", done.error))

    def check(self, cases: dict[str, str], machine: dict[str, str] = MACHINE) -> None:
        for line, wanted in cases.items():
            with self.subTest(line):
                self.assertEqual(self.seats(line, machine), wanted)

    def test_shares_are_equal(self) -> None:
        self.check({"-n 4": "0-3 4-7 8-11 12-15", "-n 3": "0-3 4-7 10-13", "-n 6": "0-1 2-3 4-5 8-9 10-11 12-13",
                    "-n 12": "0 1 2 4 5 6 8 9 10 12 13 14", "-n 17": "", "-n 3 --map-by package": "0-3 8-11 4-7"})

    def test_fast_and_slow_cores_are_both_divided(self) -> None:
        def part(kind: str, index: int, mask: int, inside: str = "") -> str:
            sets = f'cpuset="{mask:#x}" complete_cpuset="{mask:#x}" nodeset="0x1" complete_nodeset="0x1"'
            return f'<object type="{kind}" os_index="{index}" {sets}>{inside}</object>'

        threads = [(0, 1), (2, 3), (4, 5), (6, 7), (8,), (9,), (10,), (11,)]
        cores = "".join(part("Core", own[0], sum(1 << i for i in own), "".join(part("PU", i, 1 << i) for i in own))
                        for own in threads)
        kinds = "".join(f'<cpukind cpuset="{mask:#x}"><info name="FrequencyMaxMHz" value="{speed}"/></cpukind>'
                        for mask, speed in ((0xf00, 3800), (0xcc, 5000), (0x33, 5200)))
        machine = part("Machine", 0, 0xfff, part("NUMANode", 0, 0xfff) + cores)
        (self.work / "hybrid.xml").write_text(f'<topology version="2.0">{machine}{kinds}</topology>\n')
        for ranks, wanted in ((2, "0-3,8-9 4-7,10-11"), (3, "0-1,8 2-3,9 4-5,10"), (6, "0-1 2-3 4-5 6-7 8 9")):
            self.assertEqual(self.seats(f"-n {ranks}", {"HWLOC_XMLFILE": "hybrid.xml"}), wanted)

    def test_too_many_ranks_do_not_all_pin_their_threads_to_the_first_processor(self) -> None:
        self.check({"-n 3 -x OMP_PROC_BIND=close": "0 1 0", "-n 3 -env OMP_PLACES cores": "0 1 0",
                    "-n 3 -x OMP_PLACES=cores -x OMP_PROC_BIND=FALSE": "", "-n 3": ""},
                   {"HWLOC_SYNTHETIC": "core:2 pu:1"})

    def test_parts_that_are_cut_unequally_or_doubled(self) -> None:
        self.check({"-n 4 --cpu-set 0-2,4 --map-by package": "0-1 8-9 2-3 4-5"})
        self.check({"-n 2 --map-by ppr:1:numa": "0-1 2-3"}, {"HWLOC_SYNTHETIC": "package:2 [numa] [numa] pu:2"})

    def test_lists_of_cores_are_logical_and_lists_of_processors_the_kernels(self) -> None:
        self.check({"-n 1 --cpu-set 1": "1,3", "-n 2 -bind-to user:1,2+3": "1 2-3", "-n 2 -bind-to rr": "0 1",
                    "-n 2 -bind-to hwthread": "0 2"}, {"HWLOC_SYNTHETIC": "core:2 pu:2(indexes=0,2,1,3)"})

    def test_a_rank_file(self) -> None:
        (self.work / "ranks").write_bytes(b"\xef\xbb\xbf# mine\r\nRank 1 = LOCALHOST\tslot=1:0-1\r\n\r\n"
                                          b"rank 0=+n0 slot=0,2 # two\r\nrank 2=localhost slot=0:3;1:*\r\n")
        self.check({"-rf ranks": "0-1,4-5 8-11 6-15", "-n 2 --map-by rankfile:FILE=ranks": "0-1,4-5 8-11",
                    "-n 1 --rankfile ranks --map-by core --use-hwthread-cpus": "0,2"})
        self.fails(2, "no line for rank 3", MPIEXEC, "-n", 4, "-rf", "ranks", "true", env=MACHINE)
        for text, message in (("rank 0=localhost", "line 1: a line must be like"), ("#\n", "names no rank"),
                              ("rank 0=localhost slot=9", "slot for rank 0 names core 9"),
                              ("rank 0=localhost slot=0\n" * 2, "line 2: rank 0 already has a line"),
                              ("rank 0=+n1 slot=0", "only 1 host"), ("rank 0=a,b slot=0", "not the name of one host")):
            (self.work / "ranks").write_text(text)
            self.fails(2, message, MPIEXEC, "-rf", "ranks", "true", env=MACHINE)

    def test_what_the_machine_cannot_do_is_refused(self) -> None:
        for line, message in (("-n 5 --map-by ppr:2:socket", "5 ranks are more than the 4 that the pattern"),
                              ("-n 6 --map-by slot:pe=3", "6 ranks with 3 processors each cannot fit into the 16"),
                              ("-n 9 --nooversubscribe", "9 ranks are more than"),
                              ("--bind-to l2cache", "no such part"), ("--cpu-set 8", "names core 8"),
                              ("-bind-to user:16", "names 16, but the job may use only 0-15"),
                              ("--cpu-set 3-1", "a number in --cpu-set is '1'"), ("--nolocal", "leaves no host")):
            self.fails(2, message, MPIEXEC, *line.split(), "true", env=MACHINE)
        self.check({"--bind-to l2cache:if-supported": "", "-n 3 --map-by ppr:1:socket:oversubscribe": "0-3 8-11 4-7",
                    "-n 3 --map-by :pe=8 --bind-to core:overload-allowed": "0-7 8-15 0-7"})


class Quota(JobTest):
    """Four processors' worth of time on a machine of 32."""

    def setUp(self) -> None:
        if not shutil.which("unshare") or subprocess.run([*PRIVATE, "mount", "--bind", "/tmp", "/sys/fs/cgroup"],
                                                         capture_output=True).returncode:
            self.skipTest("namespaces may not be made")
        super().setUp()
        self.environment = {"PATH": os.environ["PATH"], "HWLOC_SYNTHETIC": "package:2 core:16 pu:1"}
        (self.work / "groups").mkdir()
        (self.work / "groups/cpu.max").write_text("400000 100000\n")
        (self.work / "membership").write_text("0::/\n")

    def seats(self, line: str, *before: Word) -> tuple[str, str]:
        """The ranks' processors, and their OMP_NUM_THREADS."""
        script = 'mount --rbind groups /sys/fs/cgroup && mount --bind membership /proc/$$/cgroup && exec "$@"'
        done = self.succeeds(*before, *PRIVATE, "sh", "-c", script, "sh", MPIEXEC, "--report-bindings",
                             *line.split(), "sh", "-c", "echo ${OMP_NUM_THREADS:--}")
        return " ".join(re.findall(r"bound to processors (\S+)", done.error)), " ".join(done.lines())

    def test_ranks_keep_wide_masks_and_start_few_threads(self) -> None:
        self.assertEqual(self.seats("-n 1"), ("", "4"))
        self.assertEqual(self.seats("-n 2"), ("0-15 16-31", "2 2"))
        self.assertEqual(self.seats("-n 2 -x OMP_NUM_THREADS=3"), ("0-15 16-31", "3 3"))
        self.assertEqual(self.seats("-n 2 --bind-to core"), ("0 1", "- -"))
        self.assertEqual(self.seats("--map-by package"), ("0-7 16-23 8-15 24-31", "1 1 1 1"))

    def test_pinned_threads_of_different_jobs_get_different_cores(self) -> None:
        for cpu in sorted(os.sched_getaffinity(0) & set(range(8)))[:2]:
            self.assertEqual(self.seats("-n 4 -x OMP_PROC_BIND=true", "taskset", "-c", cpu),
                             (" ".join(str(cpu + first) for first in (0, 8, 16, 24)), "- - - -"))


class Hosts(JobTest):
    def test_ranks_are_dealt_out(self) -> None:
        (self.work / "mpiexec.hydra").touch(0o755)
        (self.work / "hosts").write_text("a slots=4\nb slots=4 max_slots=5\n")
        (self.work / "order").write_text("b slots=4\nb\na\nb\n")
        (self.work / "ranks").write_text("rank 0=+n1 slot=0\nrank 1=c slot=0\nrank 2=a slot=0\n")
        for line, wanted in {
                "-f hosts -n 6": "aaaabb", "-f hosts -n 16": "aaaabbbbaaaabaaa", "-H a:2,b,a": "aaba",
                "-H a:2,b,a --map-by slot": "aaab", "-H a,b -ppn 2 -n 6": "aabbaa", "-H a,b -pernode": "ab",
                "-H a:1,b:3 --map-by node": "abbb", "-f hosts -n 5 --bynode": "ababa",
                "-f hosts -n 5 --map-by node --rank-by slot": "aaabb", "-f hosts -n 5 --loadbalance": "aaabb",
                "-f hosts -n 6 --rank-by node": "ababaa", "-H a,b --map-by ppr:1:socket": "aabb",
                "-f hosts -n 6 --map-by socket:span": "aabbaa", "-H a,b --map-by ppr:2:socket --rank-by span": "aabbaabb",
                "-f order --map-by seq": "bbab", "--map-by seq:file=order -n 3": "bba", "-f hosts -rf ranks": "bca",
                "-H a,b -rankmap 1,0,1": "bab", "-H a,b -rankmap (0,2,2),0": "aabba", "-H localhost:2,a:2 -nolocal": "aa",
                "-f hosts -host b": "bbbb", "-H a,b -n 1 true : -n 2": "aba",
                "-n 2 -host b true : -host a:3 true : -n 1 -host b": "bbaaab"}.items():
            with self.subTest(line):
                done = self.succeeds(MPIEXEC, "--dry-run", "--via", "./mpiexec.hydra", "-print-rank-map", *line.split(),
                                     "true", env=MACHINE)
                found = {rank: host for host, runs in re.findall(r"(\S+) has .* ranks (\S+)", done.error)
                         for ends in (run.split("-") for run in runs.split(","))
                         for rank in range(int(ends[0]), int(ends[-1]) + 1)}
                self.assertEqual("".join(found[rank] for rank in sorted(found)), wanted)

    def test_slots_for_single_cores_are_joined_for_ranks_with_several(self) -> None:
        done = self.succeeds(MPIEXEC, "-H", "localhost:16", "--map-by", "slot:pe=8", "echo", env=MACHINE)
        self.assertEqual(done.out, "\n")


if __name__ == "__main__":
    unittest.main()
