import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import MNIST_5K, ROOT, space_of

from dctppdc.config import spec
from dctppdc.config.declarations import Profile
from dctppdc.config.domains import Range, parse
from dctppdc.config.settings import SETTINGS, identity
from dctppdc.config.space import Space
from dctppdc.errors import InputError
from dctppdc.sweep.plan import plan

BOMB = "a: &a [x, x, x]\n" + "".join(
    f"{b}: &{b} [*{a}, *{a}, *{a}]\n" for a, b in zip("abcdefghi", "bcdefghij", strict=True)
)


def domains_of(request):
    return {name: parse(name, written) for name, written in request.spec.space.items()}


@pytest.fixture
def read(tmp_path):
    def run(text, *overrides):
        (tmp_path / "a.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        request = spec.read(tmp_path / "a.yaml", overrides)
        Space(request.spec, MNIST_5K).check(request.spec, request.where)
        return request

    return run


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("trails: 3", "unknown key 'trails'; did you mean 'trials'"),
        ("epochs: 3", "did you mean 'space.epochs'"),
        ("space: {hiden_width: 3}", "did you mean 'hidden_width'"),
        ("space: {preprocessing: [dtc]}", "unknown value 'dtc'; did you mean 'dct'"),
        ("seed: 1\nseed: 2", 'line 3: found duplicate key "seed"'),
        ("space: {truncation: {low: 9, high: 3}}", "space.truncation: the range is empty"),
        ("space: {truncation: []}", "space.truncation: the list is empty"),
        ("space: {truncation: [4, 40]}", "reaches 40, but the images are 28x28; use 28 or less"),
        ("space: {truncation: 2.5}", "2.5 is not a whole number"),
        ("space: {dropout: {low: 0, high: 0.5, log: true}}", "needs low above 0"),
        ("space: {dropout: .nan}", "not a finite number"),
        ("space: {bits: {low: 4, high: 32}}", "takes no range"),
        ("space: {learning_rate: '0,001'}", "'0,001' is not a number"),
        ("space: {model: cnn, preprocessing: pca}", "space.model is cnn"),
        ("space: {model: 'a:b', accuracy: 1}", "not a column of the results"),
        ("objectives: [test_accuracy]", "nothing may be chosen on test data"),
        ("objectives: [perceptual_loss]", "only ppdc and dct_ppdc"),
        ("require: {accuracy: 97}", "give a share"),
        ("trials: 0", "trials is 0"),
        ("search: bayes", "'auto', 'tpe', 'nsga2', 'random' or 'grid'"),
        ("name: ../up", "cannot name a folder"),
        ("name: '..'", "cannot name a folder"),
        ("search: grid\nspace: {dropout: {low: 0, high: 0.5}}", "a grid needs a list"),
        (
            "search: grid\nspace: {epochs: &r {low: 1, high: 9999}, batch_size: *r}",
            "the grid has 4,299,140,043 configurations",
        ),
        ("space: [", "line 2"),
        (BOMB, "16 aliases at most"),
        ("a: " + "[" * 5000, "nest 8 deep"),
        ("#" * 40_000, "32 KB at most"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_spec_names_its_fault(read, text, message):
    with pytest.raises(InputError, match=r"a\.yaml") as error:
        read("data: mnist\n" + text)
    assert message in str(error.value)


def test_missing_data_and_a_missing_file(read):
    with pytest.raises(InputError, match="'data' is missing"):
        read("trials: 3")
    with pytest.raises(InputError, match=r"nowhere\.yaml: cannot read"):
        spec.read("nowhere.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_yaml_is_read_as_people_write_it(read, encoding):
    lines = ["name: 2027-01-02", "data: mnist", "search: Grid", "space:", "  learning_rate: 1e-3"]
    lines += ["  epochs: 010", "  preprocessing: [DCT, dct]", "  dropout: 0", ""]
    request = read("\r\n".join(lines).encode(encoding))
    assert (request.spec.name, request.spec.search) == ("2027-01-02", "grid")
    assert domains_of(request) == {
        "learning_rate": (0.001,),
        "epochs": (10,),
        "preprocessing": ("dct",),
        "dropout": (0.0,),
    }


def test_overrides(read):
    text = "data: mnist\nspace: {truncation: {low: 2, high: 9}}"
    request = read(
        text, "trials=200", "space.truncation.high=5", "space.bits=[4, 8]", "data.size=9"
    )
    assert (request.spec.name, request.spec.trials, request.data.source) == ("a", 200, "mnist")
    assert domains_of(request) == {"truncation": Range(2, 5), "bits": (4, 8)}
    with pytest.raises(InputError, match="KEY=VALUE"):
        read(text, "trials")


@pytest.mark.parametrize("path", sorted(ROOT.glob("sweeps/*.yaml")), ids=lambda path: path.name)
def test_shipped_specs_load(path):
    request = spec.read(path)
    shape = {"mnist": (1, 28, 28), "cifar10": (3, 32, 32)}.get(request.data.source, (23,))
    space = Space(
        request.spec, Profile("image" if shape[1:] else "table", shape, 5000, 10, 1, 5000)
    )
    space.check(request.spec, request.where)
    assert space.size > 1


def test_a_setting_exists_only_where_it_applies():
    space = {"preprocessing": ["raw", "pca", "ppdc"], "truncation": [4, 7], "model": ["mlp", "cnn"]}
    _, found = space_of(space=space | {"ppdc_recipe": ["fast", "paper"]})
    names = ("preprocessing", "model", "truncation", "ppdc_recipe", "perceptual", "bits")
    assert [tuple(map(each.get, names)) for each in found.grid()] == [
        ("raw", "mlp", None, None, None, 32),
        ("raw", "cnn", None, None, None, 32),
        ("pca", "mlp", 4, None, None, 32),
        ("pca", "mlp", 7, None, None, 32),
        ("ppdc", "mlp", None, "fast", "kl", 32),
        ("ppdc", "mlp", None, "paper", "mse", 32),
    ]


def test_extra_settings_reach_only_the_users_model():
    _, found = space_of(space={"preprocessing": "raw", "model": ["mlp", "a.b:c"], "depth": [1, 2]})
    assert [each.get("depth") for each in found.grid()] == [None, 1, 2]


def test_a_stepped_range_holds_its_written_values():
    _, found = space_of(space={"dropout": {"low": 0.1, "high": 0.45, "step": 0.1}})
    assert found.listed("dropout") == [0.1, 0.2, 0.3, 0.4]


SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-2, 30),
    st.integers(),
    st.floats(),
    st.sampled_from(["raw", "dct_ppdc", "cnn", "grid", "accuracy", "a:b", "paper", ""]),
)
RANGES = st.fixed_dictionaries(
    {"low": SCALARS, "high": SCALARS}, optional={"log": SCALARS, "step": SCALARS}
)
VALUES = st.one_of(SCALARS, st.lists(SCALARS, max_size=3), RANGES)


@given(
    st.dictionaries(st.sampled_from(list(spec.Spec.model_fields)), VALUES, max_size=1),
    st.dictionaries(st.sampled_from([*SETTINGS, "depth"]), VALUES, max_size=2),
    st.randoms(use_true_random=False),
)
def test_any_spec_is_refused_or_gives_a_sound_space(top, written, random):
    try:
        _, space = space_of(**{"space": written} | top)
    except InputError:
        return
    drawn = space.vary({}, random, 1)
    assert drawn in space
    assert space.vary(drawn, random, 0.5) in space
    if space.size < 500:
        assert len({identity(each) for each in space.grid()}) == space.size


def test_a_plan_takes_numpy_values_and_settings_of_mixed_types():
    space = {
        "truncation": np.arange(2, 4),
        "model": "torch.nn:Linear",
        "norm": ["none", np.int8(2)],
    }
    made = plan(spec.read({"data": "digits", "space": space}))
    assert '"truncation":[2,3]' in made.spec.model_dump_json()


def test_class_weights_follow_the_objective_whatever_a_sweep_began_with():
    _, first = space_of()
    balanced, _ = space_of(objectives=["balanced_accuracy"])
    assert first.listed("class_weight") == ["none"]
    assert Space(balanced, MNIST_5K, first.defaults).listed("class_weight") == ["balanced"]


def test_pca_is_offered_no_more_components_than_a_fold_has_and_a_list_is_obeyed():
    def reach(truncation):
        data = Profile("table", (600,), 50, 5, 10, 50)
        _, space = space_of(data, space={"preprocessing": ["dct", "pca"], "truncation": truncation})
        return {each["preprocessing"]: each["truncation"] for each in space.grid()}

    assert reach({"low": 1, "high": 256}) == {"dct": 256, "pca": 44}
    assert reach([3, 256]) == {"dct": 256, "pca": 256}


def test_a_stated_setting_is_obeyed_and_a_linear_model_has_no_width():
    stated = {"epochs": 2, "dropout": 0.5, "learning_rate": 0.5, "weight_decay": 0.25}
    space = {"preprocessing": "raw", "hidden_layers": [0, 2], "hidden_width": [8, 9]}
    linear, *deep = space_of(space=space | stated)[1].grid()
    assert len(deep) == 2 and all(stated.items() <= each.items() for each in deep)
    assert not {"hidden_width", "dropout"} & linear.keys()
