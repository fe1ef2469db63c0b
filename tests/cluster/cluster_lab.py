"""A laptop with a checkout and a study, and three machines with only Python, sshd and rsync."""

import itertools
import os
import re
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import cluster_packages
import numpy as np
import psutil
from cluster_hosts import HOME, NO_PIP, USER, Host, Switch, keygen

from dctppdc.results.record import Record

CHECKOUT = Path(__file__).parents[2]
RELEASED = Path(__file__).with_name("0.1.0")
NAME = "it's a $(grid) é"  # must stay text in every command
SPEC = f"""
name: {NAME}
data: noise.npz
search: grid
space:
  model: gated:build
  preprocessing: dct
  truncation: [2, 3, 4, 5, 6]
  hidden_width: [8, 12, 16, 20, 24, 32]
  epochs: 1
"""
TRIALS, DATA_BYTES = 30, 4000 * 64 * 64


def until(condition, seconds=300):
    """Wait for the condition, and return its value."""
    started = time.monotonic()
    while not (value := condition()):
        assert time.monotonic() - started < seconds, "waited in vain"
        time.sleep(0.25)
    return value


def leave_released_files(project):
    """Files where release 0.1.0 had its own, which fail if anything imports them."""
    for name in (RELEASED / "files.txt").read_text().split():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text("raise SystemExit('a file of release 0.1.0 was imported')")


class Command:
    def __init__(self, host, command, log):
        self.log, self.process = log, host.start(command, log)

    @property
    def output(self):
        return self.log.read_text()

    def until(self, condition):
        """As `until`, but the command must not end first."""

        def met():
            assert self.process.poll() is None, self.output
            return condition()

        return until(met)

    def interrupt(self):
        (entered,) = psutil.Process(self.process.pid).children()
        entered.send_signal(signal.SIGINT)

    def ends(self, status=0):
        assert self.process.wait(600) == status, self.output
        return self.output


class Lab:
    def __init__(self, folder):
        self.folder, self.count = folder, itertools.count()
        cluster_packages.build(folder / "index", folder / "contents")
        self.switch = Switch(folder / "index")
        sees = [folder / "contents", cluster_packages.INSTALLED]

        def node(name, number, cores, hidden):
            environment = {"RAY_OVERRIDE_RESOURCES": f'{{"CPU":{cores}}}'}
            return Host(self.switch, folder / name, number, sees, hidden, environment)

        self.nodes = [node("head", 1, 1, ()), node("big", 2, 2, NO_PIP), node("late", 3, 1, NO_PIP)]
        self.head, self.big, self.late = self.nodes
        environment = {
            "PATH": f"{sys.prefix}/bin:/usr/bin:/bin",
            "PYTHONPATH": f"{HOME}/checkout",
            "DCTPPDC_DATA": f"{HOME}/data",
            "MLFLOW_DISABLE_TELEMETRY": "true",
        }
        self.laptop = Host(self.switch, folder / "laptop", 9, [sys.prefix], (), environment)
        self.results = self.laptop.home / "study/results" / NAME
        keygen(self.laptop.home / ".ssh/cluster")
        for host in self.nodes:
            shutil.copy(self.laptop.home / ".ssh/cluster.pub", host.home / ".ssh/authorized_keys")
            (host.home / "gate").mkdir()
        for host in (self.head, self.big):
            leave_released_files(host.home / ".dctppdc/project")
        self._checkout(self.laptop.home / "checkout")
        self._study(self.laptop.home)

    def _checkout(self, checkout):
        shutil.copytree(CHECKOUT / "dctppdc", checkout / "dctppdc")
        for name in ("pyproject.toml", "constraints.txt"):
            shutil.copy(CHECKOUT / name, checkout)
        text = (CHECKOUT / os.environ["DCTPPDC_TEST_CLUSTER"]).read_text()
        for shipped, ours in {
            "<head address>": self.head.address,
            "<worker address>": self.big.address,
            "<another worker address>": self.late.address,
            "<user>": USER,
            "<key file>": "~/.ssh/cluster",
            "install.py": f"install.py --index-url {Switch.url} --trusted-host {Switch.url[7:]}",
        }.items():
            assert text.count(shipped) == 1
            text = text.replace(shipped, ours)
        (checkout / "cluster.yaml").write_text(text)

    def _study(self, home):
        for folder in ("data", "study", "elsewhere"):
            (home / folder).mkdir()
        # Noise, which no link can compress, and a little brightness that tells the classes apart.
        random = np.random.default_rng(0)
        y = random.integers(4, size=DATA_BYTES // 64**2)
        x = random.integers(250, size=(len(y), 64, 64)) + 2 * y[:, None, None]
        np.savez(home / "data/noise.npz", x=x.astype(np.uint8), y=y)
        (home / "study/grid.yaml").write_text(SPEC)
        shutil.copy(Path(__file__).with_name("gated.py"), home / "study")

    def run(self, command, host=None):
        name = re.sub(r"\W+", "-", command)[:60]
        return Command(host or self.laptop, command, self.folder / f"{next(self.count)}-{name}.log")

    def ray(self, action):
        return self.run(f"cd checkout && ray {action} --yes cluster.yaml").ends()

    def submit(self, options="", folder="study"):
        files = "~/checkout/cluster.yaml ~/study/grid.yaml"
        return self.run(f"cd {folder} && exec dctppdc submit {files} {options}")

    def trials(self):
        """Those that have come home."""
        return Record(self.results).trials

    def trials_on_head(self):
        (folder,) = (self.head.home / ".dctppdc/sweeps").glob("[!.]*")
        return Record(folder).trials

    def waiting(self, host):
        """The truncation and width of each trial that stands at that host's gate now."""
        found = set()
        for mark in (host.home / "gate").glob("waiting-*"):
            with suppress(FileNotFoundError):
                if time.time() - mark.stat().st_mtime < 2:
                    found.add(tuple(map(int, mark.name.split("-")[1:])))
        return found

    def next_on(self, host, preferred=None):
        """One of the trials at that host's gate, once there is any."""
        waiting = until(lambda: self.waiting(host))
        return preferred if preferred in waiting else min(waiting)

    def finished_on(self, host):
        trials = [trial.settings for trial in self.trials_on_head() if trial.host == host.name]
        return {(each["truncation"], each["hidden_width"]) for each in trials}

    def finish_a_trial_on(self, host, preferred=None):
        """The ticket names its trial, so that no other gets through."""
        trial = self.next_on(host, preferred)
        ticket = host.home / "gate/ticket-{}-{}".format(*trial)
        ticket.touch()
        until(lambda: trial in self.finished_on(host))
        ticket.unlink()

    def dashboard(self, path):
        """The HTTP status that the head's Ray gives to a request with no token."""
        ask = f"import requests; print(requests.get('http://127.0.0.1:8265{path}').status_code)"
        return int(self.run(f'.dctppdc/venv/bin/python -c "{ask}"', self.head).ends())

    def close(self):
        for host in (self.laptop, *self.nodes):
            host.power_off()
        self.switch.close()
