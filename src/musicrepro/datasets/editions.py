"""Editions: which data the notebooks run on, and under which protocol (manual: building)."""

import functools
import inspect
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

from musicrepro.datasets import (
    bliss,
    cm100k,
    cyberlioz,
    magnatagatune,
    musicseer,
    own,
    piki,
    simulate_magnatagatune,
    simulate_piki,
    timbre,
)
from musicrepro.datasets.edition_types import Edition, Protocol, Source
from musicrepro.errors import InputError
from musicrepro.feedback.reading import RATING_COLUMNS, read_ratings
from musicrepro.io import partition_column_mapping
from musicrepro.similarity.folds import ComponentFolds, DisjointItemFolds
from musicrepro.similarity.pair_ratings import RatingScale
from musicrepro.similarity.reading import FEATURE_COLUMNS, PAIR_COLUMNS, VOTE_COLUMNS

__all__ = ["EDITIONS", "Edition", "Protocol", "Source", "get_edition", "own_edition", "varied"]

#: The papers' folds and splits, with fewer points and repeats on the learning curves.
_SHORT_CURVES = Protocol(sizes=8, mlr_curve_repeats=1)

_BUILTIN_EDITIONS = (
    Edition(
        "demo",
        Source(
            "simulated votes and clips",
            lambda _: simulate_magnatagatune.load(),
            short_name="simulated",
            description="simulated votes from a planted metric",
        ),
        Source(
            "simulated ratings",
            lambda _: simulate_piki.load(),
            short_name="simulated",
            description="simulated ratings from planted factors",
        ),
        Protocol(repeats=1, sizes=8, splits=1),
        simulated=True,
        splitter=DisjointItemFolds,
    ),
    Edition(
        "songs",
        Source(
            "Bliss survey",
            bliss.read,
            bliss.FILES,
            short_name="Bliss",
            description="song excerpts judged by ear, in the paper's task",
        ),
        None,
        _SHORT_CURVES,
        role="replication",
        lacks={
            "segments": "Bliss has no audio segments to cluster",
            "vote_counts": "nearly every Bliss triad has one vote",
        },
        analogous_groups=(
            "chroma",
            "slaney",
            "timbre4",
        ),  # under PCA52, its timbre replaces the clustered one
        splitter=DisjointItemFolds,
    ),
    Edition(
        "timbre",
        Source(
            "timbre studies",
            timbre.read,
            timbre.FILES,
            short_name="Timbre studies",
            description="single notes rated in pairs, in nine laboratories",
        ),
        None,
        _SHORT_CURVES,
        role="replication",
        lacks={
            "genres": "the timbre studies have no genres",
            "vote_counts": "the timbre studies give only mean ratings",
        },
        analogous_groups=("chroma", "timbre", "slaney"),
        splitter=DisjointItemFolds,
        skipped_chapters={
            "weighting": "The studies give only mean ratings, so there are no vote counts to weight by."
        },
        extra_chapters=("timbre_studies",),
    ),
    Edition(
        "replication",
        Source(
            "MusicSeer survey",
            musicseer.read,
            musicseer.FILES,
            short_name="MusicSeer",
            description="artists judged by name",
        ),
        Source(
            "CM100k",
            cm100k.read,
            cm100k.FILES,
            short_name="CM100k",
            description="ratings of clips that the listeners did not choose",
        ),
        _SHORT_CURVES,
        role="replication",
        lacks={"segments": "MusicSeer has no audio segments to cluster"},
        stands_for={"tonal": "chroma", "timbral": "timbre", "structural": "slaney"},
        analogous_groups=("chroma", "timbre", "slaney"),
        splitter=DisjointItemFolds,
    ),
    Edition(
        "listening",
        Source(
            "Cyberlioz sounds",
            cyberlioz.read,
            cyberlioz.FILES,
            short_name="Cyberlioz",
            description="single notes sorted by ear",
        ),
        None,
        _SHORT_CURVES,
        role="replication",
        analogous_groups=("slaney", "genre"),
        splitter=DisjointItemFolds,
    ),
    Edition(
        "paper",
        Source(
            "MagnaTagATune",
            magnatagatune.read,
            magnatagatune.FILES,
            other_inputs={magnatagatune.CATALOG_PATH: magnatagatune.CATALOG_PATH},
            short_name="MagnaTagATune",
            read_votes=magnatagatune.read_votes,
            feature_files=(magnatagatune.ANALYSES.path,),
            description="the similarity paper's own votes on song excerpts",
        ),
        Source(
            "Piki, 2021 release",
            piki.read,
            piki.FILES,
            short_name="Piki",
            description="the feedback paper's own likes and dislikes",
        ),
        Protocol(well_known_from=52),
        role="reproduction",
        splitter=ComponentFolds,
    ),
)
EDITIONS = {edition.name: edition for edition in _BUILTIN_EDITIONS}


def own_edition(
    votes: str | Path | None = None,
    features: str | Path | Sequence[str | Path] | None = None,
    ratings: str | Path | None = None,
    encoding: str | None = None,
    like_threshold: float | None = None,
    audio: str | Path | None = None,
    columns: Mapping[str, str] | None = None,
    split: str = "random",
    method: str | Path | None = None,
    quick: bool = False,
    *,
    pair_ratings: str | Path | None = None,
    scale: RatingScale | None = None,
    answer_codes: Mapping[str, str] | None = None,
    group_by: str | None = None,
    title: str | None = None,
) -> Edition:
    """Return an edition of your own files: similarity judgements, ratings, or both.

    The files are read at first use, and no rating is filtered out.

    Args:
        votes: A file of answers about three items each. It needs ``features`` or ``audio``.
        features: A file with a row for each item, or a list of such files to compare.
        ratings: A file of likes and dislikes.
        encoding: The encoding of the text files, if it is not detected.
        like_threshold: The lowest rating that counts as a like.
        audio: A directory with an audio file for each item.
        columns: The files' own headers, by our column names.
        split: See `varied`.
        method: See `varied`.
        quick: See `varied`.
        pair_ratings: A file of ratings of pairs of items, in place of ``votes``. It needs ``scale``.
        scale: Whether a high pair rating means a large ``"distance"`` or a large ``"similarity"``.
        answer_codes: The meaning of each answer in ``votes``, as for `read_votes`.
        group_by: A column of ``ratings`` that assigns the items to groups.
        title: The title of the report.

    Raises:
        InputError: If an argument is given without one that it needs, or with one that it excludes.
    """
    feature_paths = [features] if isinstance(features, str | Path) else list(features or ())
    has_judgements = bool(votes or pair_ratings)
    violations = {
        "Give either --votes or --pair-ratings, not both.": votes and pair_ratings,
        "Votes and features go together: give votes or pair ratings, and either features or audio.": (
            bool(feature_paths) + bool(audio) != has_judgements
        ),
        "Give votes, ratings or both.": not has_judgements and not ratings,
        "--pair-ratings needs --scale distance or --scale similarity.": pair_ratings and not scale,
        "--scale goes with --pair-ratings.": scale and not pair_ratings,
        "--answer-code goes with --votes.": answer_codes and not votes,
        "A like threshold goes with ratings.": like_threshold is not None and not ratings,
        f"like_threshold must be a number, not {like_threshold!r}.": not isinstance(
            like_threshold, Real | None
        ),
        "--group-by goes with ratings.": group_by is not None and not ratings,
    }
    for message, is_violated in violations.items():
        if is_violated:
            raise InputError(message)
    vote_columns, pair_columns, feature_columns, rating_columns = partition_column_mapping(
        columns,
        VOTE_COLUMNS if votes else {},
        PAIR_COLUMNS if pair_ratings else {},
        FEATURE_COLUMNS if feature_paths else {},
        RATING_COLUMNS if ratings else {},
    )

    similarity_source = None
    if has_judgements:
        judgement_files = _make_paths_absolute({"votes": votes, "pair ratings": pair_ratings})
        feature_files = _make_paths_absolute(
            {
                f"features {index + 1}" if index else "features": path
                for index, path in enumerate(feature_paths)
            }
        )
        directories = _make_paths_absolute({"audio": audio})
        file_names = " and ".join(path.name for path in (judgement_files | feature_files).values())
        similarity_source = Source(
            # The label is published, so it must not name a directory.
            f"{file_names} and audio files" if audio else file_names,
            lambda _: own.read_similarity(
                judgement_files.get("votes"),
                list(feature_files.values()),
                directories.get("audio"),
                encoding,
                vote_columns | pair_columns | feature_columns,
                pair_ratings=judgement_files.get("pair ratings"),
                scale=scale,
                answer_codes=answer_codes,
            ),
            other_inputs=judgement_files | feature_files | directories,
        )
    ratings_source = None
    if ratings:
        ratings_path = Path(ratings).absolute()
        ratings_source = Source(
            ratings_path.name,
            lambda _: read_ratings(ratings_path, encoding, like_threshold, rating_columns, group_by=group_by),
            other_inputs={"ratings": ratings_path},
            description="likes and dislikes"
            if like_threshold is None
            else f"ratings, of which those of {like_threshold:g} or more count as likes",
        )
    protocol = replace(_SHORT_CURVES, piki_filter=False)
    edition = Edition(
        "own",
        similarity_source,
        ratings_source,
        protocol,
        extra_chapters=("similarity_report", "feedback_report"),
        title=title,
        group_by=group_by,
    )
    return varied(edition, split, method, quick)


def _make_paths_absolute(paths: Mapping[str, str | Path | None]) -> dict[str, Path]:
    """Omit the paths that are None, and make the others independent of the working directory."""
    return {name: Path(path).absolute() for name, path in paths.items() if path}


def varied(
    edition: Edition, split: str = "random", method: str | Path | None = None, quick: bool = False
) -> Edition:
    """Return a copy of an edition with other options. A copy that differs gives no verdicts.

    Args:
        edition: The edition to copy.
        split: Whether a user's test ratings are drawn at ``"random"``, or are the latest in ``"time"``.
        method: A Python file that defines further ``LEARNERS`` or ``RECOMMENDERS``.
        quick: Whether to run 5 folds, one split and small grids.
    """
    if split not in ("random", "time"):
        raise InputError(f"split must be 'random' or 'time', not {split!r}.")
    if split == "time" and edition.ratings_source is None:
        raise InputError("A split by time goes with ratings.")
    if split == "random" and not method and not quick:
        return replace(edition)
    protocol = replace(edition.protocol, split_by="time") if split == "time" else edition.protocol
    # A suffix keeps the copy from being checked or published as the recorded edition.
    name = edition.name
    if quick:
        protocol = replace(protocol, folds=5, repeats=1, sizes=3, splits=1, quick=True)
        name += "-quick"
    elif name in EDITIONS:
        name += "-varied"
    methods = Path(method).absolute() if method else edition.methods
    return replace(edition, name=name, protocol=protocol, role=None, methods=methods)


def get_edition(edition: str | Mapping[str, Any]) -> Edition:
    """Return the edition that a notebook's parameter specifies.

    Args:
        edition: The name of a built-in edition, such as ``"demo"``; ``"module:name"`` for an `Edition`
            of your own; or a dictionary. A dictionary holds the arguments of `own_edition`, or a
            ``name`` and the arguments of `varied`.
    """
    options = {"name": edition} if isinstance(edition, str) else dict(edition)
    factory: Callable[..., Edition] = own_edition
    if "name" in options:
        factory = functools.partial(varied, _resolve_edition(options.pop("name")))
    if unknown := options.keys() - inspect.signature(factory).parameters.keys():
        raise InputError(f"{min(unknown)!r} is not an option here. Give either an edition or your own files.")
    return factory(**options)


def _resolve_edition(name: str) -> Edition:
    if name in EDITIONS:
        return EDITIONS[name]
    if ":" not in name:
        raise InputError(f"There is no edition {name!r}. Choose among {', '.join(EDITIONS)}.")
    try:
        edition = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"The edition {name!r} cannot be imported: {error}") from error
    if not isinstance(edition, Edition) or EDITIONS.get(edition.name, edition) is not edition:
        raise InputError(f"{name} must be an Edition with a name of its own.")
    return edition
