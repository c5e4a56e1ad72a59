# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # How the split decides the score
#
# The obvious way to cross-validate is to assign the constraints to folds at random.
# [Wolff and Weyde (2014)](../book/bibliography.md#wolff-and-weyde-2014) call this
# [*transductive*](../book/glossary.md#transductive) sampling, and get their best score with it (sections 4.1.3
# and 5.3). This chapter starts from that score, and takes away what training and test have in common in two
# steps: first the pairs of items, then the items. Every constraint has weight 1 here, and
# [ties](../book/glossary.md#tie) are tossed in the tables unless a score is called strict.

# %% tags=["parameters"]
edition = "demo"
C = 3.0  # the trade-offs of the SVM, MLR and DMLR
C_mlr = 1e12
C_dmlr = 100.0

# %%
import pandas as pd
from sklearn.model_selection import cross_val_score

import musicrepro.similarity as ms
from musicrepro.datasets.editions import get_edition
from musicrepro.report import figures, words
from musicrepro.report import similarity_tables as tables
from musicrepro.report.chapter import Chapter
from musicrepro.report.learning_curves import plot_learning_curves
from musicrepro.similarity.diagnostics import description, memory
from musicrepro.statistics import estimate_differences

run = get_edition(edition)
page = Chapter("sampling", run, settings=globals())

# %% [markdown]
# ## Random folds
#
# The splitters work with scikit-learn. They need each constraint's *triplet* of items (anchor, nearer,
# farther), which we pass as `groups`. Here is [MLR](learner_comparison.py) beside Euclidean distance.

# %%
study = run.study()
triplets = study.constraints.triplets
X = study.X[triplets]
fold_count = study.folds.n_splits

# %%
cv = ms.RandomFolds(fold_count)
for learner in (ms.MLR(), ms.Euclidean()):
    scores = cross_val_score(learner, X, cv=cv, groups=triplets)
    print(f"{learner}: {scores.mean():.1%}")

# %% [markdown]
# No test constraint was in training. But how new are they? Let us look in the first fold for training
# constraints that have the same nearer pair as a test constraint.

# %%
train, test = next(cv.split(groups=triplets))
rows = study.constraints.to_frame().drop(columns="weight").assign(side="training")
rows.loc[test, "side"] = "test"
rows["pair"] = [frozenset(pair) for pair in rows[["anchor", "nearer"]].to_numpy()]
siblings = rows[rows.groupby("pair").side.transform("nunique") == 2]

# %% jupyter={"source_hidden": true}
examples = siblings[siblings.pair.isin(siblings.pair.unique()[:3])]
examples = examples.drop_duplicates(["pair", "side"])
examples = examples.sort_values("pair", key=lambda pairs: pairs.map(sorted))
item_columns = ["anchor", "nearer", "farther"]
examples[item_columns] = examples[item_columns].map(run.similarity().names.get)
caption = "Constraints on both sides of a fold that share their nearer pair, if any."
page.show_table(examples.drop(columns="pair"), "siblings", caption, index=False)

# %% [markdown]
# One odd-one-out vote makes two constraints that share their nearer pair, and one anchored answer often
# compares the chosen item with several others. Assigned at random, such siblings land on both sides of the
# split. This is *leakage*: a model that has drawn a pair together in training is rewarded for it again in the
# test. `DisjointItemFolds` rules it out by keeping every test item out of training.

# %%
cv = ms.DisjointItemFolds(fold_count, item_groups=study.folds.item_groups)
for learner in (ms.MLR(), ms.Euclidean()):
    scores = cross_val_score(learner, X, cv=cv, groups=triplets)
    print(f"{learner}: {scores.mean():.1%}")

# %% [markdown]
# ## Three steps of overlap
#
# | Step | Splitter | What is held out |
# |---|---|---|
# | Seen pairs | `RandomFolds` | Single constraints. Their items, and often their pairs, are in training. |
# | Seen items | `AnchorFolds` | The anchor. No pair is in training, but the other two items may be. |
# | Nothing seen | `DisjointItemFolds` | All three items, with their artists or laboratories where given. |
#
# The last two are [*inductive*](../book/glossary.md#inductive), and assert their promise on every fold. Where
# an item occurs in few questions, `DisjointItemFolds` assigns the [triads](../book/glossary.md#triad) to folds
# and drops from training whatever touches a test item. Where it occurs in many, that would drop everything, so
# each fold holds out a third of the items, tests inside that block and trains outside it.
#
# The first two steps test every constraint in each repeat, and have the largest training sets. To save time,
# they get only as many repeats as this edition's learning curves.

# %%
repeat_count = study.folds.n_repeats
short_repeat_count = study.limit_repeats(study.mlr_curve_repeats).folds.n_repeats
splitters = {
    "Seen pairs": ms.RandomFolds(fold_count, short_repeat_count),
    "Seen items": ms.AnchorFolds(fold_count, short_repeat_count),
    "Nothing seen": ms.DisjointItemFolds(
        fold_count, repeat_count, item_groups=study.folds.item_groups
    ),
}
studies = {step: study.with_folds(cv) for step, cv in splitters.items()}

# %%
overlap = pd.DataFrame(
    {step: description.measure_leakage(studies[step]).mean() for step in studies}
)
caption = "The mean fold of each step, and its overlap with training."
page.show_table(overlap, "overlap", caption, ",.1f")

# %% [markdown]
# ## A guess with no features
#
# If overlap matters, memory alone should beat a coin. These two guesses never see the music. Of the two
# *candidates* that are compared with an anchor, one guess picks the *item* that was judged nearer in a larger
# fraction of its training comparisons; the other does the same for the *pair* of anchor and candidate. Where a
# guess remembers nothing, it ties.

# %%
guesses = {
    (step, unit): memory.evaluate_memory(studies[step], unit)
    for step in studies
    for unit in ("items", "pairs")
}
guess_scores = tables.tabulate_ties(guesses).rename_axis(["folds", "memory of"])
page.show_table(guess_scores, "memory", "Scores without features (%).")

# %% jupyter={"source_hidden": true}
seen = overlap.loc["% nearer pair seen", "Seen pairs"]
pair_score = guess_scores.loc[("Seen pairs", "pairs"), "ties tossed"].value
item_score = guess_scores.loc[("Seen items", "items"), "ties tossed"].value
page.show_text(
    t"On random folds, {seen:.0f}% of the test constraints have their nearer pair in "
    t"training, and remembering pairs scores {pair_score:.1f}%. With only items "
    t"seen, remembering items scores {item_score:.1f}%. With nothing seen, both "
    t"guesses always tie."
)

# %% [markdown]
# ## The same learners at each step
#
# Now the paper's four learners, with the paper's hyperparameters. Nothing changes between the steps but the
# folds.

# %%
learners = ms.make_paper_methods(C, C_mlr, C_dmlr) | run.learners()
baselines = ms.UNTRAINED | {"Best untrained": ms.BEST_UNTRAINED}


def evaluate_all(study, methods, size=None):
    return {name: ms.evaluate(study, methods[name], size=size) for name in methods}


def estimate_gains_by_step(methods, baseline):
    gains = {}
    for step, study in studies.items():
        results = evaluate_all(study, methods)
        reference = ms.evaluate(study, baselines[baseline])
        gains[step] = tables.estimate_gains(results, reference, "test_tossed")
    return pd.DataFrame(gains)


# %%
gains = estimate_gains_by_step(learners, "Euclidean, scaled")
caption = "Gains over scaled Euclidean distance (points)."
page.show_table(gains, "gains_by_overlap", caption)

# %% [markdown]
# Euclidean distance can be a weak baseline. Here are the gains over the
# [best untrained baseline](../book/glossary.md#untrained-baseline), with one more row. The *neighbor baseline*
# learns no metric. It memorizes how often each pair of training items was the nearer one, and gives a new item
# the similarities of its five nearest training items. Where those tie, Euclidean distance decides. A learner
# that does no better than this has not shown more than memory.

# %%
contenders = learners | {"Neighbors": ms.NEIGHBOR_BASELINE}
fair_gains = estimate_gains_by_step(contenders, "Best untrained")
caption = "Gains over the best untrained baseline (points)."
page.show_table(fair_gains, "fair_gains_by_overlap", caption)

# %% jupyter={"source_hidden": true}
first_axes, *other_axes = figures.plot_intervals(
    fair_gains, "Gain over the best untrained baseline (points)"
)
for axes in other_axes:
    axes.sharex(first_axes)
first_axes.autoscale(axis="x")
alt = "Three panels of dots with intervals, beside a line at zero gain."
page.show_figure("overlap_gains", "The same gains, step by step.", alt, fair_gains)

labels = {"SVM": "the SVM", "Neighbors": "the neighbor baseline"}
for step, step_gains in fair_gains.rename(labels).items():
    standings = words.format_comparison(step_gains, "the best untrained baseline")
    page.show_text(t"**{step}.** {standings}")

# %% [markdown]
# No step is wrong; they answer different questions. With seen pairs, a score says how well a model fills in
# answers about pairs that listeners have already judged. With seen items, it says how well a new item is placed
# in a known catalogue. Only with nothing seen does it say how the model would do on another collection of the
# same kind.
#
# ## The paper's comparison
#
# The paper compares transductive folds with inductive ones of a fourth kind, `ComponentFolds`, which holds out
# whole connected components of the constraint graph. Its graph has hundreds of small ones that share almost no
# clip, so on other data the like-for-like split is the one with nothing seen. *Inductive* below means the folds
# that this edition uses in every other chapter.

# %%
schemes = {"Transductive": studies["Seen pairs"], "Inductive": study}

# %% jupyter={"source_hidden": true}
page.show_text(tables.describe_folds(study))
leaks = pd.DataFrame()
for scheme in schemes:
    folds = description.measure_leakage(schemes[scheme])
    sizes = folds[
        ["test constraints", "training constraints", "training items"]
    ].mean()
    sizes["fewest training constraints"] = folds["training constraints"].min()
    sizes["most training constraints"] = folds["training constraints"].max()
    leaks[scheme] = sizes
shared_item_count = description.count_shared_items(study.constraints)
leaks.loc["items in several components"] = shared_item_count
page.show_table(leaks, "leaks", "The sizes of the folds.", ",.1f")

# %% [markdown]
# Here are the [learning curves](learner_comparison.py) under both. The two baselines are drawn level, at their
# scores with the whole training set.

# %%
curves = {}
means = {}
for scheme in schemes:
    curve_study = schemes[scheme].limit_repeats(study.mlr_curve_repeats)
    curves[scheme] = ms.learning_curves(curve_study, learners)
    references = {"Euclidean": ms.BASELINE, "Best untrained": ms.BEST_UNTRAINED}
    levels = evaluate_all(curve_study, references)
    means[scheme] = tables.average_curves(curves[scheme], "test_tossed", levels)

# %% jupyter={"source_hidden": true}
plot_learning_curves(means)
page.show_figure(
    "curves",
    "Test scores under both kinds of sampling, the left after the paper's Fig. 8.",
    "Two panels of learning curves, on transductive and on inductive folds.",
    values=pd.concat(means),
)

# %% [markdown]
# These are the scores on whole training sets, beside all the untrained baselines.

# %%
transductive = evaluate_all(schemes["Transductive"], learners | baselines)
inductive = evaluate_all(schemes["Inductive"], learners | baselines)
scores = {
    "Transductive, strict": tables.estimate_scores(transductive, "test"),
    "Transductive": tables.estimate_scores(transductive, "test_tossed"),
    "Inductive": tables.estimate_scores(inductive, "test_tossed"),
}
page.show_table(pd.DataFrame(scores), "scores", "Test scores (%).")

# %% [markdown]
# ## Is it only more data?
#
# A learner's [*lift*](../book/glossary.md#lift) is its gain over Euclidean distance on transductive folds
# minus that on inductive ones. Inductive folds can also leave fewer constraints to train on. To separate that
# from leakage, we subsample the transductive training sets to the same size.

# %%
size = study.training_sizes()[-1]
subsampled = transductive | evaluate_all(schemes["Transductive"], learners, size)


def collect_gains(results):
    trained = {name: results[name] for name in learners}
    return tables.collect_gains(trained, results["Euclidean, scaled"], "test_tossed")


# %%
differences = {
    "Inductive": collect_gains(inductive),
    "Transductive": collect_gains(transductive),
    "Lift": collect_gains(transductive) - collect_gains(inductive),
    "Lift at equal size": collect_gains(subsampled) - collect_gains(inductive),
}
lifts = pd.DataFrame(differences).apply(estimate_differences)
caption = "Gains over scaled Euclidean distance, and lifts (points)."
page.show_table(lifts, "lifts", caption)

# %% jupyter={"source_hidden": true}
lift = lifts.loc["MLR", "Lift at equal size"]
page.show_text(
    t"With about {size:,} training constraints under both schemes, MLR's lift is "
    t"{lift} points, {lift.comparison_phrase} zero."
)

# %% [markdown]
# ## The paper's claims

# %% jupyter={"source_hidden": true}
exported = {"Euclidean": transductive["Euclidean, scaled"]} | transductive
predictions = tables.held_out_predictions(schemes["Transductive"], exported)
page.export_table("curves", tables.stack_tables(curves["Transductive"]))
page.export_table("predictions", predictions)
page.show_verdicts()

# %% [markdown]
# ## Things to try
#
# - Set `C_mlr = 0.2` in the first cell. A more regularized MLR can memorize less. What becomes of its lift?
# - After `study = run.study()`, add
#   `study = study.with_features(pd.DataFrame(study.X[::-1], study.constraints.items))`. Each item now has the
#   features of another, which say nothing about its votes. What does MLR still gain with seen pairs?
