"""Wolff and Weyde's description of their votes (chapter: dataset_analysis)."""

from musicrepro.chapters.rules import Claim, Count, Described, Level
from musicrepro.chapters.spec import ChapterSpec
from musicrepro.similarity.diagnostics.description import CANCELLED_STEP, VOTED_STEP

CLAIMS = (
    Claim("votes", "4.1", "Votes", "7,650", Count(7650),
          "counts", lambda counts: counts["votes"]),
    Claim("triads", "4.1", "Distinct triads", "346", Count(346),
          "counts", lambda counts: counts["distinct triads"]),
    Claim("items", "4.1", "Clips voted on", "1,019", Count(1019),
          "counts", lambda counts: counts["items"]),
    Claim("votes_per_row", "4.1", "Votes for each ordering of a triad", "≈ 14", Level(14, margin=0.5),
          "counts", lambda counts: counts["votes for each ordering of a triad"]),
    Claim("long_cycles", "4.1", "Constraints on cycles longer than 2", "none", Count(0),
          "steps", lambda steps: steps.loc[CANCELLED_STEP, "on cycles"]),
    Claim("implied_weight", "4.1", "Weight before cancelling", "15,300", Count(15300),
          "steps", lambda steps: steps.loc[VOTED_STEP, "weight"]),
    Claim("cancelled_weight", "4.1", "Weight removed by cancelling", "8,402", Count(8402),
          "counts", lambda counts: counts["weight removed by cancelling"]),
    Claim("net_weight", "4.1", "Weight after cancelling", "6,898", Count(6898),
          "steps", lambda steps: steps.loc[CANCELLED_STEP, "weight"]),
    Claim("constraints", "4.1", "Constraints", "860", Count(860),
          "steps", lambda steps: steps.loc[CANCELLED_STEP, "edges"]),
    Claim("components", "4.1", "Components of the graph", "337", Count(337),
          "counts", lambda counts: counts["components"]),
    Claim("largest_component", "4.1", "Vertices in the largest component", "3", Count(3),
          "counts", lambda counts: counts["vertices in the largest component"]),
    Claim("constrained_items", "4.1", "Clips left in a constraint", "993", Count(993),
          "steps", lambda steps: steps.loc[CANCELLED_STEP, "items"]),
    Claim("isolated_vertices", "4.1", "Vertices isolated by cancelling", "27", Count(27),
          "counts", lambda counts: counts["vertices isolated by cancelling"]),
    Claim("genre_triads", "4.1.1", "Triads wholly within the best-covered genre", "too few to learn from",
          Described(), "genres", lambda genres: genres["all three"].max(), format_spec=",.0f"),
)  # fmt: skip

SPEC = ChapterSpec(
    name="dataset_analysis",
    input="votes",
    cost=5,
    settings={"min_vote_count": 0, "example_counts": [0, 2, 3]},
    claims=CLAIMS,
    tolerances={"counts": 0},
)
