from musicrepro.datasets import cm100k


def test_read_matches_known_counts(require_files):
    ratings = cm100k.read(require_files(*cm100k.FILES))
    assert len(ratings) == 103_584
    assert ratings.nunique().to_dict() == {"user": 1_054, "song": 1_084, "liked": 2, "known": 2}
    assert ratings["liked"].sum() == 29_624


def test_read_thresholds_ratings_and_keeps_ids_as_text(tmp_path):
    (tmp_path / "cm100k").mkdir()
    (tmp_path / "cm100k/data.txt").write_bytes(b"07\t1\t1\t0\r\n07\t2\t2\t1\r\n8\t1\t3\t0\r\n8\t2\t4\t1\r\n")
    assert cm100k.read(tmp_path).to_dict("list") == {
        "user": ["07", "07", "8", "8"],
        "song": ["1", "2", "1", "2"],
        "liked": [0, 0, 1, 1],
        "known": [0, 1, 0, 1],
    }
