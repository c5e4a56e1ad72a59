"""A value with its confidence interval."""

import math
from dataclasses import dataclass, field
from typing import ClassVar

ROUNDING = 1e-9
SMALLEST_P = 0.001


@dataclass(frozen=True, repr=False)
class Estimate:
    """A value with its 95% interval, where it has one. It prints as ``66.9 [64.0, 69.8]``.

    Attributes:
        value: NaN if it does not exist, such as the precision of an empty group.
        low: The lower confidence limit, or None.
        high: The upper confidence limit, or None.
        reason: Why the data supports no interval, such as ``"too few listeners"``. Otherwise empty.
    """

    value: float
    low: float | None = None
    high: float | None = None
    reason: str = field(default="", kw_only=True, compare=False)

    spec: ClassVar[str] = ".1f"

    def __format__(self, spec: str) -> str:
        if math.isnan(self.value):
            return "none"
        value, *limits = (_format_without_negative_zero(part, spec or self.spec) for part in self.parts)
        return f"{value} [{limits[0]}, {limits[1]}]" if limits else value

    def __repr__(self) -> str:
        return format(self)

    @property
    def parts(self) -> list[float]:
        """The value, followed by the confidence limits if there are any."""
        return [self.value] if self.low is None or self.high is None else [self.value, self.low, self.high]

    @property
    def significant_sign(self) -> int:
        """+1 if the whole interval is above zero, -1 if it is below, and otherwise 0."""
        if self.low is None or self.high is None:
            return 0
        return int(self.low > ROUNDING) - int(self.high < -ROUNDING)

    @property
    def comparison_phrase(self) -> str:
        """`significant_sign` as a phrase that completes "the first is ... the second"."""
        return {1: "clearly above", -1: "clearly below", 0: "not clearly apart from"}[self.significant_sign]


@dataclass(frozen=True, repr=False)
class Difference(Estimate):
    """An estimate that prints with its sign. ``p_value`` matches the interval, and is NaN without one."""

    p_value: float = math.nan

    spec: ClassVar[str] = "+.1f"


class PValue(float):
    """A p-value, which prints as ``0.034`` or ``< 0.001``. In pandas it needs ``dtype=object``."""

    def __format__(self, spec: str) -> str:
        if math.isnan(self):
            return "none"
        if not spec and self < SMALLEST_P:
            return f"< {SMALLEST_P}"
        return super().__format__(spec or ".3f")


def _format_without_negative_zero(value: float, spec: str) -> str:
    text = format(value, spec)
    return text if any(digit in text for digit in "123456789i") else format(abs(value), spec)
