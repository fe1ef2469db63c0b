"""The page's charts, as the JSON that plotly.js takes. Plotly's Python side is slow to import."""

import html
from collections.abc import Sequence
from typing import Any

from dctppdc.config.settings import label
from dctppdc.report.axes import Axis
from dctppdc.report.chart import Chart, Layer, Panel, View
from dctppdc.report.style import COLOURS, GRID, INK, MARKS, MUTED
from dctppdc.report.trials import key
from dctppdc.results.record import Trial

Plot = dict[str, Any]
_DASHES = {"solid": "solid", "dashed": "dash", "dotted": "dot"}
_PICKED = {"symbol": "circle-open", "size": 26, "color": MUTED, "line": {"width": 2.5}}
_ROUND_TICKS = 12  # at most
_ROUNDS = {
    "width": "Units kept",
    "reconstruction_mse": "Reconstruction MSE",
    "perceptual_loss": "Perceptual loss",
}


def tradeoff(panel: Panel, chart: Chart) -> Plot:
    """The last trace is the ring around the picked trial. `views` are changes of the layout."""
    ring = {"x": [], "y": [], "mode": "markers", "marker": _PICKED, "hoverinfo": "skip"}
    layout = _layout(_axis(panel.band.x), _axis(panel.band.y))
    across = {"type": "line", "layer": "below", "xref": "paper", "x0": 0, "x1": 1}
    layout["shapes"] = [
        across
        | dict.fromkeys(("y0", "y1"), panel.band.y.place(rule.score))
        | _line(rule.mark, MUTED)
        for rule in chart.rules
    ]
    return {
        "data": [*(_trace(layer, chart) for layer in panel.layers), ring],
        "layout": layout,
        "views": {"band": _view(panel.band), "whole": _view(panel.whole)},
    }


def _trace(layer: Layer, chart: Chart) -> dict[str, Any]:
    """Points carry only their trial's key, so that each trial's text is in the page once."""
    mark = MARKS[layer.mark]
    trace = {"x": layer.x, "y": layer.y, "meta": layer.mark, "series": layer.series.name}
    if mark.shape == "line":
        return trace | {"mode": "lines", "hoverinfo": "skip"} | _line(layer.mark, layer.colour)
    marker: dict[str, Any] = {"symbol": mark.shape, "size": mark.size, "opacity": mark.opacity}
    marker |= {"color": layer.colour, "line": {"color": INK, "width": mark.outline}}
    keys = [key(chart, layer.series.sweep, trial) for trial in layer.trials]
    return trace | {"mode": "markers", "marker": marker, "hoverinfo": "text", "keys": keys}


def _line(mark: str, colour: str) -> dict[str, Any]:
    return {"line": {"color": colour, "width": MARKS[mark].size, "dash": _DASHES[MARKS[mark].dash]}}


def _view(view: View) -> dict[str, Any]:
    axes = {"xaxis": _axis(view.x), "yaxis": _axis(view.y)}
    return {f"{name}.{part}": value for name, axis in axes.items() for part, value in axis.items()}


def rounds(trials: Sequence[Trial]) -> list[Plot]:
    """PPDC's width and errors, round by round."""
    plots = []
    for name, title in _ROUNDS.items():
        traces = [
            {
                "x": list(range(1, len(trial.rounds) + 1)),
                "y": [each.get(name) for each in trial.rounds],
                "name": html.escape(f"{trial.trial}: {label(trial.settings)}", quote=False),
                "mode": "lines+markers",
                "line": {"color": colour, "width": 1.6},
                "hoverlabel": {"namelength": -1},
            }
            for trial, colour in zip(trials, COLOURS, strict=False)
        ]
        longest = max(len(trial.rounds) for trial in trials)
        x = {"title": {"text": "Round"}, "dtick": 1 + longest // _ROUND_TICKS}
        y = {
            "title": {"text": title},
            "type": "log",
            "minorloglabels": "complete",
            "nticks": 4,
            "tickformat": "~g",
        }
        plots.append({"data": traces, "layout": _layout(x, y)})
    return plots


def _axis(axis: Axis) -> dict[str, Any]:
    return {
        "title": {"text": axis.title},
        "range": axis.limits,
        "tickvals": list(axis.ticks),
        "ticktext": list(axis.ticks.values()),
    }


def _layout(x: dict[str, Any], y: dict[str, Any]) -> dict[str, Any]:
    """The backgrounds are clear, and page.css recolours the rest for dark mode."""
    common = {
        "gridcolor": GRID,
        "zeroline": False,
        "tickfont": {"color": MUTED},
        "automargin": True,
    }
    return {
        "xaxis": x | common,
        "yaxis": y | common,
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "margin": {"l": 56, "r": 8, "t": 24, "b": 48},
        "paper_bgcolor": "transparent",
        "plot_bgcolor": "transparent",
        "showlegend": False,
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "white", "align": "left", "font": {"color": INK}},
    }
