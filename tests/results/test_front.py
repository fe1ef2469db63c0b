from hypothesis import given
from hypothesis import strategies as st
from support import new_record, trial

from dctppdc.results.front import front
from dctppdc.results.recommendation import candidates, recommend

OBJECTIVES = ("accuracy", "total_seconds", "compression_ratio")
SMALL = st.integers(1, 4)


@given(
    st.lists(st.tuples(SMALL, SMALL, SMALL, st.sampled_from(["complete", "stopped"])), max_size=12),
    st.integers(1, 3),
)
def test_the_front_is_the_complete_trials_that_none_beats(rows, count):
    trials = [trial(i, a / 4, s, f, status=status) for i, (a, s, f, status) in enumerate(rows)]
    losses = {
        i: (-a, s, f)[:count] for i, (a, s, f, status) in enumerate(rows) if status == "complete"
    }
    unbeaten = {
        i
        for i, ours in losses.items()
        if not any(other != ours and all(map(int.__le__, other, ours)) for other in losses.values())
    }
    assert {each.trial for each in front(trials, OBJECTIVES[:count])} == unbeaten


def filled(folder, **written):
    record = new_record(folder, **written)
    record.append(trial(0, 0.98, 8.0, 100, "raw"))
    record.append(trial(1, 0.975, 2.0, 25))
    record.append(trial(2, 0.97, 1.0, 20))
    record.append(trial(3, 0.90, 0.5, 4))
    record.append(trial(4, 0.99, 0.1, 4, status="stopped"))
    return record


def test_the_cheapest_within_a_point_is_recommended(tmp_path):
    assert recommend(filled(tmp_path)).sentence == (
        "Use trial 2 (dct D=3 mlp-16): 97.00% validation accuracy in 1 s from 20 features (5.0x "
        "compression), -1.00 points and 8.0x faster against the best raw trial (0)."
    )


def test_tolerance_and_requirements_move_the_choice(tmp_path):
    def choice(name, **written):
        return recommend(filled(tmp_path / name, **written)).choice.trial.trial

    assert choice("a", tolerance=0.005) == 1
    assert choice("b", require={"accuracy": 0.9}) == 3
    assert choice("c", require={"features": 10}) == 3
    assert choice("d", require={"accuracy": 0.972, "features": 30}) == 1


def test_times_too_close_to_tell_leave_the_choice_to_compression(tmp_path):
    record = filled(tmp_path)
    record.append(trial(5, 0.97, 1.05, 5))
    record.append(trial(6, 0.97, 1.2, 2))
    assert recommend(record).choice.trial.trial == 5


def test_unmet_requirements_are_said(tmp_path):
    advice = recommend(filled(tmp_path, require={"accuracy": 0.999}))
    assert not advice.met
    assert advice.sentence.startswith(
        "No trial has accuracy at least 99.90%; the closest is trial 0"
    )


def test_a_lucky_trial_loses_on_its_fresh_seeds(tmp_path):
    record = filled(tmp_path)
    assert [each.trial for each in candidates(record)] == [0, 2, 1]
    for number, accuracies in {0: (0.98, 0.982), 1: (0.974, 0.976), 2: (0.96, 0.964)}.items():
        seconds = record.trials[number].metrics["total_seconds"]
        for seed, accuracy in enumerate(accuracies, 1):
            record.append(trial(number, accuracy, seconds, kind="repeat", seed=seed))
    advice = recommend(record)
    assert advice.choice.trial.trial == 1
    assert "97.50% validation accuracy (±0.14 over 2 fresh seeds)" in advice.sentence


def test_a_requirement_that_the_repeats_disprove_is_not_met_by_a_single_run(tmp_path):
    record = filled(tmp_path, require={"accuracy": 0.97})
    record.append(trial(5, 0.9702, 5.0))
    for each in candidates(record):
        record.append(trial(each.trial, 0.96 + each.trial / 1000, 1.0, kind="repeat", seed=1))
    advice = recommend(record)
    assert (advice.met, advice.choice.trial.trial) == (False, 2)


def test_test_rows_that_disagree_are_said_and_change_no_choice(tmp_path):
    def advice(test_accuracy):
        record = filled(tmp_path / str(test_accuracy))
        metrics = trial(5, 0.98, 0.2).metrics | {"test_accuracy": test_accuracy}
        record.append(trial(5, 0, 0, metrics=metrics))
        return recommend(record)

    near, far = advice(0.965), advice(0.8)
    assert near.choice.trial.trial == far.choice.trial.trial == 5
    assert far.sentence.startswith(near.sentence + " Do not rely on it yet: it scores 80.00%")
