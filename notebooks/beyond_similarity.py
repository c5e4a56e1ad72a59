# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Learning from the votes themselves: VoteMetric
#
# [Wolff and Weyde (2014)](../book/bibliography.md#wolff-and-weyde-2014) discard conflicting votes, shrink
# their metrics toward zero, and leave a probabilistic model to future work (section 4.1.2). Would such a model
# do better? This chapter builds one and compares it with the strongest baselines. Then it asks how high any
# score could go, whether the model's probabilities hold, and what gain a new study could detect.
#
# **Our own model has had an advantage.** We designed it while looking at simulated votes and at two real data
# sets, [MusicSeer and Cyberlioz](../book/data.md), so its scores on these may be optimistic. Only other votes,
# such as yours, are a clean test.

# %% tags=["parameters"]
edition = "demo"
form = "auto"  # or "groups", "full", "tags", "lean"
strength = None  # of the prior; None selects it from the votes
disagreement = 0.3  # between the two methods of a planned study

# %%
from dataclasses import replace

import numpy as np
import pandas as pd
import seaborn as sns

import musicrepro.similarity as ms
from musicrepro.datasets.editions import get_edition
from musicrepro.report import similarity_tables as tables
from musicrepro.report.chapter import Chapter
from musicrepro.report.figures import create_panels, plot_bands
from musicrepro.report.vote_tables import tabulate_calibration
from musicrepro.report.words import format_comparison
from musicrepro.similarity import VoteMetric, evaluate
from musicrepro.similarity.constraints import select_votes
from musicrepro.similarity.default_method import make_note_method
from musicrepro.similarity.diagnostics import vote_shares
from musicrepro.similarity.feature_tables import get_group_names
from musicrepro.similarity.methods import select_training_set
from musicrepro.statistics import estimate_difference

run = get_edition(edition)
page = Chapter("beyond_similarity", run, settings=globals())

# %% [markdown]
# ## The votes, before anything cancels
#
# A [question](../book/glossary.md#question) is about three items, and each vote sets one of them apart. The
# paper's learners see only who won. But 3 votes against 2 says that the case is close, and 1 against 0 says
# little at all.

# %%
data = run.similarity()
study = run.study()
votes = study.constraints.votes.pooled()
rows = pd.DataFrame(votes.items[votes.triads], columns=["a", "b", "c"])
rows = rows.map(data.names.get)
rows[["a apart", "b apart", "c apart"]] = votes.counts
page.show_table(
    rows.head(), "rows", "The first questions, with their votes.", index=False
)

# %% [markdown]
# ## A model of the vote
#
# Suppose that a listener picks a pair as the most alike with a probability that falls with its distance.
# Calling $k$ the odd one is picking the pair $(i, j)$ among three:
#
# $$ P(k \text{ is odd}) = \frac{e^{-d(i,j)^2}}{e^{-d(i,j)^2} + e^{-d(i,k)^2} + e^{-d(j,k)^2}}. $$
#
# An answer about an [anchor](../book/glossary.md#anchor) picks between two pairs in the same way.
# [`VoteMetric`](../book/glossary.md#votemetric) finds the distance that is most probable given the counts:
#
# $$ d(i,j)^2 = \sum_t w_t \, d_t(i,j) + \lVert L^\top (x_i - x_j) \rVert^2. $$
#
# - The $d_t$ are **base distances**: Euclidean, cosine, and the plain, unsquared distance within each
#   feature group. Their weights are positive, and a prior pulls them toward one another. With few votes the
#   model therefore stays near an average of untrained distances, and not near nothing. One of them, the
#   *blended cosine*, stresses the directions in which the items differ most. We added it because it does well
#   on MusicSeer with no training at all.
# - $L$ is a **free metric**, either a factor for each feature or a few directions, which a prior pulls toward
#   zero. The prior's *strength* is lowered for as long as that would help on items that the fit has not seen.
#   A closed formula estimates this, so no inner folds are needed.
#
# The result averages the fits with each kind of $L$ and with none, by that same estimate. Here it is on one
# fold. Raw votes could leak where constraints do not, so `select_training_set` drops every vote on a triad that has
# a held-out constraint or a tested pair. The model takes the features in their raw units.

# %%
train, test = study.splits()[0]
seen = select_training_set(study.constraints, train, test).votes.pooled()

model = VoteMetric(strength, form, groups=get_group_names(study.columns))
model.fit(study.raw[seen.triads], counts=seen.counts, kind=seen.kind)
held_out = study.raw[study.constraints.triplets[test]]
print(f"{model.score(held_out):.0%} of {len(test)} held-out constraints")

# %% [markdown]
# ## Against the strongest baselines
#
# First come the [untrained baselines](../book/glossary.md#untrained-baseline). Each fold picks the *best
# untrained* one on its training constraints. [Ties](../book/glossary.md#tie) count half throughout.

# %%
untrained = {name: evaluate(study, method) for name, method in ms.UNTRAINED.items()}
best = evaluate(study, ms.BEST_UNTRAINED)
scores = tables.estimate_scores(untrained | {"Best untrained": best}, "test_tossed")
page.show_table(scores.rename("test"), "untrained", "Scores without learning (%).")

# %% [markdown]
# Then come the paper's learners, with hyperparameters from [nested](../book/glossary.md#nested) selection, and
# VoteMetric. The intervals of their gains allow for the number of rows, as one
# [family](../book/glossary.md#family).

# %%
vote_method = replace(ms.VOTE_METHOD, learner=VoteMetric(strength, form))
step = 2 if run.quick else 1  # a quick run tries every other value
methods = {
    name: replace(
        method, grid={key: grid[::step] for key, grid in method.grid.items()}
    )
    for name, method in ms.NESTED_METHODS.items()
}
methods |= run.learners() | {"VoteMetric": vote_method}

# %%
results = {name: evaluate(study, method) for name, method in methods.items()}
gains = tables.comparison_table(results, best, "test_tossed")
caption = "Scores (%), and gains over the best untrained baseline (points)."
page.show_table(gains, "gains", caption)

# %% jupyter={"source_hidden": true}
standings = format_comparison(gains.gain.to_dict(), "the best untrained baseline")
page.show_text(t"{standings}")
page.export_table("scores", tables.tabulate_fold_scores(results))
page.export_table("predictions", tables.held_out_predictions(study, results))

# %% [markdown]
# One baseline is still missing: the blended cosine on its own, which needs no votes. It is centered cosine
# distance after scaling each principal axis of the features by the root of its spread. We picked it from a dozen
# such distances by their scores on MusicSeer, so there it has the same advantage as VoteMetric.

# %%
centered = study.X - study.X.mean(axis=0)
_, spread, directions = np.linalg.svd(centered, full_matrices=False)
blend = pd.DataFrame(centered @ directions.T * spread**0.5, study.constraints.items)
blended = evaluate(study.with_features(blend), ms.Cosine()).get_scores("test_tossed")
lead = estimate_difference(results["VoteMetric"].get_scores("test_tossed") - blended)
page.show_text(
    t"The blended cosine scores {blended.value:.1f}%. VoteMetric is {lead.comparison_phrase} it: {lead}."
)

# %% [markdown]
# ## How well could anything do?
#
# Listeners disagree, so a constraint from one or a few votes may oppose what most listeners would say. Even a
# method that knew the true majority on every question would miss those. Its score is the *noise ceiling*.
# Questions that several listeners answered show how often opinion is divided. From that, `estimate_noise_ceiling`
# computes the probability that each constraint points the right way, given the votes for and against it.

# %%
ceiling = ms.estimate_noise_ceiling(study.test_constraints.votes)

# %% jupyter={"source_hidden": true}
# Studies that agree in their mean ratings say nothing about the noise in one listener's vote.
if reason := ceiling.reason or run.lacks.get("vote_counts"):
    page.show_text(t"There is no estimate of the ceiling here: {reason}.")
else:
    levels = {
        "Best untrained": scores["Best untrained"],
        "VoteMetric": gains.test["VoteMetric"],
        "Noise ceiling": ceiling,
    }
    caption = "Constraints satisfied (%)."
    page.show_table(pd.Series(levels, name="test"), "noise_ceiling", caption)

# %% [markdown]
# The ceiling allows for the noise in the votes alone. The features may lack what a method needs to approach it.
#
# ## With few votes
#
# A prior should matter most where votes are scarce. At each size, every method trains on the same questions:
# the paper's learners, at the paper's settings, on the constraints that they imply, and VoteMetric on their
# votes. From here on, we use one repeat of the folds.

# %%
once = replace(study, folds=replace(study.folds, n_repeats=1))
compared = {name: ms.PAPER_METHODS[name] for name in ("SVM", "MLR")} | run.learners()
compared |= {"Best untrained": ms.BEST_UNTRAINED, "VoteMetric": vote_method}
sizes = study.training_sizes()
sizes = np.unique(np.quantile(sizes, [0, 0.35, 0.7], method="nearest")).tolist()
by_size = {
    (name, size): evaluate(once, method, size=size)
    for name, method in compared.items()
    for size in sizes
}

# %%
curves = tables.estimate_scores(by_size, "test_tossed")
(axes,) = plot_bands({"": curves}, "Training constraints", "Test score (%)", log=True)
axes.set_xticks(sizes)
page.show_figure(
    "curves",
    "Learning curves on small training sets. Bands are 95% intervals.",
    "Test scores against the size of the training set, a line for each method.",
    curves.unstack(0),
)

# %% [markdown]
# ## Better features
#
# Means over a clip lose how its sound begins and changes. So `read_audio` adds [groups of our
# own](../book/data.md), such as the attack, the envelope and the spectrum over time. **We chose them after a
# first look at Cyberlioz**, which flatters them there. Where an edition has them, the untrained baselines get
# them too. The last row has only one weight for each group, as `learn_distance` fits to single notes.

# %%
is_extra = np.isin(get_group_names(data.features.columns), data.extra_groups)
columns = [*study.columns, *data.features.columns[is_extra]]
if is_extra.any():
    richer = once.with_features(data.features[columns], data.raw)
    rerun = {name: methods[name] for name in ("MLR, nested", "VoteMetric")}
    rerun["VoteMetric, groups"] = make_note_method(richer.columns)
    after = {name: evaluate(richer, method) for name, method in rerun.items()}
    best_after = evaluate(richer, ms.BEST_UNTRAINED)
    table = tables.comparison_table(after, best_after, "test_tossed")
    caption = "With our feature groups too (%), and gains over the best untrained."
    page.show_table(table, "extra_features", caption)

# %% jupyter={"source_hidden": true}
if is_extra.any():
    best_before = evaluate(once, ms.BEST_UNTRAINED)
    (moved,) = tables.estimate_gains({"": best_after}, best_before, "test_tossed")
    comparison = format_comparison(table.gain.to_dict(), "that baseline")
    page.show_text(
        t"The features alone move the best untrained baseline by {moved} points. {comparison}"
    )
else:
    page.show_text("This edition has no audio files, and so none of these groups.")

# %% [markdown]
# ## Are the probabilities calibrated?
#
# When the model gives an answer a probability of 70%, that answer should get about 70% of the votes. We bin all
# possible answers to the held-out questions by their predicted share. A curve flatter than the diagonal means
# overconfidence.

# %%
tested_votes, shares = vote_shares.predict_held_out_shares(study, vote_method)
page.export_table("vote_shares", vote_shares.tabulate_answers(tested_votes, shares))
bins = tabulate_calibration(tested_votes, shares, study.folds.item_groups)

curve = pd.concat({"VoteMetric": bins.set_index("predicted").observed})
(axes,) = plot_bands({"": curve}, "Predicted share (%)", "Observed share (%)")
axes.axline((0, 0), (100, 100), color="black", linestyle=":", linewidth=0.8)
page.show_figure(
    "calibration",
    "Held-out vote shares, with 95% intervals.",
    "Observed against predicted shares, beside the diagonal of perfect calibration.",
    bins,
)

# %% jupyter={"source_hidden": true}
top_predicted = bins.predicted.iloc[-1]
top_observed = bins.observed.iloc[-1].value
page.show_text(
    t"The answers in the highest bin were given {top_predicted:.0f}% on average, and got {top_observed:.0f}% "
    t"of the votes."
)

# %% [markdown]
# ## What gain could a new study detect?
#
# An [interval](../book/glossary.md#interval) covers new items and new listeners, so more trials on the same few
# items soon stop helping. `estimate_detectable_gain` simulates a planned study, and returns the smallest true
# gain that it would find four times in five. The answer depends on assumptions about the two methods, above all
# on their *disagreement*: the fraction of constraints that exactly one of them satisfies.

# %%
detectable = {
    f"{listener_count} × {trial_count}": {
        f"{item_count} items": ms.estimate_detectable_gain(
            item_count, listener_count, trial_count, disagreement=disagreement
        )
        for item_count in (30, 100, 400)
    }
    for listener_count, trial_count in [(10, 60), (40, 60), (40, 120)]
}
caption = (
    "The detectable gain (points) of planned studies, by listeners × trials each."
)
page.show_table(pd.DataFrame(detectable), "detectable_gain", caption)

# %% jupyter={"source_hidden": true}
is_different = (
    results["VoteMetric"].predictions.satisfied != best.predictions.satisfied
)
observed_disagreement = 100 * is_different.mean()
assumed_disagreement = 100 * disagreement
page.show_text(
    t"The table assumes a disagreement of {assumed_disagreement:.0f}%. On this data, VoteMetric and the best "
    t"untrained baseline have {observed_disagreement:.0f}%. `design_trials` generates the trials of such a study."
)

# %% [markdown]
# ## A distance to keep
#
# `learn_distance` fits one distance to all the votes: VoteMetric, unless an untrained baseline is better on
# held-out items. The result carries its scaling and its column names, so it can be saved and
# [used on new items](../book/manual/own-votes.py). Nothing below is a test: these items were trained on.

# %%
features = data.raw[columns]
if is_extra.any():  # new audio comes without genres
    features = features.filter(regex=r"^(?!genre\.)")
if data.groups is not None:
    features = features.assign(group=data.groups)
method = None if (form, strength) == ("auto", None) else vote_method
distance = ms.learn_distance(select_votes(votes, features.index), features, method)
page.save_artifact("distance.json", distance.save)

# %%
importance = distance.importance(by_group=True).head(12)
if len(importance) == 1:
    importance = distance.importance().head(12)
(axes,) = create_panels(height=1.2 + 0.25 * len(importance))
sns.barplot(importance, orient="h", ax=axes)
axes.set(xlabel="Share of the squared distance (%)", ylabel="")
page.show_figure(
    "importance",
    "The features that count most in the learned distance.",
    "A bar for each feature group, or for each feature if there is one group.",
    importance.sort_index(),
)

# %%
question_counts = np.bincount(votes.triads.ravel(), minlength=len(votes.items))
names = data.names.reindex(features.index).fillna(features.index.to_series())
nearest = {
    names[item]: names[distance.neighbours(features, item, 1).index[0]]
    for item in pd.Series(question_counts, votes.items).nlargest(5).index
}
caption = "The items that were asked about most, and their nearest neighbors."
page.show_table(pd.Series(nearest, name="nearest"), "neighbours", caption)

# %% [markdown]
# ## Things to try
#
# - Set `form = "groups"` in the first cell. That leaves one weight for each feature group. How much of
#   VoteMetric's gain survives?
# - Set `strength = 0.1` in the first cell. The prior then barely restrains the free metric. What happens to the
#   gap between training and test scores, and to the calibration?
# - Set `disagreement = 0.1` in the first cell, as for two variants of one model. Which of the planned studies
#   could then detect the paper's gain of about 2 points?

# %% jupyter={"source_hidden": true}
page.show_verdicts()
