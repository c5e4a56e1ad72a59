"""A user's own votes or pair ratings, with features or audio, as `SimilarityData`."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from musicrepro.audio.features import scale_audio_features
from musicrepro.audio.reading import EXTRA_GROUPS, analyze_audio_files, find_audio_files
from musicrepro.datasets.similarity_data import SimilarityData
from musicrepro.errors import InputError, format_names
from musicrepro.io import MissingColumnError, partition_column_mapping
from musicrepro.similarity.feature_tables import add_group_prefix, match_item_ids, select_item_features
from musicrepro.similarity.pair_ratings import RatingScale
from musicrepro.similarity.reading import FEATURE_COLUMNS, PAIR_COLUMNS, VOTE_COLUMNS, read_votes
from musicrepro.similarity.reading.features import read_feature_file
from musicrepro.similarity.reading.pairs import PairRatings, read_pair_file
from musicrepro.similarity.votes import Votes

PAIR_RATING_COUNT = "ratings of pairs"  # a key of SimilarityData.counts
_RESERVED_GROUP = re.compile(r"combined( audio|, clustered)?\.")
#: An absolute path or URL, or a relative path with a file extension. ``AC/DC`` is neither.
_PATH = re.compile(r"([/\\]|~/|\w:[/\\]|\w+://).*|.*[/\\].*\.[A-Za-z]\w{1,4}")


def read_similarity(
    votes: str | Path | None = None,
    features: str | Path | Sequence[str | Path] | None = None,
    audio: str | Path | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
    *,
    pair_ratings: str | Path | None = None,
    scale: RatingScale | None = None,
    answer_codes: Mapping[str, str] | None = None,
) -> SimilarityData:
    """Read votes or pair ratings, with one or more features files or a directory of audio.

    Each feature of a file is scaled to [0, 1] over the voted items. With one file, the prefix of a column's
    name is its feature group. With several, each file is one group. Binary columns named ``genre.*`` are
    the genres. Audio features are scaled as in the paper.

    Raises:
        InputError: If a file is invalid, or an item in the votes has no features.
    """
    feature_paths = [Path(features)] if isinstance(features, str | Path) else list(map(Path, features or ()))
    if bool(feature_paths) == bool(audio):
        raise InputError("Votes go together with either features or audio: give one of the two.")
    if scale and not pair_ratings:
        raise InputError("--scale goes with --pair-ratings.")
    if answer_codes and not votes:
        raise InputError("--answer-code goes with --votes.")
    answer_columns, feature_columns = partition_column_mapping(
        columns, VOTE_COLUMNS if votes else PAIR_COLUMNS, FEATURE_COLUMNS if feature_paths else {}
    )
    answers: Votes | PairRatings
    if votes and not pair_ratings:
        answers = read_votes(votes, encoding, answer_columns, answer_codes=answer_codes)
    elif pair_ratings and not votes:
        answers = read_pair_file(pair_ratings, encoding, answer_columns)
    else:
        raise InputError("Give either votes or pair ratings.")

    if audio:
        tables, notes = _read_audio_directory(Path(audio))
    else:
        tables, notes = _read_feature_files(feature_paths, encoding, feature_columns)
    counts = {}
    if isinstance(answers, PairRatings):
        counts[PAIR_RATING_COUNT] = len(answers.pairs)
        answers, pair_notes = _convert_pair_ratings(answers, scale or "distance", tables)
        notes = pair_notes + notes

    tables = {path: match_item_ids(table, answers.items) for path, table in tables.items()}
    voted_tables = {}
    for path, table in tables.items():
        try:
            voted_tables[path] = select_item_features(answers.voted_items(), table)
        except InputError as error:
            raise InputError(" ".join([f"{path}: {error}", *(notes if audio else ())])) from None
    if audio:
        data = _build_from_audio(answers, voted_tables[Path(audio)])
    else:
        data = _build_from_features(answers, tables, voted_tables)

    ids = _get_shared_ids(tables)
    voted_ids = _get_shared_ids(voted_tables)
    notes += data.notes
    if len(unvoted_ids := ids.difference(voted_ids)):
        notes.append(
            f"Items without votes are not used: {format_names(map(_get_display_name, unvoted_ids))}."
        )
    counts |= {
        "rows of votes": len(answers.triads),
        "items in votes": len(voted_ids),
        "items with features": len(ids),
    }
    return replace(data, counts=counts, notes=tuple(notes))


def _read_audio_directory(directory: Path) -> tuple[dict[Path, pd.DataFrame], list[str]]:
    """Return the features by ``directory``, and a note on the files that are skipped."""
    paths, skipped_names = find_audio_files(directory)
    notes = [f"These are not supported audio files, and are skipped: {format_names(skipped_names)}."]
    return {directory: analyze_audio_files(paths)}, notes if skipped_names else []


def _read_feature_files(
    paths: Sequence[Path], encoding: str | None, columns: Mapping[str, str]
) -> tuple[dict[Path, pd.DataFrame], list[str]]:
    """Return the features by path, and notes on ignored columns. ``columns`` need not fit every file."""
    if len(set(paths)) < len(paths):
        raise InputError("--features names the same file twice.")
    tables = {}
    notes = []
    mapping_errors = []
    for path in paths:
        try:
            tables[path], ignored_columns = read_feature_file(path, encoding, columns)
        except MissingColumnError as error:
            mapping_errors.append(error)
            if len(mapping_errors) == len(paths):
                raise mapping_errors[0] from None
            tables[path], ignored_columns = read_feature_file(path, encoding)
        names_by_reason = defaultdict(list)
        for name, reason in ignored_columns.items():
            names_by_reason[reason].append(name)
        if names_by_reason:
            listing = "; ".join(
                f"{format_names(names)} ({reason})" for reason, names in names_by_reason.items()
            )
            notes.append(f"These columns of {path.name} are not used as features: {listing}.")
    return tables, notes


def _convert_pair_ratings(
    ratings: PairRatings, scale: RatingScale, tables: Mapping[Path, pd.DataFrame]
) -> tuple[Votes, list[str]]:
    """Return the votes, and notes on how the ratings were interpreted."""
    meaning = "more different" if scale == "distance" else "more similar"
    notes = [f"The votes come from {len(ratings.pairs):,} ratings of pairs. A higher rating means {meaning}."]
    if ratings.unlabeled_size is not None:
        items = _get_matrix_item_order(ratings.source, tables)
        ratings = ratings.label_items(items)
        names = format_names(map(_get_display_name, items))
        notes.append(f"The matrix has no ids, so its rows are taken to be, in order, {names}.")
    return ratings.to_votes(scale), notes


def _get_matrix_item_order(source: str, tables: Mapping[Path, pd.DataFrame]) -> list[str]:
    """Return the items in the order of the features' rows, unless another order is as plausible."""
    advice = "Add a first row with the id of each column."
    (path, table), *others = tables.items()
    items = table.index.tolist()
    if any(match_item_ids(other, items).index.tolist() != items for _, other in others):
        raise InputError(f"{source} has no ids, and the features files differ in their rows. {advice}")
    # The author of a features file chose its order, but a directory has none.
    if path.is_dir() and sorted(items, key=_get_natural_sort_key) != items:
        raise InputError(
            f"{source} has no ids, and the order of the audio files is ambiguous: it depends on whether "
            f"10 sorts before 2, or B before a. {advice}"
        )
    return items


def _get_natural_sort_key(name: str) -> list[str | int]:
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name.casefold())]


def _build_from_audio(votes: Votes, raw: pd.DataFrame) -> SimilarityData:
    return SimilarityData(
        votes,
        features=scale_audio_features(raw),
        genres=raw[[]],
        names=raw.index.to_series().map(_get_display_name),
        raw=raw,
        extra_groups=tuple(EXTRA_GROUPS),
    )


def _build_from_features(
    votes: Votes, tables: Mapping[Path, pd.DataFrame], voted_tables: Mapping[Path, pd.DataFrame]
) -> SimilarityData:
    ids = _get_shared_ids(tables)
    voted_ids = _get_shared_ids(voted_tables)
    embeddings = {}
    raw_tables = []
    notes = []
    for (path, voted), name in zip(voted_tables.items(), _make_embedding_names(list(tables)), strict=True):
        constant_columns = voted.columns[voted.max() == voted.min()]
        if len(constant_columns):
            notes.append(
                f"These columns of {path.name} are constant, and are not used: {format_names(constant_columns)}."
            )
        varying = tables[path].loc[ids, voted.columns.drop(constant_columns)].rename(columns=add_group_prefix)
        embeddings[name] = varying.loc[voted_ids]
        grouped = varying.add_prefix(f"{name}.") if len(tables) > 1 else varying
        _check_column_names(path, grouped.columns)
        raw_tables.append(grouped)
    raw = pd.concat(raw_tables, axis=1)
    minimum = raw.loc[voted_ids].min()
    maximum = raw.loc[voted_ids].max()
    return SimilarityData(
        votes,
        features=(raw - minimum) / (maximum - minimum),
        genres=_extract_genres(embeddings),
        names=ids.to_series().map(_get_display_name),
        groups=next((table.loc[ids, "group"] for table in tables.values() if "group" in table), None),
        notes=tuple(notes),
        raw=raw,
        embeddings=embeddings,
    )


def _make_embedding_names(paths: Sequence[Path]) -> list[str]:
    """Return each file's name without its suffixes, which is also valid as a feature group."""
    stems = [Path(path.name.removesuffix(".gz").removesuffix(".zip")).stem for path in paths]
    names = [stem.replace(".", "_") for stem in stems]
    if len(set(names)) < len(names):
        raise InputError(
            f"Features files must have distinct stems: {format_names(path.name for path in paths)}."
        )
    return names


def _check_column_names(path: Path, columns: pd.Index) -> None:
    if columns.has_duplicates:
        raise InputError(f"{path}: two columns both mean {format_names(columns[columns.duplicated()])}.")
    if reserved := list(filter(_RESERVED_GROUP.match, columns)):
        raise InputError(
            f"{path}: the feature group 'combined' is reserved. Rename {format_names(reserved)}."
        )


def _extract_genres(embeddings: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    columns = pd.concat([table.filter(regex=r"^genre\.") for table in embeddings.values()], axis=1)
    genres = columns.loc[:, columns.isin([0, 1]).all().to_numpy() & ~columns.columns.duplicated()]
    return genres.astype(int).rename(columns=lambda name: name.removeprefix("genre."))


def _get_shared_ids(tables: Mapping[Path, pd.DataFrame]) -> pd.Index:
    """Return the ids that every table has, in the order of the first."""
    ids, *others = (table.index for table in tables.values())
    for other in others:
        ids = ids[ids.isin(other)]
    return ids


def _get_display_name(item: str) -> str:
    """Return an id without its directory or URL, which must not be published."""
    path = re.split("[?#]", item)[0] if "://" in item else item
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1] if _PATH.fullmatch(path) else item
