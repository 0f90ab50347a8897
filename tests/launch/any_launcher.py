"""What a rank may do under every launcher. `launch` starts its words as a job of two ranks."""

import sys
from collections.abc import Callable

from harness import BUILD, MPIEXEC, JobTest, Outcome, Process, Word

PLAIN = BUILD / "tests/launch/plain"
RANK = BUILD / "tests/launch/rank"
PAIR = ["rank 0 of 2", "rank 1 of 2"]
Launch = Callable[..., Process]


def python(code: str) -> list[Word]:
    return [sys.executable, "-S", "-c", f"import os, socket, subprocess, sys; {code}"]


CLOSING = python("sys.exit(subprocess.call(sys.argv[1:]))")
REUSING = python("fd = int(os.environ.get('PMI_FD', 9)); pair = socket.socketpair(); "
                 "sys.exit(subprocess.call(sys.argv[1:], close_fds=False, "
                 "preexec_fn=lambda: os.dup2(pair[0].fileno(), fd)))")


def places(done: Outcome) -> list[str]:
    return [line.partition(",")[0] for line in done.lines()]


def check_wrappers(test: JobTest, launch: Launch) -> None:
    for wrapper in (CLOSING + CLOSING, REUSING):
        test.assertEqual(places(test.expect(test.finish(launch(*wrapper, RANK)), 0)), PAIR)


def check_children(test: JobTest, launch: Launch) -> None:
    done = test.expect(test.finish(launch(PLAIN, "nest", RANK)), 0)
    test.assertEqual(places(done), ["parent of 2"] * 2 + ["rank 0 of 1"] * 8)
    done = test.expect(test.finish(launch(PLAIN, "nest", MPIEXEC, "-n", 2, RANK)), 0)
    test.assertEqual(places(done), ["parent of 2"] * 2 + sorted(PAIR * 8))


def check_all(test: JobTest, launch: Launch) -> None:
    check_wrappers(test, launch)
    check_children(test, launch)
    done = test.expect(test.finish(launch(PLAIN, "killed", 9)), None)
    test.assertIn("before", done.out)
