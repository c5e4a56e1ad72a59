from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from musicrepro.errors import InputError
from musicrepro.feedback import (
    PER_GROUP_HALF,
    PER_USER_HALF,
    ArtistBonus,
    ArtistGroup,
    Rule,
    measure,
    stakeholder_precision,
)


def draw_tables(max_size):
    row = st.tuples(st.integers(0, 2), st.integers(0, 1), st.integers(0, 3), st.integers(-2, 2))
    return st.lists(row, min_size=1, max_size=max_size).map(
        lambda rows: pd.DataFrame(rows, columns=["user", "liked", "popularity", "score"]).assign(song=0)
    )


@given(draw_tables(30), st.booleans(), st.sampled_from(["median", "mean"]))
def test_strict_rule_matches_definition(test, per_user, well_known):
    threshold = test.groupby("user")["score"].transform("median") if per_user else test["score"].median()
    known = test.eval(
        "popularity >= popularity.median()" if well_known == "median" else "popularity > popularity.mean()"
    )
    recommended = test["score"] > threshold
    expected = [
        test["liked"][rows].mean() for rows in (recommended, recommended & known, recommended & ~known)
    ]
    expected += [recommended[known].mean(), recommended[~known].mean()]
    actual = measure(test, test["score"], Rule(per_user=per_user, well_known=well_known))
    np.testing.assert_allclose(actual[:5], expected)


@given(draw_tables(6), st.sampled_from([0.1, 0.5, 1.0]))
def test_shared_ties_equal_mean_over_tie_breaks(test, share):
    scores = test["score"].to_numpy()
    orders = [order for order in permutations(range(len(test))) if (np.diff(scores[list(order)]) <= 0).all()]
    expected = np.mean([np.clip(share * len(test) - np.argsort(order), 0, 1) for order in orders], axis=0)
    np.testing.assert_allclose(Rule(share_ties=True, share=share).recommended(test, scores), expected)


@given(draw_tables(30))
def test_per_user_measures_ignore_user_bias(test):
    shifted = test["score"] + 10 * test["user"]
    pd.testing.assert_series_equal(
        measure(test, shifted, PER_USER_HALF), measure(test, test["score"], PER_USER_HALF)
    )
    assert measure(test, test["user"], PER_USER_HALF)["consumers"] == pytest.approx(test["liked"].mean())


@given(draw_tables(30))
def test_auc_matches_scikit_learn(test):
    users = [rows for _, rows in test.groupby("user") if rows["liked"].nunique() == 2]
    expected = pd.Series([roc_auc_score(rows["liked"], rows["score"]) for rows in users], dtype=float).mean()
    np.testing.assert_allclose(measure(test, test["score"])["auc"], expected)


def test_paper_baselines_give_nan_for_one_group(small_ratings):
    popular, obscure = (
        stakeholder_precision(small_ratings, ArtistGroup(known).predict(small_ratings))
        for known in (True, False)
    )
    np.testing.assert_allclose(popular, [3 / 6, 3 / 6, np.nan])
    np.testing.assert_allclose(obscure, [2 / 4, np.nan, 2 / 4])


def test_without_popularity_only_consumers_are_measured(small_ratings):
    with pytest.warns(UserWarning, match="no popularity"):
        actual = stakeholder_precision(small_ratings.drop(columns="popularity"), small_ratings["liked"])
    np.testing.assert_allclose(actual, [1, np.nan, np.nan])


def test_empty_table_gives_nan_precision(small_ratings):
    assert stakeholder_precision(small_ratings.head(0), []).isna().all()


def test_invalid_input_raises_named_error(small_ratings):
    with pytest.raises(InputError, match="each of 10 rows"):
        measure(small_ratings, [1, 2])
    with pytest.raises(InputError, match="10 of the scores are NaN"):
        measure(small_ratings, np.full(10, np.nan))
    with pytest.raises(InputError, match="'popularity' must be a number, but row 0 has 'high'"):
        measure(small_ratings.assign(popularity="high"), small_ratings["liked"])
    with pytest.raises(InputError, match="share must be"):
        Rule(share=50)


@given(draw_tables(30), st.booleans())
def test_per_group_rule_equals_separate_rule_for_each_group(test, per_user):
    actual = replace(PER_GROUP_HALF, per_user=per_user).recommended(test, test["score"])
    is_well_known = test["popularity"] >= test["popularity"].median()
    for _, rows in test.groupby(is_well_known):
        expected = Rule(per_user=per_user, share_ties=True).recommended(rows, rows["score"])
        np.testing.assert_allclose(actual[rows.index], expected)
        assert actual[rows.index].mean() == pytest.approx(0.5)


def test_bonus_swaps_only_rows_with_smaller_score_gap():
    test = pd.DataFrame({"user": 0, "song": range(4), "liked": 1, "popularity": [9, 9, 1, 1]})
    scores = [0.9, 0.6, 0.5, 0.1]
    recommended = [ArtistBonus(bonus=bonus).recommended(test, scores) for bonus in (0.05, 0.2, 1)]
    np.testing.assert_array_equal(recommended, [[1, 1, 0, 0], [1, 0, 1, 0], [0, 0, 1, 1]])
