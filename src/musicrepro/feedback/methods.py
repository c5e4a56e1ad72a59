"""Display names and colors of the built-in recommenders."""

from dataclasses import dataclass

LIKES = "Likes"
LIKES_AND_DISLIKES = "Likes and Dislikes"


@dataclass(frozen=True)
class Method:
    """How tables and figures label a recommender. A variant is labeled ``"<name>, <suffix>"``.

    Attributes:
        name: The display name.
        color: A hex color, or None to take any unused one.
    """

    name: str
    color: str | None = None


BUILTIN_METHODS = (
    Method(LIKES, "#E69F00"),
    Method(LIKES_AND_DISLIKES, "#0072B2"),
    Method("WRMF", "#009E73"),
    Method("Selected", "#D55E00"),
    Method("Listener's like rate", "#222222"),
    Method("Song's like rate", "#999933"),
    Method("Both biases"),
    Method("Popularity"),
    Method("Anti-popularity"),
    Method("Random"),
)
