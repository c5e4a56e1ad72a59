"""A learned distance that can be saved, and applied to new items (manual: own-votes)."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from musicrepro.arrays import Floats, Indices
from musicrepro.audio.reading import AUDIO_FEATURES_VERSION, COMPATIBLE_AUDIO_FEATURES_VERSIONS
from musicrepro.errors import InputError, require_at_least
from musicrepro.io.files import write_text_atomic
from musicrepro.similarity.default_method import (
    INNER_FOLD_COUNT,
    has_audio_features,
    make_default_method,
)
from musicrepro.similarity.distance_format import (
    FORMAT_NAME,
    FORMAT_VERSION,
    MIN_SCALE,
    READABLE_FORMAT_VERSIONS,
    deserialize_term,
    parse_column_names,
    parse_floats,
    serialize_term,
)
from musicrepro.similarity.distance_matrix import DistanceMatrix
from musicrepro.similarity.evaluation import as_method, train_method
from musicrepro.similarity.feature_tables import (
    get_group_names,
    scale_columns,
    select_item_rows,
    select_voted_features,
    validate_features,
)
from musicrepro.similarity.folds import DisjointItemFolds
from musicrepro.similarity.learners import Cosine, VoteMetric
from musicrepro.similarity.learners.base import MahalanobisLearner
from musicrepro.similarity.learners.terms import DistanceTerm, sum_terms
from musicrepro.similarity.learners.validation import check_points
from musicrepro.similarity.methods import VOTE_METHOD
from musicrepro.similarity.neighbors import nearest_items, search_neighbors
from musicrepro.similarity.study import Study
from musicrepro.similarity.votes import Votes

MIN_ITEM_GROUPS = 5  # With fewer, the selection holds out items and not groups.


@dataclass(frozen=True, eq=False, repr=False)
class Distance:
    """The result of `learn_distance`. It takes features in their training units, by column name.

    Attributes:
        columns: The feature names.
        origin: Subtracted from the features.
        scale: The divisor that is applied next.
        parts: The terms of the squared distance.
        shares: Each feature's fraction of the squared distance; see `importance`.
        method_name: The name of the method that was fitted. Empty if it has none.
        audio_features_version: The version of `read_audio`'s features that it was trained on, or None.
    """

    columns: tuple[str, ...]
    origin: Floats
    scale: Floats
    parts: tuple[DistanceTerm, ...]
    shares: Floats
    method_name: str = ""
    audio_features_version: int | None = None

    def __repr__(self) -> str:
        return f"<Distance on {len(self.columns):,} features>"

    def pairwise(self, features: pd.DataFrame) -> pd.DataFrame:
        """Return the distance between every two rows of ``features``, which is indexed by id."""
        ids, matrix = self._make_matrix(features, np.float64)
        return pd.DataFrame(matrix.to_array(), ids, ids, copy=False)

    def pair_distance(self, X: ArrayLike) -> Floats:
        """Return the distance within each of (n, 2, d) pairs, with features in the order of ``columns``."""
        pairs = check_points(X, (2,), len(self.columns))
        items = (pairs.reshape(-1, len(self.columns)) - self.origin) / self.scale
        return np.sqrt(sum_terms(self.parts, items, np.arange(len(items)).reshape(-1, 2)))

    def neighbours(self, features: pd.DataFrame, item: str, n: int = 5) -> pd.Series:
        """Return the distances of the ``n`` rows nearest to ``item``, indexed by id."""
        return nearest_items(self, features, item, n)

    def find_neighbours(self, features: pd.DataFrame, n: int = 5) -> pd.DataFrame:
        """Find the ``n`` nearest rows of every row, in memory that is linear in the number of rows.

        Returns:
            The columns ``neighbour`` and ``distance``, indexed by ``item`` and by ``rank`` from 1.
        """
        require_at_least(1, integer=True, n=n)
        ids, matrix = self._make_matrix(features, np.float32)
        indices, distances = search_neighbors(matrix, n)
        return pd.DataFrame(
            {"neighbour": ids[indices.ravel()], "distance": distances.ravel()},
            pd.MultiIndex.from_product([ids, range(1, indices.shape[1] + 1)], names=["item", "rank"]),
        )

    def importance(self, by_group: bool = False) -> pd.Series:
        """Return each feature's percentage of the squared distance between training items, largest first.

        The split between correlated features is arbitrary.
        """
        names = get_group_names(self.columns) if by_group else list(self.columns)
        percentages = pd.Series(100 * self.shares, name="importance").groupby(names).sum()
        return percentages.sort_values(ascending=False, kind="stable")

    def save(self, path: str | Path) -> None:
        """Write the distance to ``path`` as JSON, atomically."""
        try:
            write_text_atomic(Path(path), json.dumps(_serialize_distance(self)))
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}.") from error

    def _make_matrix(
        self, features: pd.DataFrame, dtype: type[np.floating]
    ) -> tuple[pd.Index, DistanceMatrix]:
        table = validate_features(features, self.columns)
        if table.empty:
            raise InputError("features has no rows.")
        items = (check_points(table.to_numpy(), ()) - self.origin) / self.scale
        return table.index, DistanceMatrix(self.parts, items, dtype)


def load_distance(path: str | Path) -> Distance:
    """Read a file that `Distance.save` wrote. Nothing in the file is executed.

    Raises:
        InputError: If it is not such a file, is damaged, has a later version, or expects incompatible
            audio features.
    """
    try:
        content = json.loads(Path(path).read_bytes())
        if content["format"] != FORMAT_NAME:
            raise ValueError(f"format is not {FORMAT_NAME!r}")
        if (version := content["version"]) not in READABLE_FORMAT_VERSIONS:
            raise InputError(
                f"{path} has version {version!r}, and this musicrepro reads up to version {FORMAT_VERSION}."
            )
        distance = _deserialize_distance(content)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise InputError(f"{path} is not a saved distance, or is damaged: {error}.") from error
    if distance.audio_features_version not in (None, *COMPATIBLE_AUDIO_FEATURES_VERSIONS):
        raise InputError(
            f"{path} expects version {distance.audio_features_version!r} of the audio features, and read_audio "
            f"gives version {AUDIO_FEATURES_VERSION}. Use the musicrepro that saved it, or learn it again."
        )
    return distance


def _serialize_distance(distance: Distance) -> dict[str, Any]:
    return {
        "format": FORMAT_NAME,
        "version": FORMAT_VERSION,
        "method": distance.method_name,
        "audio_features_version": distance.audio_features_version,
        "columns": list(distance.columns),
        "origin": distance.origin.tolist(),
        "scale": distance.scale.tolist(),
        "parts": [serialize_term(term) for term in distance.parts],
        "shares": distance.shares.tolist(),
    }


def _deserialize_distance(content: dict[str, Any]) -> Distance:
    columns = parse_column_names(content["columns"])
    shapes: list[tuple[int, ...]] = [(len(columns),)]
    terms = tuple(deserialize_term(term, len(columns)) for term in content["parts"])
    if not any(term.weight and term.columns.size and term.axes.any() for term in terms):
        raise ValueError("every term is zero")
    if content["version"] == 1:
        content = content | {
            "method": "",
            "audio_features_version": 1 if has_audio_features(columns) else None,
        }
    if not isinstance(content["method"], str):
        raise ValueError("method is not a string")
    return Distance(
        columns=columns,
        origin=parse_floats(content["origin"], shapes),
        scale=parse_floats(content["scale"], shapes, minimum=MIN_SCALE),
        parts=terms,
        shares=parse_floats(content["shares"], shapes, minimum=0, maximum=1),
        method_name=content["method"],
        audio_features_version=content["audio_features_version"],
    )


def learn_distance(votes: Votes, features: pd.DataFrame, method: Any = None) -> Distance:
    """Fit a distance to all the votes (chapter: beyond_similarity).

    By default it is `VoteMetric`, unless the best untrained baseline is better on held-out items. On the
    features of `read_audio`, single notes get one weight for each feature group, and songs are compared
    without the groups that describe a single note.

    Args:
        votes: The answers.
        features: In raw units, indexed by id. A column ``timbre.3`` is in the group ``timbre``. Rows of
            items without votes are ignored. Items that share a value of the column ``group`` are held out
            together, if it has at least five values.
        method: A `Method` or a built-in learner. One that expects features in [0, 1] gets them scaled.

    Raises:
        InputError: On anything that `Study.of` refuses, or a learner that defines no distance.
    """
    raw = select_voted_features(votes, features).sort_index()
    groups = _get_item_groups(features, raw.index)
    study = Study.of(votes, scale_columns(raw), groups, INNER_FOLD_COUNT, 1, raw, splitter=DisjointItemFolds)
    method = make_default_method(study) if method is None else method
    method = replace(VOTE_METHOD, learner=method) if isinstance(method, VoteMetric) else as_method(method)
    for candidate in (method, *method.candidates):
        if not isinstance(candidate.learner, VoteMetric | MahalanobisLearner | Cosine):
            raise InputError(
                f"{type(candidate.learner).__name__} defines no distance that can be saved. "
                "Use VoteMetric, MLR, DMLR, DiagonalSVM, Euclidean or Cosine."
            )
    trained = train_method(study, method, study.constraints)

    # The model may use only some columns, each either raw or min-max scaled.
    used_columns = pd.Index(study.columns).get_indexer(trained.columns)
    is_scaled = np.zeros(len(study.columns), dtype=bool)
    is_scaled[used_columns] = (study.raw[:, used_columns] != trained.X).any(axis=0)
    ranges = np.ptp(study.raw, axis=0)
    origin = np.where(is_scaled, study.raw.min(axis=0), 0)
    scale = np.where(is_scaled & (ranges > 0), ranges, 1)
    terms = tuple(replace(term, columns=used_columns[term.columns]) for term in _extract_terms(trained.model))

    contributions = _compute_contributions(terms, (study.raw - origin) / scale, study.constraints.triplets)
    if not contributions.any():
        raise InputError(
            f"{trained.model!r} learned an all-zero metric from {len(study.constraints):,} constraints."
        )
    return Distance(
        columns=study.columns,
        origin=origin,
        scale=scale,
        parts=terms,
        shares=contributions / contributions.sum(),
        method_name=trained.method.name,
        audio_features_version=AUDIO_FEATURES_VERSION if has_audio_features(study.columns) else None,
    )


def _get_item_groups(features: pd.DataFrame, items: pd.Index) -> pd.Series | None:
    """Return the column ``group`` for ``items``, unless it is absent, incomplete or has too few values."""
    if "group" not in features.columns:
        return None
    groups = select_item_rows(items, features["group"].set_axis(features.index.get_level_values(0)), "group")
    return groups if groups.notna().all() and groups.nunique() >= MIN_ITEM_GROUPS else None


def _extract_terms(model: Any) -> tuple[DistanceTerm, ...]:
    columns = np.arange(model.n_features_in_)
    if isinstance(model, VoteMetric):
        return tuple(model.parts_.values())
    if isinstance(model, Cosine):
        return (DistanceTerm(columns, origin=model.centre_, angular=True),)
    # Transforming a row of ones gives the square root of a diagonal metric, and rejects a negative weight.
    axes = model.metric_ if model.metric_.ndim == 2 else model.transform(np.ones((1, len(columns))))[0]
    return (DistanceTerm(columns, axes=axes),)


def _compute_contributions(terms: tuple[DistanceTerm, ...], items: Floats, triplets: Indices) -> Floats:
    """Divide each term's mean over the triplets' pairs among its columns, by their weighted variance."""
    pairs = np.unique(np.concatenate([triplets[:, [0, 1]], triplets[:, [0, 2]]]), axis=0)
    contributions = np.zeros(items.shape[1])
    for term in terms:
        column_weights = term.axes**2 if term.axes.ndim == 1 else (term.axes**2).sum(axis=1)
        variances = term.scale_features(items).var(axis=0) * column_weights
        contributions[term.columns] += (
            term.evaluate_pairs(items, pairs).mean() * variances / (variances.sum() or 1)
        )
    return contributions
