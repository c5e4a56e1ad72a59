"""Handle quotation marks that do not enclose a cell. A CSV parser would drop them, or merge rows."""

import re

from musicrepro.errors import InputError


def normalize_quotes(source: str, text: str, separator: str, row_width: int) -> str:
    """Escape cells such as ``"Big" Band`` so that they parse as written.

    A quoted cell may span lines, unless two of those lines could be rows: they have ``row_width`` cells,
    or as many as the row that they would form together.

    Raises:
        InputError: If a quotation mark is unbalanced or would merge rows.
    """
    if '"' not in text:
        return text
    text += "\n"
    terminators = f"{separator}\n"
    regular_cell = rf' *(?:"[^"\n]*(?:""[^"\n]*)*" *|[^ "{terminators}][^{terminators}]*)?[{terminators}]'
    irregular_cell = (
        r' *(?P<quoted>"[^"]*(?:""[^"]*)*(?P<closing_quote>")?)'
        rf"(?P<suffix>[^{terminators}]*)(?P<terminator>[{terminators}]?)"
    )
    quoted_newline_count = 0

    def normalize_cell(match: re.Match[str]) -> str:
        nonlocal quoted_newline_count
        quoted = match["quoted"]
        if quoted is None:
            return match[0]
        if not match["closing_quote"]:
            cause = "a quotation mark is never closed"
        elif match["suffix"].strip():
            if separator not in quoted and "\n" not in quoted:
                escaped = (quoted + match["suffix"]).replace('"', '""')
                return f'"{escaped}"{match["terminator"]}'
            cause = "a quotation mark opens a cell, but the next one does not end it"
        else:
            lines = text[text.rfind("\n", 0, match.start()) + 1 : text.find("\n", match.end() - 1)]
            merged_width = lines.count(separator) - quoted.count(separator) + 1
            min_width = min(row_width, max(2, merged_width))
            if sum(line.count(separator) + 1 >= min_width for line in lines.split("\n")) < 2:
                quoted_newline_count += quoted.count("\n")
                return match[0]
            cause = "a quotation mark joins lines that look like rows into one cell"
        row = text.count("\n", 0, match.start()) - quoted_newline_count + 1
        raise InputError(
            f"{source}, row {row}: {cause}: {quoted[:40]!r}. Remove the mark or the line break, "
            "or enclose the cell in quotation marks and double those inside it."
        )

    # Matching up to 1,000 regular cells at once saves a Python call for each.
    return re.sub(f"(?:{regular_cell}){{1,1000}}|{irregular_cell}", normalize_cell, text)
