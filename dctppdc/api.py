"""A sweep from Python."""

import base64
import html
import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dctppdc.cli.notebook import Notebook
from dctppdc.cli.terminal import Terminal
from dctppdc.config import spec as specs
from dctppdc.config.space import Space
from dctppdc.errors import InputError
from dctppdc.model.export import model_files
from dctppdc.model.inference import Model
from dctppdc.report import tables
from dctppdc.results.front import front
from dctppdc.results.recommendation import recommend
from dctppdc.results.record import Record
from dctppdc.sweep.in_memory import with_arrays
from dctppdc.sweep.watcher import Watcher

with warnings.catch_warnings():
    # Optuna imports tqdm, which complains in a notebook without ipywidgets. No bar of its is used.
    warnings.filterwarnings("ignore", "IProgress not found")
    from dctppdc.search.study import create_study
    from dctppdc.sweep.launch import launch

if TYPE_CHECKING:
    import optuna
    import pandas as pd


@dataclass(frozen=True)
class Sweep:
    """A sweep's results. `trials` and `front` have the columns of `trials.parquet`."""

    folder: Path
    trials: "pd.DataFrame" = field(repr=False)
    front: "pd.DataFrame" = field(repr=False)
    splits: "pd.DataFrame" = field(repr=False)  # as `splits.parquet`
    recommended: "pd.Series" = field(repr=False)
    summary: str
    study: "optuna.Study" = field(repr=False)
    picture: bytes = field(repr=False)  # `tradeoff.png`, which a later launch would replace
    _id: str = field(repr=False)  # as in its record's header

    @property
    def model(self) -> Path:
        return self.folder / "model"

    def load(self, trial: int | None = None) -> Model:
        """That trial's model, or else the recommended one's."""
        record = Record.open(self.folder)
        if record.header.id != self._id:
            raise InputError(f"{self.folder} now holds another sweep, as this one was moved aside.")
        return Model(
            model_files(record, int(self.recommended["trial"] if trial is None else trial))[1]
        )

    def _repr_html_(self) -> str:
        """What a notebook shows. The class keeps Jupyter from reading `$` as mathematics."""
        source = f"data:image/png;base64,{base64.b64encode(self.picture).decode()}"
        return (
            f'<p class="tex2jax_ignore">{html.escape(self.summary)}</p>'
            f'<img src="{source}" alt="The trade-off curves" style="max-width: min(100%, 1000px)">'
        )


def run_sweep(
    spec: Any,
    *,
    overrides: Sequence[str] = (),
    fresh: bool = False,
    address: str | None = None,
    progress: bool = False,
) -> Sweep:
    """Run a spec, or carry on with it, as `dctppdc sweep` does. Only `progress` makes it print.

    `spec` is a path, a mapping, or else just the data: `(X, y)`, a DataFrame or a torch Dataset.
    """
    import pandas as pd

    request = specs.read(spec if isinstance(spec, str | Path) else with_arrays(spec), overrides)
    with _watcher(progress) as watcher:
        record = launch(request, fresh, address, watcher)
    trials = pd.DataFrame(tables.rows(record))
    best = [trial.trial for trial in front(record.current, record.spec.objectives)]
    answer = recommend(record)
    assert answer  # or `launch` would have raised
    space = Space(record.spec, record.profile, record.launches[-1].defaults)
    return Sweep(
        folder=record.folder.resolve(),
        trials=trials,
        front=trials.loc[best],
        splits=pd.read_parquet(record.folder / "splits.parquet"),
        recommended=trials.loc[answer.trial],
        summary=" ".join(answer.summary),
        study=create_study(record.spec, space, record.current),
        picture=(record.folder / "tradeoff.png").read_bytes(),
        _id=record.header.id,
    )


def _watcher(progress: bool) -> AbstractContextManager[Watcher]:
    if not progress:
        return nullcontext(Watcher())
    terminal = Terminal()
    return nullcontext(Notebook()) if terminal.console.is_jupyter else terminal
