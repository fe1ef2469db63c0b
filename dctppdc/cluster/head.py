"""Reaching a cluster's head through one ssh connection: its shell, its files and Ray's job API.

Ray is imported inside functions, because it reads the cluster file's `auth_mode` at import.
"""

import os
import shlex
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ruamel.yaml import YAML, YAMLError

from dctppdc.errors import InputError, SweepError

if TYPE_CHECKING:
    from ray.job_submission import JobSubmissionClient

_DASHBOARD = "127.0.0.1:8265"
_SSH_OPTIONS = (
    "BatchMode=yes",
    "LogLevel=ERROR",
    "ConnectTimeout=10",
    # The rest are those of `ray up`.
    "StrictHostKeyChecking=no",
    "UserKnownHostsFile=/dev/null",
    "IdentitiesOnly=yes",
    "ExitOnForwardFailure=yes",
    "ServerAliveInterval=5",
    "ServerAliveCountMax=3",
)
_RSYNC_FILE_VANISHED = 24  # an exit status; the job renames files while they are fetched
_POLL_SECONDS = 0.05
_CARRY_ON = (
    "If the head is up, the sweep goes on there; if not, start it with `ray up`. Then run the same "
    "command again to carry on."
)


@dataclass(frozen=True)
class Head:
    """Paths on the head are relative to its home folder, and must need no quoting."""

    ssh: list[str]
    login: str
    jobs: "JobSubmissionClient"

    def run(self, command: str) -> None:
        _call([*self.ssh, self.login, command])

    def upload(self, folder: Path, to: str) -> None:
        self._rsync(f"{folder.absolute()}/", f"{self.login}:{to}/")

    def download(self, source: str, folder: Path) -> None:
        self._rsync(f"{self.login}:{source}", f"{folder.absolute()}/")

    def _rsync(self, source: str, target: str) -> None:
        # Links are not copied, so that none from the head can lead outside the target.
        _call(["rsync", "-rtz", "--exclude=.*", "--rsh", shlex.join(self.ssh), source, target])


def _call(command: list[str]) -> None:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode not in (0, _RSYNC_FILE_VANISHED):
        cause = done.stderr.strip().partition("\n")[0]
        raise SweepError(f"cannot exchange files with the head ({cause}). {_CARRY_ON}")


@contextmanager
def job_errors() -> Iterator[None]:
    """Wraps calls to `Head.jobs`, which raises a bare RuntimeError for any answer but success."""
    try:
        yield
    except (OSError, RuntimeError) as error:
        cause = "" if isinstance(error, OSError) else f" ({str(error).strip().splitlines()[-1]})"
        raise SweepError(f"Ray on the head stopped answering{cause}. {_CARRY_ON}") from None


def _login(path: Path) -> tuple[list[str], str]:
    """ssh's options and user@host, as `ray up` has them.

    Ray's own `rsync` and `exec` find a listed head in a file under /tmp, which a restart of the
    laptop removes, and they take over the terminal.
    """
    for name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"):  # would redirect the job client
        os.environ.pop(name, None)
    try:
        config = YAML(typ="safe").load(path.read_bytes())
        provider = config["provider"]
        os.environ["RAY_AUTH_MODE"] = config.get("auth_mode", "token")
        if provider["type"] == "local":
            auth, host = config["auth"], provider.get("external_head_ip") or provider["head_ip"]
        else:
            from ray.autoscaler import sdk

            with redirect_stdout(None):
                auth, host = sdk.bootstrap_config(config)["auth"], sdk.get_head_node_ip(str(path))
        login, key = f"{auth['ssh_user']}@{host}", auth.get("ssh_private_key") or ""
    except OSError as error:
        raise InputError(f"{path}: cannot read the cluster file: {error.strerror}.") from None
    except (YAMLError, KeyError, TypeError):
        raise InputError(f"{path} is not a file for `ray up`; start from cluster.yaml.") from None
    except Exception as error:  # Ray passes on those of its providers and of its own libraries
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path}: cannot find the cluster's head: {cause}") from None
    if "<" in login + key or login.startswith("-"):
        raise InputError(f"{path}: fill in the addresses, the user and the key at its top.")
    options = [f"-o{option}" for option in _SSH_OPTIONS]
    if key:
        options += ["-i", key]
    if proxy := auth.get("ssh_proxy_command"):
        options.append(f"-oProxyCommand={proxy}")
    return options, login


@contextmanager
def reach(path: Path) -> Iterator[Head]:
    """`path` is the file that `ray up` was given."""
    options, login = _login(path)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # $TMPDIR can be too long for a socket's path.
    with tempfile.TemporaryDirectory(prefix="dp", dir="/tmp") as scratch:
        control, log = Path(scratch, "ssh"), Path(scratch, "log")
        ssh = ["ssh", "-S", str(control), *options]
        # `cat` ends the connection when this process dies, however it does.
        tunnel = [*ssh, "-M", "-L", f"127.0.0.1:{port}:{_DASHBOARD}", login, "cat"]
        with (
            log.open("wb") as output,
            subprocess.Popen(
                tunnel, stdin=subprocess.PIPE, stdout=output, stderr=output, start_new_session=True
            ) as master,
        ):
            try:
                while not control.exists():
                    if master.poll() is not None:
                        raise InputError(
                            f"{path}: cannot reach the head: {log.read_text().strip()}"
                        )
                    time.sleep(_POLL_SECONDS)
                yield Head(ssh, login, _jobs(path, port))
            finally:
                master.terminate()


def _jobs(path: Path, port: int) -> "JobSubmissionClient":
    from ray.exceptions import AuthenticationError
    from ray.job_submission import JobSubmissionClient

    os.environ["no_proxy"] = f"127.0.0.1,{os.environ.get('no_proxy', os.getenv('NO_PROXY', ''))}"
    remedy = f"start it with `ray up {shlex.quote(str(path))}`."
    try:
        return JobSubmissionClient(f"http://127.0.0.1:{port}")
    except AuthenticationError:
        raise InputError(
            f"the head's Ray has another token than this machine; re{remedy}"
        ) from None
    except (OSError, RuntimeError):
        raise InputError(f"Ray does not run on the head; {remedy}") from None
