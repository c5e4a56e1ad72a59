"""Claims, and the rules that judge an estimate against them. The scorecard states the rules in words."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from enum import IntEnum
from typing import Any

EQUIVALENCE_MARGIN = 2.0  # points within which a level is reproduced, and two methods count as equal


class Outcome(IntEnum):
    """Ordered, so that the outcome of a claim with several parts is their minimum."""

    FAILS = 0
    INCONCLUSIVE = 1
    HOLDS = 2

    @classmethod
    def from_conditions(cls, *, holds: bool, fails: bool) -> Outcome:
        if holds:
            return cls.HOLDS
        return cls.FAILS if fails else cls.INCONCLUSIVE


class Rule(ABC):
    """How one kind of claim is judged."""

    format_spec = "+.1f"

    @abstractmethod
    def judge_interval(self, value: float, low: float, high: float) -> Outcome:
        """Judge an estimate with its confidence interval."""


class Direction(Rule):
    """A comparison, which other listeners' data can test too. It needs an interval."""


class Above(Direction):
    def judge_interval(self, value: float, low: float, high: float) -> Outcome:
        return Outcome.from_conditions(holds=low > 0, fails=high < 0)


class Below(Direction):
    def judge_interval(self, value: float, low: float, high: float) -> Outcome:
        return Outcome.from_conditions(holds=high < 0, fails=low > 0)


class NotAbove(Direction):
    def judge_interval(self, value: float, low: float, high: float) -> Outcome:
        return Outcome.from_conditions(holds=high < EQUIVALENCE_MARGIN and low <= 0, fails=low > 0)


class Same(Direction):
    def judge_interval(self, value: float, low: float, high: float) -> Outcome:
        is_outside = low > EQUIVALENCE_MARGIN or high < -EQUIVALENCE_MARGIN
        return Outcome.from_conditions(holds=_is_within_margin(low, high), fails=is_outside)


class Differs(Direction):
    def judge_interval(self, value: float, low: float, high: float) -> Outcome:
        return Outcome.from_conditions(holds=low > 0 or high < 0, fails=_is_within_margin(low, high))


def _is_within_margin(low: float, high: float) -> bool:
    return low > -EQUIVALENCE_MARGIN and high < EQUIVALENCE_MARGIN


class Level(Rule):
    """A published value, or range, that the estimate must come within ``margin`` of."""

    format_spec = ",.1f"

    def __init__(
        self, minimum: float, maximum: float | None = None, margin: float = EQUIVALENCE_MARGIN
    ) -> None:
        self.minimum = minimum
        self.maximum = minimum if maximum is None else maximum
        self.margin = margin

    def judge_interval(self, value: float, low: float, high: float) -> Outcome:
        floor = self.minimum - self.margin
        ceiling = self.maximum + self.margin
        return Outcome.from_conditions(holds=floor <= value <= ceiling, fails=high < floor or low > ceiling)


class Effect(Level):
    """A published difference. Its margin is at most half its size, so that a zero effect never passes."""

    format_spec = "+.1f"

    def __init__(self, minimum: float, maximum: float | None = None) -> None:
        super().__init__(minimum, maximum)
        self.margin = min(self.margin, abs(self.minimum) / 2, abs(self.maximum) / 2)


class Count(Level):
    format_spec = ",.0f"

    def __init__(self, count: int) -> None:
        super().__init__(count, margin=0)


class Described(Rule):
    """A statement with no number to meet, such as a timing."""

    format_spec = ",.1f"

    def judge_interval(self, value: float, low: float, high: float) -> Outcome:
        return Outcome.INCONCLUSIVE


@dataclass(frozen=True)
class Claim:
    """One row of the scorecard.

    Attributes:
        published: What the paper reports, for display.
        table: The name of the chapter's table or figure that holds the evidence.
        select: Takes the evidence from that table: one estimate, or several that must all hold.
        needs: What the data must have. An edition declares what it ``lacks``, and why.
        feature_groups: The paper's feature groups that it is about. It gets no verdict in an edition
            that has only an analogue of one of them.
        training: Whether it is about training scores, which describe a fit and replicate nothing.
        counted_as: The id of another claim that rests on the same number. Tallies count only that one.
        note: How our inputs differ from the paper's.
        format_spec: Overrides the rule's format.
        headline: Whether it is one of the paper's main claims.
    """

    id: str
    section: str
    text: str
    published: str
    rule: Rule
    table: str
    select: Callable[[Any], Any]
    _: KW_ONLY
    needs: str = ""
    feature_groups: tuple[str, ...] = ()
    training: bool = False
    counted_as: str = ""
    note: str = ""
    format_spec: str = ""
    headline: bool = False
    chapter: str = ""

    @property
    def is_replicable(self) -> bool:
        """Whether other listeners' data can test it."""
        return isinstance(self.rule, Direction) and not self.training

    @property
    def key(self) -> str:
        """Its name in a record."""
        return f"{self.chapter}.{self.id}"
