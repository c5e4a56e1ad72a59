"""Tables and sentences from the results of ``musicrepro.feedback``."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from string.templatelib import Template
from typing import Any

import pandas as pd

from musicrepro.errors import InputError, require_one_of
from musicrepro.feedback.evaluation import Models, run_models
from musicrepro.feedback.metrics import GAIN, LIFT, PER_GROUP_HALF, STAKEHOLDERS, Rule
from musicrepro.feedback.result_table import compute_column_scores
from musicrepro.feedback.study import Study
from musicrepro.report.table import Table
from musicrepro.report.words import join_names
from musicrepro.statistics import (
    Scores,
    estimate_difference,
    estimate_differences,
    estimate_mean,
    estimate_means,
    tabulate_tests,
)
from musicrepro.statistics.estimate import Estimate

LABELS = {
    "consumers": "Listeners",
    "well_known": "Well-known",
    "lesser_known": "Lesser-known",
    "lesser_known_exposure": "Lesser-known, exposure",
}
STAKEHOLDER_NOUNS = {
    "Listeners": "listeners",
    "Well-known": "well-known artists",
    "Lesser-known": "lesser-known artists",
}


def paired_table(study: Study, results: pd.DataFrame, first: str, second: str) -> Table:
    """Tabulate for each stakeholder the gain of ``first`` over ``second``, its lift and its p-value.

    Intervals cover the sampling of users, songs and splits, and the three rows are corrected as one
    family. If the data supports no interval, a further column says why. Over several splits there is also
    Wilcoxon's test, which covers the splits alone.
    """
    require_one_of(results.columns.unique("model"), first=first, second=second)
    measures = [name for name in STAKEHOLDERS if {(first, name), (second, name)} <= set(results.columns)]
    if not measures:
        raise InputError(f"results must have at least one of the measures {', '.join(STAKEHOLDERS)}.")
    scores = compute_column_scores(study, results, first, measures)
    baseline = compute_column_scores(study, results, second, measures)
    return _add_reasons(tabulate_gains(scores, baseline), GAIN)


def tabulate_gains(scores: pd.Series, baseline: pd.Series) -> pd.DataFrame:
    """Return `paired_table` for two models' `Scores` by measure."""
    table = tabulate_tests(compute_gains(scores, baseline)).rename(columns={"gain": GAIN})
    lifts = _select_stakeholders(scores).combine(_select_stakeholders(baseline), _compute_lift)
    table.insert(1, LIFT, estimate_differences(lifts))
    return table


def compute_gains(scores: pd.Series, baseline: pd.Series) -> pd.Series:
    """Return one model's precision minus another's, as `Scores` by stakeholder."""
    return _select_stakeholders(scores) - _select_stakeholders(baseline)


def tabulate_lifts(pairs: Mapping[str, tuple[Scores, Scores]]) -> pd.DataFrame:
    """Tabulate the gain and the lift of each pair's first precision over its second, as one family."""
    precisions = pd.Series({name: pair[0] for name, pair in pairs.items()})
    baselines = pd.Series({name: pair[1] for name, pair in pairs.items()})
    table = pd.DataFrame({GAIN: precisions - baselines, LIFT: precisions.combine(baselines, _compute_lift)})
    return table.apply(estimate_differences)


def tabulate_levels(scores: pd.DataFrame) -> pd.DataFrame:
    """Tabulate each model's precision from ``score_models``, and lesser-known artists' exposure."""
    table = pd.DataFrame({LABELS[name]: estimate_means(scores[name]) for name in STAKEHOLDERS})
    table[LABELS["lesser_known_exposure"]] = get_values(scores["lesser_known_exposure"])
    return table


def tabulate_groups(study: Study, models: Models, column: str, rule: Rule = PER_GROUP_HALF) -> Table:
    """Tabulate precision and exposure for your own groups of items, such as genres.

    Args:
        study: From ``Study.of(ratings, group_by=column)``.
        models: As for ``evaluate``. The first is the baseline.
        column: The column whose values are the groups. It may have up to 100.
        rule: By default, half of each group's test rows are recommended, so that precisions compare at
            equal exposure. ``PER_USER_HALF`` shows how much exposure a model gives to each group.

    Returns:
        A row for each group and model: the group's ratings, its exposure and precision, and the gain over
        the baseline. The gains are corrected as one family.
    """
    results = run_models(study, models, replace(rule, group_by=column))
    group_scores = [result.iterate_group_scores(column) for result in results.values()]
    rows = {}
    for by_model in zip(*group_scores, strict=True):
        group, baseline = by_model[0]
        family_size = study.ratings[column].nunique() * max(1, len(models) - 1)
        rating_count = int(study.ratings[column].eq(group).sum())
        for name, (_, scores) in zip(models, by_model, strict=True):
            rows[group, name] = {
                "Ratings": rating_count,
                "Exposure (%)": scores["exposure"].value,
                "Precision (%)": estimate_mean(scores["precision"]),
                GAIN: estimate_difference(scores["precision"] - baseline["precision"], family_size),
            }
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis([column, "model"])
    return _add_reasons(table if len(models) > 1 else table.drop(columns=GAIN), "Precision (%)")


def get_values(scores: pd.Series) -> pd.Series:
    """Return the value of each of ``scores``, with no interval."""
    return scores.map(lambda entry: entry.value)


def describe_effects(gains: pd.Series) -> str:
    """Describe estimated gains by stakeholder, as the predicate of a plural subject such as "dislikes"."""
    nouns_by_phrase: dict[str, list[str]] = {}
    for label, gain in gains.items():
        nouns_by_phrase.setdefault(_describe_effect(gain), []).append(STAKEHOLDER_NOUNS[label])
    first, *others = (phrase.format(join_names(nouns)) for phrase, nouns in nouns_by_phrase.items())
    return f"{first}, but {' and '.join(others)}" if others else first


def describe_empty_groups(scores: pd.DataFrame) -> Template | None:
    """Return a sentence if no test row of ``score_models`` is by a lesser-known artist."""
    if get_values(scores["lesser_known_exposure"]).notna().any():
        return None
    return (
        t"**The group of lesser-known artists is empty**: no test row is below the median popularity. "
        t"All results for that group are “none”, and the well-known artists' equal the listeners'."
    )


def describe_edges(selections: pd.DataFrame) -> Template:
    """Say whether any of a tuning's ``selections`` is at an edge of the grid where the score still rises."""
    edges = selections["edge"][selections["edge"] != ""]
    if edges.empty:
        return (
            t"In every search, the optimum is inside the values tried or the validation score is flat there."
        )
    parameters = join_names(sorted(set(edges.str.split(", ").explode())))
    count = f"{len(edges)} of {len(selections)}"
    return (
        t"**In {count} searches, the best setting is at the edge of the values tried** for {parameters}, "
        t"so those models may be short of their optimum."
    )


def to_long_format(scores: pd.DataFrame) -> pd.DataFrame:
    """Return ``score_models``' percentages with a row for each model, measure and split, for export."""
    by_split: dict[Any, Sequence[float]] = {key: entry.by_fold for key, entry in scores.stack().items()}
    table = pd.DataFrame(by_split).rename_axis(index="split", columns=[*scores.index.names, "measure"])
    return table.T.stack().rename("percent").reset_index()


def _compute_lift(precision: Scores, baseline: Scores) -> Scores:
    return 100 * (precision / baseline - 1)


def _select_stakeholders(scores: pd.Series) -> pd.Series:
    return scores.filter(STAKEHOLDERS).rename(LABELS).rename_axis(None).rename(None)


def _describe_effect(gain: Estimate) -> str:
    if pd.isna(gain.value):
        return "cannot be measured for {} (the group is empty, or gets no recommendation)"
    if gain.reason:
        return f"cannot be tested for {{}} ({gain.reason})"
    verbs = {1: "clearly help", -1: "clearly harm", 0: "make no clear difference to"}
    return verbs[gain.significant_sign] + " {}"


def _add_reasons(table: pd.DataFrame, column: str) -> Table:
    """Add a column that says why an estimate in ``column`` has no interval, if any has none."""
    reasons = table[column].map(lambda estimate: estimate.reason)
    return Table(table.assign(**{"No interval": reasons}) if reasons.ne("").any() else table)
