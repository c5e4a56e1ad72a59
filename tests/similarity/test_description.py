from dataclasses import replace

import pandas as pd
import pytest

from musicrepro.errors import InputError
from musicrepro.similarity import Votes
from musicrepro.similarity.diagnostics.description import count_catch_trials, drop_rare_questions

VOTES = Votes.from_ids(
    "odd_one_out", [list("abc"), list("cba"), list("abd")], [[1, 0, 0], [0, 2, 0], [0, 0, 2]]
)


def test_drop_rare_questions_sums_votes_over_orderings():
    assert drop_rare_questions(VOTES, 3).counts.tolist() == [[1, 0, 0], [0, 2, 0]]
    assert len(drop_rare_questions(VOTES, 2).counts) == 3
    with pytest.raises(InputError, match="min_vote_count is 4, but no question has more than 3"):
        drop_rare_questions(VOTES, 4)


def test_count_catch_trials_numbers_listeners():
    trials = pd.DataFrame({"listener": ["zoe", "al", "zoe", "zoe"], "failed": [True, False, True, False]})
    assert count_catch_trials(replace(VOTES, catch_trial_results=trials)).to_dict("index") == {
        1: {"id": "zoe", "catch trials": 3, "failed": 2},
        2: {"id": "al", "catch trials": 1, "failed": 0},
    }


def test_count_catch_trials_without_listeners_or_trials():
    trials = pd.DataFrame({"failed": [True, False, True]})
    counts = count_catch_trials(replace(VOTES, catch_trial_results=trials))
    assert counts[["catch trials", "failed"]].to_numpy().tolist() == [[3, 2]]
    assert count_catch_trials(VOTES).empty
