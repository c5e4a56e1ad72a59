"""Phrases for computed sentences."""

from collections.abc import Iterable, Mapping

from musicrepro.statistics.estimate import Estimate

MAX_NAMES_LISTED = 4  # in a sentence that says the same of all methods


def join_names(names: Iterable[object]) -> str:
    """Return ``a, b and c``. A name that could be read as two is quoted."""
    quoted = [f"“{name.strip('“”')}”" if "," in name or " and " in name else name for name in map(str, names)]
    *others, last = quoted or ["none"]
    return f"{', '.join(others)} and {last}" if others else last


def format_comparison(differences: Mapping[str, Estimate], baseline: str) -> str:
    """Return a sentence that compares methods with a baseline, grouping those with the same outcome."""
    names_by_phrase: dict[str, list[str]] = {}
    for sign in (1, -1, 0):
        for name, difference in differences.items():
            if difference.significant_sign == sign:
                names_by_phrase.setdefault(difference.comparison_phrase, []).append(name)
    if len(names_by_phrase) == 1 and len(differences) > MAX_NAMES_LISTED:
        (phrase,) = names_by_phrase
        if phrase.startswith("not "):
            return f"None of them is {phrase.removeprefix('not ')} {baseline}."
        return f"All of them are {phrase} {baseline}."
    first, *others = (
        f"{join_names(names)} {'are' if len(names) > 1 else 'is'} {phrase} {'it' if index else baseline}"
        for index, (phrase, names) in enumerate(names_by_phrase.items())
    )
    sentence = f"{first}, while {', and '.join(others)}." if others else f"{first}."
    return f"The {sentence.removeprefix('the ')}" if sentence.startswith("the ") else sentence
