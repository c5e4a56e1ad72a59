"""Held-out scores, estimates, confidence intervals and significance tests."""

from musicrepro.statistics.design import SamplingDesign
from musicrepro.statistics.estimate import Difference, Estimate
from musicrepro.statistics.intervals import (
    estimate_difference,
    estimate_differences,
    estimate_mean,
    estimate_means,
    tabulate_tests,
)
from musicrepro.statistics.scores import Scores

__all__ = [
    "Difference",
    "Estimate",
    "SamplingDesign",
    "Scores",
    "estimate_difference",
    "estimate_differences",
    "estimate_mean",
    "estimate_means",
    "tabulate_tests",
]
