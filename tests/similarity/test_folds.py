from itertools import combinations
from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import GridSearchCV, cross_val_score

from musicrepro.errors import InputError
from musicrepro.similarity import (
    DMLR,
    AnchorFolds,
    ComponentFolds,
    DisjointItemFolds,
    RandomFolds,
    Votes,
    constraints_from_votes,
)
from musicrepro.similarity.folds import choose_inductive_splitter
from musicrepro.similarity.methods import select_training_set

SEEDS = st.integers(0, 10_000)


def make_constraints(seed, item_count=30, question_count=40, kind="odd_one_out"):
    rng = np.random.default_rng(seed)
    triads = [rng.choice(item_count, 3, replace=False) for _ in range(question_count)]
    counts = rng.integers(3, size=(question_count, 3)) * [kind == "odd_one_out", 1, 1]
    return constraints_from_votes(Votes.from_ids(kind, triads, counts))


def collect_pairs(triplets):
    return {frozenset((anchor, other)) for anchor, *others in triplets for other in others}


@pytest.mark.parametrize("kind", [RandomFolds, ComponentFolds, AnchorFolds])
@given(seed=SEEDS)
def test_each_constraint_is_tested_once_per_repeat(kind, seed):
    triplets = make_constraints(seed).triplets
    splits = list(kind(3, 2, seed).split(groups=triplets))
    for repeat in (splits[:3], splits[3:]):
        assert sorted(np.concatenate([test for _, test in repeat])) == list(range(len(triplets)))
    for train, test in splits:
        assert not set(train) & set(test)
        assert kind is RandomFolds or not collect_pairs(triplets[train]) & collect_pairs(triplets[test])


@given(SEEDS)
def test_anchor_folds_exclude_anchor_group_from_training(seed):
    triplets = make_constraints(seed, question_count=100).triplets
    groups = np.arange(30) // 2
    for train, test in AnchorFolds(5, item_groups=groups).split(groups=triplets):
        assert not set(groups[triplets[test, 0]]) & set(groups[triplets[train]].ravel())


def test_components_that_share_a_group_stay_together():
    triplets = np.arange(36).reshape(-1, 3)
    groups = np.arange(36) // 6
    for train, test in ComponentFolds(3, item_groups=groups).split(groups=triplets):
        assert not set(groups[triplets[test]].ravel()) & set(groups[triplets[train]].ravel())


@pytest.mark.parametrize("kind", ["odd_one_out", "anchored"])
@pytest.mark.parametrize("folds", [ComponentFolds(3), AnchorFolds(3), DisjointItemFolds(3)])
@given(seed=SEEDS)
def test_raw_training_votes_exclude_test_pairs(kind, folds, seed):
    constraints = make_constraints(seed, question_count=60, kind=kind)
    for train, test in folds.split(groups=constraints.triplets):
        triads = select_training_set(constraints, train, test).votes.triads
        seen = {frozenset(pair) for triad in triads for pair in combinations(triad, 2)}
        assert seen
        assert not seen & collect_pairs(constraints.triplets[test])
        assert set(triads.ravel()) <= set(constraints.triplets[train].ravel())


def test_inductive_splitter_depends_on_shared_items():
    assert choose_inductive_splitter(np.arange(60).reshape(-1, 3)) is ComponentFolds
    assert choose_inductive_splitter(make_constraints(0).triplets) is AnchorFolds


def test_splitters_work_in_scikit_learn():
    triplets = make_constraints(1).triplets
    points = np.random.default_rng(0).random((30, 4))[triplets]
    folds = AnchorFolds(4)
    expected = [DMLR().fit(points[train]).score(points[test]) for train, test in folds.split(groups=triplets)]
    assert cross_val_score(DMLR(), points, groups=triplets, cv=folds).tolist() == expected
    search = GridSearchCV(DMLR(), {"C": [1.0]}, cv=folds).fit(points, groups=triplets)
    assert search.best_score_ == pytest.approx(np.mean(expected))


def test_impossible_split_error_names_cause():
    with pytest.raises(ValueError, match=r"groups=constraints\.triplets"):
        next(AnchorFolds().split(np.zeros((5, 3, 2))))
    with pytest.raises(InputError, match="10 folds cannot be made from 1 "):
        next(ComponentFolds().split(groups=[[0, 1, 2], [1, 0, 2]]))
    with pytest.raises(InputError, match="nothing to train on"):
        next(AnchorFolds(2).split(groups=[[0, 1, 2], [1, 0, 2]]))


def test_leave_one_out_folds_are_not_repeated():
    triplets = np.arange(36).reshape(-1, 3)
    assert ComponentFolds(10, 4).limit_splits(10, triplets).get_n_splits() == 40
    assert ComponentFolds(10, 4).limit_splits(10, triplets[:6]).get_n_splits() == 6


@pytest.mark.parametrize("item_count", [20, 150, 2000])
@pytest.mark.parametrize("group_size", [1, 2])
@given(seed=SEEDS)
def test_disjoint_folds_share_no_item_or_group(item_count, group_size, seed):
    triplets = make_constraints(seed, item_count, question_count=120).triplets
    groups = np.arange(item_count) // group_size
    splits = list(DisjointItemFolds(4, 2, seed, groups).split(groups=triplets))
    assert len(splits) == 8
    for train, test in splits:
        assert len(train)
        assert len(test)
        assert not set(groups[triplets[train]].ravel()) & set(groups[triplets[test]].ravel())


def test_disjoint_folds_test_sparse_votes_once_and_drop_only_touching_rows():
    triplets = make_constraints(0, item_count=700, question_count=570).triplets
    splits = list(DisjointItemFolds(10).split(groups=triplets))
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(triplets)))
    for train, test in splits:
        test_items = set(triplets[test].ravel())
        assert train.tolist() == [row for row, items in enumerate(triplets) if test_items.isdisjoint(items)]


def test_disjoint_folds_hold_out_a_third_of_dense_items():
    triplets = np.array(list(combinations(range(18), 3)))
    for train, test in DisjointItemFolds(10, 2).split(groups=triplets):
        assert len(test) == comb(6, 3)
        assert len(train) == comb(12, 3)


def test_disjoint_folds_leave_one_separate_group_out():
    triplets = np.concatenate([np.array(list(combinations(range(6), 3))) + 6 * group for group in range(9)])
    groups = np.arange(54) // 6
    folds = DisjointItemFolds(10, 4, item_groups=groups).limit_splits(10, triplets)
    splits = list(folds.split(groups=triplets))
    assert sorted(np.unique(groups[triplets[test]]).item() for _, test in splits) == list(range(9))
    assert {len(train) + len(test) for train, test in splits} == {len(triplets)}


@pytest.mark.parametrize("splitter", [AnchorFolds, DisjointItemFolds])
def test_group_labels_may_be_negative_or_large(splitter):
    triplets = np.array(list(combinations(range(18), 3)))
    groups = np.arange(18) // 2
    labels = np.array([-1, *range(7), 10**12])[groups]
    splits = [list(splitter(3, item_groups=values).split(groups=triplets)) for values in (labels, groups)]
    np.testing.assert_equal(*splits)


def test_disjoint_folds_reject_too_few_items():
    with pytest.raises(InputError, match="too few items"):
        list(DisjointItemFolds(3).split(groups=list(combinations(range(5), 3))))


def test_disjoint_folds_assert_disjointness(monkeypatch):
    masks = [(np.array([True, False]), np.array([False, True]))]
    monkeypatch.setattr(DisjointItemFolds, "_generate_masks", lambda self, triplets: masks)
    with pytest.raises(AssertionError, match="shares an item"):
        next(DisjointItemFolds().split(groups=[[0, 1, 2], [2, 3, 4]]))
