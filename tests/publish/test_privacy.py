from musicrepro.datasets.editions import own_edition
from musicrepro.publish.privacy import redact_paths


def test_files_keep_base_name_and_directories_lose_theirs(tmp_path):
    album = tmp_path / "R&B album"
    album.mkdir()
    votes = album / "votes.csv"
    text = f"{votes}, {str(album)!r}, {tmp_path}/R&amp;B album/a.wav"
    redacted = redact_paths({"cells": [text]}, [album, votes])
    assert redacted == {"cells": ["votes.csv, 'clips', clips/a.wav"]}


def test_data_label_omits_audio_directory(tmp_path):
    edition = own_edition(tmp_path / "votes.csv", audio=tmp_path / "SecretAlbum")
    assert "SecretAlbum" not in edition.get_data_label()
    assert tmp_path / "SecretAlbum" in edition.get_private_paths()
