"""aeon's MiniRocket on each .npz file in the current folder. It needs nothing of dctppdc's."""

import json
from pathlib import Path

import numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier

for file in Path().glob("*.npz"):
    x, y, x_test, y_test, seed = np.load(file).values()
    model = MiniRocketClassifier(random_state=int(seed)).fit(x, y)
    ridge = model.pipeline_[-1]
    # The least that it could store as float32: a bias for each feature, and the linear model.
    constants = ridge.coef_.shape[-1] + ridge.coef_.size + ridge.intercept_.size
    file.with_suffix(".json").write_text(json.dumps([model.score(x_test, y_test), 4 * constants]))
