import math
from collections import Counter
from dataclasses import replace
from statistics import mean

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from musicrepro.errors import InputError
from musicrepro.similarity.listeners import compute_listener_agreement, drop_failing_listeners
from musicrepro.similarity.votes import Votes


@given(
    st.sampled_from(["odd_one_out", "anchored"]),
    st.lists(st.tuples(st.sampled_from("123"), st.permutations("wxyz")), min_size=1, max_size=30),
)
def test_agreement_matches_direct_count(kind, rows):
    answers = [
        (listener, (frozenset(ids[:3]), ids[0] if kind == "anchored" else None), ids[2])
        for listener, ids in rows
    ]
    scores = {listener: [] for listener, _ in rows}
    for listener, question, outlier in answers:
        others = Counter(item for voter, asked, item in answers if voter != listener and asked == question)
        modes = [item for item, count in others.items() if count == max(others.values())]
        if modes:
            scores[listener].append(100 / len(modes) if outlier in modes else 0)

    listeners = [listener for listener, _ in rows]
    votes = Votes.from_ids(kind, [ids[:3] for _, ids in rows], [[0, 0, 1]] * len(rows), listeners)
    table = compute_listener_agreement(votes)
    expected = {listener: mean(values) if values else math.nan for listener, values in scores.items()}
    assert table["agreement"].to_dict() == pytest.approx(expected, nan_ok=True)
    assert table["vote_count"].to_dict() == Counter(listeners)
    assert not table["failed_catch_trial_count"].any()


def test_failed_catch_trials_are_counted_by_listener():
    results = pd.DataFrame({"listener": list("12223"), "failed": [False, True, True, False, True]})
    votes = Votes.from_ids("odd_one_out", [list("xyz")] * 2, np.eye(3)[:2], ["1", "2"])
    votes = replace(votes, catch_trials=5, catch_trial_results=results)
    table = compute_listener_agreement(votes)
    assert table["failed_catch_trial_count"].to_dict() == {"1": 0, "2": 2, "3": 1}
    assert table["vote_count"].tolist() == [1, 1, 0]
    assert drop_failing_listeners(votes).listeners.tolist() == ["1"]


def test_votes_without_listeners_are_rejected():
    with pytest.raises(InputError, match="Add a 'listener' column"):
        compute_listener_agreement(Votes.from_ids("anchored", [list("xyz")], [[0, 0, 1]]))
