"""The floor for a sweep's time: python -m benchmarks.pool DATA.npz GRID.json

A bare pool of forked processes calls dctppdc's own trial, longest first. There is no search, Ray,
MLflow, reference model or report.
"""

import json
import multiprocessing
import sys
from pathlib import Path

import numpy as np

from dctppdc.core.stages import Stages, stage_cache
from dctppdc.core.trial import run_trial
from dctppdc.data.dataset import SPLITS, Dataset, Split
from dctppdc.search import cost


def _accuracy(settings):
    return run_trial(settings, data, 0, Stages(cache)).metrics["accuracy"]


if __name__ == "__main__":
    arrays, grid = np.load(sys.argv[1]), json.loads(Path(sys.argv[2]).read_text())
    splits = [Split(arrays[name], arrays[f"{name}_y"]) for name in SPLITS]
    kind = "image" if splits[0].x.ndim > 2 else "table"
    data, cache = Dataset(*splits, int(splits[0].y.max()) + 1, kind), stage_cache(1 << 30)
    grid.sort(key=lambda settings: -cost.seconds(settings, data.profile))
    with multiprocessing.get_context("fork").Pool() as pool:
        Path("accuracies.json").write_text(json.dumps(pool.map(_accuracy, grid, chunksize=1)))
