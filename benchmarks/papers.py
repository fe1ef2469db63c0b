"""python -m benchmarks.papers: measure and redraw the tables and pictures of docs/results.md."""

import shutil

import pandas as pd
from matplotlib.figure import Figure

from benchmarks.common import (
    DOCS,
    LAUNCH,
    ROOT,
    Row,
    hardware,
    markdown,
    publish,
    scratch,
    span,
    timed,
)
from benchmarks.paper_runs import collect

PAPER = {
    "mnist": {"dct": "over 2x, -1 point", "dct_end": "near chance", "pca": "just above chance"},
    "cifar": {"dct": "10x, -10.92 points", "dct_end": "near chance", "pca": "below chance"},
    "cnn": {"raw": "98%", "dct": "10x, 92%"},
}
PAPER_SARS = {
    10: "5 values",
    15: "MSE 0.101, perceptual 0.0038",
    20: "6 values, MSE 0.117, perceptual 0.006",
    30: "perceptual 0.0040",
}


def spread(values: pd.Series, digits: int = 2, times: float = 1) -> str:
    return f"{times * values.mean():.{digits}f} ± {times * values.std():.{digits}f}"


def _name(source: str) -> str:
    names = {"mnist": "MNIST", "cifar10": "CIFAR-10", "cifar10-jpeg": "CIFAR-10 (JPEG copy)"}
    return names[source]


def _truncation(runs: pd.DataFrame, paper: dict[str, str]) -> list[Row]:
    groups = runs.groupby(
        ["preprocessing", "truncation", "learning_rate"], sort=False, dropna=False
    )
    rows, ((_, _, usual), raw) = [], next(iter(groups))
    for (method, side, rate), group in groups:
        points = 100 * (group.test_accuracy.mean() - raw.test_accuracy.mean())
        name = method if method == "raw" else f"{method} D={side:.0f}"
        rows.append(
            {
                _name(raw.source.iloc[0]): name if rate == usual else f"{name}, rate {rate}",
                "features": span(group.features),
                "test accuracy, %": spread(group.test_accuracy, times=100),
                "total seconds": spread(group.total_seconds),
                "points against raw": f"{points:+.2f}",
                "speed-up": f"{raw.total_seconds.mean() / group.total_seconds.mean():.1f}x",
                "paper": paper.get(method, ""),
            }
        )
    return rows


def _code(group: pd.DataFrame) -> Row:
    return {
        "features": span(group.features),
        "test accuracy, %": spread(group.test_accuracy, times=100),
        "reconstruction MSE": spread(group.reconstruction_mse, 4),
        "perceptual loss": spread(group.perceptual_loss, 4),
        "preprocess seconds": spread(group.preprocess_seconds),
    }


def _exact_width(width: float, runs: pd.DataFrame) -> Row:
    pca = runs[runs.preprocessing == "pca"]
    columns = {"PCA": pca.test_accuracy, "LDA": pca.lda_test_accuracy.astype(float)}
    columns |= {f"PPDC, `{term}`": each.test_accuracy for term, each in runs.groupby("perceptual")}
    return {"values": f"{width:.0f}"} | {
        name: spread(values, times=100) if values.notna().all() else ""
        for name, values in columns.items()
    }


def tables(runs: pd.DataFrame) -> dict[str, str]:
    of = dict(list(runs.groupby("study")))
    fast, raw = of["sars fast"], of["sars raw"]
    rows = {name: _truncation(of[name], paper) for name, paper in PAPER.items()}
    rows["sars"] = [
        {"recipe": f"paper, {epochs:.0f} epochs"}
        | _code(group)
        | {"paper": PAPER_SARS.get(epochs, "")}
        for epochs, group in of["sars paper"].groupby("ppdc_epochs")
    ] + [
        {"recipe": "fast, 10 epochs, 10 seeds"} | _code(fast),
        {
            "recipe": "the worst of those seeds",
            "features": span(fast.features.nlargest(1)),
            "test accuracy, %": f"{100 * fast.test_accuracy.min():.2f}",
            "reconstruction MSE": f"{fast.reconstruction_mse.max():.4f}",
            "perceptual loss": f"{fast.perceptual_loss.max():.4f}",
            "preprocess seconds": f"{fast.preprocess_seconds.max():.2f}",
        },
        {
            "recipe": "no compression",
            "features": 23,
            "test accuracy, %": spread(raw.test_accuracy, times=100),
        },
    ]
    rows["thresholds"] = [
        {"threshold": threshold} | _code(group)
        for threshold, group in of["tiny"].groupby("cosine_threshold")
    ]
    rows["code_widths"] = [_exact_width(*each) for each in of["widths"].groupby("code_width")]
    rows["terms"] = [
        {"perceptual": term} | _code(group)
        for term, group in of["terms"].groupby("perceptual", sort=False)
    ]
    rows["pixels"] = [
        {"ppdc on pixels": _name(group.source.iloc[0])} | _code(group)
        for group in (of["mnist pixels"], of["cifar pixels"])
    ]
    rows["bits"] = [
        {
            "preprocessing": f"{method} D=8, 4 bits",
            "bytes per image": span(group.bytes_per_sample),
            "test accuracy, %": spread(group.test_accuracy, times=100),
        }
        for method, group in of["bits"].groupby("preprocessing")
    ]
    return {name: markdown(table) for name, table in rows.items()} | {"hardware": hardware() + "."}


def draw_truncation(runs: pd.DataFrame) -> Figure:
    figure = Figure((10, 6.5), layout="constrained")
    for column, study in zip(figure.subplots(2, 2).T, ("mnist", "cifar"), strict=True):
        own = runs[runs.study == study]
        own = own[own.learning_rate == own.learning_rate.iloc[0]]
        column[0].set_title(_name(own.source.iloc[0]))
        for panel, metric in zip(column, ("test_accuracy", "total_seconds"), strict=True):
            for method, group in own.groupby("preprocessing", sort=False):
                found = group.groupby("features")[metric].agg(["mean", "std"])
                panel.errorbar(found.index, found["mean"], found["std"], marker="o", label=method)
            panel.set(xscale="log", xlabel="features", ylabel=metric.replace("_", " "))
            widths = sorted(set(own.features))
            panel.set_xticks(widths, [f"{width:.0f}" for width in widths])
            panel.minorticks_off()
            panel.grid(alpha=0.3)
    figure.axes[0].legend()
    return figure


def draw_rounds(runs: pd.DataFrame) -> Figure:
    figure = Figure((11, 3.6), layout="constrained")
    sars = runs[runs.study.isin(["sars paper", "sars fast"])]
    names = ("reconstruction_mse", "width", "perceptual_loss")
    for panel, name in zip(figure.subplots(1, 3), names, strict=True):
        for (recipe, epochs), group in sars.groupby(["ppdc_recipe", "ppdc_epochs"]):
            curves = pd.DataFrame([[each[name] for each in rounds] for rounds in group.rounds])
            style = {"color": "black", "marker": "o"} if recipe == "fast" else {}
            (line,) = panel.plot(
                curves.columns + 1, curves.mean(), label=f"{recipe}, {epochs:.0f} epochs", **style
            )
            panel.fill_between(
                curves.columns + 1, curves.min(), curves.max(), color=line.get_color(), alpha=0.1
            )
        panel.set(
            xlabel="round",
            ylabel=name.replace("_", " "),
            yscale="linear" if name == "width" else "log",
        )
        panel.set_xticks(range(1, 16, 2))
        panel.grid(alpha=0.3)
    figure.axes[1].legend(fontsize="small")
    return figure


def write(runs: pd.DataFrame) -> None:
    for name, table in tables(runs).items():
        publish(name, table)
    draw_truncation(runs).savefig(DOCS / "truncation.png", dpi=100)
    draw_rounds(runs).savefig(DOCS / "rounds.png", dpi=100)


if __name__ == "__main__":
    write(collect())
    with scratch() as folder:
        timed([*LAUNCH, ROOT / "sweeps/mnist_dct.yaml"], folder)
        shutil.copy(folder / "results/mnist_dct/tradeoff.png", DOCS)
