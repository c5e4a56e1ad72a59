"""Format reported numbers and estimates."""

from numbers import Integral, Real
from typing import Any

from musicrepro.statistics.estimate import Estimate


def is_number(value: Any) -> bool:
    """Whether a value is a number or an `Estimate`, rather than text or a truth value."""
    return isinstance(value, Real | Estimate) and not isinstance(value, bool)


def as_estimate(value: Any) -> Estimate:
    """A plain number becomes an estimate with no interval."""
    return value if isinstance(value, Estimate) else Estimate(float(value))


def format_number(value: Any, spec: str = "") -> str:
    """A number or an estimate as text. Without a ``spec``, fractions get one decimal."""
    return format(value, spec or ",d") if isinstance(value, Integral) else format(as_estimate(value), spec)
