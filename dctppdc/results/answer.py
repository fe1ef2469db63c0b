"""What `recommendation.json` holds."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from dctppdc.data.schema import Label
from dctppdc.results.savings import Saving

FORMAT = 2


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="strings")


class AgainstRaw(_Part):
    trial: int  # the best raw one
    difference: float  # in the score, on the same rows and corrected as `estimate` is
    interval: tuple[float, float]


class ClassResult(_Part):
    name: Label
    rows: int
    recall: float | None
    precision: float | None


class Recommendation(_Part):
    format: int = FORMAT
    record: str  # the sweep's id and the number of lines that this was drawn from
    trial: int
    settings: dict[str, Any]
    metrics: dict[str, float]
    score: str
    estimate: float | None  # this and the next are None if the data allows no estimate
    interval: tuple[float, float] | None
    estimate_for: str = "new rows"
    shuffled: float | None = None  # the score on a split that takes no notice of related rows
    references: dict[str, float]  # guessing, raw, and the reference models
    inputs: list[str] | None = None  # as `Kept.needed`
    # Each kept input, the most useful first, and the share of the folds that chose it too.
    steadiness: dict[str, float] | None = None
    against_raw: AgainstRaw | None
    savings: list[Saving]
    classes: list[ClassResult]
    meets_requirements: bool
    beats_guessing: bool
    summary: list[str]  # sentences, the most important first

    @property
    def sound(self) -> bool:
        return self.meets_requirements and self.beats_guessing and self.estimate is not None
