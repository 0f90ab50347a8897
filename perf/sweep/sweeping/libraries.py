"""How each MPI builds the worker and starts a job, and the settings that put it on a path."""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
from dataclasses import dataclass, field, replace
from pathlib import Path

from .workloads import Workload

SOURCES = Path(__file__).resolve().parents[1]
Settings = dict[str, str]
LOOPBACK = {"FI_TCP_IFACE": "lo", "FI_SOCKETS_IFACE": "lo", "FI_NET_IFACE": "lo", "UCX_NET_DEVICES": "lo"}


class Failure(Exception):
    """Its text is for the user."""


@dataclass(frozen=True)
class Family:
    mark: str  # a command in PREFIX/bin that no other family has
    paths: dict[str, Settings]
    unbound: tuple[str, ...] = ("--bind-to", "none")
    local: tuple[str, ...] = ()  # the launcher's options for a job on this host alone
    settings: Settings = field(default_factory=dict)  # unless the environment says otherwise
    compiler_variable: str = ""
    tuning: tuple[str, Settings] | None = None  # what its manual advises for many threads


STRAND = Family("strand_info", {"node": {"STRAND_TRANSPORT": "auto"},
                                "tcp": {"STRAND_TRANSPORT": "ofi", "FI_PROVIDER": "tcp"}})
INTEL = Family("impi_info", {"node": {"I_MPI_FABRICS": "shm"}, "tcp": {"I_MPI_FABRICS": "ofi", "FI_PROVIDER": "tcp"}},
               unbound=(), local=("-hosts", "localhost"), settings={"I_MPI_PIN": "0"})
MPICH = Family("mpichversion",
               {"node": {}, "tcp": {"MPIR_CVAR_NOLOCAL": "1", "MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "tcp"}},
               local=("-iface", "lo"), compiler_variable="MPICH_CC",
               tuning=("vcis", {"MPIR_CVAR_CH4_NUM_VCIS": "16", "MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "tcp"}))
OPEN_MPI = Family("ompi_info",
                  {"node": {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader"},
                   "tcp": {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}},
                  unbound=("--oversubscribe", "--bind-to", "none"), compiler_variable="OMPI_CC",
                  tuning=("yield", {"OMPI_MCA_mpi_yield_when_idle": "1"}))
UNKNOWN = Family("", {})


def family_of(prefix: Path) -> Family:
    """Where several share a prefix, as in /usr, the marks do not tell whose mpiexec is there."""
    found = [each for each in (STRAND, INTEL, MPICH, OPEN_MPI) if (prefix / "bin" / each.mark).exists()]
    if not found and (prefix / "share/strand").exists():
        return STRAND
    return found[0] if len(found) == 1 else UNKNOWN


@dataclass(frozen=True)
class Mpi:
    name: str
    prefix: Path
    family: Family
    launcher: list[str] | None  # the user's
    worker: Path
    tuning: Settings = field(default_factory=dict)

    def command(self, path: str) -> list[str]:
        return self.launcher or [str(self.prefix / "bin/mpiexec"), *self.family.unbound,
                                 *(self.family.local if path else ())]

    def environment(self, path: str) -> Settings:
        settings = self.family.settings | dict(os.environ) | self.tuning
        if self.family is INTEL:
            settings.setdefault("I_MPI_ROOT", str(self.prefix))
            settings["PATH"] = os.pathsep.join([str(self.prefix / "bin"), *os.get_exec_path()])
        return settings | LOOPBACK | self.family.paths.get(path, {}) if path else settings

    def takes(self, workload: Workload, path: str) -> bool:
        # With 16 VCIs in each of eight ranks, MPICH can run out of shared memory as it starts.
        if self.family is MPICH and self.tuning and workload.ends() > 2:
            return False
        # Open MPI's windows use shared memory within a host, whichever network its messages take.
        return not (self.family is OPEN_MPI and path == "tcp" and workload.is_one_sided())

    def tuned(self) -> list["Mpi"]:
        if not self.family.tuning:
            return []
        suffix, settings = self.family.tuning
        return [replace(self, name=f"{self.name}+{suffix}", tuning=settings)]


def run(command: list[str], limit: float, environment: Settings | None = None) -> str:
    """Returns what the command prints. If it has to be ended, so are the processes that it started."""
    try:
        job = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                               text=True, errors="replace", start_new_session=True, env=environment)
    except OSError as error:
        raise Failure(f"cannot run {command[0]}: {error.strerror}") from error
    try:
        output = job.communicate(timeout=limit)[0]
    except subprocess.TimeoutExpired as error:
        raise Failure(f"{shlex.join(command)} did not end in {limit:.0f} seconds") from error
    finally:
        for number in (signal.SIGTERM, signal.SIGKILL):
            if job.poll() is None:
                os.killpg(job.pid, number)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    job.wait(5)
    if job.returncode != 0:
        raise Failure(f"{shlex.join(command)} ended with status {job.returncode}:\n{output.rstrip()}")
    return output


def compiler_of(mpi: Mpi, everyone: list[Mpi]) -> tuple[list[str], Settings]:
    wrapper, settings = mpi.prefix / "bin/mpicc", dict(os.environ)
    if mpi.family is INTEL and not wrapper.exists():
        # Intel's run-time package has no wrapper and no header. Its ABI is MPICH's.
        for other in [mpi, *(each for each in everyone if each.family is MPICH)]:
            if (other.prefix / "include/mpi.h").exists():
                return ["cc", f"-I{other.prefix}/include", f"-L{mpi.prefix}/lib"], settings
        raise Failure(f"{mpi.prefix} has no mpicc and no mpi.h; name an MPICH with --beside too, for its header")
    # The wrappers from conda name a compiler that is a package of its own.
    if mpi.family.compiler_variable and not shutil.which("".join(run([str(wrapper), "-show"], 60).split()[:1])):
        settings.setdefault(mpi.family.compiler_variable, "cc")
    return [str(wrapper)], settings


def build_worker(mpi: Mpi, everyone: list[Mpi]) -> None:
    compiler, settings = compiler_of(mpi, everyone)
    run([*compiler, "-O2", "-pthread", *map(str, sorted(SOURCES.glob("*.c"))), "-o", str(mpi.worker),
         *(["-lmpi"] if compiler[0] == "cc" else []), "-Xlinker", "-rpath", "-Xlinker", str(mpi.prefix / "lib")],
        300, settings)
