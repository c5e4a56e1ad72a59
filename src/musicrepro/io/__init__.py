"""Read users' tables, and write CSV.

`read_table` returns a `Table`, from which a reader gets each column as ids, numbers, counts or times.
An ambiguous value raises `InputError` with the file, the row and the cause. Rows are numbered from 1,
as in a spreadsheet.
"""

from musicrepro.io.header import MissingColumnError, normalize_column_name, partition_column_mapping
from musicrepro.io.matrix import read_matrix
from musicrepro.io.reading import read_table
from musicrepro.io.table import MISSING_VALUES, TRUTH_VALUES, Table
from musicrepro.io.times import read_times
from musicrepro.io.writing import write_csv

__all__ = [
    "MISSING_VALUES",
    "TRUTH_VALUES",
    "MissingColumnError",
    "Table",
    "normalize_column_name",
    "partition_column_mapping",
    "read_matrix",
    "read_table",
    "read_times",
    "write_csv",
]
