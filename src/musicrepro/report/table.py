"""Tables of results as text: for a terminal, a paper or a spreadsheet."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any

import pandas as pd

from musicrepro.report.numbers import as_estimate, format_number, is_number
from musicrepro.report.record import format_label
from musicrepro.statistics.estimate import Estimate, PValue

FormatSpec = str | Mapping[Any, str]

_LATEX_MATH = {
    "−": "-",
    "≈": r"\approx",
    "≥": r"\geq",
    "≤": r"\leq",
    "≠": r"\neq",
    "∞": r"\infty",
    "√": r"\surd",
    "♯": r"\sharp",
    "♭": r"\flat",
    "♮": r"\natural",
    "λ": r"\lambda",  # Unicode spells it "lamda"
    "Λ": r"\Lambda",
    "ς": r"\varsigma",
    **{letter: "\\" + unicodedata.name(letter).split()[-1].lower() for letter in "αβγδεζηθικμνξπρστυφχψω"},
    **{letter: "\\" + unicodedata.name(letter).split()[-1].title() for letter in "ΓΔΘΞΠΣΥΦΨΩ"},
}
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " "}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {character: f"${command}$" for character, command in _LATEX_MATH.items()}
    # LaTeX has no commands for the Greek letters that look like Latin ones.
    | dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))
)


class Table(pd.DataFrame):
    """A DataFrame of results that prints, and exports, an estimate as ``+2.3 [+1.4, +3.2]``."""

    @property
    def _constructor(self) -> type[Table]:
        return Table

    def __repr__(self) -> str:
        return format_cells(self).to_string()

    def _repr_html_(self) -> str:
        return format_cells(self).to_html()

    def to_latex(self, *args: Any, spec: FormatSpec = "", **options: Any) -> Any:
        """As in pandas, but with every name escaped. The table needs the ``booktabs`` package.

        Greek letters and musical accidentals become commands. Other non-Latin text, such as Cyrillic,
        needs XeLaTeX or LuaLaTeX with a font that has it.
        """
        index_column_count = self.index.nlevels if options.get("index", True) else 0
        column_format = "l" * index_column_count + "r" * self.shape[1]
        options = {"column_format": column_format, "multirow": False} | options | {"escape": False}
        return format_cells(self, spec, _escape_latex).to_latex(*args, **options)

    def to_markdown(self, *args: Any, spec: FormatSpec = "", **options: Any) -> Any:
        """As in pandas, but with every name escaped."""
        text = format_cells(self, spec, _escape_markdown).rename_axis(columns=None)
        text.index = text.index.to_flat_index().map(format_label)
        return text.to_markdown(*args, **{"disable_numparse": True} | options)


def format_cells(
    frame: pd.DataFrame,
    spec: FormatSpec = "",
    escape_text: Callable[[str], str] = str,
    escape_number: Callable[[str], str] = str,
) -> pd.DataFrame:
    """Return every cell and label as a string, passed through ``escape_text`` or ``escape_number``.

    ``spec`` formats the numbers that are neither integers nor p-values, in every column or by column.
    """

    def format_cell(value: Any, column: Any) -> str:
        if not is_number(value):
            return escape_text("none" if value is None else str(value))
        if isinstance(value, PValue):
            return escape_text(format(value))
        column_spec = spec if isinstance(spec, str) else spec.get(column, "")
        return escape_number(format_number(value, "" if isinstance(value, Integral) else column_spec))

    def format_labels(index: pd.Index) -> pd.Index:
        names = [None if name is None else escape_text(str(name)) for name in index.names]
        levels = [
            [escape_text(str(label)) for label in index.get_level_values(level)]
            for level in range(index.nlevels)
        ]
        if index.nlevels == 1:
            return pd.Index(levels[0], name=names[0])
        return pd.MultiIndex.from_arrays(levels, names=names)

    rows = [
        list(map(format_cell, row, frame.columns, strict=True))
        for row in frame.itertuples(index=False, name=None)
    ]
    return pd.DataFrame(rows, format_labels(frame.index), format_labels(frame.columns))


def expand_estimates(frame: pd.DataFrame) -> pd.DataFrame:
    """Replace each column of estimates with three of floats, for CSV."""
    columns = []
    for name, column in frame.items():
        if any(isinstance(value, Estimate) for value in column) and all(map(is_number, column)):
            for attribute, suffix in {"value": "", "low": ", low", "high": ", high"}.items():
                values = [getattr(as_estimate(value), attribute) for value in column]
                columns.append(pd.Series(values, frame.index, float, format_label(name) + suffix))
        else:
            columns.append(column.rename(format_label(name)))
    return pd.concat(columns, axis=1) if columns else frame


def _escape_latex(text: str) -> str:
    escaped = text.translate(_LATEX_ESCAPES)
    # At the start of a row, these two would be parsed as arguments of the line break before it.
    return "{}" + escaped if text.lstrip().startswith(("[", "*")) else escaped


def _escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_|<>$&~]|\](?=[(\[])", r"\\\g<0>", text.replace("\n", " "))
