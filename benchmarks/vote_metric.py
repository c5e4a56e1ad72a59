"""`VoteMetric` against baselines and other learners, on held-out items: ``python -m benchmarks.vote_metric``.

MusicSeer, Cyberlioz and these simulations are all development data: its form and its constants were
chosen on them.
"""

import argparse
import os
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from unittest import mock

import numpy as np
import pandas as pd

from musicrepro.datasets import cyberlioz
from musicrepro.datasets.download import get_data_directory
from musicrepro.datasets.editions import get_edition
from musicrepro.similarity import (
    DMLR,
    MLR,
    PAPER_METHODS,
    UNTRAINED,
    VOTE_METHOD,
    DiagonalSVM,
    Method,
    Study,
    VoteMetric,
    Votes,
    constraints_from_votes,
    evaluate,
    learn_distance,
)
from musicrepro.similarity.constraints import select_votes
from musicrepro.similarity.evaluation import train_method
from musicrepro.similarity.feature_tables import scale_columns
from musicrepro.similarity.learners import vote_fitting
from musicrepro.similarity.methods import compute_outcomes

#: Each kind of simulated listener, with its number of features.
FEATURE_COUNT_BY_KIND = {
    "Euclidean": 20,
    "near Euclidean": 20,
    "cosine": 30,
    "low rank": 30,
    "low rank, little noise": 12,
    "few relevant": 40,
    "unlike units": 12,
    "groups": 40,
    "wide embedding": 512,
}
ITEM_COUNT = 150
#: How many studies are simulated at each number of triplets.
STUDY_COUNT_BY_SIZE = {30: 8, 100: 6, 500: 2, 5000: 1}
LEARNERS = PAPER_METHODS | {f"{kind.__name__}()": Method(kind()) for kind in (DiagonalSVM, MLR, DMLR)}
ALTERNATIVES = {
    "LOG_WEIGHT_PRIOR_STD": (1, 2),
    "EFFECTIVE_VOTES_PER_ITEM": (1, 1e9),
    "DIAGONAL_PRIOR_DISCOUNT": (0.2, 1),
    "SOFTMAX_TEMPERATURE": (1, 10),
}


def simulate_listener(kind: str, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray, float]:
    """Return features for twice `ITEM_COUNT`, the listener's perceptual space, and the inverse temperature."""
    d = FEATURE_COUNT_BY_KIND[kind]
    X = rng.random((2 * ITEM_COUNT, d))
    groups = ["x"] * d
    inverse_temperature = 20 if "little noise" in kind else 6
    perceived = X
    if kind == "near Euclidean":
        perceived = X @ (np.eye(d) + 0.7 * rng.normal(size=(d, d)) / np.sqrt(d))
    elif kind == "cosine":
        X = rng.normal(size=X.shape) * rng.lognormal(0, 0.5, (len(X), 1))
        perceived = X / np.linalg.norm(X, axis=1, keepdims=True)
    elif kind.startswith("low rank"):
        perceived = X @ rng.normal(size=(d, 3))
    elif kind == "few relevant":
        perceived = X[:, :3]
    elif kind == "unlike units":
        X = X * 10 ** rng.uniform(-2, 3, d)
        perceived = X * rng.random(d)
    elif kind == "groups":
        groups = np.repeat(list("abcde"), 8)
        perceived = X * np.repeat([1, 0.7, 0.3, 0, 0], 8)
    elif kind == "wide embedding":
        latent_factors = rng.normal(size=(len(X), 40)) / np.sqrt(np.arange(1, 41))
        X = latent_factors @ rng.normal(size=(40, d)) + rng.normal(1, 0.5, X.shape)
        perceived = latent_factors[:, :12] @ rng.normal(size=(12, 4))
    columns = [f"{group}.{number}" for number, group in enumerate(groups)]
    return (
        pd.DataFrame(X, columns=columns),
        perceived / np.sqrt(2 * perceived.var(axis=0).sum()),
        inverse_temperature,
    )


def compute_simulated_score(kind: str, size: int, seed: int, method: Method) -> float:
    """Train on half of the items, and test on 2,000 triplets of the others, with half credit for ties."""
    rng = np.random.default_rng([seed, size])
    features, perceived, inverse_temperature = simulate_listener(kind, rng)
    triads = rng.random((size + 2000, ITEM_COUNT)).argsort(axis=1)[:, :3]
    triads[size:] += ITEM_COUNT
    distances = ((perceived[triads[:, :1]] - perceived[triads[:, 1:]]) ** 2).sum(axis=2)
    swap = inverse_temperature * (distances[:, 1] - distances[:, 0]) < rng.logistic(size=len(triads))
    triads[swap] = triads[swap][:, [0, 2, 1]]
    votes = Votes.from_ids("anchored", triads, np.tile([0, 0, 1], (len(triads), 1)))
    study = Study.of(votes, scale_columns(features), raw=features)
    constraints = study.constraints
    is_test_item = constraints.items.astype(int) >= ITEM_COUNT
    train = replace(constraints, votes=constraints.votes[~is_test_item[constraints.votes.triads[:, 0]]])
    trained = train_method(study, method, train[~is_test_item[constraints.triplets[:, 0]]])
    satisfied, tied = compute_outcomes(
        trained.model, trained.X, constraints.triplets[is_test_item[constraints.triplets[:, 0]]]
    )
    return 100 * np.mean(satisfied + tied / 2)


def generate_real_studies() -> Iterator[tuple[str, Study]]:
    """One repeat of the book's folds. Cyberlioz has enough triads here for 5,000 training constraints."""
    yield "MusicSeer", get_edition("replication").similarity().study(10, 1)
    get_edition("listening").similarity()
    yield "Cyberlioz", cyberlioz.read(get_data_directory(), 2900).study(10, 1)


def compute_scores(method: Method, studies: dict[int, int] = STUDY_COUNT_BY_SIZE) -> pd.Series:
    """Return a method's mean score on each kind of data at each size."""
    scores = {
        (kind, size): np.mean([compute_simulated_score(kind, size, seed, method) for seed in range(count)])
        for kind in FEATURE_COUNT_BY_KIND
        for size, count in studies.items()
    }
    for name, study in generate_real_studies():
        scores |= {
            (name, size): evaluate(study, method, size=size).scores.test_tossed.mean() for size in studies
        }
    return pd.Series(scores)


def compare_methods() -> pd.DataFrame:
    """Return VoteMetric's gain over the best other method, which is selected on the test scores."""
    untrained, learners = (
        pd.DataFrame({name: compute_scores(method) for name, method in methods.items()})
        for methods in (UNTRAINED, LEARNERS)
    )
    table = pd.DataFrame({"untrained": untrained.max(axis=1), "learner": learners.max(axis=1)})
    vote_metric_scores = compute_scores(VOTE_METHOD)
    return table.assign(
        best_learner=learners.idxmax(axis=1),
        VoteMetric=vote_metric_scores,
        gain=vote_metric_scores - table.max(axis=1),
    )


def vary_constants() -> pd.DataFrame:
    """Return the mean and extreme changes of the scores under other values of the constants."""
    default_scores = compute_scores(VOTE_METHOD)
    changes = {}
    for name, values in ALTERNATIVES.items():
        for value in values:
            # Neither workers nor the cache would see a patched constant.
            with (
                tempfile.TemporaryDirectory() as cache,
                mock.patch.dict(os.environ, MUSICREPRO_JOBS="1", MUSICREPRO_CACHE=cache),
                mock.patch.object(vote_fitting, name, value),
            ):
                changes[f"{name} = {value:g}"] = compute_scores(VOTE_METHOD) - default_scores
    return pd.DataFrame(changes).agg(["mean", "min", "max"]).T


def measure_transfer() -> pd.DataFrame:
    """Train on Cyberlioz without one family of sounds, and score the constraints within that family."""
    data = get_edition("listening").similarity()
    votes = data.all_votes
    features = data.raw.filter(regex=r"^(?!genre\.)")
    ids = features.index
    rows = {}
    is_short = ids.str.contains("pizz|slap|key-cl|batt|tng-ram|Gtr|Hp|blow")
    is_bowed = ids.str.match("V|Cb")
    plucked = ids.str.contains("pizz|Gtr|Hp")
    families = {
        "held, ordinary": ~is_short & ids.str.endswith("ord"),
        "held, wind": ~is_short & ~is_bowed,
        "held, bowed": ~is_short & is_bowed,
        "plucked": plucked,
        "struck": is_short & ~plucked,
    }
    methods = {
        "learn_distance": None,
        "VoteMetric()": VoteMetric(),
        "equal groups": VoteMetric(1e9, "groups"),
        "MLR()": MLR(),
        "Centred cosine": UNTRAINED["Centred cosine"],
    }
    for family, in_family in families.items():
        test = constraints_from_votes(select_votes(votes, ids[in_family]))
        anchor, nearer, farther = test.triplets.T
        for trained_on, count in {"the other sounds": None, "12 of them": 12}.items():
            train = select_votes(votes, np.random.default_rng(0).permutation(ids[~in_family])[:count])
            train = train[np.arange(len(train.triads)) % (1 + len(train.triads) // 1000) == 0]
            for name, method in methods.items():
                distances = learn_distance(train, features, method).pairwise(features[in_family]).to_numpy()
                satisfied = distances[anchor, nearer] < distances[anchor, farther]
                rows[trained_on, family, name] = 100 * np.average(satisfied, weights=test.weights)
    return pd.Series(rows).unstack()


if __name__ == "__main__":
    tables = {"methods": compare_methods, "transfer": measure_transfer, "constants": vary_constants}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", choices=tables, default="methods")
    print(tables[parser.parse_args().table]().round(1).to_string())
