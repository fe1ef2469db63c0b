"""The trade-off as a PNG."""

import warnings
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from dctppdc.report.chart import MAIN_COSTS, Chart, Panel
from dctppdc.report.style import GRID, INK, MARKS, MUTED

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # names are text, dollar signs and all
    "text.usetex": False,
    "font.size": 10,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": GRID,
    "axes.linewidth": 1.1,
    "axes.facecolor": "white",
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
}
_MARKERS = {"circle": "o", "star": "*"}
_POINTS_PER_PIXEL, _LARGEST_KEY = 0.75, 12
_INCHES, _DPI = (12, 5.6), 140
_LEFT, _RIGHT, _LINE_HEIGHT = 0.07, 0.975, 0.04  # as shares of the figure
_WARNING_COLOUR = "#b42318"
# This many characters fit in each place.
_TITLE_LENGTH, _LINE_LENGTH, _LEGEND_LENGTH, _NAME_LENGTH = 55, 150, 165, 55
_KEY_LENGTH = 6  # the room that a legend entry's marker takes, in characters
_WRAPPED_COLUMNS = 6


def draw(chart: Chart, path: Path) -> None:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # a name in another script
        # Margins are fixed, as an automatic layout draws everything twice.
        figure = Figure(_INCHES, dpi=_DPI, facecolor="white")
        lines = dict.fromkeys(chart.warnings, _WARNING_COLOUR) | dict.fromkeys(chart.verdicts, INK)
        top = 0.85 - _LINE_HEIGHT * len(lines)
        margins = {"left": _LEFT, "right": _RIGHT, "top": top, "bottom": 0.18, "wspace": 0.12}
        panels = figure.subplots(1, len(MAIN_COSTS), gridspec_kw=margins)
        for axes, panel in zip(panels, chart.panels.values(), strict=False):
            _panel(axes, panel, chart)
        panels[1].set_ylabel("")
        figure.text(_LEFT, 0.935, _short(chart.title, _TITLE_LENGTH), size=15, weight="bold")
        figure.text(_LEFT, 0.885, _short(chart.subtitle, _LINE_LENGTH), color=MUTED)
        figure.text(_RIGHT, 0.935, chart.left_out, color=MUTED, size=9, ha="right")
        for at, (line, colour) in enumerate(lines.items()):
            figure.text(_LEFT, 0.84 - _LINE_HEIGHT * at, _short(line, _LINE_LENGTH), color=colour)
        if chart.legend:
            _legend(figure, chart)
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
    pixels = Image.frombuffer("RGBA", canvas.get_width_height(), bytes(canvas.buffer_rgba()))
    pixels.convert("RGB").save(path, compress_level=3)


def _short(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def _style(mark: str, colour: str) -> dict[str, Any]:
    drawn = MARKS[mark]
    size, outline = drawn.size * _POINTS_PER_PIXEL, drawn.outline * _POINTS_PER_PIXEL
    if drawn.shape == "line":
        return {"color": colour, "lw": size, "ls": drawn.dash}
    marker = {"marker": _MARKERS[drawn.shape], "ms": size, "mew": outline, "mec": INK}
    return {"color": colour, "ls": "", "alpha": drawn.opacity, **marker}


def _panel(axes: Axes, panel: Panel, chart: Chart) -> None:
    x, y = panel.band.x, panel.band.y
    for layer in panel.layers:
        axes.plot(layer.x, layer.y, **_style(layer.mark, layer.colour))
    for rule in chart.rules:
        axes.axhline(y.place(rule.score), zorder=1.6, **_style(rule.mark, MUTED))
    if not panel.layers:
        axes.text(0.5, 0.5, "No trial is complete", ha="center", transform=axes.transAxes)
    axes.set_xticks(list(x.ticks), list(x.ticks.values()))
    axes.set_yticks(list(y.ticks), list(y.ticks.values()))
    axes.set(xlim=x.limits, ylim=y.limits, xlabel=x.title, ylabel=y.title, axisbelow=True)
    axes.tick_params(length=0)
    axes.grid(color=GRID)


def _legend(figure: Figure, chart: Chart) -> None:
    handles = [Line2D([], [], **_style(key.mark, key.colour)) for key in chart.legend]
    for handle in handles:
        handle.set_markersize(min(handle.get_markersize(), _LARGEST_KEY))
    names = [_short(key.text, _NAME_LENGTH) for key in chart.legend]
    length = sum(len(name) + _KEY_LENGTH for name in names)
    # Names are passed apart from their lines, or one that starts with "_" would be dropped.
    figure.legend(
        handles,
        names,
        loc="center",
        bbox_to_anchor=(0.52, 0.045),
        ncols=len(names) if length < _LEGEND_LENGTH else _WRAPPED_COLUMNS,
        frameon=False,
        fontsize=9,
        columnspacing=1.3,
        handlelength=1.7,
        handletextpad=0.5,
    )
