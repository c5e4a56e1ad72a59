"""The Bliss survey: odd-one-out votes on 30-second excerpts of songs from the Free Music Archive (FMA).

Citation: Polochon_street. Auditory metric learning using training triplets. Blog article, 2021.
For the genres: Defferrard, Benzi, Vandergheynst and Bresson, ISMIR 2017.
Terms: the article releases the answers for others to use, with no license file. The FMA metadata is
under CC BY 4.0, and is read from a third-party extract under the MIT license.
"""

from pathlib import Path

import pandas as pd

from musicrepro.datasets.remote_files import make_github_url, make_remote_files
from musicrepro.datasets.similarity_data import SimilarityData
from musicrepro.similarity.feature_tables import join_groups, scale_columns
from musicrepro.similarity.votes import Votes

ANSWERS, FEATURES = make_remote_files(
    "bliss",
    make_github_url(
        "CoucouInc/langoustin-articles", "73ab983a88b3addd1f92a42066fbc7c9ac516172", "metric-learning"
    ),
    {
        "answer.csv": "c8cbc044d28e76031a3d930d838f8dbb71111ae24f0fc3f1864ca9e3d5c65cba",
        "analysis.csv": "04fe328650b1b0124d38c05b3a245eaee222f3428aab95abb1f26b39decc1e68",
    },
)
TRACKS = make_remote_files(
    "bliss",
    make_github_url("HongSungRae/KSE527", "92021c42385e3b73af51631f99539b884b21e6bf", "data"),
    {
        "tracks_small.csv": "afc2ed5f40090b6812bca294cd6806a6f50d422b3ffe90b5117629f48c3ec7da",
        "tracks_medium.csv": "ddbd35dbba8961309a3d46b7562c189207ddfe41379fe697c74db6d9369a36af",
    },
)
FILES = (ANSWERS, FEATURES, *TRACKS)

FEATURE_GROUPS = {
    "chroma": [f"chroma{number}" for number in range(1, 11)],
    "timbre": ["zcr", "mcentroid", "stdcentroid", "mrolloff", "stdrolloff", "mflatness", "stdflatness"],
    "slaney": ["tempo", "mloudness", "stdloudness"],
}
NOTES = (
    "Listeners heard three 30-second excerpts and picked the most dissimilar, as in the paper.",
    "The features are the bliss library's. Its ten chroma values are summaries and not pitch classes, and "
    "the group slaney holds only tempo and loudness, so these two are loose analogues of the paper's.",
)


def read(data_directory: Path) -> SimilarityData:
    """Read the survey.

    Returns:
        Odd-one-out votes with their listeners, and features in the groups ``chroma``, ``timbre``,
        ``slaney`` and ``genre``. A clip's id is its file name, such as ``000190.mp3``.
    """
    answers = pd.read_csv(ANSWERS.inside(data_directory), dtype=str)
    triads = answers[["song1", "song2", "song3"]]
    is_picked = triads.eq(answers["picked_song"], axis=0)
    votes = Votes.from_ids("odd_one_out", triads, is_picked.astype(int), answers["person_id"])

    audio = pd.read_csv(FEATURES.inside(data_directory), index_col="path").rename_axis(None).sort_index()
    track_ids = audio.index.to_series().str.removesuffix(".mp3").astype(int)
    genres = pd.get_dummies(track_ids.map(_read_top_genres(data_directory)), dtype=int)
    raw = join_groups(
        {group: audio[columns] for group, columns in FEATURE_GROUPS.items()} | {"genre": genres}
    )
    return SimilarityData(
        votes,
        features=scale_columns(raw),
        genres=genres,
        names="FMA track " + track_ids.astype(str),
        counts={
            "answers": len(answers),
            "listeners": answers["person_id"].nunique(),
            "clips": len(audio),
            "genres": genres.shape[1],
        },
        notes=NOTES,
        raw=raw,
    )


def _read_top_genres(data_directory: Path) -> pd.Series:
    """Return the top-level genre by FMA track id."""
    tracks = pd.concat(pd.read_csv(file.inside(data_directory)) for file in TRACKS)
    return tracks.groupby("track_id")["genre_top"].first()
