"""From frame-level audio features to one vector a clip (chapter: features_and_pca).

Follows section 4.2 of Wolff and Weyde. A feature's name is its group, a dot and a readable
name, as in ``slaney.tempo``.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.cluster import KMeans
from sklearn.preprocessing import MinMaxScaler

from musicrepro.arrays import Floats

PAPER_GROUPS = ("chroma", "timbre", "chroma4", "timbre4", "slaney")
PITCH_CLASSES = ("C", "C#", "D", "D#", "E", "F", "F#", "G", "G#", "A", "A#", "B")
TIMBRE_COEFFICIENTS = tuple(str(number) for number in range(1, 13))
CLUSTER_COUNT = 4
UNCLIPPED_TIMBRE_FRACTION = 0.85
DEFAULT_TATUMS_PER_BEAT = 2.0
#: The summary of a clip in which no beat was found.
NO_RHYTHM = dict.fromkeys(
    ("tempo", "tempo_confidence", "time_signature", "time_signature_confidence", "tatum_confidence"), 0.0
)


@dataclass(frozen=True)
class Analysis:
    """One clip, cut into n segments of steady sound. Times are in seconds and loudness in dB.

    Attributes:
        summary: Values for the whole clip, such as its tempo, by feature name.
        durations: (n,) each segment's length.
        chroma: (n, 12) the strength of each pitch class.
        timbre: (n, 12) timbre coefficients.
        start_loudness: (n,) the loudness at each segment's start.
        peak_loudness: (n,) its maximum loudness.
        peak_times: (n,) the time from its start to that maximum.
        beats: When each beat falls; may be empty.
        tatums: When each tatum (the fastest regular pulse) falls; may be empty.
    """

    summary: dict[str, float]
    durations: Floats
    chroma: Floats
    timbre: Floats
    start_loudness: Floats
    peak_loudness: Floats
    peak_times: Floats
    beats: Floats
    tatums: Floats


def compute_clip_features(clip: Analysis) -> dict[str, float]:
    """Compute the paper's audio features of one clip, in raw units.

    Returns:
        The groups ``chroma`` and ``timbre`` (means over segments), ``chroma4`` and ``timbre4``
        (four centroids, each followed by its fraction of the clip's duration) and ``slaney``.
    """
    chroma_centroids, chroma_weights = cluster_segments(clip.chroma, clip.durations)
    timbre_centroids, timbre_weights = cluster_segments(clip.timbre, clip.durations)
    return flatten_groups(
        {
            "chroma": dict(zip(PITCH_CLASSES, normalize_chroma(clip.chroma.mean(axis=0)), strict=True)),
            "timbre": dict(zip(TIMBRE_COEFFICIENTS, clip.timbre.mean(axis=0), strict=True)),
            "chroma4": _name_clusters(PITCH_CLASSES, normalize_chroma(chroma_centroids), chroma_weights),
            "timbre4": _name_clusters(TIMBRE_COEFFICIENTS, timbre_centroids, timbre_weights),
            "slaney": compute_slaney_features(clip),
        }
    )


def flatten_groups(groups: Mapping[str, Mapping[str, float]]) -> dict[str, float]:
    """Merge the groups into one mapping, with keys ``<group>.<name>``."""
    return {f"{group}.{name}": float(value) for group in groups for name, value in groups[group].items()}


def scale_audio_features(raw: pd.DataFrame) -> pd.DataFrame:
    """Scale audio features to [0, 1] over the rows of ``raw``, as the paper does.

    Chroma and cluster weights are already in that range. Timbre is clipped, and each Slaney feature is
    scaled separately. The columns of any other group share one unit, and so one scale factor.
    """
    scaled = raw.copy()
    for group, columns in raw.columns.groupby(raw.columns.str.split(".").str[0]).items():
        if group in ("timbre", "timbre4"):
            coefficients = columns[~columns.str.endswith("_weight")]
            scaled[coefficients] = _clip_timbre(raw[coefficients].to_numpy())
        elif group == "slaney":
            scaled[columns] = MinMaxScaler(clip=True).fit_transform(raw[columns])
        elif group not in PAPER_GROUPS:
            shifted = raw[columns] - raw[columns].min()
            scaled[columns] = shifted / (shifted.max(axis=None) or 1)
    return scaled


def normalize_chroma(chroma: Floats) -> Floats:
    """Divide each vector along the last axis by its maximum (the paper's Eq. 11). A zero vector stays 0."""
    maximum = chroma.max(axis=-1, keepdims=True)
    return chroma / np.where(maximum > 0, maximum, 1)


def _clip_timbre(timbre: Floats) -> Floats:
    """Clip at the threshold ±t that contains 85% of all values, and map [-t, t] to [0, 1]."""
    threshold = np.quantile(np.abs(timbre), UNCLIPPED_TIMBRE_FRACTION) or 1.0
    return (np.clip(timbre / threshold, -1, 1) + 1) / 2


def compute_slaney_features(clip: Analysis) -> dict[str, float]:
    """Compute unscaled statistics of segments and rhythm, after Slaney, Weinberger and White (2008)."""
    features = {**clip.summary, "time_to_peak_mean": float(clip.peak_times.mean())}
    segment_values = {
        "segment_duration": clip.durations,
        "peak_loudness": clip.peak_loudness,
        "start_loudness": clip.start_loudness,
        "loudness_rise": clip.peak_loudness - clip.start_loudness,
    }
    for name, values in segment_values.items():
        features[f"{name}_mean"] = float(values.mean())
        features[f"{name}_variance"] = float(values.var())

    beat_intervals = np.diff(clip.beats)
    tatum_intervals = np.diff(clip.tatums)
    tatum_length = float(np.median(tatum_intervals)) if tatum_intervals.size else 0.0
    features["beat_variance"] = float(beat_intervals.var()) if beat_intervals.size else 0.0
    features["tatum_length"] = tatum_length
    if beat_intervals.size and tatum_length:
        features["tatums_per_beat"] = float(np.median(beat_intervals)) / tatum_length
    else:
        features["tatums_per_beat"] = DEFAULT_TATUMS_PER_BEAT
    return features


def cluster_segments(segments: Floats, durations: Floats) -> tuple[Floats, Floats]:
    """Return four duration-weighted k-means centroids, and each cluster's fraction of the duration.

    Clusters are sorted by descending weight, then by first occurrence. With fewer than four distinct
    segments, the result is padded with copies of the first centroid, of weight 0.
    """
    segments = segments[durations > 0]
    durations = durations[durations > 0]
    distinct_count = len(set(map(tuple, segments.round(4).tolist())))
    kmeans = KMeans(min(CLUSTER_COUNT, distinct_count), n_init=3, tol=0, random_state=0)
    with config_context(skip_parameter_validation=True):
        labels = kmeans.fit_predict(segments, sample_weight=durations)
    memberships = np.where(pd.unique(labels)[:, None] == labels, durations / durations.sum(), 0)
    weights = memberships.sum(axis=1)
    order = np.argsort(-weights.round(9), kind="stable")
    centroids = (memberships @ segments / weights[:, None])[order]
    padding_count = CLUSTER_COUNT - len(order)
    return np.vstack([centroids, *[centroids[0]] * padding_count]), np.pad(weights[order], (0, padding_count))


def _name_clusters(names: tuple[str, ...], centroids: Floats, weights: Floats) -> dict[str, float]:
    return {
        f"cluster{rank}_{name}": value
        for rank, row in enumerate(np.column_stack([centroids, weights]), start=1)
        for name, value in zip((*names, "weight"), row, strict=True)
    }
