"""Test machines on this one: each has its own disk, processes, name and sshd, and no route out."""

import json
import shutil
import subprocess
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

import psutil

USER, UID, HOME = "sweep", 4321, "/home/sweep"
SUBNET = "10.77.0"
NO_PIP = (
    f"{sysconfig.get_path('stdlib')}/ensurepip",
    sysconfig.get_path("purelib", vars={"base": sys.base_prefix}),
)
_PATH = f"{Path(sys.base_prefix) / 'bin'}:/usr/bin:/bin"


def keygen(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)


def _ip(pid, *commands):
    batch = ["nsenter", "-t", str(pid), "-n", "ip", "-batch", "-"]
    subprocess.run(batch, input="\n".join(commands), text=True, check=True)


class Switch:
    """A bridge in a network of its own, where it also serves a folder over HTTP."""

    url = f"http://{SUBNET}.254"

    def __init__(self, served):
        script = (
            "ip link add bridge type bridge && ip link set bridge up && "
            f'ip address add {SUBNET}.254/24 dev bridge && echo up && exec "$@" >/dev/null 2>&1'
        )
        server = [sys.executable, "-m", "http.server", "-d", served, "80"]
        self.process = subprocess.Popen(
            ["unshare", "--net", "sh", "-c", script, "sh", *server], stdout=subprocess.PIPE
        )
        assert self.process.stdout.readline() == b"up\n"

    def close(self):
        with self.process:
            self.process.kill()


class Host:
    """Its disk outlives a power cut; its /tmp does not."""

    def __init__(self, switch, disk, number, sees, hidden=(), environment=None):
        self.switch, self.disk, self.name, self.number = switch, disk, disk.name, number
        self.address, self.home = f"{SUBNET}.{number}", disk / HOME[1:]
        self.folders = ["/usr", "/etc/alternatives", sys.base_prefix, *sees, "--", *hidden]
        self.environment = {"PATH": _PATH, "LANG": "C.UTF-8"} | (environment or {})
        self.process = None
        for folder in (disk / "etc/ssh", self.home / ".ssh"):
            folder.mkdir(parents=True)
        keygen(disk / "etc/ssh/key")
        settings = " ".join(f"'{key}={value}'" for key, value in self.environment.items())
        for name, text in {
            "passwd": f"root:*:0:0::/:\nsshd:*:99:99::/:\n{USER}:*:{UID}:{UID}::{HOME}:/bin/bash",
            "group": f"root:*:0:\n{USER}:*:{UID}:",
            "hosts": f"127.0.0.1 localhost\n127.0.1.1 {self.name}",  # as Debian writes it
            "nsswitch.conf": "hosts: files",
            "ssh/sshd_config": f"HostKey /etc/ssh/key\nUsePAM no\nSetEnv {settings}",
        }.items():
            (disk / "etc" / name).write_text(text + "\n")

    def give_home_to_user(self):
        subprocess.run(["chown", "-R", f"{UID}:{UID}", self.home], check=True)

    def power_on(self):
        self.give_home_to_user()
        spaces = ["--net", "--pid", "--mount", "--uts", "--ipc", "--kill-child"]
        boot = ["bash", Path(__file__).with_name("boot.sh"), self.disk, self.name, *self.folders]
        with (self.disk / "boot.log").open("a") as log:
            self.process = subprocess.Popen(
                ["unshare", *spaces, *boot], stdout=subprocess.PIPE, stderr=log
            )
        assert self.process.stdout.readline() == b"up\n", (self.disk / "boot.log").read_text()
        (self.first,) = psutil.Process(self.process.pid).children()
        _ip(
            self.switch.process.pid,
            f"link add {self.name} type veth peer name eth0 netns {self.first.pid}",
            f"link set {self.name} master bridge up",
        )
        _ip(
            self.first.pid,
            f"link set eth0 address 02:00:00:00:00:{self.number:02x} up",
            f"address add {self.address}/24 dev eth0",
        )

    def power_off(self):
        """The cable goes first, so that no peer is told."""
        if self.process:
            with self.process:
                try:
                    _ip(self.switch.process.pid, f"link delete {self.name}")
                finally:
                    self.first.kill()
            self.process = None

    def start(self, command, log):
        """Run a shell command as the user, in the home folder, with its output in `log`."""
        enter = ["nsenter", "-t", str(self.first.pid), "-a", "-r", "-w", f"-S{UID}", f"-G{UID}"]
        with log.open("w") as output:
            return subprocess.Popen(
                [shutil.which(enter[0]), *enter[1:], "bash", "-c", f"cd && {command}"],
                env=self.environment | {"HOME": HOME, "USER": USER},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    def received(self):
        """Bytes that came down its cable since it was switched on."""
        show = [
            "nsenter",
            "-t",
            str(self.first.pid),
            "-n",
            "ip",
            "-j",
            "-s",
            "link",
            "show",
            "eth0",
        ]
        return json.loads(subprocess.check_output(show))[0]["stats64"]["rx"]["bytes"]

    def raylets(self):
        found = set()
        for process in self.first.children(recursive=True):
            with suppress(psutil.Error):
                if process.name() == "raylet":
                    found.add(process)
        return found

    def processes(self):
        """The command lines of all that runs on it, other than its first process and sshd."""
        found = []
        for process in self.first.children(recursive=True):
            with suppress(psutil.Error):
                if not process.name().startswith("sshd") and process.cmdline():
                    found.append(" ".join(process.cmdline()))
        return found
