from hypothesis import given
from hypothesis import strategies as st
from support import trial

from dctppdc.results.front import front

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
