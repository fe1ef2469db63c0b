from made_up import add, sweep

from dctppdc.results.comparison import cautions, verdicts

OBJECTIVES = ["accuracy", "bytes_per_sample"]


def curve(folder, points, objectives=OBJECTIVES):
    record = sweep(folder, objectives=objectives)
    for size, score in points.items():
        add(record, metrics={"accuracy": score, "bytes_per_sample": size})
    return record


def test_the_winner_is_named_for_each_range_of_the_cost(tmp_path):
    a = curve(tmp_path / "a", {2: 0.5, 4: 0.86, 8: 0.93, 16: 0.95, 64: 0.96, 256: 0.985})
    b = curve(tmp_path / "b", {8: 0.90, 16: 0.91, 64: 0.98, 256: 0.984})
    for records in ({"a": a, "b": b}, {"b": b, "a": a}):
        assert verdicts(records, floor=0.85) == {
            "At equal bytes per sample, the winner on accuracy depends on the budget.": [
                "At 4 B, only a has a trial this cheap.",
                "From 8 B to 16 B, a leads by 3.0 to 4.0 points.",
                "At 64 B, b leads by 2.0 points.",
                "At 256 B, the lead may be chance.",
            ]
        }


def test_a_higher_score_at_a_higher_cost_is_no_win_at_equal_cost(tmp_path):
    a, b = curve(tmp_path / "a", {8: 0.95, 64: 0.99}), curve(tmp_path / "b", {64: 0.97})
    assert list(verdicts({"a": a, "b": b}, 0)) == [
        "At equal bytes per sample, a wins on accuracy at every budget."
    ]
    assert "no sweep wins" in next(iter(verdicts({"a": a, "b": a}, 0)))


def test_sweeps_with_other_scores_are_compared_on_one_that_is_named(tmp_path):
    a = curve(tmp_path / "a", {8: 0.9}, ["balanced_accuracy", "model_bytes"])
    records = {"a": a, "b": curve(tmp_path / "b", {8: 0.95})}
    assert cautions(records) == [
        "These sweeps are compared on accuracy, but searched differently: a for balanced accuracy, "
        "b for accuracy."
    ]
    assert list(verdicts(records, 0)) == [
        "At equal model size there is no verdict: no trial of a has that cost.",
        "At equal bytes per sample, b wins on accuracy at every budget.",
    ]
