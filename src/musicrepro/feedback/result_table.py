"""The DataFrame that ``evaluate`` returns, which keeps the predictions that its intervals need."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from musicrepro.errors import InputError
from musicrepro.feedback.result import Result
from musicrepro.feedback.study import Study


class ResultTable(pd.DataFrame):
    """Percentages by model and measure. ``results`` survives selection, ``rename``, ``concat`` and ``join``.

    Attributes:
        results: Each model's `Result`, by name.
    """

    _metadata: ClassVar[list[str]] = ["results"]
    results: Mapping[Any, Result] = {}  # replaced, never mutated

    @property
    def _constructor(self) -> type[ResultTable]:
        return ResultTable

    def __finalize__(self, other: Any, method: str | None = None, **kwargs: Any) -> Self:
        """Copy ``results`` from the inputs of an operation. This is pandas' hook for subclasses."""
        super().__finalize__(other, method, **kwargs)
        inputs = [table for table in getattr(other, "input_objs", [other]) if isinstance(table, ResultTable)]
        results = {name: result for table in inputs for name, result in table.results.items()}
        if method == "rename" and "model" in self.columns.names:
            old_names = other.columns.get_level_values("model")
            new_names = self.columns.get_level_values("model")
            pairs = zip(old_names, new_names, strict=True)
            results = {new_name: results[old_name] for old_name, new_name in pairs if old_name in results}
        self.results = results
        return self


def compute_column_scores(
    study: Study, table: pd.DataFrame, name: Any, measures: Sequence[str] | None = None
) -> pd.Series:
    """Return the `Scores` behind the columns of model ``name``, by measure (default: all in ``table``).

    Raises:
        InputError: If the columns were edited, or belong to another study.
    """
    observed = table[name].head(study.splits)
    if measures is not None:
        observed = observed[list(measures)]
    result = table.results.get(name) if isinstance(table, ResultTable) else None
    if result is not None and np.array_equal(result.study.held_out, study.held_out):
        scores = result.compute_scores(observed.columns)
        expected = np.transpose([column.by_fold for column in scores])
        if observed.shape == expected.shape and np.allclose(observed, expected, equal_nan=True):
            return scores
    raise InputError(
        f"The results of {name!r} are not as evaluate returned them for this Study, so they have no "
        "intervals. Call evaluate with it again: the fits are cached."
    )
