"""What files of votes and of pair ratings share: rows that are not trials, and listeners."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from musicrepro.arrays import Mask
from musicrepro.errors import InputError
from musicrepro.io import Table
from musicrepro.io.header_row import SEPARATORS

LISTENER_COLUMNS = {"listener": ["listener", "listener_id"], "listener_group": ["listener_group"]}

# The keys of Votes.excluded_rows.
NOT_A_TRIAL = "not a trial"
UNANSWERED = "unanswered"
TIE = "tie"
SELF_PAIR = "item paired with itself"


def find_non_trial_rows(table: Table, item_columns: Sequence[str]) -> Mask:
    """Return which rows lack two or more items, such as a welcome screen, R's ``NA`` row or a footer."""
    is_non_trial = np.sum([table.get_missing_mask(name) for name in item_columns], axis=0) >= 2
    separator_count = max(index for index, name in enumerate(table.header) if name)
    non_trials = table.select_rows(is_non_trial)
    is_unsplit = [separator_count in map(text.count, SEPARATORS) for text in non_trials.get_texts(0)]
    non_trials.raise_on_invalid_cells([0], is_unsplit, "which looks like a row with another separator")
    return is_non_trial


def exclude_rows(table: Table, masks: Mapping[str, Mask]) -> tuple[Table, dict[str, int]]:
    """Return the rows that are in no mask, and the number excluded by each, counting a row once."""
    is_excluded = np.zeros(len(table.cells), dtype=bool)
    row_counts = {}
    for reason, mask in masks.items():
        if row_count := int((mask & ~is_excluded).sum()):
            row_counts[reason] = row_count
        is_excluded |= mask
    if is_excluded.all():
        raise InputError(f"{table.source} holds no answers. Its rows are {format_row_counts(row_counts)}.")
    return table.select_rows(~is_excluded), row_counts


def format_row_counts(row_counts: Mapping[str, int]) -> str:
    """Return counts by reason as ``unanswered (3), tie (1)``."""
    return ", ".join(f"{reason} ({row_count:,})" for reason, row_count in row_counts.items())


def parse_listener_groups(table: Table) -> dict[str, str] | None:
    """Return the group of each listener, or None without a ``listener_group`` column."""
    if not table.has_column("listener_group"):
        return None
    if not table.has_column("listener"):
        raise InputError(
            f"{table.source} has a 'listener_group' column but no 'listener'. Add --column listener=HEADER."
        )
    groups = pd.Series(table.get_ids("listener_group"), table.get_ids("listener"))
    by_listener = groups.groupby(level=0)
    cause = "but an earlier row has this listener in another group"
    table.raise_on_invalid_cells(["listener_group"], groups != by_listener.transform("first"), cause)
    return by_listener.first().to_dict()
