import csv
from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from musicrepro.datasets import magnatagatune, simulate_magnatagatune
from musicrepro.errors import InputError
from musicrepro.io.files import hash_file

SMALL_SIZES = {"triads": 8, "clips": 22, "rows": 12, "votes": 100}


@pytest.fixture(scope="module")
def simulated_votes(tmp_path_factory):
    data_directory = tmp_path_factory.mktemp("simulated")
    planted = simulate_magnatagatune.write(data_directory)
    return magnatagatune.read_votes(data_directory), planted


@pytest.fixture(scope="module")
def simulated_features(tmp_path_factory):
    data_directory = tmp_path_factory.mktemp("simulated")
    planted = simulate_magnatagatune.write(data_directory, triads=50, clips=150)
    return magnatagatune.read(data_directory), planted


def test_tags_and_clip_info_match_known_counts(require_files):
    files = (magnatagatune.CLIP_INFO, magnatagatune.ANNOTATIONS)
    data_directory = require_files(*files)
    assert [hash_file(file.inside(data_directory)) for file in files] == [file.checksum for file in files]
    genres = magnatagatune.read_tag_genres(data_directory)
    clips = magnatagatune.read_clip_info(data_directory)
    assert genres.shape == (25_863, 42)
    assert (genres.sum(axis=1) == 0).mean() == pytest.approx(0.37, abs=0.005)
    assert (clips.loc[genres.index, "mp3_path"].str.endswith(".mp3")).all()


def test_simulation_matches_original_sizes(simulated_votes):
    data, _ = simulated_votes
    triads = np.unique(np.sort(data.votes.triads), axis=0)
    assert (len(data.votes.triads), len(triads), len(data.votes.items)) == (533, 346, 1_019)
    assert len({pair for triad in triads.tolist() for pair in combinations(triad, 2)}) == 3 * 346
    vote_counts = data.votes.counts.sum(axis=1)
    assert vote_counts.sum() == 7_650
    assert vote_counts.min() >= 1
    assert vote_counts.max() > 5 * np.median(vote_counts)
    assert data.names.str.contains("Simulated clip").all()


def test_features_cover_every_clip_with_an_analysis(simulated_features):
    data, planted = simulated_features
    groups = Counter(name.split(".")[0] for name in data.features)
    assert groups == {"chroma": 12, "timbre": 12, "chroma4": 52, "timbre4": 52, "slaney": 18, "genre": 42}
    assert set(data.votes.items) - set(data.features.index) == set(planted.ids_without_analysis)
    assert data.counts["clips without an audio analysis"] == len(planted.ids_without_analysis) == 1
    assert ((data.features >= 0) & (data.features <= 1)).all(axis=None)
    assert set(data.features.index[data.features["slaney.tatum_length"] == 0]) == set(
        planted.ids_without_beats
    )
    assert data.counts["clips with no beats, given the paper's defaults"] == len(planted.ids_without_beats)
    assert data.raw["slaney.tempo"].median() == pytest.approx(115, abs=10)


def test_features_correlate_with_true_features(simulated_features):
    data, planted = simulated_features
    true_features = planted.true_features.loc[data.features.index]
    assert true_features.filter(regex="^(?!genre)").corrwith(data.features).dropna().min() > 0.85
    tagged = data.features.filter(like="genre.").loc[lambda genres: genres.any(axis=1)]
    assert (tagged == true_features.loc[tagged.index, tagged.columns]).all(axis=None)


def test_votes_follow_the_planted_metric_better_than_euclidean_distance(simulated_votes):
    data, planted = simulated_votes
    points = planted.true_features.loc[data.votes.items].to_numpy()[data.votes.triads]
    differences = points[:, [1, 0, 0]] - points[:, [2, 2, 1]]

    def compute_agreement(metric):
        odd = ((differences @ metric) * differences).sum(axis=-1).argmin(axis=1)
        return data.votes.counts[np.arange(len(odd)), odd].sum() / data.votes.counts.sum()

    assert np.linalg.eigvalsh(planted.metric).min() > -1e-9
    assert (
        compute_agreement(planted.metric.to_numpy())
        > compute_agreement(np.eye(len(planted.metric))) + 0.1
        > 1 / 3 + 0.1
    )


def test_read_votes_matches_file_without_archive(tmp_path):
    simulate_magnatagatune.write(tmp_path, **SMALL_SIZES)
    magnatagatune.ANALYSES.inside(tmp_path).unlink()
    votes = magnatagatune.read_votes(tmp_path).votes
    with (tmp_path / "magnatagatune/comparisons_final.csv").open(newline="") as stream:
        rows = list(csv.DictReader(stream, delimiter="\t"))
    assert votes.items[votes.triads].tolist() == [[row[f"clip{n}_id"] for n in "123"] for row in rows]
    assert votes.counts.tolist() == [[int(row[f"clip{n}_numvotes"]) for n in "123"] for row in rows]


def test_write_is_deterministic_and_changed_archive_invalidates_cache(tmp_path):
    def write(seed):
        simulate_magnatagatune.write(tmp_path, seed, **SMALL_SIZES)
        return [hash_file(file.inside(tmp_path)) for file in magnatagatune.FILES]

    first = write(0)
    features = magnatagatune.read(tmp_path).features
    archive_path = magnatagatune.ANALYSES.inside(tmp_path)
    assert write(1) != first
    other_analyses = archive_path.read_bytes()
    assert write(0) == first
    archive_path.write_bytes(other_analyses)
    assert not magnatagatune.read(tmp_path).features.equals(features)


def test_catalog_genres_override_tags(tmp_path):
    simulate_magnatagatune.write(tmp_path, **SMALL_SIZES)
    assert "players' tags" in magnatagatune.read(tmp_path).notes[0]
    catalog_path = tmp_path / magnatagatune.CATALOG_PATH
    songs = {
        "albumsku": ["simulated-1", "simulated-1", "other"],
        "magnatunegenres": ["Rock, Alt Rock", "Pop", "Ska"],
    }
    pd.DataFrame(songs).to_csv(catalog_path, index=False)
    data = magnatagatune.read(tmp_path)
    assert list(data.genres) == ["Alt Rock", "Pop", "Rock"]
    assert sorted(data.genres.index[data.genres.all(axis=1)]) == ["1", "2", "3", "4"]
    assert data.counts["clips without a genre"] == 18
    assert "catalogue that was supplied" in data.notes[0]

    catalog_path.write_text("albumsku,magnatunegenres\nother,Ska\n")
    with pytest.raises(InputError, match="gives no genre for any clip's album"):
        magnatagatune.read(tmp_path)


def test_write_rejects_invalid_sizes(tmp_path):
    with pytest.raises(ValueError, match="clips must be from 20 to 24, not 25"):
        simulate_magnatagatune.write(tmp_path, **SMALL_SIZES | {"clips": 25})
    with pytest.raises(ValueError, match=r"total must be at least .* 12, not 11"):
        simulate_magnatagatune.write(tmp_path, **SMALL_SIZES | {"votes": 11})
