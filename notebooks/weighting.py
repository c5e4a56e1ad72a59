# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Should more votes count for more?
#
# So far every weight has been 1: a [constraint](../book/glossary.md#constraint) backed by twenty votes has counted
# as much as one backed by a single vote. Weights can enter in two places: in *training*, where heavy constraints
# cost more to violate, and in *scoring*, where they earn more.
# [Wolff and Weyde (2014)](../book/bibliography.md#wolff-and-weyde-2014) try both (sections 3.4.3, 4.1.2 and
# 5.4) and find that weighted training helps little on test data. The two are easily confused, so this chapter
# crosses them. Test scores count a [tie](../book/glossary.md#tie) as half right, unless they are called strict.

# %% tags=["parameters"]
edition = "demo"
C = 3.0  # the regularization trade-offs of the SVM, MLR and DMLR
C_mlr = 1e12
C_dmlr = 100.0
rescale_C = False  # whether the weighted SVM's C is divided by the mean weight

# %%
import numpy as np
import pandas as pd
import seaborn as sns

import musicrepro.similarity as ms
from musicrepro.chapters.weighting import SCORE_NAMES, TEST_WEIGHTED
from musicrepro.datasets.editions import get_edition
from musicrepro.report import figures, words
from musicrepro.report import similarity_tables as tables
from musicrepro.report.chapter import Chapter
from musicrepro.similarity.methods import make_paper_methods
from musicrepro.statistics import estimate_differences

run = get_edition(edition)
page = Chapter("weighting", run, settings=globals())

# %% [markdown]
# ## One model, with and without weights
#
# A constraint's [*weight*](../book/glossary.md#weight) is its margin of votes. It is large when many listeners
# were asked and they agreed.

# %%
study = run.study()
weights = study.constraints.weights

# %% jupyter={"source_hidden": true}
heaviest = study.constraints.to_frame().nlargest(5, "weight")
for column in ("anchor", "nearer", "farther"):
    heaviest[column] = heaviest[column].map(run.similarity().names)
page.show_table(heaviest, "rows", "The heaviest constraints.", index=False)
repeated_fraction = np.mean(weights > 1)
page.show_text(
    t"Weights above 1 make up {repeated_fraction:.0%} of the constraints. "
    t"The fewer there are, the less weighting can change."
)

# %% [markdown]
# We fit the [SVM](../book/glossary.md#svm) twice on one [fold](../book/glossary.md#fold): without weights, and
# with them as `sample_weight`.

# %%
X = study.X[study.constraints.triplets]
train, test = study.splits()[0]

plain_svm = ms.DiagonalSVM(C=C, nonnegative=False).fit(X[train])
weighted_svm = ms.DiagonalSVM(C=C, nonnegative=False)
weighted_svm = weighted_svm.fit(X[train], sample_weight=weights[train])

# %% [markdown]
# `score` takes a `sample_weight` too, so the two models give four strict scores.

# %%
for label, svm in {"without": plain_svm, "with": weighted_svm}.items():
    accuracy = svm.score(X[test])
    weighted_accuracy = svm.score(X[test], sample_weight=weights[test])
    print(
        f"Trained {label} weights: {accuracy:.1%}, or {weighted_accuracy:.1%} by weight"
    )

# %% [markdown]
# ## Weighted scoring alone
#
# If listeners agree where the answer is plain, heavy constraints should be easier for any distance, even one
# that was never trained. We bin Euclidean distance's test predictions by weight, on a logarithmic scale.

# %%
predictions = ms.evaluate(study, ms.BASELINE).predictions
predictions = predictions.drop_duplicates("constraint")  # the same in every fold
credit = 100 * predictions.satisfied + 50 * predictions.tied
bin_starts = 2 ** np.log2(predictions.weight).astype(int)
by_weight = credit.groupby(bin_starts).agg(constraints="size", satisfied="mean")

# %% jupyter={"source_hidden": true}
bin_labels = [
    f"{low} to {2 * low - 1}" if low > 1 else "1" for low in by_weight.index
]
axes = sns.barplot(x=bin_labels, y=by_weight.satisfied.to_numpy())
axes.bar_label(
    axes.containers[0], [f"n = {count:,}" for count in by_weight.constraints]
)
axes.set(xlabel="Weight", ylabel="Satisfied (%)", ylim=(0, 108))
page.show_figure(
    "by_weight",
    "Euclidean distance by weight, with the number of constraints in each bin.",
    "A bar for each bin of weight.",
    by_weight.set_axis(bin_labels),
)

# %% [markdown]
# If heavy constraints are easier, weighted scoring raises a score with no learning. Here is that *lift* for each
# [untrained baseline](../book/glossary.md#untrained-baseline), with its [interval](../book/glossary.md#interval).

# %%
untrained = {
    name: ms.evaluate(study, method) for name, method in ms.UNTRAINED.items()
}
plain_scores = tables.collect_scores(untrained, "test_tossed")
weighted_scores = tables.collect_scores(untrained, "test_weighted_tossed")
lifts = estimate_differences(weighted_scores - plain_scores)

# %% jupyter={"source_hidden": true}
scoring = tables.tabulate_means(
    untrained, {"plain": "test_tossed", "weighted": "test_weighted_tossed"}
)
caption = "The untrained baselines, scored both ways (%)."
page.show_table(scoring.assign(lift=lifts), "scoring", caption)
lift = lifts["Euclidean, scaled"]
page.show_text(
    t"Scoring with weights moves Euclidean distance by {lift} points. "
    t"A weighted score must be compared with a weighted baseline."
)

# %% [markdown]
# ## Weighted training
#
# The paper's [MLR](../book/glossary.md#mlr) program has no weights, so it repeats each constraint as often as its
# weight. It calls the result WMLR, or WDMLR for [DMLR](../book/glossary.md#dmlr). In
# [the hinge form](learner_comparison.py), repetition is exactly `sample_weight`, and we pass that instead.
#
# Weights also raise the SVM's total loss against its regularizer, as a larger $C$ would. MLR's and DMLR's $C$ is
# already divided by the total weight.

# %%
names = ["SVM", "MLR", "DMLR"]
weighted_C = C / weights.mean() if rescale_C else C
methods = {"Euclidean": ms.BASELINE}
for name in names:
    methods[name] = make_paper_methods(C, C_mlr, C_dmlr)[name]
    method = make_paper_methods(weighted_C, C_mlr, C_dmlr)[name]
    methods[f"{name}, weighted"] = method.weighted()

# %%
curve_study = study.limit_repeats(study.mlr_curve_repeats)
curves = tables.stack_tables(ms.learning_curves(curve_study, methods))
mean_curves = curves.groupby(["method", "size"], sort=False).mean()

# %% jupyter={"source_hidden": true}
axis_labels = ("Training constraints", "Weight satisfied (%)")
training_curves = mean_curves["train_weighted"]
figures.plot_bands({"": training_curves}, *axis_labels, log=True)
page.show_figure(
    "training",
    "Weighted training scores, after the paper's Fig. 9. "
    "A dashed line is hidden where weights change nothing.",
    "Learning curves on the training sets, dashed for training with weights.",
    training_curves.unstack("method"),
)

# %% [markdown]
# Weights tell a learner which constraints to violate first. They can only matter where it has to violate
# some: a learner that satisfies its whole training set has the same training score either way. Does any
# difference reach the test set?

# %% jupyter={"source_hidden": true}
test_curves = mean_curves["test_weighted_tossed"]
figures.plot_bands({"": test_curves}, *axis_labels, log=True)
page.show_figure(
    "curves",
    "Weighted test scores.",
    "Learning curves on the test sets, dashed for training with weights.",
    test_curves.unstack("method"),
)

# %% [markdown]
# ## Training crossed with scoring
#
# The rest of the chapter uses whole training sets. A row says how a model was trained, and a column how it is
# scored. Compare within a column, never across.

# %%
results = {name: ms.evaluate(study, method) for name, method in methods.items()}
best_untrained = ms.evaluate(study, ms.BEST_UNTRAINED)

# %% jupyter={"source_hidden": true}
trained = {name: result for name, result in results.items() if name != "Euclidean"}
crossed = tables.tabulate_means(
    trained | untrained | {ms.BEST_UNTRAINED.name: best_untrained},
    SCORE_NAMES | {"the same, strict": "test_weighted"},
)
page.show_table(crossed, "crossed", "Training crossed with scoring (%).")

# %% [markdown]
# Paired differences answer two questions. First, does training with weights beat training without? Training
# sets overlap heavily, so an interval on a training score describes these sets and little else.


# %%
def tabulate_contrasts(pairs):
    columns = {
        label: tables.estimate_contrasts(results, pairs, score)
        for label, score in SCORE_NAMES.items()
    }
    return pd.DataFrame(columns)


effects = tabulate_contrasts([(f"{name}, weighted", name) for name in names])
page.show_table(effects, "effects", "With weights against without (points).")

# %% [markdown]
# Second, does it beat no training? The paper's baseline is Euclidean distance.

# %%
gains = tabulate_contrasts([(f"{name}, weighted", "Euclidean") for name in names])
page.show_table(gains, "gains", "Against the paper's baseline (points).")

# %% [markdown]
# The stronger baseline is the best untrained distance, chosen on each fold's training set.

# %%
weighted_results = {
    f"{name}, weighted": results[f"{name}, weighted"] for name in names
}
best_gains = tables.estimate_gains(
    weighted_results, best_untrained, "test_weighted_tossed"
)
caption = "Against the best untrained baseline (points)."
page.show_table(best_gains.rename(TEST_WEIGHTED), "fair", caption)

# %% jupyter={"source_hidden": true}
subjects = ["the SVM", "MLR", "DMLR"]
effect_summary = words.format_comparison(
    effects[TEST_WEIGHTED].set_axis(subjects), "training without weights"
)
gain_summary = words.format_comparison(
    best_gains.set_axis(subjects), "the best untrained baseline"
)
page.show_text(
    t"Take the learners that were trained with weights, and score them with weights "
    t"on the test sets. {effect_summary} {gain_summary}"
)

# %% [markdown]
# ## Quantised weights
#
# Repeating constraints is slow, so the paper also tries keeping a tenth of the repetitions. It gives no
# formula. We keep one copy of each constraint and a tenth of the further ones, rounded, which leaves every
# weight up to 5 at 1.

# %%
quantised_pairs = []
for name in ("MLR", "DMLR"):
    method = methods[name].weighted("quantised")
    results[f"{name}, quantised"] = ms.evaluate(study, method)
    quantised_pairs.append((f"{name}, quantised", f"{name}, weighted"))
quantised = tables.estimate_contrasts(
    results, quantised_pairs, "test_weighted_tossed"
)

# %% jupyter={"source_hidden": true}
caption = "Quantised against full weights (points)."
page.show_table(quantised.rename(TEST_WEIGHTED), "quantised", caption)
unit_fraction = np.mean(weights <= 5)
page.show_text(
    t"Quantising leaves {unit_fraction:.0%} of these constraints with weight 1."
)

# %% [markdown]
# A margin of votes confounds how many were asked with how far they agreed.
# [VoteMetric](beyond_similarity.py) keeps the two apart by modelling the votes themselves.
#
# ## The paper's claims

# %% jupyter={"source_hidden": true}
page.export_table("curves", curves)
page.export_table("predictions", tables.held_out_predictions(study, results))
page.show_verdicts()

# %% [markdown]
# ## Things to try
#
# - Set `rescale_C = True` in the first cell. The weighted SVM's total loss is then on the plain one's scale. How
#   much of the difference between them was only a larger $C$?
# - Set `C_mlr = 0.2` in the first cell. MLR then violates some training constraints, so weights change its
#   training score too.
