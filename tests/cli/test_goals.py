from pathlib import Path

import numpy as np
import pytest

from dctppdc.cli.starter import starter_spec
from dctppdc.config.space import Space
from dctppdc.config.spec import read
from dctppdc.data import load

SHAPES = {"table": (5,), "image": (8, 8), "signal": (2, 64)}
# The first cost, and a setting that saves it.
GOALS = {
    "time": ("total_seconds", "truncation"),
    "bytes": ("bytes_per_sample", "bits"),
    "model": ("model_bytes", "weight_bits"),
    "inputs": ("inputs", "code_width"),
}


def init(kind, goal):
    x = np.random.default_rng(0).random((60, *SHAPES[kind]))
    np.savez("data.npz", x=x, y=np.arange(60) % 2)
    out = Path("spec.yaml")
    text, info = starter_spec("data.npz", out, overrides=[f"data.kind={kind}"], goal=goal)
    out.write_text(text)
    return read(out), " ".join(info.notes)


@pytest.mark.parametrize("goal", GOALS)
@pytest.mark.parametrize("kind", SHAPES)
def test_each_goal_gives_a_valid_space_with_no_idle_setting(work, kind, goal):
    (request, _), (cost, setting) = init(kind, goal), GOALS[goal]
    space = Space(request.spec, load(request.data, request.base, 0).samples.profile)
    space.check(request.spec, "spec.yaml")
    assert request.spec.costs[0] == cost and setting in request.spec.space
    assert set(request.spec.space) <= set(space.domains)
    assert "raw" in space.preprocessings and len(space.preprocessings) > 1


@pytest.mark.parametrize(
    ("kind", "goal"), [("table", "inputs"), ("image", "time"), ("signal", "bytes")]
)
def test_without_a_goal_init_names_its_choice_and_the_others(work, kind, goal):
    request, notes = init(kind, None)
    assert request.spec == init(kind, goal)[0].spec
    assert f"The goal is `{goal}`" in notes and all(f"`{name}`" in notes for name in GOALS)
