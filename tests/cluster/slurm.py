"""The Slurm commands of docs/running.md, against a controller and two nodes that only the test can reach.

usage: slurm.py BUILD
"""

import os
import signal
import unittest

import handover
from any_launcher import check_all
from harness import BUILD, MPIEXEC, PATIENCE, Process, Word, eventually, skip_all
from namespaces import ADDRESSES, require

APART = BUILD / "tests/init/apart"
CARDS = BUILD / "tests/launch/cards"
THREADS = BUILD / "tests/cluster/threads"
SETTINGS = """
ClusterName=test
SlurmctldHost=alpha
SlurmUser=root
SlurmctldDebug=fatal
SlurmdDebug=error
AuthType=auth/none
CredType=cred/none
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
StateSaveLocation={work}/state
SlurmdSpoolDir={work}/%n
SlurmctldPidFile={work}/controller.pid
SlurmdPidFile={work}/%n.pid
TmpFS=/dev/shm
NodeName=node[1-2] NodeHostname=alpha,beta CPUs=8
PartitionName=all Nodes=ALL Default=YES
"""


def places(*hosts: str) -> list[str]:
    return [f"rank {rank} on {host}, one of {hosts.count(host)}" for rank, host in enumerate(hosts)]


class TwoNodes(handover.ToAnyLauncher):
    def setUp(self) -> None:
        super().setUp()
        (self.work / "slurm.conf").write_text(SETTINGS.format(work=self.work))
        for node in ("node1", "node2"):
            (self.work / node).mkdir()
        self.environment |= {"SLURM_CONF": str(self.work / "slurm.conf"), "FI_PROVIDER": "tcp"}
        for host, name in (("alpha", "slurmctld"), *((host, "slurmd") for host in ADDRESSES)):
            daemon = self.start(*self.enter(host), name, "-D", stdout=None, stderr=None)
            self.resident.add(daemon.pid)
            self.addCleanup(daemon.communicate, timeout=PATIENCE)
            self.addCleanup(daemon.terminate)
        self.assertTrue(eventually(lambda: self.finish(self.submit("sinfo", "-ho", "%D %t")).out == "2 idle\n"))

    def submit(self, *command: Word) -> Process:
        return self.start(*self.enter("alpha"), *command)

    def check_places(self, wanted: list[str], *command: Word) -> None:
        done = self.expect(self.finish(self.submit(*command)), 0)
        self.assertEqual([line.rpartition(",")[0] for line in done.lines()], wanted)

    def allocate(self, *shape: Word) -> None:
        """Later commands are as if typed into salloc's shell, on a login node that has no Slurm name."""
        holder = self.submit("salloc", "--quiet", *shape, "sh", "-c", "env | grep ^SLURM_; echo; exec cat")
        self.resident.add(holder.pid)
        self.addCleanup(holder.communicate, timeout=PATIENCE)
        while line := self.read_line(holder):
            name, _, value = line.partition("=")
            self.environment[name] = value

    def launch(self, *arguments: Word) -> Process:
        if "SLURM_JOB_ID" not in self.environment:
            self.allocate("-N", 2, "--ntasks-per-node", 2, "-c", 2)
        return self.submit(MPIEXEC, *arguments)

    def test_mpiexec_uses_the_allocation(self) -> None:
        (self.work / "script").write_text(f"""#!/bin/sh -e
#SBATCH --nodes=2 --ntasks-per-node=2 --cpus-per-task=2 --export=NONE
export FI_PROVIDER=tcp SLURM_CONF={self.work}/slurm.conf
{MPIEXEC} {THREADS} >all
{MPIEXEC} -ppn 1 {THREADS} >each
{MPIEXEC} -n 2 sh -c 'echo ${{SLURM_STEP_ID-here}}' >first
""")
        self.expect(self.finish(self.submit("sbatch", "script")), 0)
        eventually(lambda: not self.on("alpha", "squeue", "-h"))
        self.assertRegex("".join(log.read_text() for log in self.work.glob("slurm-*.out")),
                         r"\A(srun: cluster configuration lacks support for cpu binding\n)*\Z")
        for name, wanted in (("all", places("alpha", "alpha", "beta", "beta")), ("each", places("alpha", "beta"))):
            lines = sorted((self.work / name).read_text().splitlines())
            self.assertEqual([line.rpartition(",")[0] for line in lines], wanted)
        self.assertEqual((self.work / "first").read_text(), "here\nhere\n")

        self.allocate("-N", 2, "-n", 3)
        self.check_places(places("alpha", "alpha", "beta"), MPIEXEC, THREADS)
        self.check_places(places("alpha", "alpha", "beta"), "srun", "-N", 1, "-n", 1, MPIEXEC, "-n", 3, "--hosts",
                          "NODE1:2,node2", THREADS)
        done = self.job("--stdin", 2, "--label", "cat", feed="in\n")
        self.assertEqual(done.out, "[2] in\n")

    def test_jobs(self) -> None:
        shape: list[Word] = ["-N", 2, "-n", 4, "--ntasks-per-node", 2, "-c", 2]
        self.check_places(places("alpha", "alpha", "beta", "beta"), "srun", "--mpi=pmi2", *shape, THREADS)
        self.check_places(places("alpha", "beta", "alpha"), "srun", "--mpi=pmi2", "-N", 2, "-n", 3, "-m", "cyclic",
                          THREADS)
        pmix = "pmix" in self.on("alpha", "sh", "-c", "srun --mpi=list 2>&1")
        if pmix:
            self.check_places(places("alpha", "alpha", "beta", "beta"), "srun", "--mpi=pmix", *shape, THREADS)
        self.check_places(places("alpha", "alpha"), "salloc", "-w", "node1", "-c", 4, MPIEXEC, "-n", 2, THREADS)

        self.play(lambda scene: self.submit("srun", "--mpi=pmi2", "-N", 2, "-n", 3, APART, scene),
                  "late", "afterwards", "orders", "absent")
        if pmix:
            self.play(lambda scene: self.submit("srun", "--mpi=pmix", "-N", 2, "-n", 3, APART, scene),
                      "late", "afterwards", "orders")

        for protocol in ("pmi2", "pmix") if pmix else ("pmi2",):
            self.play(lambda way: self.submit("srun", f"--mpi={protocol}", "-N", 2, "-n", 3, CARDS, way),
                      "collected" if protocol == "pmix" else "world", "session")
            self.play(lambda scene: self.submit("srun", f"--mpi={protocol}", "--kill-on-bad-exit", "-N", 2, "-n", 3,
                                                APART, scene), "finalized", "resumed")

        check_all(self, lambda *command: self.submit("srun", "--mpi=pmi2", "--kill-on-bad-exit", "-N", 2, *command))

        self.expect(self.finish(self.submit("srun", "--mpi=none", *shape, THREADS)), None, "use srun --mpi=pmi2")

        job = self.submit("srun", "--mpi=pmi2", "--kill-on-bad-exit", *shape, THREADS, "forever")
        os.kill(self.read_pids(job, 4)[3], signal.SIGKILL)
        # If Slurm is slow, any of the other ranks may abort first, and then it reports tasks 2 and 3 together.
        self.expect(self.finish(job), None, "task 3: Killed|rank [0-2]: .*rank 3")

        self.expect(self.finish(self.submit("srun", "--mpi=pmi2", *shape, BUILD / "tests/launch/rank", "abort", 42)),
                    None, "rank 3: MPI_Abort")


if __name__ == "__main__":
    require("slurmctld", "slurmd", "srun")
    if os.geteuid() != 0:
        skip_all("slurmd needs root")
    unittest.main()
