"""One trial as a competent user would write it: SciPy, scikit-learn and autograd."""

import math
import time

import numpy as np
import scipy.fft
import torch
from sklearn.decomposition import PCA
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

SPLITS = ("train", "validation", "test")


def features(data, config):
    images = data["train"].ndim > 2
    parts = [data[name] / np.float32(255) if images else data[name] for name in SPLITS]
    if not images:
        mean, deviation = parts[0].mean(0), parts[0].std(0) + 1e-8
        parts = [(x - mean) / deviation for x in parts]
    side = config.get("truncation")
    if config["preprocessing"] in ("dct", "dct_end"):
        kept = np.s_[:side] if config["preprocessing"] == "dct" else np.s_[-side:]
        axes, corner = ((2, 3), (..., kept, kept)) if images else ((1,), (..., kept))
        parts = [scipy.fft.dctn(x, axes=axes, norm="ortho")[corner] for x in parts]
    parts = [x.reshape(len(x), -1) for x in parts]
    if config["preprocessing"] == "pca":
        count = config.get("code_width") or (data["train"].shape[1] * side**2 if images else side)
        pca = PCA(count, random_state=0)
        parts = [pca.fit_transform(parts[0]), *map(pca.transform, parts[1:])]
    mean = parts[0].mean(0)
    parts = [x - mean for x in parts]
    scale = 1 / parts[0].std()
    return [torch.from_numpy(x).mul_(float(scale)) for x in parts]


def train(x, y, config, loader):
    width = config["hidden_width"]
    model = nn.Sequential(
        nn.Linear(x.shape[1], width),
        nn.ReLU(),
        nn.Dropout(config["dropout"]),
        nn.Linear(width, int(y.max()) + 1),
    )
    return fit(model, x, y, config, loader)


def fit(model, x, y, config, loader):
    """With a DataLoader and default Adam, or with sliced tensors and fused Adam."""
    batch = config["batch_size"]
    optimizer = torch.optim.Adam(
        model.parameters(), config["learning_rate"], fused=not loader or None
    )
    steps = config["epochs"] * math.ceil(len(x) / batch)
    decay = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - step / steps)
    for _ in range(config["epochs"]):
        if loader:
            batches = DataLoader(TensorDataset(x, y), batch, shuffle=True)
        else:
            batches = ((x[rows], y[rows]) for rows in torch.randperm(len(x)).split(batch))
        for inputs, labels in batches:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(inputs), labels).backward()
            optimizer.step()
            decay.step()
    return model.eval()


def trial(data, config, loader):
    torch.manual_seed(0)
    start = time.perf_counter()
    x, *held_out = features(data, config)
    model = train(x, torch.tensor(data["train_y"]), config, loader)
    seconds = time.perf_counter() - start
    with torch.no_grad():
        accuracy, test_accuracy = (
            float(np.mean(model(rows).argmax(1).numpy() == data[f"{name}_y"]))
            for rows, name in zip(held_out, SPLITS[1:], strict=True)
        )
    return {
        "accuracy": accuracy,
        "test_accuracy": test_accuracy,
        "total_seconds": seconds,
        "compression_ratio": data["train"][0].size / x.shape[1],
    }
