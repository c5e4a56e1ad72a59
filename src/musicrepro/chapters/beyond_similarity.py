"""VoteMetric, the noise ceiling, and the gain that a study can detect (chapter: beyond_similarity)."""

from musicrepro.chapters.spec import ChapterSpec

SPEC = ChapterSpec(
    name="beyond_similarity",
    input="features",
    cost=35,
    settings={"form": "auto", "strength": None, "disagreement": 0.3},
    # Rounding can move a few answers to another bin, and small training sets have no unique optimum.
    tolerances={"calibration": 1.5, "curves": 0.5},
)
