"""Which chapters a build runs and in what order, and why it skips the others."""

from collections.abc import Sequence
from pathlib import Path

from musicrepro import feedback
from musicrepro.chapters import CHAPTERS, get_inputs
from musicrepro.datasets.edition_types import Edition, Input
from musicrepro.errors import InputError
from musicrepro.similarity.constraints import constraints_from_votes

MANUAL_PAGE_COST = 10  # as `ChapterSpec.cost`


def get_start_priority(page: Path) -> tuple[float, str]:
    """Return a sort key that starts the costliest page first, so that no core idles at the end."""
    spec = CHAPTERS.get(page.stem)
    return -(spec.cost if spec else MANUAL_PAGE_COST), page.stem


def get_skipped_chapters(edition: Edition, only: Sequence[str] = ()) -> dict[str, str]:
    """Return the reason for each chapter that will not run. This reads the data, so invalid files fail here."""
    if unknown := [name for name in only if name not in CHAPTERS]:
        raise InputError(f"There is no chapter {unknown[0]!r}. Choose among {', '.join(CHAPTERS)}.")
    requested = set(only or CHAPTERS)
    inputs = get_inputs(requested)
    edition.learners()  # an invalid --method file fails before the downloads
    edition.download_inputs(inputs)
    input_errors = {kind: _find_input_error(edition, kind) for kind in sorted(inputs)}
    reasons = {}
    for name, spec in CHAPTERS.items():
        if name not in requested:
            reasons[name] = "It was not asked for in this build."
        elif spec.input and (input_error := input_errors[spec.input]):
            reasons[name] = input_error
        elif reason := edition.skipped_chapters.get(name) or spec.get_skip_reason(edition):
            reasons[name] = reason
    if requested <= reasons.keys():
        causes = dict.fromkeys(
            error for kind, error in input_errors.items() if error and edition.get_sources([kind])
        )
        raise InputError(f"No chapter can run. {' '.join(causes) or reasons[min(requested)]}")
    return reasons


def _find_input_error(edition: Edition, kind: Input) -> str | None:
    """Return why the edition's data of this kind cannot be studied, or None if it can."""
    if not edition.get_sources([kind]):
        return f"This edition has no {'ratings' if kind == 'ratings' else 'similarity votes'}."
    if edition.simulated:  # it suits every chapter, and a kernel can generate it in parallel
        return None
    # Loading stays outside the try block: an invalid file fails the build.
    if kind == "ratings":
        ratings = edition.ratings()
    elif not len(constraints_from_votes(edition.votes().votes)):
        return "No constraint is left once opposite votes have cancelled."
    elif kind == "features":
        edition.similarity()
    try:
        if kind == "ratings":
            feedback.Study.of(ratings, 1, by=edition.protocol.split_by)
        elif kind == "features":
            edition.study().splits()
    except InputError as error:
        return str(error)
    return None
