# %% [markdown]
# # Evidence on similarity
#
# Every result on similarity that the front page, the scorecard and the conclusions quote. The tables are drawn from
# the accepted [records](manual/checking.md) of the real editions, so they are the same in every build. Gains are in
# percentage [points](glossary.md#points), and brackets hold 95% [intervals](glossary.md#interval), corrected for
# the rows of a table as one [family](glossary.md#family). [The data page](data.md) describes each data set.

# %% jupyter={"source_hidden": true}
from musicrepro.report.evidence import show_claims, show_column
from musicrepro.report.findings import Run, get_real_runs, pool_runs
from musicrepro.report.sources import load_record

NESTED = "learner_comparison.nested: gain"
STEPS = {step: f"sampling.gains_by_overlap: {step}" for step in ("Seen pairs", "Seen items", "Nothing seen")}
runs = get_real_runs("votes")
with_pooled = [*runs, pool_runs(runs, NESTED, *STEPS.values())]

# %% [markdown]
# ## By how much was seen
#
# The paper's four learners at the paper's settings. With *seen pairs*, constraints are assigned to folds at random.
# With *seen items*, only the anchor is new. With *nothing seen*, all three items are new, as in the paper's own
# test. [Pooled](glossary.md#pooled) is the mean over the data sets.

# %% jupyter={"source_hidden": true}
for step, key in STEPS.items():
    show_column(with_pooled, key, f"{step}: gain over scaled Euclidean distance.")
show_column(
    with_pooled,
    STEPS["Nothing seen"] + ", tau",
    "Nothing seen: the standard deviation τ between data sets.",
    ".1f",
)
show_column(with_pooled, STEPS["Nothing seen"] + ", I2", "Nothing seen: I² (%).", ".0f")

# %% [markdown]
# ## The fair test
#
# The learners are tuned by [nested](glossary.md#nested) selection, and face the [best untrained
# baseline](glossary.md#untrained-baseline).

# %% jupyter={"source_hidden": true}
show_column(with_pooled, NESTED, "Gain over the best untrained baseline.")
show_column(runs, "learner_comparison.untrained: ties tossed", "Scores without learning (%).", ".1f")
show_column(
    runs, "beyond_similarity.gains: gain", "The same gains beside that of VoteMetric, as a family of five."
)
show_column(
    runs,
    "beyond_similarity.noise_ceiling: test",
    "Scores beside the noise ceiling (%), where listeners overlap.",
    ".1f",
)

# %% [markdown]
# ## Memory
#
# What a method gains by remembering the training items.

# %% jupyter={"source_hidden": true}
show_column(
    runs, "sampling.fair_gains_by_overlap: Seen items", "Seen items: gain over the best untrained baseline."
)
show_column(runs, "sampling.memory: ties tossed", "Scores of two guesses that use no features (%).", ".1f")
show_column(runs, "sampling.scores: Transductive", "Scores with seen pairs (%).", ".1f")

# %% [markdown]
# ## A learned distance in a new laboratory
#
# `learn_distance` on the timbre studies, by that collection's own measure. It trains on the other laboratories'
# ratings, and the published entries train on none. Our feature groups were designed after a trial on all nine
# laboratories.

# %% jupyter={"source_hidden": true}
show_column(runs, "timbre_studies.agreement: agreement", "Triplet agreement (%).", ".1f")
show_column(runs, "timbre_studies.agreement_gains: gain", "What each step adds.")

# %% [markdown]
# ## False positives
#
# These three tables are **simulated**. They describe the tests in studies with no true difference, and say nothing
# about the papers' data. [The chapter on intervals](../notebooks/intervals.py) explains each design.
# A row's three numbers are items, listeners, and trials for each listener.

# %% jupyter={"source_hidden": true}
simulated = [Run("demo", "Simulated", load_record("demo"))]
for test in ("Wilcoxon", "corrected t-test", "this interval"):
    show_column(
        simulated, f"intervals.false_positives: {test}", f"Simulated: false positive rate (%), {test}.", ".1f"
    )

# %% [markdown]
# ## The paper's claims
#
# Every claim of [the scorecard](scorecard.py), with all its values.

# %% [markdown]
# ### The learners

# %% jupyter={"source_hidden": true}
show_claims(runs, "learner_comparison")

# %% [markdown]
# ### The folds

# %% jupyter={"source_hidden": true}
show_claims(runs, "sampling")

# %% [markdown]
# ### The features

# %% jupyter={"source_hidden": true}
show_claims(runs, "features_and_pca")

# %% [markdown]
# ### The weights

# %% jupyter={"source_hidden": true}
show_claims(runs, "weighting")

# %% [markdown]
# ### The votes

# %% jupyter={"source_hidden": true}
show_claims(runs, "dataset_analysis")
