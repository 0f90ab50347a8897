"""Host files, allocations and the hand-over, with scripts for launchers. tests/cluster has the real ones.

usage: hosts.py BUILD
"""

import re
import signal
import socket
import unittest

from harness import MPIEXEC, JobTest, Outcome, Word

HERE = socket.gethostname()
# Prints its arguments, and in place of a file's name its lines.
PRINTS = """for word; do
    case $word in /proc/*) while read -r line; do printf '%s,' "$line"; done <$word;; *) printf %s "$word";; esac
    printf ' '
done"""
# Starts the ranks here, one after the other, where no file of the user's is.
STARTS = """while [ "$1" != -n ]; do shift; done
size=$2; shift 2; cd elsewhere; PMI_RANK=0; export PMI_RANK
while [ $((PMI_RANK + 1)) -lt $size ]; do "$@" || exit; PMI_RANK=$((PMI_RANK + 1)); done
exec "$@\""""

FORMATS = {
    "Hydra": "# mine\nn1:4 # big\nn2 : 2\n",
    "Open MPI": "n1 slots=4 max_slots=8\nn2 max-slots = 2\n",
    "PBS": "n1\nn1\nn1\nn1\nn2\nn2\n",
    "LSF": "n1 4\nn2 2\n",
    "LSF's variable": "n1 4 n2 2\n",
    "Grid Engine": "n1 3 all.q@n1 UNDEFINED\nn1 1 long@n1.site <NULL>\nn2 2 all.q@n2 0,0:0,1\n",
    "Grid Engine without processors": "n1 4 batch@n1\nn2 2 short.q@other\n",
    "Intel MPI": "n1:3\nn1\nn2:2\n",
    "Slurm": "n[1,1-2]:2\n",
}


def variants(text: str) -> dict[str, str]:
    lines = text.splitlines(keepends=True)
    return {"plain": text, "CRLF": text.replace("\n", "\r\n"), "byte-order mark": "\ufeff" + text,
            "tabs": "".join("\t" + line.replace(" ", "\t") for line in lines), "no last newline": text.rstrip(),
            "empty lines": "\n \n" + "\r\n".join(lines), "capitals": text.upper(),
            "mixed case": "".join(line.swapcase() if i % 2 else line for i, line in enumerate(lines))}


class HostsTest(JobTest):
    def setUp(self) -> None:
        super().setUp()
        self.environment["PATH"] = str(self.work)

    def install(self, launcher: str, script: str = PRINTS) -> None:
        (self.work / launcher).write_text(f"#!/bin/sh\n{script}\n")
        (self.work / launcher).chmod(0o755)

    def command(self, *arguments: Word, **variables: str) -> str:
        return self.succeeds(MPIEXEC, *arguments, "p", env=variables).out

    def hosts(self, *arguments: Word, **variables: str) -> str:
        """What Hydra is given."""
        self.install("mpiexec.hydra")
        return self.command(*arguments, **variables).split()[1]

    def ranks_here(self, *arguments: Word, **variables: str) -> int:
        return len(self.succeeds(MPIEXEC, *arguments, "/bin/echo", env=variables).lines())


class Files(HostsTest):
    def test_each_format_reads_the_same_however_it_is_saved(self) -> None:
        for name, text in FORMATS.items():
            for way, saved in variants(text).items():
                with self.subTest(name, way=way):
                    (self.work / "hosts").write_bytes(saved.encode())
                    self.assertEqual(self.hosts("--hostfile", "hosts").lower(), "n1:4,n2:2")

    def test_users_and_addresses(self) -> None:
        self.install("prterun")
        text = "me@n1:2\nn2:3 user=you\n2001:db8::1 slots=2\n[2001:db8::a]:4\nme@2001:db8::b\n192.0.2.77:5\n"
        for way, saved in variants(text).items():
            with self.subTest(way):
                (self.work / "hosts").write_bytes(saved.encode())
                self.assertIn("--hostfile me@n1 slots=2,you@n2 slots=3,2001:db8::1 slots=2,2001:db8::a slots=4,"
                              "me@2001:db8::b slots=1,192.0.2.77 slots=5, ", self.command("-f", "hosts").lower())
        self.assertEqual(self.hosts("--hosts", "me@n1:2,n2"), "me@n1:2,n2:1")
        self.fails(2, "Hydra cannot take an IPv6 address", MPIEXEC, "-f", "hosts", "p")

    def test_variables_stand_for_options_that_are_not_given(self) -> None:
        (self.work / "hosts").write_text(FORMATS["Hydra"])
        self.assertEqual(self.hosts(HYDRA_HOST_FILE="hosts", I_MPI_HYDRA_HOST_FILE="hosts"), "n1:4,n2:2")
        self.assertEqual(self.hosts(I_MPI_HYDRA_HOST_FILE="hosts", I_MPI_PERHOST="3"), "n1:3,n2:3")
        self.assertEqual(self.hosts("--hosts", "x", "-ppn", 2, HYDRA_HOST_FILE="gone", I_MPI_PERHOST="3"), "x:2")

    def test_brackets(self) -> None:
        self.assertEqual(self.hosts("--hosts", "a[08-10,3],r[1-2]n[1-2]-ib:2"),
                         "a08:1,a09:1,a10:1,a3:1,r1n1-ib:2,r1n2-ib:2,r2n1-ib:2,r2n2-ib:2")

    def test_this_host_is_one_host_and_needs_no_launcher(self) -> None:
        names = f"LocalHost:2,{HERE.upper()},{HERE.partition('.')[0]},127.0.0.1,::1"
        self.assertEqual(self.ranks_here("--hosts", names), 6)
        self.assertEqual(self.ranks_here("--hosts", "localhost:2,n1", "-n", 2), 2)
        self.assertEqual(self.hosts("--hosts", f"{names},n1"), f"{HERE}:6,n1:1")
        self.assertEqual(self.hosts("--hosts", f"{HERE.swapcase()},n1"), f"{HERE}:1,n1:1")

    def test_mistakes_are_named(self) -> None:
        self.fails(127, "such as a, .* install mpiexec.hydra .* or prterun", MPIEXEC, "--hosts", "localhost,a", "p")
        self.fails(2, "cannot read the host file 'hosts'", MPIEXEC, "-f", "hosts", "p")
        for text, message in (("b:many", "the slots of b are 'many'"), ("-v", "'-v' is not a host name"),
                              ("b$(true)", "is not a host name"), ("$USER@b", "is not a user's name"),
                              ("b cores=2", "'cores=' is not known"), ("b user=", "'user=' is not known"),
                              ("b:2 binding=user:0,1", "use --bind-to"), ("b:2 ifhn=b-ib", "use -iface"),
                              ("b:2:mlx5_0", "':' is not a host name"), ("b 4 batch", "may be a queue or a host"),
                              ("b 0,1,2,3", "the slots of b are '0'"), ("b 4,5,6,7 1 2", "'5' is not a host name"),
                              ("rank 1=b slot=0", "this is a rank file"), ("b slots=4 max_slots=2", "max_slots is 2"),
                              ("b[3-1]", "must hold rising ranges"), ("b[1-3", "must hold rising ranges"),
                              ("b[]", "must hold rising ranges"), ("me@b you@b", "b has two users"),
                              ("b\0", "not plain text")):
            with self.subTest(text):
                (self.work / "hosts").write_text(f"a\n{text}\n")
                self.fails(2, f"hosts, line 2: .*{message}", MPIEXEC, "-f", "hosts", "p")
        (self.work / "hosts").write_text("# none\n")
        self.fails(2, "names no host", MPIEXEC, "-f", "hosts", "p")


class Allocations(HostsTest):
    def test_each_scheduler(self) -> None:
        (self.work / "lines").write_text(FORMATS["PBS"])
        (self.work / "queues").write_text(FORMATS["Grid Engine"])
        nodes = {"SLURM_JOB_NODELIST": "n[1-2]"}
        for variables in ({"PBS_NODEFILE": "lines"}, {"LSB_DJOB_HOSTFILE": "lines"}, {"LSB_MCPU_HOSTS": "n1 4 n2 2 "},
                          {"LSB_HOSTS": "n1 n1 n1 n1 n2 n2"}, {"PE_HOSTFILE": "queues", "NSLOTS": "6"},
                          nodes | {"SLURM_TASKS_PER_NODE": "4,2", "SLURM_JOB_CPUS_PER_NODE": "8(x2)"},
                          nodes | {"SLURM_JOB_CPUS_PER_NODE": "8,5", "SLURM_CPUS_PER_TASK": "2"},
                          nodes | {"SLURM_JOB_CPUS_PER_NODE": "4,2", "SLURM_STEP_ID": "0", "SLURM_NTASKS": "1",
                                   "SLURM_TASKS_PER_NODE": "1"}):
            with self.subTest(variables):
                self.assertEqual(self.hosts(**variables), "n1:4,n2:2")
        self.assertEqual(self.hosts(SLURM_JOB_NODELIST="a,b,c", SLURM_TASKS_PER_NODE="2(x2),1"), "a:2,b:2,c:1")
        self.assertEqual(self.hosts(SLURM_JOB_NODELIST="a,b,c", SLURM_NTASKS="4"), "a:2,b:1,c:1")

    def test_options_lay_ranks_out_on_it(self) -> None:
        for wanted, *options in (("n1:4,n2:1", "-n", "5"), ("n1:1,n2:1", "-ppn", "1"), ("x:1", "--hosts", "x")):
            self.assertEqual(self.hosts(*options, LSB_MCPU_HOSTS="n1 4 n2 2"), wanted)

    def test_one_of_this_host_runs_here(self) -> None:
        for variables in ({"SLURM_JOB_NODELIST": HERE.upper(), "SLURM_TASKS_PER_NODE": "3"}, {"SLURM_NTASKS": "3"},
                          {"SLURM_JOB_NODELIST": "n1", "SLURMD_NODENAME": "n1", "SLURM_NTASKS": "3"},
                          {"LSB_MCPU_HOSTS": f"{HERE} 3"}, {"NSLOTS": "3"}):
            with self.subTest(variables):
                self.assertEqual(self.ranks_here(**variables), 3)

    def test_it_is_not_for_one_of_several_ranks(self) -> None:
        self.environment["NSLOTS"] = "3"
        self.assertEqual(self.ranks_here("-n", 1, MPIEXEC), 3)
        self.assertEqual(self.ranks_here("-n", 2, MPIEXEC), 2)
        self.assertEqual(self.ranks_here(MPI_LOCALRANKID="0", PMI_SIZE="2"), 1)
        self.assertEqual(self.ranks_here(SLURM_STEP_NUM_TASKS="2"), 1)
        self.assertEqual(self.ranks_here(SLURM_STEP_NUM_TASKS="2", SLURM_PTY_PORT="1"), 3)

    def test_mistakes_are_named(self) -> None:
        self.environment["SLURM_JOB_NODELIST"] = "n[1-2]"
        self.fails(2, "SLURM_TASKS_PER_NODE is '2.x'", MPIEXEC, "p", env={"SLURM_TASKS_PER_NODE": "2(x"})
        self.fails(2, "does not fit the job's 2 nodes", MPIEXEC, "p", env={"SLURM_TASKS_PER_NODE": "2(x3)"})
        self.fails(2, "PBS_NODEFILE is 'gone'.*--hosts localhost", MPIEXEC, "p",
                   env={"SLURM_JOB_NODELIST": "", "PBS_NODEFILE": "gone"})


class Launchers(HostsTest):
    def test_which_is_chosen(self) -> None:
        for launcher in ("srun", "mpiexec.hydra", "prterun"):
            self.install(launcher, f"echo {launcher}")
        job = {"SLURM_JOB_ID": "1", "SLURM_JOB_NODELIST": "n[1-2]"}
        self.assertEqual(self.command(**job), "srun\n")
        self.assertEqual(self.command("--hosts", "N2.site", **job), "srun\n")
        self.assertEqual(self.command("--hosts", "n2,n3", **job), "mpiexec.hydra\n")
        self.assertEqual(self.command("-launcher", "ssh", **job), "mpiexec.hydra\n")
        self.assertEqual(self.command("--hosts", "n1,n2", "--stdin", 1), "prterun\n")
        self.fails(2, "prterun gives standard input to all ranks only on its own host", MPIEXEC, "--hosts", "a,b",
                   "--stdin", "all", "p")
        self.fails(2, "Hydra gives standard input only to rank 0", MPIEXEC, "--via", "mpiexec.hydra", "--hosts", "a,b",
                   "--stdin", "all", "p")

    def test_intels_launcher_gets_a_machine_file(self) -> None:
        self.install("mpiexec.hydra")
        self.install("hydra_bstrap_proxy")
        self.assertRegex(self.command("--hosts", "a:2,b"), "^-machinefile a,a,b, ")

    def test_a_large_job_has_a_short_command(self) -> None:
        for launcher in ("srun", "mpiexec.hydra", "prterun"):
            self.install(launcher)
            command = self.command("--dry-run", "--via", launcher, "--hosts", "node[0001-3000]:32", "--map-by", "node")
            self.assertLess(len(command), 600)
        self.assertRegex(self.command("--via", "mpiexec.hydra", "--hosts", "n[1-3000]:2"), "^-f n1:2,.*,n3000:2, ")

    def test_a_users_text_is_nothing_to_a_launcher_or_a_shell(self) -> None:
        self.install("mpiexec.hydra")
        command = self.command("--hosts", "a", "-env", "V=$(x) `y`;'\"*", "-wdir", "a b\n", "--", "--mca", "x")
        self.assertRegex(command, f"^-hosts a:1 .* -n 1 {re.escape(str(MPIEXEC))} --as-rank [+][-\\w%,./]+ $")
        self.fails(2, "for mpiexec's own use", MPIEXEC, "--as-rank", "+PMI_RANK,2")


class Ranks(JobTest):
    """What the mpiexec of each rank does."""

    def job(self, *arguments: Word, hosts: str = "a:2,b") -> Outcome:
        (self.work / "elsewhere").mkdir(exist_ok=True)
        (self.work / "hydra").write_text(f"#!/bin/sh\n{STARTS}\n")
        (self.work / "hydra").chmod(0o755)
        (self.work / "hosts").write_text(hosts)
        return self.finish(self.start(MPIEXEC, "--via", "./hydra", "-f", "hosts", *arguments))

    def test_places(self) -> None:
        done = self.job("-n", 6, "sh", "-c", "echo $MPIEXEC_LOCAL_RANK/$MPIEXEC_LOCAL_SIZE", hosts="a\nb:2\na\nc")
        self.assertEqual(self.expect(done, 0).out.split(), ["0/3", "0/2", "1/2", "1/3", "0/1", "2/3"])

    def test_the_first_hosts_variables_decide_the_binding(self) -> None:
        self.environment |= {"HWLOC_SYNTHETIC": "core:4 pu:1", "I_MPI_PIN_DOMAIN": "1"}
        (self.work / "hydra_bstrap_proxy").touch()  # Intel's launcher gets I_MPI_PIN=off
        done = self.job("--report-bindings", "true", hosts="a")
        self.assertRegex(self.expect(done, 0).error, "bound to processors 0\n")

    def test_files_that_only_the_first_host_has(self) -> None:
        (self.work / "programs").write_text("-n 2 echo 'one  two'\n\n-n 1 echo three\n")
        self.assertEqual(self.expect(self.job("--app", "programs"), 0).out, "one  two\none  two\nthree\n")

    def test_the_abi_is_for_the_program_only(self) -> None:
        self.environment["ASAN_OPTIONS"] = "verify_asan_link_order=0"  # printenv gets Strand's library preloaded
        done = self.expect(self.job("--abi", "standard", "-n", 1, "printenv", "LD_LIBRARY_PATH"), 0)
        self.assertEqual(done.out.count("strand/standard-abi"), 1)

    def test_output_files(self) -> None:
        for pattern, wanted in (("%r", ["0\n", "1\n", "2\n"]), ("%p", ["0\n1\n", "2\n"]), ("all", ["0\n1\n2\n"])):
            folder = self.work / f"out-{pattern[-1]}"
            for _ in range(2):
                done = self.job("-outfile-pattern", folder / pattern, "printenv", "MPIEXEC_RANK")
                self.assertEqual(self.expect(done, 0).out, "")
                self.assertEqual([file.read_text() for file in sorted(folder.iterdir())], wanted)

    def test_a_parent_ends_as_its_program(self) -> None:
        for script, status in (("exit 7", 7), ("kill -USR2 $$", -signal.SIGUSR2)):
            done = self.job("--label", "-n", 1, "sh", "-c", f"kill -USR1 $PPID; echo said; {script}")
            self.assertEqual(self.expect(done, status).out, "[0] said\n")

    def test_a_missing_program_is_named_with_its_host(self) -> None:
        self.expect(self.job("./gone"), 127, f"rank 0 on {HERE}: cannot run './gone': no such file")


if __name__ == "__main__":
    unittest.main()
