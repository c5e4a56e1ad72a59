"""The part of the front page that reports on a user's own ratings."""

from musicrepro.chapters.spec import ChapterSpec
from musicrepro.datasets.edition_types import Edition
from musicrepro.errors import InputError
from musicrepro.feedback.result import MAX_GROUP_COUNT


def _get_skip_reason(edition: Edition) -> str | None:
    if SPEC.name not in edition.extra_chapters:
        return "It reports on your own ratings."
    if edition.group_by:  # checked here, so that the build fails before any fit
        ratings = edition.ratings()
        groups = ratings[edition.group_by]
        if groups.equals(ratings["user"]):
            raise InputError(f"--group-by {edition.group_by} would publish the users' ids. Group the items.")
        if groups.nunique() > MAX_GROUP_COUNT:
            raise InputError(
                f"--group-by {edition.group_by} gives {groups.nunique():,} groups, but at most "
                f"{MAX_GROUP_COUNT} can be compared. Merge the rare ones."
            )
    return None


# The low cost starts it after the chapters whose cached fits it reuses.
SPEC = ChapterSpec(name="feedback_report", input="ratings", cost=1, get_skip_reason=_get_skip_reason)
