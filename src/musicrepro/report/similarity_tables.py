"""Scores, gains and tests from the results of similarity experiments (chapter: learner_comparison).

``score`` names a column of `Result.scores`. The differences that one call returns are one family.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from string.templatelib import Template
from typing import Any

import pandas as pd

from musicrepro.errors import InputError
from musicrepro.report.table import Table
from musicrepro.similarity.evaluation import Result
from musicrepro.similarity.folds import DisjointItemFolds
from musicrepro.similarity.study import Study
from musicrepro.statistics import estimate_differences, estimate_means, tabulate_tests

Results = Mapping[str, Result]


def collect_scores(results: Mapping[Any, Result], score: str = "test") -> pd.Series:
    """Return the `Scores` of each result. Tuple keys give a MultiIndex."""
    if not results:
        raise InputError("There are no results to compare.")
    return pd.Series({key: result.get_scores(score) for key, result in results.items()}, dtype=object)


def collect_gains(results: Mapping[Any, Result], baseline: Result, score: str = "test") -> pd.Series:
    """Return the `Scores` of each result minus those of ``baseline``, which must have the same folds."""
    _require_same_folds(baseline, *results.values())
    baseline_scores = baseline.get_scores(score)
    return collect_scores(results, score).map(lambda scores: scores - baseline_scores)


def estimate_scores(results: Mapping[Any, Result], score: str = "test") -> pd.Series:
    """Return each result's mean score with its interval."""
    return estimate_means(collect_scores(results, score))


def estimate_gains(results: Mapping[Any, Result], baseline: Result, score: str = "test") -> pd.Series:
    """Return each result's gain over ``baseline`` with its interval."""
    return estimate_differences(collect_gains(results, baseline, score))


def estimate_contrasts(results: Results, pairs: Iterable[tuple[str, str]], score: str = "test") -> pd.Series:
    """Return the differences of the named pairs with their intervals, labeled ``first − second``."""
    _require_same_folds(*results.values())
    scores = collect_scores(results, score)
    differences = {f"{first} − {second}": scores[first] - scores[second] for first, second in pairs}
    return estimate_differences(pd.Series(differences, dtype=object))


def comparison_table(results: Results, baseline: Result, score: str = "test") -> Table:
    """Tabulate each method's scores, its gain over a baseline, and the gain's p-values.

    The 95% intervals cover new items and listeners. Those of the gains, and the p-values, are corrected
    for the number of methods. Beside a score with ties tossed stands the strict one. If the data cannot
    support an interval, the estimate has none, and its ``reason`` says why.

    Args:
        results: By name, what `evaluate` returned.
        baseline: The result to subtract, on the same folds.
        score: A percentage column of `Result.scores`.
    """
    tests = tabulate_tests(collect_gains(results, baseline, score))
    mean_columns = {"training": "train_weighted" if "weighted" in score else "train"}
    if score.endswith("_tossed"):
        mean_columns["test, strict"] = score.removesuffix("_tossed")
    means = tabulate_means(results, mean_columns)
    return Table(means.assign(test=estimate_scores(results, score)).join(tests))


def tabulate_means(results: Mapping[Any, Result], scores: Mapping[str, str]) -> pd.DataFrame:
    """Tabulate mean scores without intervals: one row per result, and one column per label in ``scores``."""
    return pd.DataFrame(
        {
            label: {key: result.scores[score].mean() for key, result in results.items()}
            for label, score in scores.items()
        }
    )


def tabulate_ties(results: Mapping[Any, Result]) -> pd.DataFrame:
    """Tabulate each result's strict score, its percentage of ties, and its score with ties tossed."""
    table = tabulate_means(results, {"ties": "ties"})
    table.insert(0, "strict", estimate_scores(results, "test"))
    table["ties tossed"] = estimate_scores(results, "test_tossed")
    return table


def tabulate_contrasts(results: Results, pairs: Sequence[tuple[str, str]]) -> pd.DataFrame:
    """Tabulate `estimate_contrasts` with ties tossed and with the strict score."""
    return pd.DataFrame(
        {
            "ties tossed": estimate_contrasts(results, pairs, "test_tossed"),
            "strict": estimate_contrasts(results, pairs, "test"),
        }
    )


def average_curves(
    curves: Mapping[str, pd.DataFrame], column: str, references: Results | None = None
) -> pd.DataFrame:
    """Average a column of `learning_curves` over folds: one row per size and one column per method.

    Each of ``references`` adds a constant column with its own mean.
    """
    means = pd.DataFrame({name: curve.groupby("size")[column].mean() for name, curve in curves.items()})
    for name, result in (references or {}).items():
        means[name] = result.scores[column].mean()
    return means.rename_axis(columns="method")


def describe_folds(study: Study) -> Template:
    """Return sentences on a study's splitter and on what its training and test sets can share."""
    kind = type(study.folds).__name__
    folds = study.folds.n_splits
    repeats = "once" if study.folds.n_repeats == 1 else f"{study.folds.n_repeats} times"
    text = t"{kind} makes {folds} folds, drawn {repeats}."
    if isinstance(study.folds, DisjointItemFolds):
        text += t" No item is in both the training and the test set of a fold."
    elif study.folds.inductive:
        text += (
            t" No pair of items is in both the training and the test set of a fold, but single items can be."
        )
    if study.folds.item_groups is not None:
        text += t" Items of one group are held out together."
    if further_count := len(study.test_constraints) - len(study.constraints):
        text += t" The test sets also draw on {further_count:,} further constraints, which nothing trains on."
    return text


def describe_usual_choice(result: Result) -> str:
    """Name the candidate method, with its feature groups, that was selected in most folds."""
    choices = Counter((choice["method"], choice.get("feature_groups")) for choice in result.chosen)
    ((name, groups), _) = choices.most_common(1)[0]
    return f"“{name}” on " + (f"the feature group {', '.join(groups)}" if groups else "all features")


def stack_tables(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Concatenate the tables of several methods, with a ``method`` column."""
    return pd.concat(tables, names=["method"]).reset_index("method").reset_index(drop=True)


def tabulate_fold_scores(results: Results) -> pd.DataFrame:
    """Return one row of scores per method and fold."""
    return stack_tables({name: result.scores for name, result in results.items()})


def held_out_predictions(study: Study, results: Results) -> pd.DataFrame:
    """Return `Study.fold_assignments` with one column per method: 1 where it satisfied the constraint."""
    _require_same_folds(*results.values())
    satisfied = {name: result.predictions.satisfied.astype(int) for name, result in results.items()}
    return pd.concat([study.fold_assignments().reset_index(drop=True), pd.DataFrame(satisfied)], axis=1)


def _require_same_folds(*results: Result) -> None:
    if len({result.folds for result in results}) > 1:
        raise InputError("These results come from different folds, so they cannot be paired.")
