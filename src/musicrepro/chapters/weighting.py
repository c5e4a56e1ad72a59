"""Wolff and Weyde's weighted training and scoring (chapter: weighting)."""

from dataclasses import replace

from musicrepro.chapters.features_and_pca import INPUTS_NOTE
from musicrepro.chapters.rules import Above, Below, Claim, Effect, Level, NotAbove, Same
from musicrepro.chapters.spec import ChapterSpec
from musicrepro.datasets.edition_types import Edition

SETTINGS = {"C": 3.0, "C_mlr": 1e12, "C_dmlr": 100.0, "rescale_C": False}

# Column labels that the notebook shares, and the column of `Result.scores` under each.
TRAINING = "training"
TRAINING_WEIGHTED = "training, weighted"
TEST_WEIGHTED = "test, weighted"
SCORE_NAMES = {
    TRAINING: "train",
    TRAINING_WEIGHTED: "train_weighted",
    "test": "test_tossed",
    TEST_WEIGHTED: "test_weighted_tossed",
}
SVM_AND_MLR_GAINS = ["SVM, weighted − Euclidean", "MLR, weighted − Euclidean"]

_CLAIMS = (
    Claim("euclidean_lifted", "5.4", "Weighted scoring lifts Euclidean distance", "yes", Above(),
          "scoring", lambda table: table.loc["Euclidean, scaled", "lift"], headline=True),
    Claim("euclidean_lift", "5.4", "Euclidean distance's lift from weighted scoring", "≈ +6", Effect(6),
          "scoring", lambda table: table.loc["Euclidean, scaled", "lift"],
          counted_as="euclidean_lifted", note=INPUTS_NOTE),
    Claim("mlr_unchanged", "5.4", "Weights do not change MLR's weighted training score", "no difference", Same(),
          "effects", lambda table: table.loc["MLR, weighted − MLR", TRAINING_WEIGHTED], training=True),
    Claim("mlr_training", "5.4", "MLR's weighted training score, with and without weights (%)", "100",
          Level(100), "crossed", lambda table: table.loc[["MLR", "MLR, weighted"], TRAINING_WEIGHTED],
          training=True),
    Claim("wdmlr_better", "5.4", "Scored with weights, weighted DMLR beats Euclidean distance", "significantly",
          Above(), "gains", lambda table: table.loc["DMLR, weighted − Euclidean", TEST_WEIGHTED]),
    Claim("others_not_better", "5.4", "Scored with weights, weighted MLR and SVM do not exceed it",
          "they do not", NotAbove(), "gains", lambda table: table.loc[SVM_AND_MLR_GAINS, TEST_WEIGHTED]),
    Claim("weighted_worse", "5.4",
          "On training sets scored without weights, weighted training is worse than unweighted", "yes", Below(),
          "effects", lambda table: table[TRAINING], training=True),
    Claim("weighted_above", "5.4",
          "On training sets scored without weights, weighted training still beats Euclidean distance",
          "significantly", Above(), "gains", lambda table: table[TRAINING], training=True),
    Claim("quantised", "3.4.3", "Quantised weights do as well as the full ones", "similar", Same(),
          "quantised", lambda differences: differences),
)  # fmt: skip
# Where nearly every weight is 1, these numbers only repeat those of the unweighted experiments.
CLAIMS = tuple(replace(claim, needs="vote_counts") for claim in _CLAIMS)


def _get_skip_reason(edition: Edition) -> str | None:
    if not edition.simulated and len(set(edition.study().constraints.weights)) < 2:
        return "Every constraint has the same weight."
    return None


SPEC = ChapterSpec(
    name="weighting",
    input="features",
    cost=20,
    settings=SETTINGS,
    claims=CLAIMS,
    tolerances={"curves": 0.5},
    get_skip_reason=_get_skip_reason,
)
