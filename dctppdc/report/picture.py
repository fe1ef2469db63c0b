"""The trade-off as a PNG."""

import warnings
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image, ImageColor

from dctppdc.config.settings import label
from dctppdc.report.axes import Axis
from dctppdc.report.chart import GRID, INK, MAIN_COSTS, MUTED, STAR, Chart

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # names are text, dollar signs and all
    "text.usetex": False,
    "font.size": 10,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": GRID,
    "axes.facecolor": "white",
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
}
_MARKS: dict[str, dict[str, Any]] = {
    "complete": {"marker": "o", "ms": 4.5, "mew": 0, "alpha": 0.4},
    "stopped": {"marker": "x", "ms": 4, "mew": 0.9, "alpha": 0.45},
    "front": {"marker": "o", "ms": 6.5, "mew": 0.9, "mec": INK, "zorder": 3},
    "recommended": {"marker": "*", "ms": 18, "mew": 1, "mec": INK, "mfc": STAR, "zorder": 4},
}
_LEGEND = {"front": "on the front", "stopped": "stopped early", "recommended": "recommended"}
_INCHES, _DPI = (12, 5.6), 140
_LEFT, _WARNING_HEIGHT = 0.07, 0.04  # as shares of the figure
_WARNING_COLOUR = "#b42318"
# This many characters fit in each place.
_TITLE_LENGTH, _LINE_LENGTH, _LEGEND_LENGTH, _NAME_LENGTH, _LABEL_LENGTH = 85, 150, 165, 30, 40
_KEY_LENGTH = 6  # the room that a legend entry's marker takes, in characters
_WRAPPED_COLUMNS = 5


def draw(chart: Chart, path: Path) -> None:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # a name in another script
        # Margins are fixed, as an automatic layout draws everything twice.
        figure = Figure(_INCHES, dpi=_DPI, facecolor="white")
        top = 0.85 - _WARNING_HEIGHT * len(chart.warnings)
        margins = {"left": _LEFT, "right": 0.975, "top": top, "bottom": 0.18, "wspace": 0.12}
        panels = figure.subplots(1, len(MAIN_COSTS), gridspec_kw=margins)
        for panel, cost in zip(panels, chart.costs, strict=False):
            _panel(panel, chart, cost)
        panels[0].set_ylabel(chart.score.title)
        figure.text(_LEFT, 0.935, _short(chart.title, _TITLE_LENGTH), size=15, weight="bold")
        figure.text(_LEFT, 0.885, _short(chart.subtitle, _LINE_LENGTH), color=MUTED)
        for line, warning in enumerate(chart.warnings):
            figure.text(
                _LEFT,
                0.84 - _WARNING_HEIGHT * line,
                _short(warning, _LINE_LENGTH),
                color=_WARNING_COLOUR,
            )
        _legend(figure, chart)
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
    pixels = Image.frombuffer("RGBA", canvas.get_width_height(), bytes(canvas.buffer_rgba()))
    pixels.convert("RGB").save(path, compress_level=3)


def recognises(path: Path) -> bool:
    """Whether the file is a PNG with this figure's size and with its grid's and text's colours."""
    with Image.open(path, formats=["PNG"]) as image:
        if image.mode != "RGB" or image.size != tuple(round(side * _DPI) for side in _INCHES):
            return False
        colours = {colour for _, colour in image.getcolors(image.width * image.height) or []}
    return {ImageColor.getrgb(GRID), ImageColor.getrgb(INK)} <= colours


def _short(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def _panel(panel: Axes, chart: Chart, cost: Axis) -> None:
    for series in chart.series:
        panel.plot(*chart.places(chart.curve(series, cost), cost), color=series.colour, lw=1.7)
        for kind, style in _MARKS.items():
            trials = chart.drawable(getattr(series, kind), cost)
            panel.plot(*chart.places(trials, cost), ls="", color=series.colour, **style)
    if mark := chart.baseline_mark(cost):
        if mark.on_axis:
            panel.axhline(mark.at, color=MUTED, lw=1, ls=(0, (4, 3)), zorder=1.6)
        panel.annotate(
            mark.caption,
            (0.99 if mark.side == "right" else 0.01, mark.at),
            (0, 4),
            xycoords=("axes fraction", "data"),
            textcoords="offset points",
            ha=mark.side,
            size=8.5,
            color=MUTED,
        )
    if not any(series.complete for series in chart.series):
        panel.text(0.5, 0.5, "No trial is complete", ha="center", transform=panel.transAxes)
    panel.set_xticks(list(cost.ticks), list(cost.ticks.values()))
    panel.set_yticks(list(chart.score.ticks), list(chart.score.ticks.values()))
    panel.set(xlim=cost.limits, ylim=chart.score.limits, xlabel=cost.title, axisbelow=True)
    panel.tick_params(length=0)
    panel.grid(color=GRID)


def _legend(figure: Figure, chart: Chart) -> None:
    entries = [
        (Line2D([], [], color=series.colour, lw=2.5), _short(series.name, _NAME_LENGTH))
        for series in chart.series
    ]
    for kind, name in _LEGEND.items():
        if trials := [trial for series in chart.series for trial in getattr(series, kind)]:
            if kind == "recommended" and len(trials) == 1:
                name += f": {_short(label(trials[0].settings), _LABEL_LENGTH)}"
            style: dict[str, Any] = {"color": MUTED, "mfc": "white", **_MARKS[kind], "alpha": 1}
            style["ms"] = min(style["ms"], 12)
            entries.append((Line2D([], [], ls="", **style), name))
    if entries:
        length = sum(len(name) + _KEY_LENGTH for _, name in entries)
        # Names are passed apart from their lines, or one that starts with "_" would be dropped.
        figure.legend(
            *zip(*entries, strict=True),
            loc="center",
            bbox_to_anchor=(0.52, 0.045),
            ncols=len(entries) if length < _LEGEND_LENGTH else _WRAPPED_COLUMNS,
            frameon=False,
            fontsize=9,
            columnspacing=1.3,
            handlelength=1.4,
            handletextpad=0.5,
        )
