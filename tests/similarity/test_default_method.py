import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy.spatial.distance import pdist, squareform

import musicrepro.similarity as ms
from musicrepro.audio.features import scale_audio_features
from musicrepro.audio.reading import AUDIO_FEATURES_VERSION
from musicrepro.datasets import bliss
from musicrepro.datasets.editions import own_edition
from musicrepro.similarity.constraints import select_votes
from musicrepro.similarity.default_method import SINGLE_NOTE_GROUPS
from tests.audio.signals import SAMPLE_RATE, synthesize_note, synthesize_song

TRAINING_SONG_COUNT = 24


def simulate_triplets(traits, count, seed=0):
    """Return (anchor, nearer, farther) ids, ordered by a noisy Euclidean distance between `traits`."""
    rng = np.random.default_rng(seed)
    distances = squareform(pdist(traits))
    triplets = rng.random((count, len(traits))).argsort(axis=1)[:, :3]
    anchor, first, second = triplets.T
    is_swapped = distances[anchor, second] - distances[anchor, first] < rng.logistic(0, 0.05, count)
    triplets[is_swapped] = triplets[is_swapped][:, [0, 2, 1]]
    return traits.index.to_numpy()[triplets]


def make_votes(triplets):
    return ms.Votes.from_ids("anchored", triplets, np.tile([0, 0, 1], (len(triplets), 1)))


def score_triplets(distances, triplets):
    anchor, nearer, farther = (distances.index.get_indexer(ids) for ids in triplets.T)
    return 100 * np.mean(distances.to_numpy()[anchor, nearer] < distances.to_numpy()[anchor, farther])


@pytest.fixture(scope="module")
def song_traits():
    return pd.DataFrame(np.random.default_rng(0).random((40, 2))).rename(index="song{:02}".format)


@pytest.fixture(scope="module")
def song_directory(tmp_path_factory, song_traits):
    directory = tmp_path_factory.mktemp("songs")
    rng = np.random.default_rng(1)
    for name, (speed, darkness) in song_traits.iterrows():
        song = synthesize_song(rng, 80 + 80 * speed, 0.5 + 2 * darkness, 0.05, rng.uniform(1, 10), seconds=5)
        soundfile.write(directory / f"{name}.wav", song / 2, 16_000)
    return directory


@pytest.fixture(scope="module")
def song_triplets(song_traits):
    return simulate_triplets(song_traits[:TRAINING_SONG_COUNT], 200)


@pytest.fixture(scope="module")
def song_distance(song_directory, song_triplets):
    return ms.learn_distance(make_votes(song_triplets), ms.read_audio(song_directory))


def test_default_beats_euclidean_distance_on_new_songs(song_distance, song_directory, song_traits):
    features = ms.read_audio(song_directory)
    scaled = scale_audio_features(features).filter(regex=r"^(chroma|timbre|slaney)\.")
    euclidean = pd.DataFrame(squareform(pdist(scaled)), scaled.index)
    test_triplets = simulate_triplets(song_traits[TRAINING_SONG_COUNT:], 2000)
    learned_score = score_triplets(song_distance.pairwise(features), test_triplets)
    assert learned_score > score_triplets(euclidean, test_triplets) + 5


def test_single_note_groups_have_no_weight_for_songs(song_distance):
    assert not song_distance.importance(by_group=True)[list(SINGLE_NOTE_GROUPS)].any()


def test_build_inputs_give_the_same_distance_as_read_audio(
    song_distance, song_directory, song_triplets, tmp_path
):
    table = pd.DataFrame(song_triplets, columns=["anchor", "a", "b"]).assign(chosen=song_triplets[:, 1])
    table.to_csv(tmp_path / "votes.csv", index=False)
    data = own_edition(tmp_path / "votes.csv", audio=song_directory).similarity()
    built = ms.learn_distance(data.votes, data.raw.filter(regex=r"^(?!chroma4|timbre4)"))
    features = ms.read_audio(song_directory)
    np.testing.assert_allclose(built.pairwise(features), song_distance.pairwise(features), rtol=1e-6)


def test_notes_get_group_weights_and_record_the_features_version(tmp_path):
    traits = pd.DataFrame(np.random.default_rng(0).random((12, 2))).rename(index=str)
    for name, (darkness, damping) in traits.iterrows():
        note = synthesize_note(rolloff=0.5 + 2 * darkness, decay=10 * damping)
        soundfile.write(tmp_path / f"{name}.wav", note, SAMPLE_RATE)
    distance = ms.learn_distance(make_votes(simulate_triplets(traits, 200)), ms.read_audio(tmp_path))
    distance.save(tmp_path / "distance.json")
    loaded = ms.load_distance(tmp_path / "distance.json")
    assert loaded.method_name == "VoteMetric, groups"
    assert loaded.audio_features_version == AUDIO_FEATURES_VERSION


def test_untrained_baseline_is_selected_where_it_is_better_on_held_out_items(monkeypatch):
    features = pd.DataFrame(np.random.default_rng(0).random((60, 6))).rename(index=str, columns=str)
    votes = make_votes(simulate_triplets(features, 600))
    # Cosine distance stands for a learner that suits these votes badly.
    monkeypatch.setattr("musicrepro.similarity.default_method.VOTE_METHOD", ms.UNTRAINED["Cosine"])
    assert ms.learn_distance(votes, features).method_name.startswith("Euclidean")


def test_default_is_not_clearly_worse_than_untrained_on_bliss(downloaded):
    data = bliss.read(downloaded("bliss/answer.csv").parents[1])
    study = data.study(n_repeats=1).with_folds(ms.DisjointItemFolds(10))
    constraints = study.constraints
    gains = []
    for _, test in study.splits()[:3]:
        test_triplets = constraints.items[constraints.triplets[test]]
        votes = select_votes(data.votes, np.setdiff1d(constraints.items, test_triplets))
        default_score, untrained_score = (
            score_triplets(ms.learn_distance(votes, data.raw, method).pairwise(data.raw), test_triplets)
            for method in (None, ms.BEST_UNTRAINED)
        )
        gains.append(default_score - untrained_score)
    assert np.mean(gains) > -4  # About two standard errors on 345 constraints.
