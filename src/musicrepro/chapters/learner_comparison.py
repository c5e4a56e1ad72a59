"""Wolff and Weyde's comparison of four learners (chapter: learner_comparison)."""

from musicrepro.chapters.rules import Above, Below, Claim, Described, Effect, Level, Same
from musicrepro.chapters.spec import ChapterSpec

SETTINGS = {"C": 3.0, "C_mlr": 1e12, "C_dmlr": 100.0, "hidden": (20, 5), "C_grid": (0.01, 0.1, 1.0, 10.0)}
INPUTS = "our genres and Slaney features differ from the paper's"
OTHERS_AT_START = [f"{name} on 13 − Euclidean" for name in ("SVM", "DMLR", "RDNN")]

CLAIMS = (
    Claim("euclidean", "5.1", "Euclidean distance's score (%)", "66.86", Level(66.86),
          "untrained", lambda table: table.loc["Euclidean, scaled", "strict"], note=INPUTS),
    Claim("mlr_better", "5.1", "MLR beats Euclidean distance", "yes, p = 0.0007", Above(),
          "gains", lambda table: table.loc["MLR", "gain"], headline=True),
    Claim("mlr_gain", "5.1", "MLR's gain", "≈ +2", Effect(2),
          "gains", lambda table: table.loc["MLR", "gain"], note=INPUTS, counted_as="mlr_better"),
    Claim("svm_same", "5.1", "The SVM does not differ from Euclidean distance", "not significant", Same(),
          "gains", lambda table: table.loc["SVM", "gain"], counted_as="svm_better"),
    Claim("svm_better", "6.2", "The SVM beats Euclidean distance", "significant, against 5.1", Above(),
          "gains", lambda table: table.loc["SVM", "gain"]),
    Claim("svm_gain", "5.1", "The SVM's gain", "≈ +1.5", Effect(1.5),
          "gains", lambda table: table.loc["SVM", "gain"], note=INPUTS, counted_as="svm_better"),
    Claim("others_worse", "5.1", "DMLR and RDNN stay below Euclidean distance", "yes", Below(),
          "gains", lambda table: table.loc[["DMLR", "RDNN"], "gain"], headline=True),
    Claim("others_gain", "5.1", "DMLR's and RDNN's gains", "≈ −1", Effect(-1),
          "gains", lambda table: table.loc[["DMLR", "RDNN"], "gain"], note=INPUTS, counted_as="others_worse"),
    Claim("ranking", "5.1", "MLR and the SVM beat DMLR and RDNN", "yes", Above(),
          "ranking", lambda table: table["ties tossed"]),
    Claim("mlr_training", "5.1", "MLR's score on its training constraints (%)", "≈ 100", Level(100),
          "gains", lambda table: table.loc["MLR", "training"], training=True),
    Claim("mlr_early", "5.1", "MLR does as well on about 100 constraints as on all", "almost", Same(),
          "early", lambda table: table.loc["MLR on 100 − MLR", "ties tossed"]),
    Claim("mlr_start", "5.1", "On the fewest constraints, MLR equals Euclidean distance", "about equal", Same(),
          "early", lambda table: table.loc["MLR on 13 − Euclidean", "ties tossed"]),
    Claim("others_start", "5.1", "On the fewest constraints, the others are below it", "well below", Below(),
          "early", lambda table: table.loc[OTHERS_AT_START, "ties tossed"]),
    Claim("svm_late", "5.1", "On 400 constraints, the SVM is still below Euclidean distance", "until ≈ 500",
          Below(), "early", lambda table: table.loc["SVM on 400 − Euclidean", "ties tossed"]),
    Claim("slowest", "5.1.1", "RDNN is the slowest to train", "by far", Described(),
          "timings", lambda seconds: seconds["RDNN"]),
)  # fmt: skip

SPEC = ChapterSpec(
    name="learner_comparison",
    input="features",
    cost=130,
    settings=SETTINGS,
    claims=CLAIMS,
    tolerances={"timings": None},
)
