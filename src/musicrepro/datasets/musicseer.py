"""The MusicSeer survey of artist similarity, with Spotify's genres and audio descriptors.

Citation: Ellis, Whitman, Berenzweig and Lawrence. The quest for ground truth in musical artist
similarity. ISMIR 2002.
Terms: the survey states none. The third-party copy is under the MIT license, and the audio
descriptors under GPL-3.0.
"""

import json
import re
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd

from musicrepro.datasets.remote_files import make_github_url, make_remote_files
from musicrepro.datasets.similarity_data import SimilarityData
from musicrepro.similarity.feature_tables import join_groups, scale_columns
from musicrepro.similarity.votes import Votes

SURVEY, ARTISTS, SPOTIFY = make_remote_files(
    "musicseer",
    make_github_url("compmusMIR/exp-mcfee2009", "ce1c4ed748120aa0de148fd9cfc0ad159a3295b8"),
    {
        "filtered-survey.txt": "8e9e5fb26e2c5eb0a8681144a8c0cd28c89b6d261c779cd3e512a637b247f928",
        "aset400.3-canon-musicseer.ids": "6a698fe1ca4982b1df73da1b8f3c13674bdf1099261491380db51055fdca9e84",
        "music_grabber_data.json": "09935cc86ea39d3eb3911745b022201454dcc969ce310ea6a891ff5b8af9d621",
    },
)
TRACKS = make_remote_files(
    "hit-predictor",
    make_github_url(
        "fortyTwo102/The-Spotify-Hit-Predictor-Dataset", "6b7bd01d62587f412cc96fe5040ac39c064d4e74"
    ),
    {
        "dataset-of-60s.csv": "06c5a1340372e4623377b79d4626fbb4e6f79ec8d1ae207e0cc466fc5ddfa652",
        "dataset-of-70s.csv": "978526cb06679e4d5187e4a0ef3cfe95418c7330d1a7271822333bc8d36658ae",
        "dataset-of-80s.csv": "9ace31fe7cf814c1637a0bed1ed77e25b475e1bf292a942ccec41905b22850a0",
        "dataset-of-90s.csv": "aeeed288dc138c8ef7ef3da8fcbf23d2c0e72afd4067baf40804d8f129196235",
        "dataset-of-00s.csv": "def18a104f77cdecfb5c86d1d0bf2e7c9dc3bcead0bc5864b99b26aaab689a1b",
        "dataset-of-10s.csv": "a76c3d334ac4a65690f6ad407279ffcec5819997d800377f33f4cd36fe3917b7",
    },
)
FILES = (SURVEY, ARTISTS, SPOTIFY, *TRACKS)

FEATURE_GROUPS = {
    "tonal": ["key", "mode"],
    "timbral": ["energy", "loudness", "speechiness", "acousticness", "instrumentalness", "liveness",
                "valence"],
    "structural": ["danceability", "tempo", "duration_ms", "time_signature", "chorus_hit", "sections"],
}  # fmt: skip
MIN_ARTISTS_PER_GENRE = 4


def read(data_directory: Path) -> SimilarityData:
    """Read the survey, and join the descriptors and genres by artist name.

    Returns:
        Anchored votes on artists, named by slug, and features in the groups ``tonal``,
        ``timbral``, ``structural`` and ``genre`` for the artists that have all of them.
    """
    artists = pd.read_csv(
        ARTISTS.inside(data_directory), sep=" ", names=["slug", "id"], dtype=str, na_filter=False
    )
    slugs = artists.set_index("id")["slug"]
    votes, counts = _read_survey(SURVEY.inside(data_directory), slugs)
    names, genres = _read_spotify(SPOTIFY.inside(data_directory), slugs)
    descriptors, track_counts = _read_descriptors([file.inside(data_directory) for file in TRACKS], slugs)

    items = descriptors.index.intersection(genres.index).sort_values()
    genres = genres.loc[:, genres.loc[items].sum() >= MIN_ARTISTS_PER_GENRE]
    groups = {group: descriptors.loc[items, columns] for group, columns in FEATURE_GROUPS.items()}
    counts |= {
        "artists": len(slugs),
        "artists with audio descriptors": len(descriptors),
        "artists with genres": len(genres),
        "artists with both": len(items),
        "genres kept": genres.shape[1],
    }
    notes = (
        "Listeners judged artists by name and chose the nearest to a target; they heard no clips.",
        "The tonal, timbral and structural groups average Spotify's descriptors over an artist's tracks, "
        "the musical key included. They are only loose analogues of chroma, timbre and the Slaney features, "
        f"and for {(track_counts[items] == 1).sum()} artists they rest on a single track.",
    )
    raw = join_groups({**groups, "genre": genres.loc[items]})
    return SimilarityData(votes, scale_columns(raw), genres, names, counts=counts, notes=notes, raw=raw)


def normalize_artist_name(name: str) -> str:
    """Return a key that is equal for spellings such as ``the_beach_boys`` and ``Beach Boys, The``."""
    ascii_name = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    words = re.findall("[a-z0-9]+", re.sub("['.]", "", ascii_name.replace("p!nk", "pink")))
    return " ".join(sorted(word for word in words if word not in ("the", "and")))


def _read_survey(path: Path, slugs: pd.Series) -> tuple[Votes, dict[str, int]]:
    """Return the votes, and the counts of rows that were read and excluded."""
    columns = ["judgement", "source", "listener", "anchor", "nearer", "farther"]
    rows = pd.read_csv(path, sep=" ", names=columns, dtype=str, na_filter=False)
    ids = rows[["anchor", "nearer", "farther"]]
    has_duplicate = (ids.to_numpy() == np.roll(ids, 1, axis=1)).any(axis=1)
    has_unlisted = ~has_duplicate & ~ids.isin(slugs.index).all(axis=1)
    is_usable = ~has_duplicate & ~has_unlisted
    triads = ids[is_usable].apply(lambda column: column.map(slugs))
    votes = Votes.from_ids(
        "anchored", triads, np.tile([0, 0, 1], (len(triads), 1)), rows["listener"][is_usable]
    )
    return votes, {
        "survey rows": len(rows),
        "rows that repeat an artist": int(has_duplicate.sum()),
        "rows that name an unlisted artist": int(has_unlisted.sum()),
        "usable rows": len(triads),
    }


def _read_spotify(path: Path, slugs: pd.Series) -> tuple[pd.Series, pd.DataFrame]:
    """Return display names and binary genre columns, by slug."""
    records = json.loads(path.read_bytes())["artists"]
    # Some records describe another artist, returned by a search for the slug.
    records_by_slug = {
        record["slug"]: record
        for record in records
        if record["name"] and normalize_artist_name(record["name"]) == normalize_artist_name(record["slug"])
    }
    names = {
        slug: records_by_slug[slug]["name"] if slug in records_by_slug else slug.replace("_", " ").title()
        for slug in slugs
    }
    genres = pd.Series(
        {slug: "|".join(record["genres"]) for slug, record in records_by_slug.items() if record["genres"]}
    )
    return pd.Series(names), genres.sort_index().str.get_dummies()


def _read_descriptors(paths: list[Path], slugs: pd.Series) -> tuple[pd.DataFrame, pd.Series]:
    """Return each artist's mean descriptors and number of tracks, by slug."""
    tracks = pd.concat(pd.read_csv(path, keep_default_na=False) for path in paths).drop_duplicates("uri")
    slugs_by_key = {normalize_artist_name(slug): slug for slug in slugs}
    slugs_by_credit = {
        credit: slugs_by_key.get(normalize_artist_name(re.split("(?i) featuring ", credit)[0]))
        for credit in tracks["artist"].unique()
    }
    by_artist = tracks.loc[:, "danceability":"sections"].groupby(
        tracks["artist"].map(slugs_by_credit).to_numpy()
    )
    return by_artist.mean(), by_artist.size()
