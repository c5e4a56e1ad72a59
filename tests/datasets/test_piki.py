import numpy as np
import pandas as pd
import pytest

from musicrepro.datasets import piki, simulate_piki

SMALL_SIZES = {"ratings": 20_000, "users": 200, "songs": 2_000}


def test_simulation_has_long_tailed_counts(empty_data_directory):
    ratings = simulate_piki.load()
    assert list(ratings) == ["user", "song", "liked", "popularity", "personalized", "timestamp"]
    assert (len(ratings), ratings["user"].nunique(), ratings["song"].nunique()) == (100_000, 1_500, 20_000)
    by_song = ratings["song"].value_counts()
    assert by_song.median() <= 2
    assert by_song[by_song > 20].sum() > len(ratings) / 2
    assert ratings.duplicated(["user", "song"]).mean() < 0.05
    assert not empty_data_directory.exists()


def test_likes_follow_planted_factors(tmp_path):
    planted = simulate_piki.write(tmp_path, **SMALL_SIZES)
    ratings = piki.read(tmp_path)
    user = ratings["user"]
    song = ratings["song"]
    affinity = (planted.user_factors.loc[user].to_numpy() * planted.song_factors.loc[song].to_numpy()).sum(
        axis=1
    )
    log_odds = planted.user_biases[user].to_numpy() + planted.song_biases[song].to_numpy() + affinity
    assert planted.like_probability == pytest.approx(1 / (1 + np.exp(-log_odds)))
    by_decile = ratings.assign(expected=planted.like_probability).groupby(pd.qcut(log_odds, 10, labels=False))
    assert by_decile["liked"].mean().to_numpy() == pytest.approx(by_decile["expected"].mean(), abs=0.04)
    assert affinity[ratings["personalized"] == 1].mean() > affinity[ratings["personalized"] == 0].mean() + 0.2


def test_write_is_deterministic_and_changed_file_invalidates_cache(tmp_path):
    def simulate(seed):
        simulate_piki.write(tmp_path, seed, **SMALL_SIZES)
        return piki.FILES[0].inside(tmp_path).read_bytes(), piki.read(tmp_path)["liked"].tolist()

    first = simulate(0)
    other = simulate(1)
    assert first[1] != other[1]
    assert simulate(0) == first


def test_read_accepts_invalid_timestamps_and_imputes_popularity(tmp_path):
    (path := tmp_path / piki.FILES[0].path).parent.mkdir()
    path.write_text(
        "timestamp,user_id,song_id,liked,personalized,spotify_popularity\n"
        "1/2/20 3:04,u,s,2,1,60\nsoon,v,s,0,0,\n,v,t,1,0,NaN\n"
    )
    ratings = piki.read(tmp_path)
    assert ratings[["liked", "popularity"]].to_numpy().tolist() == [[1, 60], [0, 60], [1, 0]]
    assert ratings["popularity_imputed"].tolist() == [False, True, True]
