# %% [markdown]
# # Evidence on dislikes
#
# Every result on likes and dislikes that the front page, the scorecard and the conclusions quote. The tables are
# drawn from the accepted [records](manual/checking.md) of the real editions, so they are the same in every build.
# Gains are in percentage [points](glossary.md#points), and brackets hold 95% [intervals](glossary.md#interval),
# corrected for the rows of a table as one [family](glossary.md#family). [The data page](data.md) describes each
# data set.

# %% jupyter={"source_hidden": true}
from musicrepro.report.evidence import show_claims, show_column
from musicrepro.report.findings import get_real_runs

runs = get_real_runs("ratings")

# %% [markdown]
# ## The fair test
#
# Both recommenders are tuned on validation rows. At equal [exposure](glossary.md#exposure), each recommends half of
# each artist group's test rows. The paper's rule, one median for all rows, lets the exposure differ.

# %% jupyter={"source_hidden": true}
show_column(runs, "stakeholders.tuned: Equal exposure", "Gain in precision from dislikes, at equal exposure.")
show_column(runs, "stakeholders.tuned: One median", "The same with one median.")
show_column(
    runs,
    "stakeholders.tuned_precision: Lesser-known, exposure",
    "Lesser-known artists' exposure with one median (%).",
    ".1f",
)
show_column(
    runs, "stakeholders.tuned_precision: Listeners", "Listeners' precision with one median (%).", ".1f"
)

# %% [markdown]
# ## The training recipe

# %% jupyter={"source_hidden": true}
show_column(
    runs,
    "stakeholders.lifts: Lift (%)",
    "Listeners' lift from dislikes (%), by the paper's rule, under each way of training.",
)

# %% [markdown]
# ## When dislikes help
#
# Samples of the ratings, thinned so that the numbers of ratings are uneven, and so that 0%, 33% or 67% of the
# offers are personalized. “Very uneven / 67” is nearest to Piki's published description.

# %% jupyter={"source_hidden": true}
show_column(
    runs,
    "beyond_feedback.thinning: Listeners",
    "Listeners' gain from dislikes, both tuned and at equal exposure.",
)
show_column(runs, "beyond_feedback.thinning_effects: Listeners", "How each axis changes that gain.")
show_column(
    runs, "beyond_feedback.thinning_effects: Within listeners", "The same with a cut for each listener."
)

# %% [markdown]
# ## Between listeners, and within them

# %% jupyter={"source_hidden": true}
show_column(
    runs,
    "beyond_feedback.decomposition: Whole gain",
    "Listeners' precision above the like rate, with one median.",
)
show_column(
    runs, "beyond_feedback.decomposition: Between listeners", "The part that comes from whom a model serves."
)

# %% [markdown]
# ## The paper's claims
#
# Every claim of [the scorecard](scorecard.py), with all its values.

# %% [markdown]
# ### What a dislike is worth

# %% jupyter={"source_hidden": true}
show_claims(runs, "stakeholders")
