"""The coverage of the book's confidence interval, by simulation (chapter: intervals)."""

from musicrepro.chapters.spec import ChapterSpec
from musicrepro.datasets.edition_types import Edition


def _get_skip_reason(edition: Edition) -> str | None:
    if edition.simulated or edition.role:
        return None
    return "It reads no data, and is the same in every whole edition."


SPEC = ChapterSpec(
    name="intervals",
    input=None,
    cost=45,
    settings={"study_count": 400, "taste": 1.0},
    # Rounding can move a simulated study or two across the threshold.
    default_tolerance=0.8,
    tolerances={"false_positives: width": 0.02},
    get_skip_reason=_get_skip_reason,
)
