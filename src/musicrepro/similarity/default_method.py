"""The candidates among which `learn_distance` selects by default (manual: own-votes)."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from musicrepro.audio.reading import EXTRA_GROUPS
from musicrepro.similarity.feature_tables import get_group_names
from musicrepro.similarity.learners import VoteMetric
from musicrepro.similarity.methods import BEST_UNTRAINED, VOTE_METHOD, Method
from musicrepro.similarity.study import Study

#: These duplicate ``chroma`` and ``timbre``.
CLUSTERED_GROUPS = ("chroma4", "timbre4")
#: These describe one onset and its decay. In a song they depend on where the excerpt was cut.
SINGLE_NOTE_GROUPS = ("attack", "envelope", "contour", "evolution")
#: Timbre studies find the spectral envelope to matter most, and play every sound at one pitch and duration.
NOTE_PRIOR_WEIGHTS = {"brightness": 2, "spectrum": 2, "chroma": 0.25, "slaney": 0.25}
MIN_SONG_SECONDS = 9
INNER_FOLD_COUNT = 10
SELECTION_MARGIN = 1.0


def make_default_method(study: Study) -> Method:
    """Return a method that selects between `VoteMetric` and the best untrained baseline on inner folds.

    The first candidate is kept unless another leads it by `SELECTION_MARGIN` standard errors.
    """
    groups = list(dict.fromkeys(get_group_names(study.columns)))
    if not has_audio_features(study.columns):
        candidates = [VOTE_METHOD, _select_untrained(study, groups)]
    elif _are_songs(pd.DataFrame(study.raw, columns=study.columns)):
        song_groups = _exclude(groups, CLUSTERED_GROUPS + SINGLE_NOTE_GROUPS)
        paper_groups = _exclude(song_groups, EXTRA_GROUPS) or song_groups
        candidates = [
            replace(VOTE_METHOD, feature_groups=song_groups),
            _select_untrained(study, paper_groups),
        ]
    else:
        candidates = [
            make_note_method(study.columns),
            _select_untrained(study, _exclude(groups, CLUSTERED_GROUPS)),
        ]
    return replace(
        candidates[0],
        candidates=tuple(candidates),
        inner_fold_count=INNER_FOLD_COUNT,
        selection_margin=SELECTION_MARGIN,
    )


def make_note_method(columns: Iterable[str]) -> Method:
    """Return `VoteMetric` with one weight for each feature group, and the prior for single notes."""
    groups = _exclude(dict.fromkeys(get_group_names(columns)), CLUSTERED_GROUPS)
    prior_weights = {group: weight for group, weight in NOTE_PRIOR_WEIGHTS.items() if group in groups}
    learner = VoteMetric(form="groups", expected=prior_weights)
    return replace(VOTE_METHOD, learner=learner, feature_groups=groups, name="VoteMetric, groups")


def has_audio_features(columns: Iterable[str]) -> bool:
    """Return whether ``columns`` include every group that only `read_audio` produces."""
    return set(get_group_names(columns)).issuperset(EXTRA_GROUPS)


def _are_songs(features: pd.DataFrame) -> bool:
    """Return whether most clips have a beat, or last at least `MIN_SONG_SECONDS`."""
    tempo, log_seconds = features.reindex(columns=["slaney.tempo", "envelope.duration"]).to_numpy().T
    return bool(np.mean((tempo > 0) | (log_seconds >= np.log2(MIN_SONG_SECONDS))) > 0.5)


def _select_untrained(study: Study, groups: Collection[str]) -> Method:
    """Return the choice of `BEST_UNTRAINED` among ``groups``. It sees every row, which favors it slightly."""
    mask = np.isin(get_group_names(study.columns), list(groups))
    columns = tuple(np.array(study.columns)[mask].tolist())
    subset = replace(study, X=study.X[:, mask], unscaled=study.raw[:, mask], columns=columns)
    method, _ = BEST_UNTRAINED.for_training(subset, study.constraints)
    return replace(method, feature_groups=method.feature_groups or tuple(groups))


def _exclude(groups: Iterable[str], excluded: Collection[str]) -> tuple[str, ...]:
    return tuple(group for group in groups if group not in excluded)
