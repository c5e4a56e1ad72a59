"""Wolff and Weyde's two ways to draw folds (chapter: sampling)."""

from musicrepro.chapters.learner_comparison import INPUTS
from musicrepro.chapters.rules import Above, Claim, Count, Effect, Level
from musicrepro.chapters.spec import ChapterSpec
from musicrepro.datasets.edition_types import Edition
from musicrepro.errors import InputError
from musicrepro.similarity.folds import AnchorFolds, DisjointItemFolds

SETTINGS = {"C": 3.0, "C_mlr": 1e12, "C_dmlr": 100.0}
EXTREMES = ["fewest training constraints", "most training constraints"]

# Fold sizes that depend on the draw may miss by 2% of the clips or constraints.
CLAIMS = (
    Claim("transductive_test", "4.1.3", "Test constraints in a transductive fold", "86", Count(86),
          "leaks", lambda leaks: leaks.loc["test constraints", "Transductive"]),
    Claim("transductive_train", "4.1.3", "Training constraints in a transductive fold", "774", Count(774),
          "leaks", lambda leaks: leaks.loc["training constraints", "Transductive"]),
    Claim("transductive_items", "4.1.3", "Clips in a transductive training set", "≈ 989", Level(989, margin=20),
          "leaks", lambda leaks: leaks.loc["training items", "Transductive"], format_spec=",.0f"),
    Claim("inductive_train", "4.1.3", "Training constraints in an inductive fold", "771 to 779",
          Level(771, 779, margin=17), "leaks", lambda leaks: leaks.loc[EXTREMES, "Inductive"], format_spec=",.0f"),
    Claim("inductive_items", "4.1.3", "Clips in an inductive training set", "≈ 896", Level(896, margin=20),
          "leaks", lambda leaks: leaks.loc["training items", "Inductive"], format_spec=",.0f"),
    Claim("shared_items", "4.1.3", "Clips that occur in more than one component",
          "none, though 337 × 3 exceeds 993", Count(0),
          "leaks", lambda leaks: leaks.loc["items in several components", "Inductive"]),
    Claim("mlr_lifted", "5.3", "Transductive sampling lifts MLR", "considerably", Above(),
          "lifts", lambda table: table.loc["MLR", "Lift"], headline=True),
    Claim("mlr_lift", "5.3", "MLR's lift from transductive sampling", "≈ +6", Effect(6),
          "lifts", lambda table: table.loc["MLR", "Lift"], note=INPUTS, counted_as="mlr_lifted"),
    Claim("svm_lifted", "5.3", "Transductive sampling lifts the SVM", "slightly", Above(),
          "lifts", lambda table: table.loc["SVM", "Lift"]),
    Claim("best", "6.1", "The best transductive score (%)", "75.5", Level(75.5), "scores",
          lambda table: max(table.loc["SVM":"RDNN", "Transductive, strict"], key=lambda score: score.value),
          note=INPUTS),
    Claim("both_better", "5.3", "Transductively, MLR and the SVM beat Euclidean distance",
          "p < 0.001; 6.2 says only MLR", Above(),
          "lifts", lambda table: table.loc[["MLR", "SVM"], "Transductive"]),
)  # fmt: skip


def get_skip_reason(edition: Edition) -> str | None:
    """Return why the votes cannot be split with items held out, or None if they can."""
    if edition.simulated:  # Simulating the data is slow, and it suits every chapter.
        return None
    study = edition.study()
    folds = study.folds
    try:
        study.with_folds(AnchorFolds(folds.n_splits, folds.n_repeats)).splits()
        disjoint_folds = DisjointItemFolds(folds.n_splits, folds.n_repeats, item_groups=folds.item_groups)
        list(disjoint_folds.split(groups=study.constraints.triplets))
    except InputError as error:
        return str(error)
    return None


def get_mlr_tolerance(edition: Edition) -> float:
    """MLR at the paper's C leaves a few predictions to rounding, which weigh most in a small protocol."""
    protocol = edition.protocol
    if protocol.repeats == 1:
        return 2.0
    return 1.0 if protocol.mlr_curve_repeats == 1 else 0.3


MLR_RESULTS = (
    "gains_by_overlap", "fair_gains_by_overlap", "overlap_gains", "curves", "scores", "lifts", "said: lift",
)  # fmt: skip

SPEC = ChapterSpec(
    name="sampling",
    input="features",
    cost=55,
    settings=SETTINGS,
    claims=CLAIMS,
    tolerances={"overlap": 0, "leaks": 0} | dict.fromkeys(MLR_RESULTS, get_mlr_tolerance),
    get_skip_reason=get_skip_reason,
)
