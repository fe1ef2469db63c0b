"""The commands' jobs in pandas and scikit-learn: python -m benchmarks.interface_peers JOB DATA

Each job imports only what it needs, and works in the current folder.
"""

import pickle
import sys
from pathlib import Path

import numpy as np

WIDTHS, UNITS, EPOCHS = [4, 8], [32, 128], 3
MODEL, CODES = Path("peer.pickle"), Path("peer.npy")


def read(path):
    """A table's frame or the images as flat rows, and the labels."""
    if path.suffix == ".npz":
        arrays = np.load(path)
        return flat(arrays["x"]), arrays["y"]
    import pandas as pd

    frame = pd.read_csv(path)
    return frame, frame.pop("label")


def flat(x):
    return x.reshape(len(x), -1) / np.float32(255) if x.ndim > 2 else x


def search(x, y):
    """The sweep's grid on one split, on all cores. It ends with a fitted pipeline."""
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.decomposition import PCA
    from sklearn.model_selection import GridSearchCV, ShuffleSplit
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    encode = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(sparse_output=False),
    )
    steps = [
        ("encode", encode if hasattr(x, "columns") else "passthrough"),
        ("pca", PCA(random_state=0)),
        ("mlp", MLPClassifier(batch_size=128, max_iter=EPOCHS, random_state=0)),
    ]
    grid = {"pca__n_components": WIDTHS, "mlp__hidden_layer_sizes": UNITS}
    split = ShuffleSplit(1, test_size=0.1, random_state=0)
    return GridSearchCV(Pipeline(steps), grid, cv=split, n_jobs=-1).fit(x, y).best_estimator_


def load():
    return pickle.loads(MODEL.read_bytes())


def sweep(path):
    MODEL.write_bytes(pickle.dumps(search(*read(path))))


def predict(path):
    import pandas as pd

    pd.Series(load().predict(read(path)[0]), name="prediction").to_csv("peer.csv", index=False)


def probabilities(path):
    import pandas as pd

    pd.DataFrame(load().predict_proba(read(path)[0])).to_csv("peer.csv", index=False)


def compress(path):
    np.save(CODES, load()[:2].transform(read(path)[0]).astype(np.float32))


def decompress(path):
    model = load()
    x = model["pca"].inverse_transform(np.load(CODES))
    if path.suffix == ".npz":
        np.save("peer_restored.npy", x.clip(0, 1) * 255)
        return
    import pandas as pd

    parts = [
        pd.DataFrame(step.inverse_transform(x[:, model["encode"].output_indices_[name]]))
        for name, step, _ in model["encode"].transformers_
    ]
    parts[0] = parts[0].astype(np.float32)
    pd.concat(parts, axis=1).to_csv("peer.csv", index=False)


if __name__ == "__main__":
    jobs = {
        job.__name__: job for job in (read, sweep, predict, probabilities, compress, decompress)
    }
    jobs[sys.argv[1]](Path(sys.argv[2]))
