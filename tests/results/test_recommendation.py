import json

import numpy as np
import pytest
from support import new_record, trial

from dctppdc.config.tasks.classification import TASK
from dctppdc.results import decision, recommendation
from dctppdc.results.choice import Chooser, estimates, staircase
from dctppdc.results.packing import pack
from dctppdc.results.recommendation import recommend
from dctppdc.results.record import Reference


class Sweep:
    """A record in memory, of trials whose right and wrong rows are given."""

    def __init__(self, folder, y, units=None, folds=1, **written):
        self.record, self.y = new_record(folder, **written), np.asarray(y)
        launch = self.record.launches[-1]
        classes = int(self.y.max()) + 1
        schema = launch.data.schema_.model_copy(update={"classes": list("abcdefghij"[:classes])})
        known = {
            "labels": pack(self.y),
            "units": None if units is None else pack(units),
            "test_counts": pack(np.bincount(self.y)),
            "profile": launch.profile.__class__("table", (100,), len(y), classes, folds, len(y)),
            "data": launch.data.model_copy(
                update={"schema_": schema, "estimate_for": "new rows", "held_out": "rows"}
            ),
        }
        self.record.launches[-1] = launch.model_copy(update=known)

    def scored(self, right):
        """`right` marks rows, or is the share of them that is right, the first ones being wrong."""
        if np.isscalar(right):
            right = np.arange(len(self.y)) >= round((1 - right) * len(self.y))
        metrics = {
            n: s.measure(~right, self.y)[0] for n, s in TASK.scores.items() if not s.of_outputs
        }
        return metrics, pack(1 - right.astype(int))

    def add(self, right, seconds=1.0, features=10, method="dct", repeats=None, **metrics):
        found, errors = self.scored(right)
        number = len(self.record.trials) if repeats is None else repeats
        entry = trial(number, 0, seconds, features, method, errors=errors)
        entry.metrics.update(found | metrics)
        if repeats is None:
            self.record.trials.append(entry)
        else:
            self.record.repeats.setdefault(number, []).append(entry)
        return self

    @property
    def answer(self):
        return recommend(self.record)


def candidates(record):
    return decision.candidates(record, decision.decide(record))


def filled(folder, **written):
    sweep = Sweep(folder, np.arange(20_000) % 10, **written).add(0.98, 8.0, 100, "raw")
    return sweep.add(0.975, 2.0, 25).add(0.972, 1.0, 20).add(0.90, 0.5, 4)


def test_the_cheapest_within_a_point_is_recommended_and_published(tmp_path):
    sweep = filled(tmp_path)
    answer = recommendation.publish(sweep.record)
    assert answer.summary == [
        "Use trial 2 (dct D=3 mlp-16): expect 97.2% accuracy on new rows (95% interval 97.0% to "
        "97.4%).",
        "It has about the shortest time of the trials within 1 point of the best.",
        "It takes 1 s to train instead of 8 s for raw trial 0 (8.0x faster).",
        "It scores -0.8 points (-0.9 to -0.7) against the best raw trial (0).",
        "It still needs every pixel; `init --goal inputs` looks for fewer.",
    ]
    stored = json.loads((tmp_path / "recommendation.json").read_text())
    assert (stored["trial"], stored["score"], stored["inputs"]) == (2, "accuracy", None)
    assert stored["metrics"] == sweep.record.trials[2].metrics
    assert stored["references"] == pytest.approx({"guessing": 0.1, "raw": 0.98})
    expected = {"name": "a", "rows": 2000, "recall": 0.972, "precision": 0.972}
    assert stored["classes"][0] == pytest.approx(expected)


def test_displays_read_the_file_until_the_record_grows(tmp_path):
    sweep, path = filled(tmp_path), tmp_path / "recommendation.json"
    recommendation.publish(sweep.record)
    path.write_text(path.read_text().replace("Use trial", "Take trial"))
    assert sweep.answer.summary[0].startswith("Take trial 2")
    sweep.record.append(trial(4, 0, 0, status="failed", metrics={}))
    assert sweep.answer.summary[0].startswith("Use trial 2")


def test_tolerance_and_requirements_move_the_choice(tmp_path):
    def choice(name, **written):
        return filled(tmp_path / name, **written).answer.trial

    assert choice("a", tolerance=0.005) == 1
    assert choice("b", require={"accuracy": 0.9}) == 3
    assert choice("c", require={"features": 10}) == 3
    assert choice("d", require={"accuracy": 0.973, "features": 30}) == 1


def test_a_requirement_that_rules_out_the_best_trial_and_any_failures_are_said(tmp_path):
    sweep = filled(tmp_path, require={"features": 30})
    sweep.record.trials.append(trial(4, 0, 0, status="failed", metrics={}, error="Out of memory."))
    assert sweep.answer.summary[1:3] == [
        "It has about the shortest time of the trials within 1 point of the best with features at "
        "most 30. `require` rules out the best trial (0), which scores 98.0%.",
        "1 of 5 trials failed, so a better one may be missing. The commonest cause: Out of memory.",
    ]


@pytest.mark.parametrize("seed", range(10))
def test_the_staircase_gives_what_requiring_that_score_would(tmp_path, seed):
    random, sweep = np.random.default_rng(seed), Sweep(tmp_path, np.arange(200) % 2)
    for _ in range(25):
        sweep.add(random.uniform(0.7, 1), random.uniform(0, 3), int(random.integers(1, 9)))
    options, spec = estimates(sweep.record), sweep.record.spec
    steps = staircase(options, spec, spec.costs[0])
    for least in random.uniform(0.6, steps[-1][0], 20):
        chooser = Chooser(options, spec.model_copy(update={"require": {"accuracy": least}}))
        picked = next(pick for score, pick in steps if score >= least)
        assert picked is options[chooser.choose(chooser.scores)]


def test_unmet_requirements_are_said(tmp_path):
    answer = filled(tmp_path, require={"accuracy": 0.999}).answer
    assert not answer.meets_requirements
    assert answer.summary[0].startswith(
        "No trial has accuracy at least 99.90%; the closest is trial 0"
    )


def test_milliseconds_never_decide(tmp_path):
    y = np.arange(1000) % 2
    sweep = Sweep(tmp_path / "a", y).add(0.9, 0.004, 100, "raw").add(0.9, 0.09, 5).add(0.9, 2, 1)
    assert sweep.answer.trial == 1 and sweep.answer.savings[0].change == "about the same"
    timed = Sweep(tmp_path / "b", y, objectives=["accuracy", "total_seconds"])
    assert timed.add(0.9, 0.004).add(0.905, 0.09).answer.trial == 1


def test_a_trial_that_its_repeats_disprove_gives_way_to_one_not_yet_repeated(tmp_path):
    sweep = Sweep(tmp_path, np.arange(1000) % 2).add(0.93, 8.0, 100, "raw").add(0.95, 1.0, 4)
    sweep.add(0.925, 2.0, 9)
    assert [each.trial for each in candidates(sweep.record)] == [1]
    sweep.add(0.80, repeats=1).add(0.82, repeats=1)
    assert sweep.answer.trial == 2
    assert [each.trial for each in candidates(sweep.record)] == [2]
    sweep.add(0.5, 300.0)  # beside this, the best is quick to repeat
    assert [each.trial for each in candidates(sweep.record)] == [2, 0]


def test_on_one_split_good_repeats_do_not_speak_for_a_bad_delivered_model(tmp_path):
    sweep = Sweep(tmp_path, np.arange(1000) % 2).add(0.95, 8.0).add(0.85, 1.0)
    assert sweep.add(0.95, repeats=1).answer.trial == 0


def test_repeats_that_match_the_first_run_count_despite_rounding(tmp_path):
    sweep = Sweep(tmp_path, np.arange(288) % 2).add(286 / 288)
    for _ in range(3):
        sweep.add(286 / 288, repeats=0)
    assert estimates(sweep.record)[0].is_repeated


def test_a_requirement_that_the_repeats_disprove_is_not_met(tmp_path):
    sweep = filled(tmp_path, require={"accuracy": 0.978}).add(0.97, 8.0, repeats=0)
    assert (sweep.answer.meets_requirements, sweep.answer.trial) == (False, 1)


def test_the_estimate_is_free_of_the_winners_luck_and_its_interval_covers(tmp_path, monkeypatch):
    monkeypatch.setattr(decision, "_BOOTSTRAPS", 100)
    random, answers, seen = np.random.default_rng(0), [], []
    for i in range(80):
        sweep, hardness = Sweep(tmp_path / str(i), np.arange(200) % 2), random.normal(size=200)
        for features in range(1, 31):  # all are truly right on 76.0% of the rows
            sweep.add(hardness + random.normal(size=200) < 1, features=features)
        answers.append(sweep.answer)
        seen.append(answers[-1].metrics["accuracy"])
    assert np.mean(seen) > 0.79
    assert np.mean([each.estimate for each in answers]) == pytest.approx(0.76, abs=0.008)
    assert np.mean([low < 0.76 < high for low, high in (a.interval for a in answers)]) >= 0.92
    assert all("cannot tell the best" in each.summary[0] for each in answers)


def test_rows_of_one_group_count_as_one(tmp_path):
    def width(name, y, right, units=None):
        low, high = Sweep(tmp_path / name, y, units).add(right).answer.interval
        return high - low

    y, right = np.arange(100) % 2, np.arange(100) % 5 > 0
    grouped = width("b", y.repeat(9), right.repeat(9), np.arange(100).repeat(9))
    assert grouped == pytest.approx(width("a", y, right), rel=0.02)
    assert width("c", y.repeat(9), right.repeat(9)) == pytest.approx(grouped / 3, rel=0.05)


def test_a_perfect_score_on_few_rows_is_no_certainty(tmp_path):
    low, high = Sweep(tmp_path, np.arange(40) % 2).add(1.0).answer.interval
    assert low == pytest.approx(0.912, abs=0.001) and high == 1


def test_that_nothing_beats_guessing_is_said_first(tmp_path):
    random, sweep = np.random.default_rng(0), Sweep(tmp_path, np.arange(300) % 2)
    for _ in range(50):
        sweep.add(random.random(300) < 0.5)
    assert sweep.answer.metrics["accuracy"] > 0.55 and not sweep.answer.beats_guessing
    assert sweep.answer.summary[0].startswith("No trial is clearly better than guessing")
    assert "Use trial" not in " ".join(sweep.answer.summary)


@pytest.mark.parametrize(("score", "said"), [(0.9805, False), (0.99, True)])
def test_a_reference_that_beats_every_trial_is_said(tmp_path, score, said):
    sweep = filled(tmp_path)
    metrics, errors = sweep.scored(score)
    sweep.record.append(
        Reference(name="boosted_trees", metrics=metrics, errors=errors, started=0, finished=1)
    )
    assert sweep.answer.references["boosted_trees"] == score
    assert ("boosted trees beat every trial" in sweep.answer.summary[-1]) == said


def test_test_rows_raise_few_false_alarms_with_a_rare_class_and_change_no_choice(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(decision, "_BOOTSTRAPS", 20)
    random, y = np.random.default_rng(0), (np.arange(800) % 20 == 0).astype(int)
    sweep = Sweep(tmp_path, y, objectives=["balanced_accuracy"])

    def alarm(shift):
        validation, test = (random.random(800) < np.where(y, 0.6 - s, 0.95) for s in (0, shift))
        sweep.record.trials.clear()
        sweep.add(validation, test_balanced_accuracy=sweep.scored(test)[0]["balanced_accuracy"])
        answer = sweep.add(validation & (y == 0), test_balanced_accuracy=1.0).answer
        assert answer.trial == 0
        return answer.summary[-1].startswith("Do not rely on it yet")

    assert np.mean([alarm(0) for _ in range(400)]) <= 0.02
    assert np.mean([alarm(0.45) for _ in range(20)]) >= 0.8


def test_folds_widen_the_interval_since_their_errors_are_correlated(tmp_path):
    y = np.arange(900) % 2
    one, five = (
        np.ptp(Sweep(tmp_path / str(k), y, folds=k).add(0.8).answer.interval) for k in (1, 5)
    )
    assert one == pytest.approx(2 * 1.96 * (0.8 * 0.2 / 900) ** 0.5, rel=0.01)
    assert five == pytest.approx(1.5 * one, rel=0.01)


def test_sorted_rows_give_the_binomial_interval(tmp_path):
    width = np.ptp(Sweep(tmp_path, np.arange(5000) // 2500).add(0.8).answer.interval)
    assert width == pytest.approx(2 * 1.96 * (0.8 * 0.2 / 5000) ** 0.5, rel=0.05)


def test_one_scored_group_supports_no_claim(tmp_path):
    answer = Sweep(tmp_path, np.arange(60) % 2, np.zeros(60, int)).add(0.7).answer
    assert not answer.beats_guessing and np.ptp(answer.interval) > 0.8


def test_a_trial_that_fails_with_every_fresh_seed_is_not_recommended(tmp_path):
    sweep = filled(tmp_path)
    sweep.record.repeats[2] = [trial(2, 0, 0, kind="repeat", status="failed", metrics={})]
    assert sweep.answer.trial == 1


def test_the_choice_beats_guessing_if_any_trial_does(tmp_path):
    y = (np.arange(20_000) % 125 == 0).astype(int)
    sweep = Sweep(tmp_path / "a", y).add(y >= 0, 5.0).add(y == 0, 0.1)
    assert (sweep.answer.trial, sweep.answer.beats_guessing) == (0, True)
    assert "within 1 point of the best that clearly beat guessing" in sweep.answer.summary[1]
    bound = Sweep(tmp_path / "b", y, require={"total_seconds": 1}).add(y >= 0, 5.0).add(y == 0, 0.1)
    assert (bound.answer.trial, bound.answer.beats_guessing) == (1, False)
    assert bound.answer.summary[0].startswith("No trial with total_seconds at most 1 s is clearly")


def test_a_required_score_is_judged_by_the_estimate(tmp_path):
    random = np.random.default_rng(0)
    sweep = Sweep(tmp_path, np.arange(300) % 2, require={"accuracy": 0.83})
    for features in range(1, 41):  # all are truly right on 80% of the rows
        sweep.add(random.random(300) < 0.8, features=features)
    assert sweep.answer.metrics["accuracy"] > 0.83 > sweep.answer.estimate
    assert not sweep.answer.meets_requirements
    answer = sweep.add(random.random(300) < 0.92, 9.0).answer
    assert (answer.trial, answer.meets_requirements) == (40, True) and answer.estimate > 0.83


def test_a_saving_is_against_the_cheapest_unrounded_raw_trial_that_is_as_good(tmp_path):
    def before(sweep):
        return sweep.answer.savings[0].before, sweep.answer.savings[0].source

    sweep = Sweep(tmp_path, np.arange(20_000) % 10).add(0.97, 1.0).add(0.1, 30.0, 100, "raw")
    assert before(sweep) == (None, None)
    assert before(sweep.add(0.9, 2.0, 100, "raw")) == (2, "raw trial 2, which scores lower")
    sweep.add(0.975, 9.0, 100, "raw").add(0.971, 4.0, 100, "raw").add(0.972, 3.0, 100, "raw")
    sweep.record.trials[5].settings["weight_bits"] = 4
    assert before(sweep) == (4, "raw trial 4")


@pytest.mark.parametrize("groups", [4, 12, 30])
def test_intervals_cover_where_one_subject_in_ten_does_badly(tmp_path, monkeypatch, groups):
    monkeypatch.setattr(decision, "_BOOTSTRAPS", 5)
    random, units = np.random.default_rng(0), np.arange(100 * groups) // 100
    sweep, covered = Sweep(tmp_path, np.arange(len(units)) % 2, units, folds=groups), []
    for _ in range(200):
        sweep.record.trials.clear()
        chance = np.where(random.random(groups) < 0.1, 0.4, 0.998)[units]
        low, high = sweep.add(random.random(len(units)) < chance).answer.interval
        covered.append(low <= 0.1 * 0.4 + 0.9 * 0.998 <= high)
    assert np.mean(covered) >= 0.95


def test_one_mistake_hardly_moves_the_interval_of_a_few_groups(tmp_path):
    y, units = np.arange(1200) % 2, np.arange(1200) // 100
    perfect, one = (Sweep(tmp_path / f"{n}", y, units).add(1 - n / 1200).answer for n in (0, 1))
    assert 0 <= perfect.interval[0] - one.interval[0] < 0.002 and one.interval[0] < 0.9


def test_a_few_recordings_that_are_all_right_beat_guessing(tmp_path):
    units = np.arange(120) // 15
    assert Sweep(tmp_path, units % 2, units, folds=4).add(1.0).answer.beats_guessing
