"""The part of the front page that reports on a user's own similarity judgements."""

from musicrepro.chapters.spec import ChapterSpec
from musicrepro.datasets.edition_types import Edition


def _get_skip_reason(edition: Edition) -> str | None:
    return None if SPEC.name in edition.extra_chapters else "It reports on your own votes or pair ratings."


# The low cost starts it after the chapters whose cached fits it reuses.
SPEC = ChapterSpec(name="similarity_report", input="features", cost=1, get_skip_reason=_get_skip_reason)
