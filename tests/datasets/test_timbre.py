from collections import Counter
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from musicrepro.datasets import timbre
from musicrepro.datasets.editions import EDITIONS
from musicrepro.io.files import hash_file


@pytest.fixture
def data_directory(require_files):
    return require_files(*timbre.FILES)


@pytest.fixture
def stub_audio_analysis(monkeypatch):
    """Replace the analysis of 240 sounds by one feature, the file size."""

    def get_file_sizes(paths):
        return pd.DataFrame({"slaney.loudness": [float(path.stat().st_size) for path in paths]})

    monkeypatch.setattr(timbre, "analyze_audio_files", get_file_sizes)


def count_triplets(votes):
    return Counter(map(tuple, votes.items[votes.triads].tolist()))


def test_urls_escape_reserved_characters():
    assert len(timbre.FILES) == 355
    assert sum(file.url.endswith("/sounds/Patil2012_GD4/01_Piano.G%234.aiff") for file in timbre.FILES) == 1


def test_read_studies_matches_known_counts(data_directory):
    studies = timbre.read_studies(data_directory)
    assert (len(studies), sum(len(study.dissimilarity) for study in studies)) == (21, 334)
    memberships = {(sound, study.laboratory) for study in studies for sound in study.dissimilarity.index}
    assert len(memberships) == len({sound for sound, _ in memberships}) == 240
    assert len({laboratory for _, laboratory in memberships}) == 9


def test_sound_ids_follow_sorted_file_names(data_directory):
    paths = timbre.get_sound_paths(data_directory)
    for study in timbre.read_studies(data_directory):
        expected = sorted((data_directory / "timbre/sounds" / study.name).glob("*.aiff"), key=str)
        assert [hash_file(paths[sound]) for sound in study.dissimilarity.index] == list(
            map(hash_file, expected)
        )


def test_derive_votes_matches_brute_force(data_directory):
    studies = timbre.read_studies(data_directory)
    expected = Counter()
    for study in studies:
        ratings = study.dissimilarity.to_dict()
        for anchor, nearer, farther in permutations(ratings, 3):
            if round(ratings[anchor][farther] - ratings[anchor][nearer], 12) > 0.1:
                expected[anchor, nearer, farther] += 1
    votes = timbre.derive_votes(studies)
    assert count_triplets(votes) == expected
    # The collection counts 27,519: one difference is exactly 0.1, and exceeds it only by rounding error.
    assert votes.counts.sum(axis=0).tolist() == [0, 0, 27_518]
    assert votes.listeners is None


@pytest.mark.usefixtures("stub_audio_analysis")
def test_sample_is_seeded_and_balanced_over_laboratories(data_directory):
    data = timbre.read(data_directory)
    questions = data.votes.pooled()
    laboratories = data.groups[questions.items].to_numpy()[questions.triads]
    assert (laboratories == laboratories[:, :1]).all()
    assert list(Counter(laboratories[:, 0]).values()) == [timbre.QUESTIONS_PER_LABORATORY] * 9
    sample = count_triplets(data.votes)
    assert sample.items() <= count_triplets(data.all_votes).items()
    assert count_triplets(timbre.read(data_directory).votes) == sample
    assert count_triplets(timbre.read(data_directory, seed=1).votes) != sample


@pytest.mark.usefixtures("stub_audio_analysis")
def test_study_holds_out_one_laboratory_at_a_time(data_directory):
    data = timbre.read(data_directory)
    assert data.raw["slaney.loudness"].to_dict() == {
        sound: path.stat().st_size for sound, path in timbre.get_sound_paths(data_directory).items()
    }
    study = data.study(splitter=EDITIONS["timbre"].splitter)
    laboratories = data.groups[study.constraints.items].to_numpy()[study.constraints.triplets]
    splits = study.splits()
    assert len(splits) == 9
    for train, test in splits:
        (held_out,) = np.unique(laboratories[test])
        assert held_out not in laboratories[train]
        assert len(train) + len(test) == len(study.constraints)
