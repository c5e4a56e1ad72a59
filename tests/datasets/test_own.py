import numpy as np
import pandas as pd
import pytest

from musicrepro.datasets import own
from musicrepro.datasets.own import read_similarity
from musicrepro.errors import InputError


@pytest.fixture
def read_texts(tmp_path):
    def read_texts(features, votes="anchor,nearer,farther\n007,b,c\n"):
        (tmp_path / "v.csv").write_text(votes)
        (tmp_path / "f.csv").write_text(features)
        return read_similarity(tmp_path / "v.csv", tmp_path / "f.csv")

    return read_texts


def test_features_are_scaled_and_grouped(read_texts):
    data = read_texts(
        "id,tempo,Genre.Rock,genre.purity,flat.x,group\n007,60,1,0.5,3,A\nb,90,0,1,3,A\nc,180,1,0,3,B\n"
    )
    assert data.features.to_dict("list") == {
        "other.tempo": [0, 0.25, 1],
        "genre.Rock": [1, 0, 1],
        "genre.purity": [0.5, 1, 0],
    }
    assert data.genres.to_dict() == {"Rock": {"007": 1, "b": 0, "c": 1}}
    assert data.groups.to_dict() == {"007": "A", "b": "A", "c": "B"}
    assert data.names["007"] == "007"
    assert len(data.notes) == 1
    assert "'flat.x'" in data.notes[0]


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ("id,combined.1\n007,1\nb,2\nc,5\n", "Rename 'combined.1'"),
        ("id,x\n007,1\nb,1\nc,1\n", "the same features"),
    ],
)
def test_unusable_features_are_rejected(read_texts, features, message):
    with pytest.raises(InputError, match=message):
        read_texts(features)


def test_unvoted_items_do_not_affect_scaling(read_texts):
    rows = "id,x,flat,genre.a,title\n007,1,4,1,One\nb,2,4,0,Two\nc,3,4,1,Three\n"
    expected = read_texts(rows)
    data = read_texts(rows + "Total,6,12,2,All\n")
    assert data.features.loc[:"c"].equals(expected.features)
    assert data.genres.equals(expected.genres)
    assert data.features.loc["Total"].tolist() == [2.5, 2]
    assert data.raw["other.x"].tolist() == [1, 2, 3, 6]
    assert data.groups is None
    for note, name in zip(data.notes, ("'title'", "'flat'", "'Total'"), strict=True):
        assert name in note


def test_items_without_features_are_listed(read_texts):
    with pytest.raises(
        InputError, match=r"f\.csv: 1 of the 3 items in the votes have no features: '007'.*'7'"
    ):
        read_texts("id,x\n7,1\nb,2\nc,3\n")
    with pytest.raises(InputError, match="'a', 'b', 'c', 'd', 'e' and 1 more"):
        read_texts("id,x\nz,1\n", votes="a,b,c,odd\na,b,c,a\nd,e,f,d\n")


def test_colliding_column_names_are_rejected(read_texts):
    with pytest.raises(InputError, match=r"two columns both mean 'other\.x'"):
        read_texts("id,x,Other.x\n007,1,1\nb,2,2\nc,3,3\n")


def test_audio_is_scaled_over_voted_clips(tmp_path, monkeypatch):
    raw = pd.DataFrame({"slaney.tempo": [60.0, 90, 180, 999], "attack.time": [1.0, 2, 3, 4]}, list("abcd"))
    (tmp_path / "a.wav").touch()
    monkeypatch.setattr(own, "analyze_audio_files", lambda paths: raw)
    (tmp_path / "v.csv").write_text("anchor,nearer,farther\na.wav,b.wav,c.wav\n")
    data = read_similarity(tmp_path / "v.csv", audio=tmp_path)
    assert data.features["slaney.tempo"].to_dict() == {"a.wav": 0, "b.wav": 0.25, "c.wav": 1}
    assert data.feature_sets()["combined"].tolist() == ["slaney.tempo"]
    assert data.study().raw.ravel().tolist() == [60, 90, 180]
    with pytest.raises(InputError, match="one of the two"):
        read_similarity(tmp_path / "v.csv", tmp_path / "f.csv", tmp_path)


def test_each_features_file_is_an_embedding(tmp_path):
    (tmp_path / "v.csv").write_text("anchor,nearer,farther\na.wav,b.wav,c.wav\n")
    (tmp_path / "clap.v2.csv").write_text("name,x,genre.rock\na,1,0\nb,2,1\nc,5,1\nd,9,0\n")
    np.savez(tmp_path / "mert.npz", ids=["c.wav", "b.wav", "a.wav"], matrix=[[30], [20], [10]])
    paths = [tmp_path / "clap.v2.csv", tmp_path / "mert.npz"]
    data = read_similarity(tmp_path / "v.csv", paths, columns={"id": "name"})
    assert list(data.feature_sets()) == ["clap_v2", "mert", "combined"]
    assert data.embeddings["clap_v2"]["other.x"].to_dict() == {"a.wav": 1, "b.wav": 2, "c.wav": 5}
    assert data.embeddings["mert"]["other.0"].to_dict() == {"a.wav": 10, "b.wav": 20, "c.wav": 30}
    assert data.features["mert.other.0"].tolist() == [0, 0.5, 1]
    assert data.genres["rock"].tolist() == [0, 1, 1]
    with pytest.raises(InputError, match="--column id=typo names no column"):
        read_similarity(tmp_path / "v.csv", [paths[1], tmp_path / "clap.v2.csv"], columns={"id": "typo"})


def test_matrix_without_ids_follows_feature_rows(tmp_path):
    (tmp_path / "m.txt").write_text("0 1 2\n0 0 3\n0 0 0\n")
    (tmp_path / "f.csv").write_text("id,x\nz,1\nx,2\ny,3\n")
    data = read_similarity(features=tmp_path / "f.csv", pair_ratings=tmp_path / "m.txt")
    assert ["".join(ids) for ids in data.votes.items[data.votes.triads]] == ["xzy", "yzx", "zxy"]
    assert "in order, 'z', 'x', 'y'" in data.notes[1]


def test_audio_errors_name_ambiguous_order_and_skipped_files(tmp_path, monkeypatch):
    for name in ("s1.wav", "s2.wav", "s10.wav", "s3.wma"):
        (tmp_path / name).touch()
    monkeypatch.setattr(
        own, "analyze_audio_files", lambda paths: pd.DataFrame({"x": range(3)}, [path.stem for path in paths])
    )
    (tmp_path / "m.txt").write_text("0 1 2\n0 0 3\n0 0 0\n")
    with pytest.raises(InputError, match="order of the audio files is ambiguous"):
        read_similarity(audio=tmp_path, pair_ratings=tmp_path / "m.txt")
    (tmp_path / "v.csv").write_text("anchor,nearer,farther\ns1,s2,s3\n")
    with pytest.raises(InputError, match=r"no features: 's3'.*skipped: .*'s3\.wma'"):
        read_similarity(tmp_path / "v.csv", audio=tmp_path)


def test_display_names_omit_directories(read_texts):
    ids = ["/private/a", "https://example.org/private/b.mp3?key=private", "AC/DC", "private\\d.wav"]
    features = "id,x\n" + "".join(f"{item},{index}\n" for index, item in enumerate(ids))
    data = read_texts(features, votes="anchor,nearer,farther\n" + ",".join(ids[:3]))
    assert data.names.tolist() == ["a", "b.mp3", "AC/DC", "d.wav"]
    assert data.notes == ("Items without votes are not used: 'd.wav'.",)


def test_bliss_files_load_as_own_files(downloaded):
    columns = {"a": "song1", "b": "song2", "c": "song3", "odd": "picked_song", "listener": "person_id"}
    data = read_similarity(downloaded("bliss/answer.csv"), downloaded("bliss/analysis.csv"), columns=columns)
    assert (data.votes.counts.sum(), len(set(data.votes.listeners))) == (601, 49)
    assert data.embeddings["analysis"].shape == (715, 20)
