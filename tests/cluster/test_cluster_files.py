"""The shipped cluster files, and what `submit` says of files that it cannot use."""

import os
import re
import shutil
import subprocess
import sys
from importlib.machinery import PathFinder
from importlib.metadata import version

import pytest
import yaml
from cluster_lab import CHECKOUT, RELEASED, leave_released_files
from packaging.version import Version
from ray.autoscaler._private.util import prepare_config, validate_config

# Runs a module, and ends with status 99 before it looks up a name, connects or starts ssh.
GUARDED = """
import os, runpy, sys
def guard(event, args):
    if event in ("socket.connect", "socket.gethostbyname", "socket.getaddrinfo") or (
        event == "subprocess.Popen" and args[1][0] in ("ssh", "rsync")
    ):
        print(event, args, flush=True)
        os._exit(99)
sys.addaudithook(guard)
runpy.run_module(sys.argv.pop(1), run_name="__main__")
"""


def guarded(home, *command):
    environment = os.environ | dict.fromkeys(("HOME", "TMPDIR", "DCTPPDC_CACHE"), str(home))
    command = [sys.executable, "-c", GUARDED, *map(str, command)]
    return subprocess.run(command, cwd=CHECKOUT, env=environment, capture_output=True, text=True)


@pytest.mark.skipif(Version(version("ray")) < Version("2.61"), reason="`ray up` has no auth_mode")
@pytest.mark.parametrize("name", ["cluster.yaml", "cluster-aws.yaml", RELEASED / "cluster.yaml"])
def test_a_cluster_file_fits_rays_schema_and_the_checkout(name):
    text = (CHECKOUT / name).read_text()
    config = prepare_config(yaml.safe_load(text))
    validate_config(config)
    assert config["auth_mode"] == "token"
    assert all((CHECKOUT / path).exists() for path in config["file_mounts"].values())
    for kind in ("head", "worker"):  # with Ray's defaults merged in
        (command,) = config[f"{kind}_setup_commands"]
        assert "dctppdc/cluster/install.py" in command
    named = re.findall(r"~/\.dctppdc/project/([\w./]+)", text)
    named += [module.replace(".", "/") + ".py" for module in re.findall(r" -m (\S+)", text)]
    assert "dctppdc/cluster/node.sh" in named
    assert not [path for path in named if not (CHECKOUT / path).exists()]


def test_no_file_that_an_earlier_release_left_on_a_node_hides_a_module(tmp_path):
    leave_released_files(tmp_path)
    shutil.copytree(CHECKOUT / "dctppdc", tmp_path / "dctppdc", dirs_exist_ok=True)
    for file in CHECKOUT.glob("dctppdc/**/*.py"):
        synced = tmp_path / file.relative_to(CHECKOUT)
        module = synced.parent if synced.name == "__init__.py" else synced
        assert PathFinder.find_spec(module.stem, [str(module.parent)]).origin == str(synced)


def test_the_aws_file_has_spot_workers_that_scale_to_none():
    text = (CHECKOUT / "cluster-aws.yaml").read_text()
    head, spot = yaml.safe_load(text)["available_node_types"].values()
    assert text.startswith("# NOT RUN")
    assert "InstanceMarketOptions" not in head["node_config"]
    assert spot["node_config"]["InstanceMarketOptions"] == {"MarketType": "spot"}
    assert spot["min_workers"] == 0 < spot["max_workers"]


def test_ray_up_with_the_unedited_file_touches_no_address(tmp_path):
    done = guarded(tmp_path, "ray.scripts.scripts", "up", "--yes", "cluster.yaml")
    assert done.returncode == 1, done.stdout
    assert "<key file>" in done.stderr


@pytest.mark.parametrize(
    ("cluster", "message"),
    [
        ("cluster.yaml", "fill in the addresses"),
        ("absent.yaml", "cannot read the cluster file"),
        ("sweeps/mnist_dct.yaml", "is not a file for `ray up`"),
    ],
)
def test_submit_refuses_a_file_that_names_no_cluster(tmp_path, cluster, message):
    (tmp_path / "spec.yaml").write_text("data: digits")
    done = guarded(tmp_path, "dctppdc", "submit", cluster, tmp_path / "spec.yaml")
    assert done.returncode == 2, done.stdout
    assert message in done.stderr and "Traceback" not in done.stderr
