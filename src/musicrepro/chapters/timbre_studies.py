"""`learn_distance` on the benchmark of the Timbre Metrics collection (chapter: timbre_studies)."""

from musicrepro.chapters.spec import ChapterSpec
from musicrepro.datasets.edition_types import Edition

#: The collection's best entries, by triplet agreement in percent. None was trained on its ratings.
PUBLISHED_AGREEMENT = {"MFCC": 72.4, "CLAP": 71.8, "Joint scattering": 69.7}


def get_skip_reason(edition: Edition) -> str | None:
    """Return why ``edition`` cannot run the chapter, or None if it can."""
    if "timbre_studies" in edition.extra_chapters:
        return None
    return "It needs the ratings of the timbre studies, which are in the timbre edition."


SPEC = ChapterSpec(
    name="timbre_studies",
    input="features",
    cost=30,
    settings={"min_difference": 0.1, "training_size": 5000},
    # One triplet moves a small laboratory's score much more than the mean.
    tolerances={"laboratories": 1.0},
    get_skip_reason=get_skip_reason,
)
