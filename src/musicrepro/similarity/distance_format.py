"""The JSON format of a saved distance (manual: file-formats). Its keys do not follow attribute names."""

from typing import Any

import numpy as np

from musicrepro.arrays import Floats, Indices
from musicrepro.similarity.learners.terms import DistanceTerm

FORMAT_NAME = "musicrepro distance"
FORMAT_VERSION = 2  # Version 2 added the keys method and audio_features_version.
READABLE_FORMAT_VERSIONS = (1, 2)
MIN_SCALE = float(np.finfo(float).tiny)


def serialize_term(term: DistanceTerm) -> dict[str, Any]:
    """Convert a term to a JSON object."""
    return {
        "columns": term.columns.tolist(),
        "tags": term.tags.tolist(),
        "tag_power": float(term.tag_power),
        "origin": term.origin.tolist(),
        "scale": term.scale.tolist(),
        "bounded": bool(term.bounded),
        "axes": term.axes.tolist(),
        "angular": bool(term.angular),
        "squared": bool(term.squared),
        "weight": float(term.weight),
    }


def deserialize_term(content: dict[str, Any], column_count: int) -> DistanceTerm:
    """Convert a JSON object to a term on ``column_count`` features. Raise ValueError if it is invalid."""
    columns = _parse_indices(content["columns"], column_count)
    vector_shapes = [(1,), columns.shape]
    axes = content.get("axes", [1])
    return DistanceTerm(
        columns=columns,
        tags=_parse_indices(content.get("tags", []), len(columns)),
        tag_power=float(parse_floats(content.get("tag_power", 0), [()], minimum=-1, maximum=1)),
        origin=parse_floats(content.get("origin", [0]), vector_shapes),
        scale=parse_floats(content.get("scale", [1]), vector_shapes, minimum=MIN_SCALE),
        bounded=_parse_boolean(content.get("bounded", False)),
        axes=parse_floats(axes, [*vector_shapes, (len(columns), np.shape(axes)[-1])]),
        angular=_parse_boolean(content.get("angular", False)),
        squared=_parse_boolean(content.get("squared", True)),
        weight=float(parse_floats(content.get("weight", 1), [()], minimum=0)),
    )


def parse_floats(
    content: Any, shapes: list[tuple[int, ...]], minimum: float = -np.inf, maximum: float = np.inf
) -> Floats:
    """Return a finite array with one of ``shapes`` and values in range, or raise ValueError."""
    array = np.array(content, dtype=float)
    if array.shape not in shapes:
        raise ValueError(f"an array has shape {array.shape}, not {shapes[-1]}")
    if not (np.isfinite(array) & (array >= minimum) & (array <= maximum)).all():
        raise ValueError(f"a value is not a finite number in [{minimum:g}, {maximum:g}]")
    return array


def parse_column_names(content: Any) -> tuple[str, ...]:
    """Return a list of distinct strings as a tuple, or raise ValueError."""
    if not isinstance(content, list) or not all(isinstance(name, str) for name in content):
        raise ValueError("columns is not a list of strings")
    if len(set(content)) < len(content):
        raise ValueError("columns has a duplicate")
    return tuple(content)


def _parse_indices(content: Any, count: int) -> Indices:
    if not all(type(index) is int and 0 <= index < count for index in content):
        raise ValueError(f"an index is not an integer in [0, {count})")
    if len(set(content)) < len(content):
        raise ValueError("an index is repeated")
    return np.array(content, dtype=np.intp)


def _parse_boolean(content: Any) -> bool:
    if not isinstance(content, bool):
        raise ValueError("a flag is not true or false")
    return content
