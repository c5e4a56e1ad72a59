import pandas as pd

from musicrepro.report.table import Table, format_cells
from musicrepro.statistics.estimate import PValue


def test_latex_export_converts_greek_letters_and_accidentals():
    latex = Table({"σ = 1": [1.0]}, index=["F♯ Δλ Α"]).to_latex()
    assert latex.isascii()
    assert r"$\sigma$ = 1" in latex
    assert r"F$\sharp$ $\Delta$$\lambda$ A" in latex


def test_p_values_are_recognized_by_type_and_not_by_name():
    table = Table(
        {"test": pd.Series([PValue(0.0004), PValue(0.0312)], dtype=object), "p, piano": [0.0004, 62.0]}
    )
    assert format_cells(table).to_dict("list") == {"test": ["< 0.001", "0.031"], "p, piano": ["0.0", "62.0"]}
