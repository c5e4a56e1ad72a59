from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from musicrepro.audio import features
from musicrepro.audio.features import Analysis, cluster_segments, compute_clip_features, scale_audio_features
from musicrepro.similarity.feature_tables import scale_columns

CLIP = Analysis(
    summary={"tempo": 100.0},
    durations=np.array([1.0, 3.0]),
    chroma=np.array([[0.8, 0.2] + [0.0] * 10, [0.2, 0.4] + [0.0] * 10]),
    timbre=np.array([[10.0] * 12, [-30.0] * 12]),
    start_loudness=np.array([-30.0, -20.0]),
    peak_loudness=np.array([-10.0, -8.0]),
    peak_times=np.array([0.1, 0.3]),
    beats=np.array([0.0, 1.0, 2.0, 6.0]),
    tatums=np.array([0.0, 0.25, 0.5, 2.0]),
)


def test_slaney_features_match_manual_calculation():
    assert features.compute_slaney_features(CLIP) == pytest.approx(
        {
            "tempo": 100,
            "time_to_peak_mean": 0.2,
            "segment_duration_mean": 2,
            "segment_duration_variance": 1,
            "peak_loudness_mean": -9,
            "peak_loudness_variance": 1,
            "start_loudness_mean": -25,
            "start_loudness_variance": 25,
            "loudness_rise_mean": 16,
            "loudness_rise_variance": 16,
            "beat_variance": 2,
            "tatum_length": 0.25,
            "tatums_per_beat": 4,
        }
    )


@pytest.mark.parametrize("times", [[], [1.5]])
def test_clip_without_beats_gets_paper_defaults(times):
    actual = features.compute_slaney_features(replace(CLIP, beats=np.array(times), tatums=np.array(times)))
    assert (actual["beat_variance"], actual["tatum_length"], actual["tatums_per_beat"]) == (0, 0, 2)


def test_means_and_clusters_have_expected_columns():
    silent = replace(CLIP, chroma=np.zeros((2, 12)), summary={"tempo": 50.0})
    raw = pd.DataFrame([compute_clip_features(CLIP), compute_clip_features(silent)], index=["x", "silent"])
    assert raw.loc["x", ["timbre.1", "timbre4.cluster1_1", "slaney.tempo"]].tolist() == [-10, -30, 100]
    table = scale_audio_features(raw)
    expected = {
        "chroma.C": 1,
        "chroma.C#": 0.6,
        "chroma4.cluster1_C": 0.5,
        "chroma4.cluster1_weight": 0.75,
        "chroma4.cluster2_C#": 0.25,
        "chroma4.cluster2_weight": 0.25,
        "chroma4.cluster4_weight": 0,
        "timbre4.cluster1_12": 0,
        "timbre4.cluster2_1": 2 / 3,
        "slaney.tempo": 1,
    }
    assert table.loc["x", list(expected)].to_dict() == pytest.approx(expected)
    assert not table.filter(like="chroma.").loc["silent"].any()


def test_timbre_clipping_keeps_85_percent_of_the_values_in_proportion():
    timbre = np.random.default_rng(0).normal(5, 40, (500, 12))
    scaled = scale_audio_features(pd.DataFrame(timbre).add_prefix("timbre.")).to_numpy()
    inside = (scaled > 0) & (scaled < 1)
    assert inside.mean() == pytest.approx(0.85, abs=1e-3)
    assert (scaled.min(), scaled.max()) == (0, 1)
    assert np.corrcoef(scaled[inside], timbre[inside])[0, 1] == pytest.approx(1)


def test_columns_are_scaled_separately():
    scaled = scale_columns(pd.DataFrame({"a": [-2, 0, 6], "constant": [7, 7, 7]}))
    assert scaled.to_dict("list") == {"a": [0, 0.25, 1], "constant": [0, 0, 0]}


def test_extra_group_columns_share_one_scale():
    scaled = scale_audio_features(
        pd.DataFrame({"envelope.a": [1.0, 5.0], "envelope.b": [8.0, 7.0], "flux.a": [3.0, 3.0]})
    )
    assert scaled.to_dict("list") == {"envelope.a": [0, 1], "envelope.b": [0.25, 0], "flux.a": [0, 0]}


@given(st.integers(0, 1000), st.integers(1, 40))
def test_each_centroid_is_the_weighted_mean_of_its_nearest_segments(seed, size):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(size, 3))
    durations = rng.uniform(0.1, 2, size)
    centroids, weights = cluster_segments(X, durations)
    assert (np.diff(weights) <= 1e-9).all()
    used = centroids[weights > 0]
    assert len(used) == min(4, size)
    labels = np.linalg.norm(X[:, None] - used, axis=-1).argmin(axis=1)
    for label, centroid in enumerate(used):
        assert centroid == pytest.approx(
            np.average(X[labels == label], axis=0, weights=durations[labels == label])
        )
        assert weights[label] == pytest.approx(durations[labels == label].sum() / durations.sum())


@pytest.mark.filterwarnings("error")
def test_tied_clusters_keep_time_order_and_duplicates_are_merged():
    segments = np.array([[5.0], [0.0], [9.0], [-0.0], [9.0 + 1e-12], [7.0]])
    centroids, weights = cluster_segments(segments, np.array([2.0, 1, 1, 1, 1, 0]))
    assert centroids.ravel() == pytest.approx([5, 0, 9, 5])
    assert weights == pytest.approx([1 / 3, 1 / 3, 1 / 3, 0])
