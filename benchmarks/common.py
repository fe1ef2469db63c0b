import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from dctppdc import data
from dctppdc.config.declarations import Profile, Settings
from dctppdc.config.settings import with_defaults
from dctppdc.tune.engine import WORKER_ENVIRONMENT

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
LAUNCH = [sys.executable, str(ROOT / "launch.py")]
KEPT = ROOT / "results" / "benchmarks"  # sweeps that take long, and are reused
Row = dict[str, Any]


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    versions = ", ".join(f"{each} {version(each)}" for each in ("torch", "ray", "optuna", "mlflow"))
    return f"{name[1] if name else platform.processor()}, {os.cpu_count()} cores; {versions}"


def markdown(rows: list[Row]) -> str:
    names = list(dict.fromkeys(name for row in rows for name in row))
    lines = [names, ["---"] * len(names), *([row.get(name, "") for name in names] for row in rows)]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def span(values: Collection[float], form: str = "{:.0f}") -> str:
    return " to ".join(dict.fromkeys(map(form.format, (min(values), max(values)))))


def publish(name: str, text: str) -> None:
    """Put `text` between the manual's marks `<!-- name -->` and `<!-- end -->`."""
    start = f"<!-- {name} -->\n"
    (page,) = (each for each in DOCS.glob("*.md") if start in each.read_text("utf-8"))
    before, _, rest = page.read_text("utf-8").partition(start)
    page.write_text(f"{before}{start}{text}\n{rest[rest.index('<!-- end -->') :]}", "utf-8")


def cifar() -> str:
    """The JPEG copy where that is what $DCTPPDC_DATA holds."""
    copy = Path(os.environ.get("DCTPPDC_DATA", ""), "cifar10-jpeg")
    return copy.name if copy.is_dir() else "cifar10"


def load(source: str, seed: int = 0) -> data.Dataset:
    return data.load(data.DataSpec(source=source), Path(), seed, folds=1).samples.dataset()


def settings(preprocessing: str, **changes: Any) -> Settings:
    """The papers' classifier settings, whatever the data."""
    given = {"epochs": 5, "batch_size": 128, "learning_rate": 0.003, "dropout": 0.2}
    given |= {"preprocessing": preprocessing, "scaling": "standard"} | changes
    return with_defaults(given, Profile("image", (1, 28, 28), 54_000, 10, 1, 54_000))


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def timed(command: list[Any], cwd: Path, **environment: str) -> float:
    start = time.perf_counter()
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=os.environ | environment, capture_output=True
    )
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr.decode()[-3000:]}")
    return time.perf_counter() - start


def as_worker(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call `function` in a new process with a worker's environment."""
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context
    from unittest import mock

    with (
        mock.patch.dict(os.environ, WORKER_ENVIRONMENT),
        ProcessPoolExecutor(1, get_context("spawn")) as pool,
    ):
        return pool.submit(function, *arguments).result()


def kept_sweep(spec: Path, name: str, *changes: str) -> Any:
    """The record of a sweep that is run once; later calls find it finished."""
    from dctppdc.results.record import Record

    KEPT.mkdir(parents=True, exist_ok=True)
    timed([*LAUNCH, spec, *(f"--set={each}" for each in (f"name={name}", *changes))], KEPT)
    return Record.open(KEPT / "results" / name)
