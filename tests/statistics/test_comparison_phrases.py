from musicrepro.report.words import format_comparison, join_names
from musicrepro.statistics import Difference


def test_comparison_groups_methods_with_same_outcome():
    unclear = Difference(0, -1, 1)
    positive = Difference(2, 1, 3)
    assert format_comparison({"the SVM": unclear, "MLR": positive, "DMLR": unclear}, "cosine") == (
        "MLR is clearly above cosine, while the SVM and DMLR are not clearly apart from it."
    )
    assert (
        format_comparison(dict.fromkeys("abcde", unclear), "cosine")
        == "None of them is clearly apart from cosine."
    )
    assert (
        format_comparison(dict.fromkeys("abcde", positive), "cosine")
        == "All of them are clearly above cosine."
    )
    assert format_comparison({"the SVM": positive}, "cosine") == "The SVM is clearly above cosine."


def test_join_names_quotes_ambiguous_name_once():
    assert join_names(["a", "b, c", "“d, e”"]) == "a, “b, c” and “d, e”"
