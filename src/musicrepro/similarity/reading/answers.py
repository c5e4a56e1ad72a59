"""Determine which option each answer of a survey selects."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from musicrepro.arrays import Indices, Mask
from musicrepro.errors import InputError
from musicrepro.io import Table
from musicrepro.similarity.reading.survey import TIE
from musicrepro.similarity.votes import Ids

#: Words for the options, by the number of options. The first set equals the options' column names.
_OPTION_LABELS: dict[int, list[tuple[str, ...]]] = {
    2: [("left", "right"), ("a", "b"), ("first", "second")],
    3: [("a", "b", "c"), ("left", "middle", "right"), ("first", "second", "third")],
}
_ZERO_FRACTION = re.compile(r"(?<=\d)[.,]0+$")


def parse_answer_codes(answer_codes: Mapping[str, str], option_count: int) -> dict[str, int | None]:
    """Return the index of the option that each normalized code selects, or None for a tie."""
    meanings: dict[str, int | None] = {TIE: None}
    for labels in _OPTION_LABELS[option_count]:
        meanings |= {label: index for index, label in enumerate(labels)}
    option_indices: dict[str, int | None] = {}
    for code, meaning in answer_codes.items():
        if _normalize_answer(meaning) not in meanings:
            choices = ", ".join(_OPTION_LABELS[option_count][0])
            raise InputError(f"--answer-code {code}={meaning}: the meaning must be one of {choices}, {TIE}.")
        index = meanings[_normalize_answer(meaning)]
        if option_indices.setdefault(_normalize_answer(code), index) != index:
            raise InputError(f"--answer-code {code}={meaning} contradicts another code. Case is ignored.")
    return option_indices


def find_rows_without_choice(
    table: Table, answer_column: str, option_columns: Sequence[str], codes: Mapping[str, int | None]
) -> tuple[Mask, Mask]:
    """Return which rows are unanswered, and which are ties. An option's id, even ``NA``, is an answer."""
    texts = np.array(table.get_texts(answer_column), dtype=object)
    answers = pd.Index(_normalize_answers(texts))
    is_option = np.any(
        [texts == np.array(table.get_texts(name), dtype=object) for name in option_columns], axis=0
    )
    is_unanswered = (
        table.get_missing_mask(answer_column) & ~answers.isin(codes) & (~is_option | (texts == ""))
    )
    return is_unanswered, answers.isin([code for code, index in codes.items() if index is None])


def parse_answers(
    table: Table,
    answer_column: str,
    option_columns: Sequence[str],
    option_ids: Ids,
    codes: Mapping[str, int | None],
) -> Indices:
    """Return the index of the selected option in each row.

    The answers that are not among ``codes`` must all be written one way: as ids, or as one set of labels.
    """
    answers = _normalize_answers(np.array(table.get_texts(answer_column), dtype=object))
    selected = np.array([codes.get(answer, -1) for answer in answers])
    is_uncoded = selected < 0
    if is_uncoded.any():
        uncoded = table.select_rows(is_uncoded)
        allow_numbers = all(index is None for index in codes.values())  # a code may imply another numbering
        selected[is_uncoded] = _parse_uncoded_answers(
            uncoded, answer_column, option_columns, option_ids[is_uncoded], allow_numbers
        )
    return selected


def _parse_uncoded_answers(
    table: Table, answer_column: str, option_columns: Sequence[str], option_ids: Ids, allow_numbers: bool
) -> Indices:
    texts = table.get_ids(answer_column)
    by_id = texts[:, None] == option_ids
    unmatched = ~by_id.any(axis=1)
    # pandas writes the id 12 as 12.0 in a column that has a missing value.
    integers = np.array([_ZERO_FRACTION.sub("", text) for text in texts[unmatched]], dtype=object)
    by_id[unmatched] = integers[:, None] == option_ids[unmatched]

    answers = _normalize_answers(texts)
    label_sets = _get_label_sets(table, option_columns, set(answers) if allow_numbers else set())
    by_label = max((answers[:, None] == np.array(labels, dtype=object) for labels in label_sets), key=np.sum)
    best, alternative = sorted((by_id, by_label), key=lambda matches: -matches.any(axis=1).sum())
    options = "|".join(option_columns)
    cause = (
        f"which is not the id in {', '.join(option_columns[:-1])} or {option_columns[-1]} of that row, nor "
        f"written like the other answers; give each code's meaning with --answer-code CODE={options}|{TIE}"
    )
    table.raise_on_invalid_cells([answer_column], ~best.any(axis=1), cause)
    # 'odd' is read as ids whenever it can be.
    if len(option_columns) == 2 and alternative.any(axis=1).all():
        cause = "which could be an option's id or its position; rename the ids, or use --answer-code"
        table.raise_on_invalid_cells([answer_column], best[:, 0] != alternative[:, 0], cause)
    return best.argmax(axis=1)


def _get_label_sets(table: Table, option_columns: Sequence[str], answers: set[str]) -> list[tuple[str, ...]]:
    """Return the ways to name the options that are unambiguous, given the distinct ``answers``."""
    column_indices = [table.get_column_index(name) for name in option_columns]
    label_sets = [tuple(_normalize_answer(table.header[index]) for index in column_indices)]
    if column_indices != sorted(column_indices):
        return label_sets  # "first" could mean the first column of the file, or the first option
    # Numbers count only where they show their origin. 0 and 1 alone could also mean wrong and correct.
    if len(option_columns) == 2 and answers >= {"1", "2"}:
        label_sets.append(("1", "2"))
    if len(option_columns) == 3 and "3" in answers:
        label_sets.append(("1", "2", "3"))
    if len(option_columns) == 3 and answers >= {"0", "1", "2"}:
        label_sets.append(("0", "1", "2"))
    return label_sets + _OPTION_LABELS[len(option_columns)]


def _normalize_answers(texts: Ids) -> Ids:
    codes, distinct_texts = pd.factorize(texts)
    return np.array([_normalize_answer(text) for text in distinct_texts], dtype=object)[codes]


def _normalize_answer(answer: object) -> str:
    return _ZERO_FRACTION.sub("", str(answer).strip().casefold())
