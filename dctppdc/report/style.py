"""The colours and marks of every chart: in the page, in the picture and in MLflow."""

from dataclasses import dataclass
from itertools import cycle
from typing import Literal

from dctppdc.config.preprocessings import PREPROCESSINGS

INK, MUTED, GRID, STAR = "#1c2430", "#667085", "#e8ebf0", "#f0e442"
# A grey for raw, Okabe and Ito's colours, which stay distinct under colour blindness, and five
# more. All can be seen on white and on black.
_PALETTE = (
    *("#7b8494", "#56b4e9", "#0072b2", "#cc79a7", "#a6761d", "#009e73", "#e69f00", "#d55e00"),
    *("#8e5bd0", "#17becf", "#9aa81c", "#e0457b"),
)
COLOURS = [_PALETTE[n] for n in (2, 7, 5, 3, 6, 1, 0)]  # for anything else, most distinct first


def colour_of(preprocessing: str) -> str:
    """A preprocessing has the same colour in every sweep. One that is no longer known is grey."""
    return dict(zip(PREPROCESSINGS, cycle(_PALETTE))).get(preprocessing, MUTED)


@dataclass(frozen=True)
class Mark:
    """How a kind of point or line is drawn. Sizes are in CSS pixels."""

    shape: Literal["line", "circle", "star"]
    size: float
    opacity: float = 1
    outline: float = 0
    dash: Literal["solid", "dashed", "dotted"] = "solid"


MARKS = {
    "guessing": Mark("line", 1.2, dash="dotted"),
    "reference": Mark("line", 1.2, dash="dashed"),
    "curve": Mark("line", 2),
    "complete": Mark("circle", 7, opacity=0.45),
    "front": Mark("circle", 9, outline=1.2),
    "recommended": Mark("star", 20, outline=1.2),
}
