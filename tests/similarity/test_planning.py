import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

from musicrepro.errors import InputError
from musicrepro.similarity import Study, Votes, constraints_from_votes, read_votes
from musicrepro.similarity.constraints import compute_uncancelled_edges, find_rows
from musicrepro.similarity.planning import design_trials, estimate_detectable_gain
from musicrepro.similarity.sampling_design import build_sampling_design
from musicrepro.statistics import Scores, estimate_difference


def get_triads(trials):
    return [frozenset(triad) for triad in trials[["a", "b", "c"]].to_numpy()]


@settings(max_examples=30, deadline=None)
@given(st.integers(3, 40), st.integers(1, 8), st.integers(1, 40), st.integers(0, 100))
def test_trials_are_balanced_and_match_their_types(item_count, listener_count, trial_count, seed):
    trials = design_trials(range(item_count), listener_count, trial_count, random_state=seed)
    trials["triad"] = get_triads(trials)
    regular = trials[trials.trial_type == "regular"]
    assert trials.groupby("listener").size().tolist() == [trial_count] * listener_count
    assert np.ptp(np.bincount(regular[["a", "b", "c"]].to_numpy().ravel(), minlength=item_count)) <= 1
    for trial in trials.itertuples():
        assert len(trial.triad) == (2 if trial.trial_type == "catch" else 3)
        if trial.trial_type in ("shared", "repeat"):
            originals = regular[regular.triad == trial.triad]
            is_own = originals.listener == trial.listener
            is_source = ~is_own if trial.trial_type == "shared" else is_own & (originals.index < trial.Index)
            assert is_source.any()


def test_regular_triads_are_distinct_where_items_allow():
    regular = design_trials(range(30), 10, 60).query("trial_type == 'regular'")
    assert len(set(get_triads(regular))) == len(regular) == 480


def test_answered_trials_load_as_votes(tmp_path):
    trials = design_trials([f"clip {index}" for index in range(200)], listener_count=40, trial_count=60)
    assert trials.shape == (2400, 5)
    trials.assign(odd=trials.a).to_csv(tmp_path / "votes.csv", index=False)
    votes = read_votes(tmp_path / "votes.csv")
    assert votes.catch_trials == 120
    assert votes.counts.sum() == 2280
    assert len(set(votes.listeners)) == 40


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"items": "abc"}, "list of ids"),
        ({"items": 200}, "list of ids"),
        ({"items": ["a", "b"]}, "at least 3"),
        ({"items": ["a", "b", "c", "a"]}, "'a' more than once"),
        ({"items": ["a", "b", None]}, "missing"),
        ({"listener_count": 0}, "listener_count"),
        ({"catch_fraction": 0.9}, "leave 0 of 20"),
        ({"trial_count": 10**9}, "above the limit"),
    ],
)
def test_design_trials_rejects_invalid_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        design_trials(**{"items": range(9), "listener_count": 3, "trial_count": 20} | arguments)


@pytest.mark.parametrize("counts", [(3, 10, 10), (6, 40, 60), (100, 2, 60)])
def test_small_study_detects_no_gain(counts):
    assert estimate_detectable_gain(*counts) == math.inf


def test_detectable_gain_rejects_impossible_disagreement():
    with pytest.raises(InputError, match="disagreement"):
        estimate_detectable_gain(100, 10, 30, disagreement=30)


def simulate_answers(rng, points, tastes):
    """Return odd-one-out answers, and the pair distances in each of two embeddings. ``tastes`` weigh them."""
    distances = ((points[:, [1, 0, 0]] - points[:, [2, 2, 1]]) ** 2).sum(axis=3)
    weights = special.expit(tastes)[:, None]
    perceived = weights * distances[..., 0] + (1 - weights) * distances[..., 1]
    return (perceived - 2 * rng.gumbel(size=perceived.shape)).argmin(axis=1), distances


def measure_population(rng, mean_taste, trial_count=100_000):
    """Return the true gain and the assumptions, from trials that share one item or one listener."""

    def sample_gains(points, tastes):
        answers, distances = simulate_answers(rng, points, tastes)
        satisfied = 100.0 * (distances > distances[np.arange(trial_count), answers][:, None])
        return satisfied[..., 0] - satisfied[..., 1]

    points = rng.normal(size=(2, trial_count, 3, 2, 4))
    tastes = rng.normal(mean_taste, 0.5, size=(2, trial_count))
    gains = sample_gains(points[0], tastes[0])
    same_listener = sample_gains(points[1], tastes[0])
    points[1, :, 0] = points[0, :, 0]
    same_item = sample_gains(points[1], tastes[1])
    covariances = np.cov([values.sum(axis=1) / 2 for values in (gains, same_item, same_listener)])
    return gains.sum(axis=1).mean() / 2, {
        "disagreement": np.count_nonzero(gains) / (2 * trial_count),
        "item_deviation": math.sqrt(covariances[0, 1]),
        "listener_deviation": math.sqrt(covariances[0, 2]),
    }


def measure_power(rng, mean_taste, item_count, listener_count, trial_count, study_count):
    trials = design_trials(range(item_count), listener_count, trial_count).query("trial_type != 'catch'")
    triads = trials[["a", "b", "c"]].to_numpy()
    listeners = trials.listener.to_numpy() - 1
    ids = np.arange(item_count).astype(str)
    study = Study.of(
        Votes("odd_one_out", ids, triads, np.eye(3, dtype=int)[triads.argmin(axis=1)]),
        pd.DataFrame({"feature": rng.random(item_count)}, ids),
    )
    candidates = compute_uncancelled_edges(Votes("odd_one_out", ids, triads, np.ones_like(triads))).triplets
    indices = np.arange(len(candidates))
    masks = np.array(
        [[np.isin(indices, rows) for rows in split] for split in study.folds.split(groups=candidates)]
    )
    signs = []
    for _ in range(study_count):
        embeddings = rng.normal(size=(item_count, 2, 4))
        answers, _ = simulate_answers(
            rng, embeddings[triads], rng.normal(mean_taste, 0.5, listener_count)[listeners]
        )
        constraints = constraints_from_votes(
            Votes("odd_one_out", ids, triads, np.eye(3, dtype=int)[answers], listeners)
        )
        splits = [
            tuple(map(np.flatnonzero, split))
            for split in masks[..., find_rows(constraints.triplets, candidates)]
        ]
        design = build_sampling_design(constraints, splits)
        anchor, nearer, farther = embeddings[constraints.triplets.T]
        satisfied = 100.0 * (((anchor - farther) ** 2 - (anchor - nearer) ** 2).sum(axis=2) > 0)
        first, second = (
            Scores.from_rows(design, values) for values in satisfied[np.concatenate(design.test_indices)].T
        )
        signs.append(estimate_difference(first - second).significant_sign)
    return np.mean(np.array(signs) == 1)


def test_detectable_gain_has_eighty_percent_power_on_simulated_listeners():
    rng = np.random.default_rng(0)
    counts = (100, 20, 40)
    pilot_gain, assumptions = measure_population(rng, mean_taste=0.8)
    detectable_gain = estimate_detectable_gain(*counts, **assumptions)
    mean_taste = 0.8 * detectable_gain / pilot_gain  # the gain is nearly proportional to the mean taste
    assert measure_power(rng, mean_taste, *counts, study_count=150) == pytest.approx(0.8, abs=0.1)
