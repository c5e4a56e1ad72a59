"""Stoikov and Wen (2021). Their percentage improvements are read as relative lifts, starting from Popularity."""

from musicrepro.chapters.rules import Above, Claim, Count, Effect, Level
from musicrepro.chapters.spec import ChapterSpec
from musicrepro.feedback.methods import LIKES, LIKES_AND_DISLIKES
from musicrepro.feedback.metrics import GAIN, LIFT

SETTINGS = {
    "factors": 20,
    "regularization": 1e-4,
    "steps": 3000,
    "factors_tried": (1, 3, 10),
    "regularization_tried": (0, 0.075, 0.15, 0.3),
    "steps_tried": (300, 1000, 3000, 9000),
    "tuned_learning_rate": 0.003,
}
TOLERANCE = 0.05  # rounding can move a row or two across the threshold
LIFT_TOLERANCE = 3 * TOLERANCE  # a lift divides by a precision of about a third
TUNED_TOLERANCE = 0.5  # rounding can change a selected hyperparameter

CLAIMS = (
    Claim("users", "3", "Users", "2,723", Count(2723),
          "ratings", lambda table: table.loc["All ratings", "users"]),
    Claim("songs", "3", "Songs", "66,532", Count(66532),
          "ratings", lambda table: table.loc["All ratings", "songs"]),
    # The paper gives one significant figure.
    Claim("ratings", "3", "Ratings", "about 500,000", Level(500_000, margin=50_000),
          "ratings", lambda table: table.loc["All ratings", "ratings"], format_spec=",.0f"),
    Claim("likes", "3", "Share of likes", "39%", Level(39),
          "ratings", lambda table: table.loc["All ratings", "likes (%)"]),
    Claim("personalized", "3", "Share of personalised offers", "66%", Level(66),
          "ratings", lambda table: table.loc["All ratings", "personalised (%)"]),
    Claim("popularity", "3", "Mean popularity", "52", Level(52),
          "ratings", lambda table: table.loc["All ratings", "mean popularity"]),
    Claim("dislikes_help_consumers", "4",
          "At the script's settings, dislikes raise listeners' precision",
          "significantly better: a lift of 18.9%, about +9.5 points", Above(),
          "dislikes", lambda table: table.loc["Listeners", GAIN], headline=True),
    Claim("dislikes_help_well_known", "4",
          "At the script's settings, dislikes raise well-known artists' precision",
          "significantly better: a lift of 18.1%", Above(),
          "dislikes", lambda table: table.loc["Well-known", GAIN], headline=True),
    Claim("dislikes_help_lesser_known", "4",
          "At the script's settings, dislikes raise lesser-known artists' precision",
          "significantly better: a lift of 19.5%", Above(),
          "dislikes", lambda table: table.loc["Lesser-known", GAIN], headline=True),
    Claim("popularity_better", "4", "Popularity serves listeners better than Anti-popularity",
          "41.1% against 36.3%", Above(),
          "baselines", lambda table: table.loc["Popularity over Anti-popularity", GAIN]),
    Claim("likes_better", "4", "Likes serves listeners better than Popularity",
          "a lift of 21.9%, about +9.0 points", Above(),
          "baselines", lambda table: table.loc["Likes over Popularity", GAIN], headline=True),
    Claim("popularity_precision", "4", "Listeners' precision under Popularity", "41.1%", Level(41.1),
          "precision", lambda table: table.loc["Popularity", "Listeners"]),
    Claim("anti_popularity_precision", "4", "Listeners' precision under Anti-popularity", "36.3%", Level(36.3),
          "precision", lambda table: table.loc["Anti-popularity", "Listeners"]),
    Claim("likes_precision", "4", "Listeners' precision under Likes",
          "about 50.1%, implied by the lift", Level(50.1),
          "precision", lambda table: table.loc[LIKES, "Listeners"]),
    Claim("dislikes_precision", "4", "Listeners' precision under Likes and Dislikes",
          "about 59.6%, implied by the lifts", Level(59.6),
          "precision", lambda table: table.loc[LIKES_AND_DISLIKES, "Listeners"]),
    Claim("likes_lift", "4", "Listeners' lift (%) from Popularity to Likes", "21.9%", Effect(21.9),
          "baselines", lambda table: table.loc["Likes over Popularity", LIFT]),
    Claim("dislikes_lift_consumers", "4", "Listeners' lift (%) from adding dislikes", "18.9%", Effect(18.9),
          "dislikes", lambda table: table.loc["Listeners", LIFT]),
    Claim("dislikes_lift_well_known", "4", "Well-known artists' lift (%) from adding dislikes",
          "18.1%", Effect(18.1),
          "dislikes", lambda table: table.loc["Well-known", LIFT]),
    Claim("dislikes_lift_lesser_known", "4", "Lesser-known artists' lift (%) from adding dislikes",
          "19.5%", Effect(19.5),
          "dislikes", lambda table: table.loc["Lesser-known", LIFT]),
)  # fmt: skip

SPEC = ChapterSpec(
    name="stakeholders",
    input="ratings",
    cost=80,
    settings=SETTINGS,
    claims=CLAIMS,
    default_tolerance=TOLERANCE,
    tolerances={
        "ratings": 0,
        "like_rates": 0,
        "popularity": 0,
        f"dislikes: {LIFT}": LIFT_TOLERANCE,
        f"baselines: {LIFT}": LIFT_TOLERANCE,
        f"lifts: {LIFT}": LIFT_TOLERANCE,
        "said: lift": LIFT_TOLERANCE,
        "said: lowest_lift": LIFT_TOLERANCE,
        "said: highest_lift": LIFT_TOLERANCE,
        "selections": None,
        "tuned": TUNED_TOLERANCE,
        "tuned_precision": TUNED_TOLERANCE,
        "personalized": 2 * TUNED_TOLERANCE,
        "groups": 2 * TUNED_TOLERANCE,
        "said: tuning_gain": TUNED_TOLERANCE,
        "said: lead": TUNED_TOLERANCE,
    },
)
