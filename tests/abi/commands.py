"""Uses an installation as a user would, after moving it to a path with a space in it.

usage: commands.py BUILD
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
HELLO = SOURCE / "tests/abi/hello.c"
BUILD = Path(sys.argv.pop(1)).resolve()
TEMPORARY = tempfile.TemporaryDirectory()
WORK = Path(TEMPORARY.name).resolve()
PREFIX = WORK / "moved here"
MPICC, MPIEXEC, INFO = (PREFIX / "bin" / name for name in ("mpicc", "mpiexec", "strand_info"))

PROJECT = f"""
cmake_minimum_required(VERSION 3.22)
project(hello C)
find_package(Strand 0.1 REQUIRED)
add_executable(by_package "{HELLO}")
target_link_libraries(by_package Strand::mpi)
find_package(MPI 5.0 REQUIRED)
add_executable(by_module "{HELLO}")
target_link_libraries(by_module MPI::MPI_C)
"""

HELLO_FORTRAN = SOURCE / "tests/abi/hello.f90"
MPIFORT = PREFIX / "bin/mpifort"

FORTRAN_PROJECT = f"""
cmake_minimum_required(VERSION 3.22)
project(hello C Fortran)
find_package(Strand 0.1 REQUIRED COMPONENTS Fortran)
add_executable(by_package "{HELLO_FORTRAN}")
target_link_libraries(by_package Strand::mpifort)
find_package(MPI 5.0 REQUIRED)
if(NOT MPI_Fortran_HAVE_F77_HEADER OR NOT MPI_Fortran_HAVE_F90_MODULE OR NOT MPI_Fortran_HAVE_F08_MODULE)
  message(FATAL_ERROR "a binding is missing")
endif()
add_executable(by_module "{HELLO_FORTRAN}")
target_link_libraries(by_module MPI::MPI_Fortran)
"""

PROFILER = """
#include <mpi.h>
#include <stdio.h>
int MPI_Finalize(void) { puts("profiled"); return PMPI_Finalize(); }
"""

EXTENDED = """
#include <mpi.h>
#include <mpi-ext.h>
int main(void) {
    MPI_Request r;
    MPI_Init(0, 0);
    return MPIX_Continue_init(0, 0, MPI_INFO_NULL, &r) || MPI_Request_free(&r) || MPI_Finalize();
}
"""

MESON_PROJECT = """
project('hello', 'c', 'fortran')
foreach language, source : {'c': 'hello.c', 'fortran': 'hello.f90'}
  executable(language, source, dependencies: dependency('mpi', language: language, method: 'config-tool'))
endforeach
"""


def run(*command: str | Path, status: int | None = 0, **variables: str) -> str:
    """Returns all that the command prints. A status of None stands for any failure."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("STRAND_")}
    done = subprocess.run(command, env=environment | variables, cwd=WORK, text=True, timeout=120,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if (done.returncode <= 0) if status is None else (done.returncode != status):
        raise AssertionError(f"{command} ended with {done.returncode}:\n{done.stdout}")
    return done.stdout


def setUpModule() -> None:
    run("cmake", "--install", BUILD, "--prefix", WORK / "installed")
    shutil.move(WORK / "installed", PREFIX)


def tearDownModule() -> None:
    TEMPORARY.cleanup()


class Documents(unittest.TestCase):
    ADVICE = "is out of date: run `cmake --build BUILD --target refresh`"

    def test_header_is_current(self) -> None:
        fresh = run(sys.executable, "-B", SOURCE / "src/abi/generator/header.py")
        self.assertTrue(fresh == (SOURCE / "include/mpi.h").read_text(), f"include/mpi.h {self.ADVICE}")

    def test_settings_page_is_current(self) -> None:
        fresh = run(INFO, "--markdown")
        self.assertTrue(fresh == (SOURCE / "docs/settings.md").read_text(), f"docs/settings.md {self.ADVICE}")

    def test_manual_pages_have_every_option(self) -> None:
        for command in ("mpiexec", "strand_info", "strand_sweep"):
            page = (PREFIX / f"share/man/man1/{command}.1").read_text().replace("\\-", "-")
            with_effect = run(PREFIX / "bin" / command, "--help").partition("\nAccepted")[0]
            for option in re.findall(r"(?m)(?:^  |\[)(--?[a-z][a-z-]+|-[nx])\b", with_effect):
                self.assertIn(f" {option}", page, f"docs/man/{command}.1 lacks {option}")


class Programs(unittest.TestCase):
    def check_runs(self, program: str) -> None:
        self.assertEqual(run(MPIEXEC, "-n", "2", WORK / program), "sum 3\n")

    def build_with_cmake(self, folder: str, project: str, **variables: str) -> None:
        (WORK / folder).mkdir()
        (WORK / folder / "CMakeLists.txt").write_text(project)
        sanitizers = [flag for flag in shlex.split(run(MPICC, "-showme:link")) if flag.startswith("-f")]
        variables |= {"PATH": f"{MPICC.parent}:{os.environ['PATH']}", "LDFLAGS": " ".join(sanitizers)}
        run("cmake", "-S", folder, "-B", folder, status=0, **variables)
        run("cmake", "--build", folder)
        self.assertIn(f"MPIEXEC_EXECUTABLE:FILEPATH={MPIEXEC}", (WORK / folder / "CMakeCache.txt").read_text())
        self.check_runs(f"{folder}/by_package")
        self.check_runs(f"{folder}/by_module")


class Building(Programs):
    def test_c89_in_two_steps(self) -> None:
        self.assertEqual(run(MPICC, "-std=c89", "-pedantic", "-Wall", "-Wextra", "-c", HELLO), "")
        run(MPICC, "hello.o", "-o", "it's $HOME; true")
        self.check_runs("it's $HOME; true")
        self.assertIn(str(PREFIX / "lib/libmpi_abi.so.1"), run("ldd", "./it's $HOME; true"))

    def test_cxx(self) -> None:
        self.assertEqual(run(PREFIX / "bin/mpic++", "-pedantic", "-Wall", "-x", "c++", HELLO, "-o", "cxx"), "")
        self.check_runs("cxx")

    def test_extensions_in_c89_and_cxx(self) -> None:
        (WORK / "extended.c").write_text(EXTENDED)
        for compiler, language in ((MPICC, "-std=c89"), (PREFIX / "bin/mpic++", "-xc++")):
            self.assertEqual(run(compiler, language, "-pedantic", "-Wall", "extended.c", "-o", "extended"), "")
            run(WORK / "extended")

    def test_shown_command_works(self) -> None:
        run(*shlex.split(run(MPICC, "-show", HELLO, "-o", "shown")))
        self.check_runs("shown")

    def test_pkg_config(self) -> None:
        flags = run("pkg-config", "--cflags", "--libs", "strand", PKG_CONFIG_PATH=str(PREFIX / "lib/pkgconfig"))
        run("cc", HELLO, "-o", "configured", *shlex.split(flags))
        self.check_runs("configured")

    def test_cmake_package_and_stock_module(self) -> None:
        self.build_with_cmake("project", PROJECT)

    def test_program_from_another_library_of_the_abi(self) -> None:
        """It has no run path to Strand."""
        flags = [flag for flag in shlex.split(run(MPICC, "-show", HELLO, "-o", "foreign")) if "-rpath" not in flag]
        run(*flags)
        self.assertEqual(run(MPIEXEC, "--abi", "standard", "-n", "2", "./foreign"), "sum 3\n")

    def test_profiler_under_the_standard_abi(self) -> None:
        (WORK / "tool.c").write_text(PROFILER)
        run(MPICC, "-shared", "-fPIC", "tool.c", "-o", "libtool.so")
        run(MPICC, HELLO, "-o", "plain")
        run(MPICC, HELLO, "./libtool.so", "-o", "profiled")
        mpiexec = BUILD / "bin/mpiexec"  # nothing is preloaded from a path with a space
        for program in (["./profiled"], ["-genv", "LD_PRELOAD", "./libtool.so", "./plain"]):
            output = run(mpiexec, "--abi", "standard", "-n", "1", *program, ASAN_OPTIONS="verify_asan_link_order=0")
            self.assertEqual(output, "sum 1\nprofiled\n")

    def test_another_fortran_library_stays(self) -> None:
        """Its special addresses and modules are not Strand's."""
        (WORK / "theirs").mkdir()
        (WORK / "theirs.c").write_text(PROFILER)
        run(MPICC, "-shared", "-fPIC", "theirs.c", "-Wl,-soname,libmpifort_abi.so.1", "-o", "theirs/libmpifort_abi.so.1")
        run(MPICC, HELLO, "theirs/libmpifort_abi.so.1", "-Wl,-rpath,theirs", "-o", "with_theirs")
        self.assertEqual(run(MPIEXEC, "--abi", "standard", "-n", "1", "./with_theirs"), "sum 1\nprofiled\n")

    def test_mpich_abi_is_installed(self) -> None:
        for name in ("libmpi.so.12", "libmpich.so.12"):
            self.assertIn(str(PREFIX), run("ldd", PREFIX / "lib/strand/mpich-abi" / name))

    def test_queries(self) -> None:
        self.assertEqual(shlex.split(run(MPICC, "--showme:incdirs")), [str(PREFIX / "include")])
        self.assertEqual(shlex.split(run(BUILD / "bin/mpicc", "--showme:libdirs")), [str(BUILD / "lib")])
        self.assertNotIn("-lmpi_abi", run(MPICC, "-show", "-c", "a.c"))
        self.assertIn("-lmpi_abi", run(MPICC, "-link_info"))
        self.assertRegex(run(MPICC, "-show", STRAND_CC=" ccache  gcc\r"), "^ccache gcc -")
        self.assertRegex(run(MPICC, "-show", "-cc=clang", STRAND_CC="gcc"), "^clang -")
        self.assertRegex(run(MPICC, "-show", STRAND_CC=""), "^cc -")
        self.assertIn("version", run(MPICC, "-v"))

    def test_mistakes(self) -> None:
        self.assertIn("usage", run(MPICC, status=2))
        self.assertIn("-showme:lnk is not a query", run(MPICC, "-showme:lnk", status=2))
        self.assertIn("'no-such-cc'", run(MPICC, "a.c", status=127, STRAND_CC="no-such-cc"))
        self.assertIn("missing.c", run(MPICC, "missing.c", status=None))


@unittest.skipUnless((BUILD / "bin/mpifort").exists(), "built without Fortran")
class BuildingFortran(Programs):
    def compiler(self) -> str:
        return shlex.split(run(MPIFORT, "-showme:command"))[0]

    def test_wrappers(self) -> None:
        for name in ("mpifort", "mpif90", "mpif77"):
            run(PREFIX / "bin" / name, HELLO_FORTRAN, "-o", name)
            self.check_runs(name)
            self.assertTrue((PREFIX / f"share/man/man1/{name}.1").exists())
        self.assertIn(str(PREFIX / "lib/libmpifort_abi.so.1"), run("ldd", "./mpifort"))

    def test_another_compiler(self) -> None:
        self.assertRegex(run(MPIFORT, "-show", STRAND_FC=" ccache  other\r"), "^ccache other -.* -lmpifort_abi -lmpi_abi")
        self.assertNotIn("mismatch", run(MPIFORT, "-show", "-fc=other", STRAND_FC="gfortran"))
        self.assertIn("STRAND_FC", run(MPIFORT, "a.f90", status=127, STRAND_FC="no-such-fc"))
        run(INFO, "--settings", STRAND_FC="gfortran")

    def test_pkg_config(self) -> None:
        flags = run("pkg-config", "--cflags", "--libs", "strand-fortran", PKG_CONFIG_PATH=str(PREFIX / "lib/pkgconfig"))
        run(self.compiler(), HELLO_FORTRAN, "-o", "configured_fortran", *shlex.split(flags))
        self.check_runs("configured_fortran")

    def test_cmake_package_and_stock_module(self) -> None:
        self.build_with_cmake("fortran_project", FORTRAN_PROJECT, FC=self.compiler())

    @unittest.skipIf("-fsanitize" in (BUILD / "lib/pkgconfig/strand.pc").read_text(), "Meson drops the flag")
    def test_meson(self) -> None:
        (WORK / "meson").mkdir()
        (WORK / "meson/meson.build").write_text(MESON_PROJECT)
        shutil.copy(HELLO, WORK / "meson")
        shutil.copy(HELLO_FORTRAN, WORK / "meson")
        run("meson", "setup", "meson/build", "meson", FC=self.compiler(), PATH=f"{MPICC.parent}:{os.environ['PATH']}")
        run("meson", "compile", "-C", "meson/build")
        self.check_runs("meson/build/c")
        self.check_runs("meson/build/fortran")


@unittest.skipUnless(shutil.which("dpkg-shlibdeps") and shutil.which("file"), "a .deb needs dpkg-dev and file")
class Package(Programs):
    def test_deb(self) -> None:
        run("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", "DEB", "-B", "package")
        run("dpkg", "--extract", next(WORK.glob("package/*.deb")), "unpacked")
        sources = {"mpicc": HELLO, "mpifort": HELLO_FORTRAN} if MPIFORT.exists() else {"mpicc": HELLO}
        for wrapper, source in sources.items():
            run(WORK / "unpacked/opt/strand/bin" / wrapper, source, "-o", "packaged")
            self.check_runs("packaged")


class Settings(unittest.TestCase):
    def test_values_as_people_type_them(self) -> None:
        for name, typed, meant in [
            ("STRAND_TRANSPORT", " OFI\r", "ofi"),
            ("STRAND_TRANSPORT", "", "auto"),
            ("STRAND_EAGER_BYTES", "2k", "2K"),
            ("STRAND_UNEXPECTED_BYTES", " 3 GiB ", "3G"),
            ("STRAND_ENDPOINTS", "010", "10"),
            ("STRAND_REPORT", "1", "on"),
            ("STRAND_SINGLE_COPY", "No", "off"),
        ]:
            self.assertIn(f"{name} = {meant} ", run(INFO, "--settings", status=0, **{name: typed}))

    def test_mistakes_are_named(self) -> None:
        for name, typed, words in [
            ("STRAND_ENDPONTS", "4", "did you mean STRAND_ENDPOINTS?"),
            ("STRAND_transport", "ofi", "did you mean STRAND_TRANSPORT?"),
            ("STRAND_REPROT", "on", "did you mean STRAND_REPORT?"),
            ("STRAND_EAGERBYTES", "1", "did you mean STRAND_EAGER_BYTES?"),
            ("STRAND_TIMEOUT_NET", "1", "did you mean STRAND_NET_TIMEOUT?"),
            ("STRAND_bytes_eagre", "1", "did you mean STRAND_EAGER_BYTES?"),
            ("STRAND_EAGER_LIMIT", "1", "did you mean STRAND_EAGER_BYTES?"),
            ("STRAND_HANG_TIMEOUT_SECONDS", "1", "did you mean STRAND_HANG_TIMEOUT?"),
            ("STRAND_ALLREDUCE", "ring", "did you mean STRAND_COLL_ALLREDUCE?"),
            ("STRAND_TRANSPORT", "ofii", "did you mean 'ofi'?"),
            ("STRAND_TRANSPORT", "%s%n", "'%s%n'"),
            ("STRAND_TRANSPORT", "x" * 5000, "5000 characters"),
            ("STRAND_ENDPOINTS", "513", "from 0 to 512"),
            ("STRAND_ENDPOINTS", "-1", "from 0 to 512"),
            ("STRAND_ENDPOINTS", "1.5", "not a whole number"),
            ("STRAND_SHM_BYTES", "9999999999999G", "must be from"),
            ("STRAND_LOCK", "mutex", "-DSTRAND_LOCK=mutex"),
        ]:
            self.assertIn(words, run(INFO, "--settings", status=1, **{name: typed}))

    def test_variables_of_other_purposes_stop_nothing(self) -> None:
        names = """ROOT HOME DIR VERSION PREFIX PATH LIB LIBDIR INC INCLUDE BIN MODULE CC CFLAGS FORTRAN TESTS REPO PORT
                   OFI_ROOT COLL_DIR REPORT_DIR EAGER_PATH SITE_NAME DEFAULT_TRANSPORT MPI_FLAVOUR _""".split()
        run(INFO, "--settings", status=0, **{f"STRAND_{name}": "/opt/strand" for name in (*names, "", "A_" * 500)})

    def test_a_mistake_stops_a_job(self) -> None:
        run(MPICC, HELLO, "-o", "stopped")
        self.assertIn("STRAND_HANG_TIMEOUT?", run("./stopped", status=None, STRAND_HANG_TIMEOUTS="5"))

    def test_strand_info(self) -> None:
        text = run(INFO)
        for words in ("MPI 5.0", "STRAND_GRANULARITY", "STRAND_ENDPOINTS", "hardware threads"):
            self.assertIn(words, text)
        self.assertRegex(text, r"sockets +scalable endpoints: yes")
        self.assertIn("usage", run(INFO, "--everything", status=2))

    def test_strand_info_groups_the_settings(self) -> None:
        _, *groups = re.split(r"(?m)^Settings for (?:users|tuning|tests)$", run(INFO, "--settings"))
        for name, wanted in (("TRANSPORT", 0), ("HANG_TIMEOUT", 0), ("EAGER_BYTES", 1), ("FAIL_POST", 2)):
            self.assertEqual([i for i, group in enumerate(groups) if f"STRAND_{name} = " in group], [wanted], name)


if __name__ == "__main__":
    unittest.main()
