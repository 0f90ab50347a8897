"""Programs that are built for one ABI and started for another. Stand-ins take the place of other MPIs."""

import shlex
import shutil
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import BUILD, MPIEXEC, PATIENCE, JobTest, Outcome, Word

REFUSED = 126
TITLES = {"strand": "the standard ABI", "standard": "the standard ABI", "mpich": "MPICH's ABI",
          "openmpi": "Open MPI's own ABI"}
SONAMES = {"standard": "libmpi_abi.so.1", "mpich": "libmpi.so.12", "openmpi": "libmpi.so.40"}
OPTIONS: list[list[str]] = [[], ["--abi=mpich"], ["--abi=standard"]]
OPEN_MPI_REMEDY = "; rebuild it with Strand's mpicc, or start it with Open MPI's mpiexec"

SPEAKS_PMI = r"""
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static int ask(const char *line)
{
    char reply[256];
    const int fd = atoi(getenv("PMI_FD"));
    return dprintf(fd, "%s\n", line) < 0 || read(fd, reply, sizeof reply) <= 0;
}
int PMPI_Init(void) { return ask("cmd=init pmi_version=1 pmi_subversion=1") || ask("cmd=barrier_in"); }
int MPI_Init(void) { return PMPI_Init(); }
int MPI_Finalize(void) { return ask("cmd=finalize"); }
"""

# Like Open MPI, it opens the components on its path and then starts alone.
STARTS_ALONE = r"""
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
int PMPI_Init(void)
{
    char file[4096];
    const char *path = getenv("OMPI_MCA_opal_mca_base_component_path");
    if (!path)
        return 0;
    snprintf(file, sizeof file, "%.*s/mca_shmem_strand.so", (int)strcspn(path, ":"), path);
    void *component = dlopen(file, RTLD_LAZY);
    return component && !dlsym(component, "mca_shmem_strand_component");
}
int MPI_Init(void) { return PMPI_Init(); }
int MPI_Finalize(void) { return 0; }
"""

WORK = r"""
int MPI_Init(int *, char ***), MPI_Finalize(void), puts(const char *);
int work(void) { return MPI_Init(0, 0) || puts("ran") < 0 || MPI_Finalize(); }
"""
MAIN = "int work(void); int main(void) { return work(); }"
OPENER = r"""
#include <dlfcn.h>
int main(int count, char **words) { return ((int (*)(void))dlsym(dlopen(words[1], RTLD_NOW), "work"))(); }
"""
PARENT = r"""
#include <mpi.h>
#include <stdio.h>
int main(int count, char **words)
{
    char text[MPI_MAX_ERROR_STRING];
    MPI_Comm children;
    MPI_Init(0, 0);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Error_string(MPI_Comm_spawn(words[1], words + 2, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &children,
                                    MPI_ERRCODES_IGNORE), text, &count);
    puts(text);
    return MPI_Finalize();
}
"""

folder = tempfile.TemporaryDirectory()
MADE = Path(folder.name).resolve()


def make(output: Path, source: str, *flags: Word, compiler: Word = "cc") -> None:
    command = [compiler, "-fPIC", "-x", "c", "-", "-x", "none", "-o", output, *flags]
    subprocess.run([str(word) for word in command], input=source, text=True, check=True, timeout=PATIENCE)


def setUpModule() -> None:
    make(MADE / "opener", OPENER, "-ldl")
    make(MADE / "parent", PARENT, compiler=BUILD / "bin/mpicc")
    for kind in TITLES:
        here = MADE / kind
        here.mkdir()
        library = here / SONAMES[kind] if kind in SONAMES else BUILD / "lib/libmpi_abi.so.1"
        if kind in SONAMES:
            make(library, STARTS_ALONE if kind == "openmpi" else SPEAKS_PMI, "-shared", f"-Wl,-soname,{library.name}")
        path = f"-Wl,--disable-new-dtags,-rpath,{library.parent}"
        make(here / "direct", WORK + MAIN, library, path)
        make(here / "lost", WORK + MAIN, library)
        make(here / "work.so", WORK, "-shared", library, path)
        make(here / "dependent", MAIN, here / "work.so")


def tearDownModule() -> None:
    folder.cleanup()


def ways(kind: str) -> list[list[Word]]:
    """The ways in which a rank may come by its MPI library."""
    here = MADE / kind
    return [[here / "direct"], [here / "dependent"], ["env", here / "direct"],
            ["sh", "-c", '"$0"; exit 0', here / "direct"], [MADE / "opener", here / "work.so"]]


class Mismatch(JobTest):
    def job(self, *words: Word) -> Outcome:
        return self.finish(self.start(MPIEXEC, *words))

    def one_line(self, outcome: Outcome, status: int, *texts: str) -> None:
        self.expect(outcome, status)
        self.assertEqual(len(outcome.error.splitlines()), 1, outcome)
        for text in texts:
            self.assertIn(text, outcome.error)
        if status:
            self.assertEqual(outcome.out, "")

    def follow_advice(self, outcome: Outcome, ranks: int) -> None:
        self.assertEqual(self.succeeds(*shlex.split(outcome.error.partition("run: ")[2])), (0, "ran\n" * ranks, ""))

    def test_wrong_option_is_refused_with_a_command_that_works(self) -> None:
        for kind, wrong in (("strand", "mpich"), ("standard", "mpich"), ("mpich", "standard")):
            for way in ways(kind):
                for ranks in (1, 3):
                    with self.subTest(way=way, ranks=ranks):
                        outcome = self.job("-n", ranks, "--abi", wrong, *way)
                        self.one_line(outcome, REFUSED, f"built for {TITLES[kind]}, but was started with --abi {wrong}")
                        self.follow_advice(outcome, ranks)

    def test_opened_code_is_refused_before_its_arguments_are_read(self) -> None:
        for call in ("MPI_Init_thread(0, 0, 3, &out)", "MPI_Session_init(0x1c000000, 0x54000001, &out)"):
            source = f"int {call.partition('(')[0]}(long, long, ...); int work(void) {{ int out; return {call}; }}"
            make(self.work / "work.so", source, "-shared", "-Wl,--no-as-needed", MADE / "mpich/libmpi.so.12",
                 f"-Wl,-rpath,{MADE}/mpich")
            self.one_line(self.job("--abi=standard", "-n", 2, MADE / "opener", "./work.so"), REFUSED, "--abi mpich")

    def test_open_mpi_is_refused(self) -> None:
        all_ways = ways("openmpi")
        all_ways.append([MADE / "openmpi/lost"])
        for option in OPTIONS:
            for way in all_ways:
                with self.subTest(option=option, way=way):
                    self.one_line(self.job(*option, "-n", 3, *way), REFUSED, TITLES["openmpi"] + OPEN_MPI_REMEDY)

    def test_open_mpi_runs_under_its_own_launcher_within_a_rank(self) -> None:
        self.assertEqual(self.job("env", "PMIX_NAMESPACE=inner", MADE / "openmpi/direct"), (0, "ran\n", ""))
        path = self.job("printenv", "OMPI_MCA_opal_mca_base_component_path").out
        self.assertRegex(path, ":SYSTEM_DEFAULT:USER_DEFAULT$")

    def test_another_library_runs_with_a_notice(self) -> None:
        for kind in ("mpich", "standard"):
            for way in ways(kind):
                with self.subTest(way=way):
                    outcome = self.job("-n", 3, *way)
                    self.one_line(outcome, 0, "is not running on Strand", TITLES[kind], f"--abi {kind} -n 3")
                    self.assertEqual(outcome.out, "ran\n" * 3)
                    self.follow_advice(outcome, 3)

    def test_notice_when_the_option_has_been_undone(self) -> None:
        self.one_line(self.job("--abi", "mpich", "-n", 2, "env", "-u", "LD_PRELOAD", MADE / "mpich/direct"), 0,
                      "is not running on Strand", "in spite of --abi")

    def test_notice_before_a_hand_over(self) -> None:
        launcher = self.work / "mpiexec.hydra"
        launcher.symlink_to(shutil.which("true") or "")
        words: list[Word] = ["--hosts", "localhost", "--via", launcher, MADE / "mpich/direct"]
        self.one_line(self.job(*words), 0, "is not running on Strand", "--abi mpich --hosts")
        self.assertEqual(self.job("--abi", "mpich", *words), (0, "", ""))

    def test_what_fits_is_left_alone(self) -> None:
        for way in ways("strand"):
            self.assertEqual(self.job("-n", 2, *way), (0, "ran\n" * 2, ""))
        for option in OPTIONS:
            self.assertEqual(self.job(*option, "-n", 2, "echo", "ran"), (0, "ran\n" * 2, ""))
        by_hand = f"LD_LIBRARY_PATH={BUILD}/lib/strand/mpich-abi"
        self.assertEqual(self.job("-n", 2, "env", by_hand, MADE / "mpich/lost"), (0, "ran\n" * 2, ""))
        # A library that does not say whose it is, as Strand's does not across process namespaces.
        self.assertEqual(self.job("-n", 2, "env", "MPIEXEC_PID=", MADE / "strand/direct"), (0, "ran\n" * 2, ""))

    def test_library_that_is_not_found(self) -> None:
        lost = MADE / "mpich/lost"
        if "libmpi.so.12" not in self.finish(self.start(lost)).error:
            self.skipTest("an MPICH is installed where the loader finds it")
        self.follow_advice(self.expect(self.job("-n", 2, lost), 127, "built for MPICH's ABI"), 2)

    def test_programs_of_two_abis(self) -> None:
        strand, mpich, standard = (MADE / kind / "direct" for kind in ("strand", "mpich", "standard"))
        for option in OPTIONS:
            for first, second in ((strand, mpich), (mpich, strand)):
                outcome = self.job(*option, "-n", 2, first, ":", second)
                self.one_line(outcome, REFUSED, "rebuild all its programs")
        self.one_line(self.job(strand, ":", MADE / "openmpi/dependent"), REFUSED, OPEN_MPI_REMEDY)
        self.one_line(self.job("--abi=mpich", mpich, ":", "env", strand), REFUSED, "rebuild all its programs")
        self.one_line(self.job(mpich, ":", mpich), 0, "is not running on Strand")
        outcome = self.job(standard, ":", strand)
        self.one_line(outcome, REFUSED, "--abi standard")
        self.follow_advice(outcome, 2)

    def test_spawn_fails_with_the_cause(self) -> None:
        for kind in ("mpich", "standard", "openmpi"):
            for way in ways(kind)[:2]:
                with self.subTest(way=way):
                    outcome = self.succeeds(MPIEXEC, MADE / "parent", *way)
                    self.assertRegex(outcome.out, f"^.*MPI_ERR_SPAWN.* is built for {TITLES[kind]}.*\n$")
                    self.assertEqual(outcome.error, "")

    def test_under_another_launcher(self) -> None:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            environment = {"LD_PRELOAD": f"{BUILD}/lib/strand/mpich-abi/libmpi.so.12", "PMI_FD": str(theirs.fileno()),
                           "PMI_RANK": "0", "PMI_SIZE": "2"}
            outcome = self.finish(self.start(MADE / "strand/direct", env=environment, pass_fds=[theirs.fileno()]))
            self.one_line(outcome, REFUSED, "built for the standard ABI", "mpiexec --abi standard")
            self.assertEqual(ours.recv(100, socket.MSG_DONTWAIT), b"cmd=abort exitcode=126\n")

    def test_odd_arguments_and_files(self) -> None:
        program = MADE / "mpich/direct"
        outcome = self.job("--abi=standard", program, "it's %n $HOME", "", "--abi")
        self.assertEqual(shlex.split(outcome.error.partition("run: ")[2]),
                         [str(MPIEXEC), "--abi", "mpich", str(program), "it's %n $HOME", "", "--abi"])
        for argument in ("two\nlines", "x" * 5000):
            self.one_line(self.job("--abi=standard", program, argument), REFUSED, "run: mpiexec --abi mpich ...\n")
        cut = self.work / "cut"
        for length in (3, 64, 200, 1500):
            cut.write_bytes(program.read_bytes()[:length])
            cut.chmod(0o700)
            self.expect(self.job(cut), None, r"mpiexec: rank 0 \(")


if __name__ == "__main__":
    unittest.main()
