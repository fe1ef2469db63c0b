"""The page's charts, as the JSON that plotly.js takes. Plotly's Python side is slow to import."""

import html
from collections.abc import Sequence
from typing import Any

from dctppdc.config.metrics import METRICS, show
from dctppdc.config.settings import label
from dctppdc.report.axes import Axis
from dctppdc.report.chart import COLOURS, GRID, INK, MUTED, STAR, Chart, Series
from dctppdc.results.record import Trial

Plot = dict[str, Any]
_MARKS: dict[str, dict[str, Any]] = {
    "complete": {"size": 7, "opacity": 0.45},
    "stopped": {"size": 6, "opacity": 0.55, "symbol": "x-thin"},
    "front": {"size": 9, "line": {"color": INK, "width": 1.2}},
    "recommended": {
        "size": 19,
        "symbol": "star",
        "color": STAR,
        "line": {"color": INK, "width": 1.2},
    },
}
_HOVERED = ("total_seconds", "features", "compression_ratio", "bytes_per_sample")
_ROUND_TICKS = 12  # at most
_ROUNDS = {
    "width": "Units kept",
    "reconstruction_mse": "Reconstruction MSE",
    "perceptual_loss": "Perceptual loss",
}


def tradeoff(chart: Chart, cost: Axis) -> Plot:
    """Points carry only a key into `hovers`, so that each trial's text is in the page once."""
    traces: list[dict[str, Any]] = []
    for index, series in enumerate(chart.series):
        x, y = chart.places(chart.curve(series, cost), cost)
        line = {"color": series.colour, "width": 2}
        group = {"name": _text(series.name), "legendgroup": str(index)}
        traces.append({"x": x, "y": y, "mode": "lines", "line": line, "hoverinfo": "skip", **group})
    for kind, style in _MARKS.items():  # by kind first, so that the front lies on top
        for index, series in enumerate(chart.series):
            if trials := chart.drawable(getattr(series, kind), cost):
                x, y = chart.places(trials, cost)
                outline = {"color": series.colour, "width": 1.2 if kind == "stopped" else 0}
                traces.append(
                    {
                        **{"x": x, "y": y, "mode": "markers", "hoverinfo": "text", "meta": kind},
                        **{"legendgroup": str(index), "showlegend": False},
                        "marker": {"color": series.colour, "line": outline, **style},
                        "keys": [f"{index}/{trial.trial}" for trial in trials],
                    }
                )
    layout = _layout(_axis(cost), _axis(chart.score))
    if mark := chart.baseline_mark(cost):
        where = {"xref": "paper", "x": int(mark.side == "right"), "y": mark.at}
        style = {"xanchor": mark.side, "yanchor": "bottom", "font": {"color": MUTED, "size": 11}}
        layout["annotations"] = [{"text": mark.caption, "showarrow": False, **where, **style}]
        if mark.on_axis:
            line = {"color": MUTED, "width": 1, "dash": "dash"}
            ends = {"xref": "paper", "x0": 0, "x1": 1, "y0": mark.at, "y1": mark.at}
            layout["shapes"] = [{"type": "line", "line": line, "layer": "below", **ends}]
    return {"data": traces, "layout": layout}


def hovers(chart: Chart) -> dict[str, str]:
    return {
        f"{index}/{trial.trial}": _hover(trial, series, chart)
        for index, series in enumerate(chart.series)
        for trial in (*series.complete, *series.stopped)
    }


def rounds(trials: Sequence[Trial]) -> list[Plot]:
    """PPDC's width and errors, round by round."""
    plots = []
    for name, title in _ROUNDS.items():
        traces = [
            {
                "x": list(range(1, len(trial.rounds) + 1)),
                "y": [each.get(name) for each in trial.rounds],
                "name": _text(f"{trial.trial}: {label(trial.settings)}"),
                "mode": "lines+markers",
                "line": {"color": colour, "width": 1.6},
                "hoverlabel": {"namelength": -1},
            }
            for trial, colour in zip(trials, COLOURS[1:], strict=False)
        ]
        longest = max(len(trial.rounds) for trial in trials)
        x = {"title": {"text": "Round"}, "dtick": 1 + longest // _ROUND_TICKS}
        y = {
            "title": {"text": title},
            "type": "log",
            "minorloglabels": "complete",
            "tickformat": "~g",
        }
        plots.append({"data": traces, "layout": _layout(x, y) | {"showlegend": False}})
    return plots


def setting(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _text(text: str) -> str:
    """plotly.js reads tags and entities in every label."""
    return html.escape(text, quote=False)


def _hover(trial: Trial, series: Series, chart: Chart) -> str:
    state = ", stopped early" if trial.status == "stopped" else ""
    shown = {chart.score.metric, *_HOVERED, *(cost.metric for cost in chart.costs)}
    metrics = [name for name in METRICS if name in shown and name in trial.metrics]
    lines = [
        *(f"{name}: {show(name, trial.metrics[name])}" for name in metrics),
        " ",
        *(f"{name}: {setting(value)}" for name, value in trial.settings.items()),
    ]
    title = _text(f"{series.name}, trial {trial.trial}{state}")
    return "<br>".join([f"<b>{title}</b>", *map(_text, lines)])


def _axis(axis: Axis) -> dict[str, Any]:
    return {
        "title": {"text": axis.title},
        "range": axis.limits,
        "tickvals": list(axis.ticks),
        "ticktext": list(axis.ticks.values()),
    }


def _layout(x: dict[str, Any], y: dict[str, Any]) -> dict[str, Any]:
    common = {"gridcolor": GRID, "zeroline": False, "tickfont": {"color": MUTED}}
    return {
        "xaxis": x | common,
        "yaxis": y | common | {"automargin": True},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "margin": {"l": 60, "r": 8, "t": 30, "b": 48},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "showlegend": True,
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "white", "align": "left", "font": {"color": INK}},
    }
