"""Read the answers of a triplet listening test."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from musicrepro.arrays import Indices, Mask
from musicrepro.errors import InputError
from musicrepro.io import Table, normalize_column_name, partition_column_mapping, read_table
from musicrepro.similarity.reading.answers import find_rows_without_choice, parse_answer_codes, parse_answers
from musicrepro.similarity.reading.survey import (
    LISTENER_COLUMNS,
    NOT_A_TRIAL,
    TIE,
    UNANSWERED,
    exclude_rows,
    find_non_trial_rows,
    parse_listener_groups,
)
from musicrepro.similarity.votes import Ids, VoteKind, Votes

COUNTS = "odd-one-out counts"
ANSWERS = "odd-one-out answers ('odd' is the least like the other two)"
ANCHORED = "anchored answers ('nearer' is the more like the anchor)"
CHOICES = "choices of two ('chosen' is the more like the anchor)"
VOTE_LAYOUTS = {
    COUNTS: ("clip1_id", "clip2_id", "clip3_id", "clip1_numvotes", "clip2_numvotes", "clip3_numvotes"),
    ANSWERS: ("a", "b", "c", "odd"),
    ANCHORED: ("anchor", "nearer", "farther"),
    CHOICES: ("anchor", "left", "right", "chosen"),
}
VOTE_COLUMNS = {name: [name] for names in VOTE_LAYOUTS.values() for name in names} | {
    "anchor": ["anchor", "center|centre|reference"],
    "left": ["left", "sample_a|option_a|option_1", "a"],
    "right": ["right", "sample_b|option_b|option_2", "b"],
    "chosen": ["chosen", "choice|answer|response"],
    "votes": ["votes", "count"],
    **LISTENER_COLUMNS,
}
_OPTION_COLUMNS = {ANSWERS: ("a", "b", "c"), CHOICES: ("left", "right")}

_MIN_ROWS_TO_DETECT_ANCHOR = 20  # random answers then miss a column in one file of a thousand
_MIN_ROWS_TO_DETECT_DESCRIPTIONS = 5
_MIN_COUNTER_INCREMENTS = 5
_MIN_COUNTER_INCREMENT_FRACTION = 0.7


def read_votes(
    path: str | Path,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
    *,
    answer_codes: Mapping[str, str] | None = None,
) -> Votes:
    """Read a listening test's answers.

    The file has one of four layouts. Each may add ``listener`` and ``listener_group``, and the last
    three may add ``votes``.

    - Odd-one-out counts: ``clip1_id, clip2_id, clip3_id, clip1_numvotes, clip2_numvotes, clip3_numvotes``.
    - One odd-one-out answer a row: ``a, b, c, odd``, where ``odd`` is the item least like the other two.
    - Anchored answers: ``anchor, nearer, farther``.
    - Choices of two: ``anchor, left, right, chosen``, where ``chosen`` is the option more like the anchor.

    A row that holds one item twice is a catch trial: see ``catch_trial_results`` of `Votes`. Unanswered
    trials, ties and rows that are not trials are counted in ``excluded_rows``.

    Args:
        path: A text table, an xlsx workbook or a Parquet file, which may be zipped or gzipped.
        encoding: For text that is not UTF-8, UTF-16 or Windows-1252.
        columns: The file's headers, by column name: ``{"anchor": "head"}``.
        answer_codes: The meaning of values in ``chosen`` (``left``, ``right`` or ``tie``) or in ``odd``
            (``a``, ``b``, ``c`` or ``tie``): ``{"0": "left", "1": "right", "s": "tie"}``.

    Raises:
        InputError: If the file is malformed or ambiguous. The message gives the row and the cause.
    """
    table = read_table(path, VOTE_LAYOUTS, encoding, columns, VOTE_COLUMNS)
    item_columns = VOTE_LAYOUTS[table.layout][:3]
    exclusions = {NOT_A_TRIAL: find_non_trial_rows(table, item_columns)}
    codes = {}
    if option_columns := _OPTION_COLUMNS.get(table.layout):
        answer_column = VOTE_LAYOUTS[table.layout][3]
        codes = parse_answer_codes(answer_codes or {}, len(option_columns))
        exclusions[UNANSWERED], exclusions[TIE] = find_rows_without_choice(
            table, answer_column, option_columns, codes
        )
    elif answer_codes:
        raise InputError(
            f"--answer-code needs a column 'chosen' or 'odd', but {table.source} has {table.layout}."
        )
    [column_mapping] = partition_column_mapping(columns, VOTE_COLUMNS)
    if table.layout != COUNTS and table.has_column("votes") and "votes" not in column_mapping:
        _reject_trial_counter(table)
    table, excluded_rows = exclude_rows(table, exclusions)

    ids = np.column_stack([table.get_ids(name) for name in item_columns])
    _reject_description_row(table, ids)
    is_catch_trial = _find_catch_trials(table, ids)
    counts = _parse_counts(table, ids, codes)
    is_vote = ~is_catch_trial
    if not counts[is_vote].any():
        cause = (
            "every row is a catch trial, which holds one item twice" if counts.any() else "every count is 0"
        )
        raise InputError(f"{table.source} holds no votes: {cause}.")
    if table.layout == ANSWERS:
        _reject_anchor_column(table, counts[is_vote])

    kind: VoteKind = "anchored" if table.layout in (ANCHORED, CHOICES) else "odd_one_out"
    listeners = table.get_ids("listener") if table.has_column("listener") else None
    return replace(
        Votes.from_ids(
            kind, ids[is_vote], counts[is_vote], None if listeners is None else listeners[is_vote]
        ),
        catch_trials=int(is_catch_trial.sum()),
        catch_trial_results=_score_catch_trials(ids, counts, listeners, is_catch_trial),
        excluded_rows=excluded_rows,
        listener_groups=parse_listener_groups(table),
    )


def _parse_counts(table: Table, ids: Ids, codes: Mapping[str, int | None]) -> NDArray[np.int64]:
    """Return the votes for each item of each row as the outlier."""
    if table.layout == COUNTS:
        return table.get_counts(VOTE_LAYOUTS[COUNTS][3:])
    outliers: Indices = np.full(len(ids), 2)
    if table.layout == ANSWERS:
        outliers = parse_answers(table, "odd", _OPTION_COLUMNS[ANSWERS], ids, codes)
    elif table.layout == CHOICES:
        chose_left = parse_answers(table, "chosen", _OPTION_COLUMNS[CHOICES], ids[:, 1:], codes) == 0
        outliers = np.where(chose_left, 2, 1)
    vote_counts = table.get_counts(["votes"]) if table.has_column("votes") else 1
    return np.where(outliers[:, None] == np.arange(3), vote_counts, 0)


def _find_catch_trials(table: Table, ids: Ids) -> Mask:
    """Return which rows repeat an item so that one answer is correct. Any other repeat is an error."""
    equals_previous = ids == np.roll(ids, 1, axis=1)
    if table.layout == ANSWERS:
        is_catch_trial = equals_previous.sum(axis=1) == 1
    elif table.layout == COUNTS:
        is_catch_trial = np.zeros(len(ids), dtype=bool)
    else:
        is_catch_trial = (ids[:, 1:] == ids[:, :1]).any(axis=1)
    is_invalid = equals_previous & ~is_catch_trial[:, None]
    table.raise_on_invalid_cells(
        VOTE_LAYOUTS[table.layout][:3], is_invalid, "but the row's three items must differ"
    )
    return is_catch_trial


def _score_catch_trials(
    ids: Ids, counts: NDArray[np.int64], listeners: Ids | None, is_catch_trial: Mask
) -> pd.DataFrame | None:
    """Return a row for each catch trial. It is failed if the outlier is the item that occurs twice."""
    if not is_catch_trial.any():
        return None
    ids = ids[is_catch_trial]
    occurs_twice = (ids[:, :, None] == ids[:, None, :]).sum(axis=2) == 2
    results = pd.DataFrame({"failed": (occurs_twice & (counts[is_catch_trial] > 0)).any(axis=1)})
    if listeners is not None:
        results.insert(0, "listener", listeners[is_catch_trial])
    return results


def _reject_trial_counter(table: Table) -> None:
    """Raise `InputError` if ``votes`` counts up by one, in file order or within each listener."""
    values = pd.to_numeric(pd.Series(table.get_texts("votes")), errors="coerce")
    listeners = pd.Series(table.get_texts("listener") if table.has_column("listener") else "", values.index)
    for steps in (values.diff().dropna(), values.sort_values().groupby(listeners).diff().dropna()):
        if (steps == 1).sum() >= max(_MIN_COUNTER_INCREMENTS, _MIN_COUNTER_INCREMENT_FRACTION * len(steps)):
            name = table.header[table.get_column_index("votes")]
            raise InputError(
                f"{table.source}: {name!r} counts up by one, like a trial number, but would be read as each "
                f"row's number of votes. Rename the column, or confirm it with --column votes={name}."
            )


def _reject_description_row(table: Table, ids: Ids) -> None:
    """Raise `InputError` if the first row is a second header, as survey tools write."""
    item_columns = VOTE_LAYOUTS[table.layout][:3]
    repeats_header = list(map(normalize_column_name, ids[0])) == list(
        map(normalize_column_name, item_columns)
    )
    has_only_phrases = all(" " in item for item in ids[0]) and not any(" " in item for item in ids[1:].flat)
    if len(ids) < _MIN_ROWS_TO_DETECT_DESCRIPTIONS or not (repeats_header or has_only_phrases):
        return
    if set(ids[0]).isdisjoint(ids[1:].flat):
        cause = "which looks like a second header and not like the other ids; delete the row"
        table.raise_on_invalid_cells(item_columns[:1], np.arange(len(ids)) == 0, cause)


def _reject_anchor_column(table: Table, counts: NDArray[np.int64]) -> None:
    """Raise `InputError` if choices of two were renamed to ``a, b, c, odd``, which reverses each answer."""
    never_odd = [name for name, total in zip("abc", counts.sum(axis=0), strict=True) if not total]
    if len(never_odd) == 1 and len(counts) >= _MIN_ROWS_TO_DETECT_ANCHOR:
        raise InputError(
            f"{table.source}: {never_odd[0]!r} is never the odd one in {len(counts):,} rows, so it looks like an "
            "anchor. 'odd' is the item least like the others. If listeners chose the option most like an anchor, "
            "name the columns anchor, left, right, chosen. If not, swap that column with the odd one in any row."
        )
