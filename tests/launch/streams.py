"""How mpiexec forwards the ranks' input and output.

usage: streams.py BUILD
"""

import os
import pty
import select
import socket
import subprocess
import sys
import unittest

from harness import BUILD, MPIEXEC, PATIENCE, JobTest, Process, Word

RANK = BUILD / "tests/launch/rank"
AWAIT = "await() { until test -e $1; do sleep 0.01; done; }; "  # lets the test order what ranks do
# Writes each line when the last has been read, and says how many reads a second that makes past the first 1,001.
FLOOD = """
import fcntl, os, sys, termios, time
start = time.monotonic()
for _ in range(3000):
    os.write(1, b"a\\n")
    while any(fcntl.ioctl(1, termios.FIONREAD, bytes(4))): os.sched_yield()
print(1999 / (time.monotonic() - start), file=sys.stderr)
"""


class Forwarding(JobTest):
    def test_lines_stay_whole_and_in_order(self) -> None:
        script = 'i=0; while [ $i -lt 300 ]; do printf "$PMI_RANK "; printf "%0999d" $i; echo; i=$((i+1)); done'
        lines = self.succeeds(MPIEXEC, "-n", 4, "sh", "-c", script).out.splitlines()
        for rank in "0123":
            self.assertEqual([line for line in lines if line[0] == rank], [f"{rank} {i:0999}" for i in range(300)])

    def test_labels_and_unfinished_lines(self) -> None:
        done = self.succeeds(MPIEXEC, "--label", "-n", 2, "sh", "-c", r'printf "a\nb"; echo c >&2')
        self.assertEqual(done.lines(), ["[0] a", "[0] b", "[1] a", "[1] b"])
        self.assertEqual(sorted(done.error.splitlines()), ["[0] c", "[1] c"])

    def test_input_goes_to_rank_0_and_long_lines_come_back_unchanged(self) -> None:
        text = "x\0" * 2_000_000 + "\nend"
        self.assertTrue(self.succeeds(MPIEXEC, "-n", 3, "cat", feed=text).out == text)
        self.assertEqual(self.succeeds(MPIEXEC, "-l", "-n", 2, "wc", "-c", feed="abc").lines(), ["[0] 3", "[1] 0"])

    def test_a_prompt_reaches_a_terminal(self) -> None:
        near, far = pty.openpty()
        job = self.start(MPIEXEC, "sh", "-c", 'test -t 1 && printf "?" && read answer', stdout=far)
        os.close(far)
        self.assertEqual(os.read(near, 1), b"?")
        self.expect(self.finish(job, "yes\n"), 0)
        os.close(near)

    def test_output_and_error_keep_their_order_in_one_file(self) -> None:
        done = self.succeeds(MPIEXEC, "sh", "-c", "for i in $(seq 200); do echo a; echo b >&2; done",
                             stderr=subprocess.STDOUT)
        self.assertEqual(done.out, "a\nb\n" * 200)

    def test_a_filter_may_end_after_its_rank(self) -> None:
        script = "(while kill -0 $$ 2>&-; do :; done; sleep 0.02; echo late) & exit 3"
        self.assertEqual(self.fails(3, "rank 0", MPIEXEC, "sh", "-c", script).out, "late\n")

    def test_a_reader_that_leaves_ends_the_writers(self) -> None:
        job = self.start(MPIEXEC, "-n", 2, "yes")
        self.assertEqual(self.read_line(job), "y")
        assert job.stdout
        job.stdout.close()
        self.expect(self.finish(job), 141, "Broken pipe")

    def test_lost_output_is_a_failure(self) -> None:
        with open("/dev/full", "w") as full:
            self.fails(1, "could not be written: No space", MPIEXEC, "echo", "lost", stdout=full)

    def test_output_goes_on_when_a_full_file_has_room_again(self) -> None:
        (self.work / "log").write_text("x" * 4096)
        script = "echo lost; echo tried >&2; until test -s errors; do sleep 0.01; done; : >log; echo again"
        self.fails(1, "File too large", "sh", "-c", 'ulimit -Sf 4; exec "$@" >>log', "sh",
                   MPIEXEC, "-errfile-pattern", "errors", "sh", "-c", script)
        self.assertEqual((self.work / "log").read_text(), "again\n")

    def test_a_flood_of_lines_does_not_wake_mpiexec_for_each(self) -> None:
        done = self.succeeds(MPIEXEC, sys.executable, "-S", "-c", FLOOD)
        self.assertEqual(done.out, "a\n" * 3000)
        self.assertLess(float(done.error), 4100)  # a busy machine only lowers it

    def test_closed_standard_descriptors(self) -> None:
        self.succeeds("sh", "-c", '"$0" -n 2 "$1" <&- >&- 2>&-', MPIEXEC, RANK, stdin=subprocess.DEVNULL)


class Options(JobTest):
    SPEAK = ("-n", 2, "sh", "-c", "echo out$PMI_RANK; echo error$PMI_RANK >&2")

    def lines_in(self, name: str) -> list[str]:
        return sorted((self.work / name).read_text().splitlines())

    def test_patterns_for_labels(self) -> None:
        done = self.succeeds(MPIEXEC, "-prepend-pattern", "%r %g %p %h %% %s %n:", "--timestamp-output", "echo", "a")
        self.assertRegex(done.out,
                         rf"^\d{{4}}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{{3}} 0 0 0 {socket.gethostname()} % stdout %n:a\n$")

    def test_files_of_one_rank_and_of_all(self) -> None:
        (self.work / "errors").write_text("stale\n")
        done = self.succeeds(MPIEXEC, "-outfile-pattern", "new/%r/out", "-errfile-pattern", "errors", *self.SPEAK)
        self.assertEqual(done, (0, "", ""))
        self.assertEqual([self.lines_in(name) for name in ("new/0/out", "new/1/out", "errors")],
                         [["out0"], ["out1"], ["error0", "error1"]])
        self.fails(1, "cannot write to 'errors/0': Not a directory", MPIEXEC, "-outfile-pattern", "errors/%r", "true")

    def test_one_pattern_for_a_file_of_each_stream(self) -> None:
        self.succeeds(MPIEXEC, "-outfile-pattern", "%s", "-errfile-pattern", "%s", *self.SPEAK)
        self.assertEqual(self.lines_in("stderr"), ["error0", "error1"])

    def test_copies_and_merging(self) -> None:
        done = self.succeeds(MPIEXEC, "--output", "merge,file=log", *self.SPEAK)
        self.assertEqual((done.lines(), done.error), (["error0", "error1", "out0", "out1"], ""))
        self.assertEqual(self.lines_in("log.1"), ["error1", "out1"])

    def test_raw_output_gets_no_newline(self) -> None:
        self.assertEqual(self.succeeds(MPIEXEC, "--output", "raw", "-n", 2, "printf", "a").out, "aa")

    def test_input_for_one_rank_or_none(self) -> None:
        for reader, counts in (("1", ["[0] 0", "[1] 3"]), ("none", ["[0] 0", "[1] 0"])):
            done = self.succeeds(MPIEXEC, "-l", "--stdin", reader, "-n", 2, "wc", "-c", feed="abc")
            self.assertEqual(done.lines(), counts)

    def test_input_for_all_waits_for_no_rank(self) -> None:
        text = "".join(f"{i}\n" for i in range(200_000))
        self.succeeds(MPIEXEC, "--stdin", "all", "sh", "-c", "cat >first; touch done", ":", "true", ":",
                      "sh", "-c", AWAIT + "await done; cat >second", feed=text)
        self.assertTrue((self.work / "first").read_text() == (self.work / "second").read_text() == text)


class UnfinishedLines(JobTest):
    def launch(self, *scripts: str, options: tuple[Word, ...] = ()) -> Process:
        words = [word for script in scripts for word in (":", "sh", "-c", AWAIT + script)]
        return self.start(MPIEXEC, *options, *words[1:])

    def see(self, job: Process, wanted: str, then: str) -> None:
        """Waits for just that output, and then lets the ranks go on that await `then`."""
        assert job.stdout
        seen = b""
        while len(seen) < len(wanted) and select.select([job.stdout], [], [], PATIENCE)[0]:
            seen += os.read(job.stdout.fileno(), len(wanted) - len(seen)) or b"?"
        (self.work / then).touch()
        self.assertEqual(seen.decode(), wanted)

    def test_a_bar_shows_with_its_label_and_gives_way(self) -> None:
        job = self.launch(r"printf '\r1'; await a; printf '\r2'; await c; echo; echo 3", "await b; echo other",
                          options=("-l",))
        self.see(job, "[0] \r[0] 1", "a")
        self.see(job, "\r[0] 2", "b")
        self.see(job, "\n[1] other\n", "c")
        self.assertEqual(self.finish(job).out, "[0] 3\n")

    def test_bars_take_turns(self) -> None:
        job = self.launch(r"printf 'x\r'; await b", r"await a; printf 'y\r'; await b")
        self.see(job, "x\r", "a")
        self.see(job, "\ny\r", "b")
        self.finish(job)

    def test_others_wait_for_the_end_of_a_line(self) -> None:
        job = self.launch("printf ..; await b; echo .", "await a; echo other; touch b")
        self.see(job, "..", "a")
        self.assertEqual(self.finish(job).out, ".\nother\n")

    def test_but_not_for_ever(self) -> None:
        job = self.launch("printf ..; await b; echo .", "await a; echo other; await b", options=("-l",))
        self.see(job, "[0] ..", "a")
        self.see(job, "\n[1] other\n", "b")
        self.assertEqual(self.finish(job).out, "[0] .\n")

    def test_a_line_that_a_full_buffer_has_cut_is_held_back(self) -> None:
        (self.work / "block").write_text("x" * 4096)
        job = self.launch("cat block; touch a; await b; echo", "await a; sleep 0.3; echo other")
        self.see(job, "other\n", "b")
        self.assertEqual(self.finish(job).out, "x" * 4096 + "\n")

    def test_a_prompt_that_comes_with_much_else_is_shown(self) -> None:
        text = "help\n" * 1000 + "> "
        (self.work / "block").write_text(text)
        job = self.launch("cat block; await a")
        self.see(job, text, "a")
        self.finish(job)


if __name__ == "__main__":
    unittest.main()
