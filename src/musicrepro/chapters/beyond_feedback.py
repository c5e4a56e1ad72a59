"""What precision measures, when dislikes help, and our own recommender (chapter: beyond_feedback)."""

from musicrepro.chapters.spec import ChapterSpec
from musicrepro.chapters.stakeholders import SETTINGS, TOLERANCE, TUNED_TOLERANCE

# For results on few rows, and for the Gibbs sampler, whose path rounding can change.
WIDE_TOLERANCE = 2 * TUNED_TOLERANCE

SPEC = ChapterSpec(
    name="beyond_feedback",
    input="ratings",
    cost=250,
    settings=SETTINGS | {"bonuses": (0, 0.03, 0.06, 0.1, 0.2, 0.4)},
    default_tolerance=TUNED_TOLERANCE,
    tolerances={
        "by_hand": TOLERANCE,
        "said: chance": TOLERANCE,
        "said: generosity": TOLERANCE,
        "samples": 0.05,
        **dict.fromkeys(
            (
                "shares",
                "thinning",
                "thinning_effects",
                "said: prediction",
                "selection",
                "best",
                "best_leads",
                "exposure",
            ),
            WIDE_TOLERANCE,
        ),
    },
)
