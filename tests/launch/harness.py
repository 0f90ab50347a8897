"""Runs jobs for the tests of launching, and checks that they leave no process and no file behind.

A script that imports this takes the build folder as its first argument.
"""

import ctypes
import os
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

BUILD = Path(sys.argv.pop(1)).resolve()
MPIEXEC = BUILD / "bin/mpiexec"
PATIENCE = 60  # seconds, after which anything counts as a hang
SKIPPED = 77
PR_SET_CHILD_SUBREAPER = 36

Word = str | int | Path
Process = subprocess.Popen[str]


class Outcome(NamedTuple):
    status: int
    out: str
    error: str

    def lines(self) -> list[str]:
        return sorted(self.out.splitlines())


def children() -> dict[int, str]:
    """The names of this process's living children. Orphans come to it, so it has one while any descendant lives."""
    found = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            name, _, rest = stat.read_text(errors="replace").partition("(")[2].rpartition(")")
        except OSError:
            continue
        if rest and rest.split()[0] != "Z" and int(rest.split()[1]) == os.getpid():
            found[int(stat.parent.name)] = name
    return found


def eventually(condition: Callable[[], object]) -> bool:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def skip_all(why: str) -> NoReturn:
    print("skipped:", why)
    sys.exit(SKIPPED)


class JobTest(unittest.TestCase):
    """Each test has an empty folder to work in, and another as TMPDIR, which has to stay empty."""

    def setUp(self) -> None:
        self.assertEqual(ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0), 0)
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.work, self.scratch = (Path(folder.name).resolve() / name for name in ("work", "tmp"))
        self.work.mkdir()
        self.scratch.mkdir()
        self.environment = os.environ | {"TMPDIR": str(self.scratch)}
        self.resident = set(children())

    def strays(self) -> dict[int, str]:
        return {pid: name for pid, name in children().items() if pid not in self.resident}

    def tearDown(self) -> None:
        eventually(lambda: not self.strays())
        left = self.strays()
        while strays := self.strays():
            for pid in strays:
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
        self.assertEqual(left, {}, "processes were left behind")
        self.assertEqual(list(self.scratch.iterdir()), [], "files were left behind")

    def start(self, *command: Word, env: dict[str, str] | None = None, **options: Any) -> Process:
        pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen([str(word) for word in command], env=self.environment | (env or {}),
                                cwd=self.work, text=True, errors="replace", **pipes | options)

    def finish(self, process: Process, feed: str | None = None) -> Outcome:
        out, error = process.communicate(feed, timeout=PATIENCE)
        return Outcome(process.returncode, out or "", error or "")

    def read_line(self, process: Process) -> str:
        """Reads no further than the line, so that finish() still gets the rest."""
        assert process.stdout
        line = b""
        while not line.endswith(b"\n"):
            byte = os.read(process.stdout.fileno(), 1)
            if not byte:
                self.fail(f"the output ended early: {self.finish(process)}")
            line += byte
        return line.decode().rstrip("\n")

    def read_pids(self, process: Process, ranks: int) -> list[int]:
        """For programs whose ranks each print "ready RANK PID"."""
        found = sorted((int(words[1]), int(words[2]))
                       for words in (self.read_line(process).split() for _ in range(ranks)))
        return [pid for _, pid in found]

    def expect(self, outcome: Outcome, status: int | None, *messages: str) -> Outcome:
        """A status of None stands for any failure. The messages are patterns for standard error."""
        if status is None:
            self.assertNotEqual(outcome.status, 0, outcome)
        else:
            self.assertEqual(outcome.status, status, outcome)
        for message in messages:
            self.assertRegex(outcome.error, message)
        return outcome

    def play(self, launch: Callable[[str], Process], *scenes: str) -> None:
        """Each scene has to succeed. The files that one leaves are removed before the next."""
        for scene in scenes:
            with self.subTest(scene=scene):
                before = set(self.work.iterdir())
                self.expect(self.finish(launch(scene)), 0)
                for left in set(self.work.iterdir()) - before:
                    left.unlink()

    def succeeds(self, *command: Word, feed: str | None = None, **options: Any) -> Outcome:
        return self.expect(self.finish(self.start(*command, **options), feed), 0)

    def fails(self, status: int | None, message: str, *command: Word, **options: Any) -> Outcome:
        return self.expect(self.finish(self.start(*command, **options)), status, message)
