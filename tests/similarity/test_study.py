from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest

from musicrepro.errors import InputError
from musicrepro.similarity import (
    BEST_UNTRAINED,
    AnchorFolds,
    DisjointItemFolds,
    Euclidean,
    Projection,
    Study,
    Votes,
    evaluate,
)
from musicrepro.similarity.diagnostics.description import summarize_votes

rng = np.random.default_rng(0)
IDS = [f"clip{number}" for number in range(20)]
TRIADS = [rng.choice(IDS, 3, replace=False) for _ in range(60)]
VOTES = Votes.from_ids("odd_one_out", TRIADS, rng.integers(4, size=(60, 3)))
FEATURES = pd.DataFrame(rng.random((20, 3)), IDS, ["x", "y", "z"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("odd-one-out", [list("abc")], [[0, 0, 1]]), "kind must be one of"),
        (("anchored", [list("abc")], [[1, 0, 1]]), "anchor apart"),
        (("anchored", [list("aba")], [[0, 0, 1]]), "ids must differ"),
        (("anchored", [["a", "b", None]], [[0, 0, 1]]), "missing"),
        (("anchored", [list("ab")] * 3, [[0, 0, 1]] * 2), "shape"),
        (("anchored", [list("abc")], [[0, 0, 1]] * 2), "shape"),
        (("anchored", [list("abc")], [[0, -1, 1]]), "whole numbers"),
        (("anchored", [list("abc")], [[0, 0.3, 0.7]]), "whole numbers"),
        (("anchored", [list("abc")], [[0, np.nan, 1]]), "whole numbers"),
        (("anchored", [list("abc")], [["0", "0", "x"]]), "whole numbers"),
        (("anchored", [list("abc")], [[0, 0, 1]], ["me", "you"]), "listeners"),
    ],
)
def test_from_ids_rejects_malformed_votes(arguments, message):
    with pytest.raises(InputError, match=message):
        Votes.from_ids(*arguments)


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (FEATURES[1:], "1 of the 20 items in the votes have no features: 'clip0'"),
        (FEATURES.reset_index(), "20 of the 20 .* those given are '0', '1'"),
        (FEATURES.to_numpy(), "DataFrame indexed by id"),
        (pd.concat([FEATURES, FEATURES[:1]]), "'clip0' occur more than once"),
        (FEATURES[["x", "x"]], "More than one column is named 'x'"),
        (FEATURES.assign(title="a"), "numbers, which 'title'"),
        (FEATURES.assign(y=[np.nan, *range(19)]), "'y' are missing or infinite for 'clip0'"),
        (FEATURES * 0, "the same features"),
        (FEATURES.assign(group="all"), "'group' is 'all' for every item"),
        (FEATURES.assign(group=[None, *range(19)]), "'group' is missing for 'clip0'"),
    ],
)
def test_study_rejects_invalid_features(features, message):
    with pytest.raises(InputError, match=message):
        Study.of(VOTES, features)


def test_empty_training_set_error_names_groups():
    with pytest.raises(InputError, match=r"'group'.* 2 value"):
        Study.of(VOTES, FEATURES.assign(group=[0] * 18 + [1] * 2)).splits()


def test_study_rejects_fully_cancelled_votes():
    even = Votes.from_ids("odd_one_out", TRIADS, np.full((60, 3), 2))
    with pytest.raises(InputError, match="opposite votes have cancelled"):
        Study.of(even, FEATURES)
    assert summarize_votes(even)[["components", "weight removed by cancelling"]].tolist() == [0, 720]


def test_items_without_votes_do_not_change_scores():
    features = FEATURES.assign(group=np.arange(20) // 2)
    extra = pd.DataFrame({"x": 1e6, "y": np.nan, "z": -5.0, "group": 7}, ["Total"])
    unanswered = Votes.from_ids(
        "odd_one_out", [*TRIADS, ["Total", "clip0", "clip1"]], np.vstack([VOTES.counts, [0, 0, 0]])
    )
    plain_study = Study.of(VOTES, features, n_folds=3, n_repeats=1)
    padded_study = Study.of(unanswered, pd.concat([extra, features]), n_folds=3, n_repeats=1)
    plain = evaluate(plain_study, BEST_UNTRAINED, projection=Projection(2))
    padded = evaluate(padded_study, BEST_UNTRAINED, projection=Projection(2))
    assert plain.folds == padded.folds
    assert plain.predictions.equals(padded.predictions)


def test_group_column_is_not_a_feature():
    study = Study.of(VOTES, FEATURES.assign(group=np.arange(20) // 2))
    assert study.columns == ("x", "y", "z")
    assert study.folds.item_groups.tolist() == (np.arange(20) // 2).tolist()


@pytest.mark.parametrize(
    ("kind", "tallied", "expected"),
    [("odd_one_out", [[1, 0, 2]], 3), ("anchored", [[0, 1, 2]], 1.5)],
)
def test_votes_per_ordering_ignore_row_layout(kind, tallied, expected):
    single_vote_rows = np.repeat(np.eye(3, dtype=int), tallied[0], axis=0)
    for rows in (tallied, single_vote_rows):
        votes = Votes.from_ids(kind, [list("abc")] * len(rows), rows)
        assert summarize_votes(votes)["votes for each ordering of a triad"] == expected


def make_dense_votes(item_count):
    triads = np.array(list(combinations(range(item_count), 3)))
    odd_columns = np.random.default_rng(0).integers(3, size=len(triads))
    return Votes.from_ids("odd_one_out", triads, np.eye(3, dtype=int)[odd_columns])


@pytest.mark.parametrize(
    ("item_count", "expected"), [(6, AnchorFolds), (9, AnchorFolds), (18, DisjointItemFolds)]
)
def test_default_folds_are_item_disjoint_where_enough_is_tested(item_count, expected):
    features = pd.DataFrame(np.random.default_rng(0).random((item_count, 2)))
    assert type(Study.of(make_dense_votes(item_count), features).folds) is expected


def test_further_votes_are_tested_on_unseen_items_and_never_trained_on():
    votes = make_dense_votes(18)
    features = pd.DataFrame(np.random.default_rng(0).random((18, 2)))
    sample = votes[np.arange(len(votes.triads)) % 3 == 0]
    plain = Study.of(sample, features, n_folds=3, n_repeats=1, splitter=DisjointItemFolds)
    study = plain.with_test_votes(votes)
    triplets = study.test_constraints.triplets
    assert len(np.unique(triplets, axis=0)) == len(triplets) == 2 * comb(18, 3)
    for (train, test), (plain_train, _) in zip(study.get_test_splits(), plain.splits(), strict=True):
        assert train.tolist() == plain_train.tolist()
        assert len(test) == 2 * comb(6, 3)
        assert set(triplets[train].ravel()).isdisjoint(triplets[test].ravel())

    result = evaluate(study, Euclidean())
    anchor, nearer, farther = study.X[triplets[result.predictions.constraint]].swapaxes(0, 1)
    expected = np.linalg.norm(anchor - nearer, axis=1) < np.linalg.norm(anchor - farther, axis=1)
    assert result.predictions.satisfied.tolist() == expected.tolist()
    assert result.design.test_ratio == pytest.approx(evaluate(plain, Euclidean()).test_ratio)
    assert len(study.fold_assignments()) == len(expected)
    assert len(study.transductive().fold_assignments()) == len(plain.constraints)
    assert len(plain.with_test_votes(votes, size=10).test_constraints) == len(plain.constraints) + 10
