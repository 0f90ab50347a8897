"""What programs in several languages had printed when their job was ended. They are built with no sanitizer.

usage: buffers.py BUILD
"""

import shutil
import signal
import unittest

from any_launcher import PLAIN, RANK, places, python
from harness import BUILD, MPIEXEC, JobTest

CXX = """
#include <csignal>
#include <iostream>
#include <mpi.h>
int main(int argc, char **) {
    std::ios::sync_with_stdio(false);
    MPI_Init(nullptr, nullptr);
    std::cout << "printed\\n";
    return argc > 1 ? MPI_Abort(MPI_COMM_WORLD, 3) : std::raise(SIGTERM);
}
"""
# The limit on the file's size raises the signal inside a write, when a part of the buffer has been written.
CXX_WRITING = """
#include <csignal>
#include <iostream>
#include <mpi.h>
#include <sys/resource.h>
int main() {
    std::ios::sync_with_stdio(false);
    MPI_Init(nullptr, nullptr);
    static const rlimit small = {3, RLIM_INFINITY}, large = {RLIM_INFINITY, RLIM_INFINITY};
    std::signal(SIGXFSZ, [](int) { setrlimit(RLIMIT_FSIZE, &large); std::raise(SIGTERM); });
    setrlimit(RLIMIT_FSIZE, &small);
    std::cout << "printed" << std::endl;
}
"""
EARLY = """
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
int main(void) { puts("before"); raise(SIGKILL); return MPI_Init(NULL, NULL); }
"""
WRAPPER = """
#include <mpi.h>
#include <stdlib.h>
int main(int argc, char **argv) { MPI_Initialized(&argc); return system(argv[1]) != 0; }
"""


class Buffers(JobTest):
    def test_lines_outlive_sigkill_and_the_rest_outlives_sigterm(self) -> None:
        done = self.fails(137, "rank 1", MPIEXEC, "-n", 2, PLAIN, "killed", signal.SIGKILL.value)
        self.assertEqual(done.lines(), ["after", "after", "before", "before", "unfinished"])

    def test_a_second_sigterm_does_not_cut_the_flush_short(self) -> None:
        self.assertEqual(self.fails(143, "rank 0", MPIEXEC, PLAIN, "twice").out, "unfinished")

    def test_a_line_is_out_before_mpi_init_however_that_is_linked(self) -> None:
        for flag in ("-no-pie", "-fno-plt"):
            self.succeeds(BUILD / "bin/mpicc", flag, "-x", "c", "-", "-o", "program", feed=EARLY)
            self.assertEqual(self.fails(137, "rank 0", MPIEXEC, "./program").out, "before\n")

    def test_the_programs_own_choices_stand(self) -> None:
        self.assertEqual(self.fails(137, "rank 0", MPIEXEC, PLAIN, "buffered").out, "")
        self.assertEqual(self.fails(137, "rank 0", MPIEXEC, "stdbuf", "-o4096", PLAIN, "killed", 9).out, "")
        self.succeeds(MPIEXEC, PLAIN, "chained")

    def test_python(self) -> None:
        self.environment.pop("PYTHONUNBUFFERED", None)
        self.assertEqual(self.fails(137, "rank 0", MPIEXEC, *python("print('a'); os.kill(os.getpid(), 9)")).out, "a\n")
        script = python("import ctypes; print('a'); ctypes.CDLL(sys.argv[1]).MPI_Init(None, None); print('b'); "
                        "os.kill(os.getpid(), 9)")
        self.assertEqual(self.fails(137, "rank 0", MPIEXEC, "env", "-u", "PYTHONUNBUFFERED", *script,
                                    BUILD / "lib/libmpi_abi.so").out, "a\nb\n")

    @unittest.skipUnless(shutil.which("c++"), "there is no C++ compiler")
    def test_cxx_streams_with_buffers_of_their_own(self) -> None:
        self.succeeds(BUILD / "bin/mpicxx", "-x", "c++", "-", "-o", "program", feed=CXX)
        self.assertEqual(self.fails(143, "rank 0", MPIEXEC, "./program").out, "printed\n")
        self.assertEqual(self.fails(3, "rank 0", MPIEXEC, "./program", "abort").out, "printed\n")

    @unittest.skipUnless(shutil.which("c++"), "there is no C++ compiler")
    def test_a_cxx_stream_that_is_being_written_is_not_written_twice(self) -> None:
        self.succeeds(BUILD / "bin/mpicxx", "-x", "c++", "-", "-o", "program", feed=CXX_WRITING)
        self.fails(143, "rank 0", MPIEXEC, "sh", "-c", "exec ./program >log")
        self.assertEqual((self.work / "log").read_text(), "pri")

    def test_a_wrapper_that_has_the_library_is_not_the_rank(self) -> None:
        self.succeeds(BUILD / "bin/mpicc", "-x", "c", "-", "-o", "wrapper", feed=WRAPPER)
        self.assertEqual(places(self.succeeds(MPIEXEC, "-n", 2, "./wrapper", RANK)), ["rank 0 of 2", "rank 1 of 2"])


if __name__ == "__main__":
    unittest.main()
