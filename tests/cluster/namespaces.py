"""Two hosts, each a set of namespaces with its own name, joined by a cable and to nothing else.

The namespaces have no name in the file system: they last as long as a process that waits on a pipe from this one.
"""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

from harness import PATIENCE, JobTest, Word, eventually, skip_all

ADDRESSES = {"alpha": "192.0.2.1", "beta": "192.0.2.2"}
UNSHARE = ["unshare", "--net", "--uts", "--mount"]
os.environ["PATH"] += ":/usr/sbin:/sbin"


def require(*programs: str) -> None:
    """Skips the script's tests unless these programs are there and namespaces may be made."""
    for program in (*programs, "unshare", "nsenter", "ip"):
        if not shutil.which(program):
            skip_all(f"{program} is not installed")
    trial = subprocess.run([*UNSHARE, "ip", "link", "add", "type", "veth"], capture_output=True, text=True)
    if trial.returncode:
        skip_all(f"no right to make network namespaces: {trial.stderr.strip()}")


class ClusterTest(JobTest):
    def setUp(self) -> None:
        super().setUp()
        # A name that is not listed fails at once, since the namespaces have no route to a name server.
        (self.work / "hosts").write_text("127.0.0.1 localhost\n" + "".join(f"{address} {name}\n"
                                                                           for name, address in ADDRESSES.items()))
        self.holders = {name: self.make_host(name) for name in ADDRESSES}
        self.on("alpha", "ip", "link", "add", "cable", "type", "veth", "peer", "cable", "netns", self.holders["beta"])
        for name, address in ADDRESSES.items():
            self.on(name, "ip", "-batch", "-",
                    feed=f"link set lo up\naddress add {address}/24 dev cable\nlink set cable up\n")
        for name in ADDRESSES:
            self.assertTrue(eventually(lambda: "state UP" in self.on(name, "ip", "link", "show", "cable")))

    def make_host(self, name: str) -> int:
        script = 'hostname "$0" && mount --bind hosts /etc/hosts && mount -t tmpfs none /dev/shm && echo && exec cat'
        holder = self.start(*UNSHARE, "sh", "-c", script, name)
        self.addCleanup(holder.communicate, timeout=PATIENCE)
        self.read_line(holder)
        self.resident.add(holder.pid)
        return holder.pid

    def tearDown(self) -> None:
        super().tearDown()
        for name in ADDRESSES:
            self.assertEqual(self.on(name, "ls", "-A", "/dev/shm"), "", "files were left behind")

    def enter(self, name: str) -> list[Word]:
        """What goes before a command that is to run on that host."""
        return ["nsenter", "--target", self.holders[name], "--net", "--uts", "--mount", "env", "-C", self.work]

    def on(self, name: str, *command: Word, feed: str | None = None) -> str:
        return self.succeeds(*self.enter(name), *command, feed=feed).out

    def show_interfaces_in_sysfs(self) -> None:
        """For libraries that look for devices there. It hides the control groups."""
        for name in ADDRESSES:
            self.on(name, "mount", "-t", "sysfs", "none", "/sys")

    def remote_shell(self) -> Path:
        """A program that does what rsh would for these two hosts."""
        cases = "".join(f'{name}) shift; exec {shlex.join(map(str, self.enter(name)))} sh -c "$*";;\n'
                        for name in ADDRESSES)
        path = self.work / "rsh"
        path.write_text(f'#!/bin/sh\ncase "$1" in\n{cases}esac\nexit 1\n')
        path.chmod(0o755)
        return path

    def cut_cable(self) -> None:
        self.on("beta", "nft", "-f", "-", feed="""table inet cut {
            chain in { type filter hook input priority 0; iifname cable drop; }
            chain out { type filter hook output priority 0; oifname cable drop; }
        }""")
