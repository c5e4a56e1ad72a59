"""Wolff and Weyde on feature sets and PCA (sections 5.2 and 5.2.1)."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations

import pandas as pd

from musicrepro.chapters.rules import Above, Below, Claim, Differs, Effect, Same
from musicrepro.chapters.spec import ChapterSpec
from musicrepro.datasets.edition_types import Edition
from musicrepro.statistics import Estimate

SETTINGS = {"C": 3.0, "few": 12, "many": 52}

# Column labels that the notebook shares.
TOSSED = "ties tossed"
GAP = "training − test"

SINGLE_SETS = ("chroma", "timbre", "slaney", "genre")
SETS = (*SINGLE_SETS, "combined audio", "combined")
RANKED_SETS = ("slaney", "timbre", "genre")
RANKED_PAIRS = [("slaney", "timbre"), ("timbre", "genre")]
PCA12_EQUAL_PAIRS = [("timbre", "slaney"), ("slaney", "genre")]
PCA52_EQUAL_PAIRS = [("timbre", "genre")]
PCA12_DIFFERENT_PAIRS = [pair for pair in combinations(SETS, 2) if pair not in PCA12_EQUAL_PAIRS]
# The paper omits the Slaney features under PCA52, since there are fewer than 52 of them.
PCA52_DIFFERENT_PAIRS = [
    pair for pair in combinations(SETS, 2) if pair not in PCA52_EQUAL_PAIRS and "slaney" not in pair
]
PCA_CHANGE = "PCA52 − PCA12"
INPUTS_NOTE = "our genres and our list of Slaney features may differ from the paper's"


def _select_pairs(
    column: str, pairs: Sequence[tuple[str, str]]
) -> Callable[[pd.DataFrame], dict[str, Estimate]]:
    """Return a selector of first minus second, from a table that holds each pair in either order.

    Pairs with a set that the data lacks are omitted.
    """

    def select_differences(table: pd.DataFrame) -> dict[str, Estimate]:
        differences = dict(table[column].items())
        differences |= {(second, first): _negate(value) for (first, second), value in differences.items()}
        return {" − ".join(pair): differences[pair] for pair in pairs if pair in differences}

    return select_differences


def _negate(estimate: Estimate) -> Estimate:
    if estimate.low is None or estimate.high is None:
        return replace(estimate, value=-estimate.value)
    return replace(estimate, value=-estimate.value, low=-estimate.high, high=-estimate.low)


def _select_baseline_changes(table: pd.DataFrame) -> pd.Series:
    return (
        table["Euclidean"].xs(PCA_CHANGE, level=1).filter(["chroma", "timbre", "combined audio", "combined"])
    )


CLAIMS = (
    Claim("combined_best", "5.2", "Combined features beat each single set", "significantly", Above(),
          "pairs", _select_pairs(TOSSED, [("combined", name) for name in SINGLE_SETS]),
          feature_groups=SINGLE_SETS, headline=True),
    Claim("singles_alike", "5.2", "Slaney features do not differ from timbre, nor timbre from genre",
          "mostly not significant", Same(), "pairs", _select_pairs(TOSSED, RANKED_PAIRS),
          feature_groups=RANKED_SETS, note=INPUTS_NOTE),
    Claim("singles_order", "5.2", "Slaney features beat timbre, and timbre beats genre", "in that order", Above(),
          "pairs", _select_pairs(TOSSED, RANKED_PAIRS),
          feature_groups=RANKED_SETS, counted_as="singles_alike", note=INPUTS_NOTE),
    Claim("timbre_beats_chroma", "5.2", "Timbre beats chroma", "significantly", Above(),
          "pairs", lambda table: table.loc[("timbre", "chroma"), TOSSED],
          feature_groups=("timbre", "chroma"), counted_as="chroma_worst", headline=True),
    Claim("chroma_worst", "5.2", "Chroma is worse than every other set", "significantly", Below(),
          "pairs", _select_pairs(TOSSED, [("chroma", name) for name in SINGLE_SETS[1:]]),
          feature_groups=SINGLE_SETS),
    Claim("slaney_gap", "5.2", "Training minus test score, Slaney features", "2.06", Effect(2.06),
          "table4", lambda table: table.loc["slaney", GAP], feature_groups=("slaney",), note=INPUTS_NOTE),
    Claim("chroma_gap", "5.2", "Training minus test score, chroma", "over 5", Effect(5, 100),
          "table4", lambda table: table.loc["chroma", GAP], feature_groups=("chroma",)),
    Claim("clustering_chroma", "5.2", "Clustering changes the score of chroma", "significantly", Differs(),
          "clustering", lambda changes: changes["chroma"], needs="segments", feature_groups=("chroma",)),
    Claim("clustering_others", "5.2", "Clustering does not change that of timbre or combined features",
          "not significant", Same(), "clustering", lambda changes: changes[["timbre", "combined"]],
          needs="segments", feature_groups=("timbre",)),
    Claim("genre_ties", "5.2", "The genre baseline is low, and ties account for most of that", "probably", Above(),
          "genre_ties", lambda conditions: conditions,
          needs="genres", feature_groups=SINGLE_SETS, note=INPUTS_NOTE),
    Claim("pca_same", "5.2.1", "PCA12, PCA52 and raw combined features do not differ on test",
          "not significant", Same(), "pca_changes", lambda table: table.loc["combined", "test"]),
    Claim("pca52_trains_higher", "5.2.1", "On combined features, PCA52 fits its training set better than PCA12",
          "yes", Above(), "pca_changes", lambda table: table.loc[("combined", PCA_CHANGE), "training"],
          training=True),
    Claim("pca52_training", "5.2.1", "PCA52's training score minus PCA12's, on combined features", "3 to 5",
          Effect(3, 5), "pca_changes", lambda table: table.loc[("combined", PCA_CHANGE), "training"],
          training=True, counted_as="pca52_trains_higher"),
    Claim("timbre_lower", "5.2.1", "Timbre scores lower under PCA52 than under PCA12", "yes", Below(),
          "pca_changes", lambda table: table.loc[("timbre", PCA_CHANGE), "test"],
          needs="segments", feature_groups=("timbre",)),
    Claim("timbre_drop", "5.2.1", "Timbre's test score under PCA52 minus that under PCA12", "≈ −7", Effect(-7),
          "pca_changes", lambda table: table.loc[("timbre", PCA_CHANGE), "test"],
          needs="segments", feature_groups=("timbre",), counted_as="timbre_lower"),
    Claim("pca52_baselines_lower", "5.2.1", "The baselines are lower under PCA52 than under PCA12, genre excepted",
          "yes", Below(), "pca_changes", _select_baseline_changes,
          needs="segments", feature_groups=("chroma", "timbre")),
    Claim("pca52_baselines", "5.2.1", "PCA52's baselines minus PCA12's, genre excepted", "≈ −5", Effect(-5),
          "pca_changes", _select_baseline_changes, needs="segments", feature_groups=("chroma", "timbre"),
          counted_as="pca52_baselines_lower", note=INPUTS_NOTE),
    Claim("pca12_differ", "5.2.1", "Under PCA12, the feature sets differ in pairs, but for two", "significantly",
          Differs(), "pca_pairs", _select_pairs("PCA12", PCA12_DIFFERENT_PAIRS), feature_groups=SINGLE_SETS),
    Claim("pca12_alike", "5.2.1", "Under PCA12, Slaney features equal timbre and genre", "not significant",
          Same(), "pca_pairs", _select_pairs("PCA12", PCA12_EQUAL_PAIRS), feature_groups=RANKED_SETS),
    Claim("pca52_differ", "5.2.1", "Under PCA52, the feature sets differ in pairs, but for one", "significantly",
          Differs(), "pca_pairs", _select_pairs("PCA52", PCA52_DIFFERENT_PAIRS), feature_groups=SINGLE_SETS),
    Claim("pca52_alike", "5.2.1", "Under PCA52, timbre equals genre", "not significant",
          Same(), "pca_pairs", _select_pairs("PCA52", PCA52_EQUAL_PAIRS),
          needs="genres", feature_groups=("timbre", "timbre4", "genre")),
)  # fmt: skip


def _get_skip_reason(edition: Edition) -> str | None:
    if not edition.simulated and len(edition.similarity().feature_sets()) < 3:
        return "The features form one group. A column name such as timbre.3 assigns groups."
    return None


SPEC = ChapterSpec(
    name="features_and_pca",
    input="features",
    cost=40,
    settings=SETTINGS,
    claims=CLAIMS,
    get_skip_reason=_get_skip_reason,
)
