"""What the build needs to know about a chapter, apart from its notebook."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from musicrepro.chapters.rules import Claim
from musicrepro.datasets.edition_types import Edition, Input

#: In percentage points. None leaves a result out of the record, as for timings.
type Tolerance = float | Callable[[Edition], float] | None


@dataclass(frozen=True, kw_only=True)
class ChapterSpec:
    """The declaration of the chapter ``notebooks/<name>.py``.

    Attributes:
        name: The stem of the notebook and of this chapter's module.
        input: The data that it reads: ``"votes"``, ``"features"`` (with the votes), ``"ratings"`` or None.
        cost: Approximate CPU seconds on a real edition, without the fits that it takes from costlier chapters.
            The costliest starts first, so that few chapters wait for a fit that another is running.
        settings: The values that its parameters cell must have for it to give verdicts.
        claims: The published claims that it tests.
        default_tolerance: How far a result may move before `musicrepro check` fails.
        tolerances: Exceptions, by a table's name (``"gains"``), a column (``"gains: test"``) or a
            sentence's field (``"said: chance"``).
        get_skip_reason: Why an edition that has the input cannot run the chapter, or None if it can.
    """

    name: str
    input: Input | None
    cost: float
    settings: Mapping[str, Any] = field(default_factory=dict)
    claims: tuple[Claim, ...] = ()
    default_tolerance: float = 0.3
    tolerances: Mapping[str, Tolerance] = field(default_factory=dict)
    get_skip_reason: Callable[[Edition], str | None] = lambda edition: None

    def __post_init__(self) -> None:
        object.__setattr__(self, "claims", tuple(replace(claim, chapter=self.name) for claim in self.claims))

    def get_tolerance(self, key: str, edition: Edition) -> float | None:
        """Return the tolerance of a result, falling back from a column's key to its table's name."""
        table_tolerance = self.tolerances.get(key.partition(": ")[0], self.default_tolerance)
        tolerance = self.tolerances.get(key, table_tolerance)
        return tolerance(edition) if callable(tolerance) else tolerance
