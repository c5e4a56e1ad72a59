# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Four ways to learn a distance: SVM, MLR, DMLR and RDNN
#
# Can a distance learnt from listeners' votes predict new votes better than one that has learnt nothing?
# [Wolff and Weyde (2014)](../book/bibliography.md#wolff-and-weyde-2014) try four learners (sections 3.3 to 3.5
# and 5.1) and find a small gain over Euclidean distance for two of them. This chapter fits one by hand, states
# all four, and repeats the paper's comparison. Then it tunes the learners and strengthens the baseline.

# %% tags=["parameters"]
edition = "demo"
C = 3.0  # the SVM's penalty for a violated constraint
C_mlr = 1e12  # MLR's and DMLR's, in the units of their original program
C_dmlr = 100.0
hidden = (20, 5)  # the sizes of RDNN's hidden layers
C_grid = (0.01, 0.1, 1.0, 10.0)  # the candidates of nested selection

# %%
import cvxpy as cp
import numpy as np
import pandas as pd
import seaborn as sns

import musicrepro.similarity as ms
from musicrepro.datasets.editions import get_edition
from musicrepro.report import diagrams, figures, words
from musicrepro.report import similarity_tables as tables
from musicrepro.report.chapter import Chapter
from musicrepro.report.learning_curves import plot_learning_curves
from musicrepro.similarity import DMLR, MLR, RDNN, DiagonalSVM, Method, evaluate
from musicrepro.similarity.feature_tables import get_group_names

run = get_edition(edition)
page = Chapter("learner_comparison", run, settings=globals())

# %% [markdown]
# ## The data
#
# A *study* holds the [constraints](dataset_analysis.py), a row of features for each item, and the
# [*folds*](../book/glossary.md#fold): the splits into training and test constraints that every method uses.
# Each constraint is a *triplet* of items: an anchor, the item judged nearer to it, and the one judged farther.

# %%
study = run.study()
rows = study.constraints.to_frame().head()
item_columns = ["anchor", "nearer", "farther"]
rows[item_columns] = rows[item_columns].map(run.similarity().names.get)
page.show_table(rows, "rows", "The first constraints.", index=False)

# %% jupyter={"source_hidden": true}
usable = len(study.constraints)
items = len(np.unique(study.constraints.triplets))
features = len(study.columns)
dropped = len(ms.constraints_from_votes(run.similarity().votes)) - usable
text = t"The study has {usable:,} constraints on {items:,} items"
text += t" with {features:,} features."
if dropped:
    text += t" Another {dropped:,} were dropped because an item has no features."
page.show_text(text)
page.show_text(tables.describe_folds(study))

# %% [markdown]
# [The sampling chapter](sampling.py) shows how much the score depends on what the two sides share.
#
# ## One model on one fold
#
# A learner takes an array of shape (constraints, 3, features): the anchor, the nearer item and the farther
# one. Its *score* is the percentage of constraints that it *satisfies*, by putting the nearer item nearer. A
# coin gets 50. Here is the first learner beside Euclidean distance, the paper's
# [*baseline*](../book/glossary.md#baseline).

# %%
X = study.X[study.constraints.triplets]
train, test = study.splits()[0]

svm = DiagonalSVM(C=C, nonnegative=False).fit(X[train])
euclidean = ms.Euclidean().fit(X[train])
print(f"SVM {svm.score(X[test]):.1%}, Euclidean {euclidean.score(X[test]):.1%}")

# %% [markdown]
# One fold is a small sample, so either may be ahead by chance. Before running them all, let us see what `fit`
# did.
#
# ## The margin of a constraint
#
# A Mahalanobis distance stretches and rotates the features with a positive semidefinite matrix $W$:
# $d_W(x, x')^2 = (x - x')^\top W (x - x')$. The identity matrix gives Euclidean distance. For a constraint,
# let $f$ be the anchor's features minus the farther item's, and $n$ the anchor's minus the nearer item's. The
# constraint is satisfied when its *margin*
#
# $$ m(W) = f^\top W f - n^\top W n $$
#
# is positive. The margin is linear in $W$, which makes three of the learners convex. Each pays the *hinge
# loss* $s \max(0, 1 - m)$ for a constraint of weight $s$, times a trade-off $C$, plus a penalty on the size of
# $W$. **In this chapter every weight is 1**, whatever the votes behind it. We write each problem in cvxpy, on
# a subset of the training set that is small enough for a general solver.

# %%
subset = X[train[:: 1 + len(train) // 60], :, :8]
far = subset[:, 0] - subset[:, 2]
near = subset[:, 0] - subset[:, 1]
d = subset.shape[2]


def minimize_hinge_loss(penalty, margins):
    loss = cp.sum(cp.pos(1 - margins))
    return cp.Problem(cp.Minimize(penalty + C * loss)).solve("SCS", eps=1e-6)


# %% [markdown]
# ## The diagonal SVM
#
# [Schultz and Joachims (2003)](../book/bibliography.md#schultz-and-joachims-2003) learn one weight for each
# feature, $W = \operatorname{diag}(w)$. The margin is then a dot product with $f^2 - n^2$, so this is a
# support vector machine ([SVM](../book/glossary.md#svm)) without an intercept. The paper's solver did not
# enforce $w \ge 0$, and we follow it, although a negative weight means that the result is no longer a
# distance. The package has a faster solver for each learner, which must reach the same optimum to about
# one part in ten thousand.

# %%
w = cp.Variable(d)
optimum = minimize_hinge_loss(cp.sum_squares(w) / 2, (far**2 - near**2) @ w)
svm = DiagonalSVM(C=C, nonnegative=False).fit(subset)
print(f"cvxpy {optimum:.2f}, DiagonalSVM {svm.objective_:.2f}")

# %% [markdown]
# ## MLR: metric learning to rank
#
# [MLR](../book/glossary.md#mlr), by
# [McFee and Lanckriet (2010)](../book/bibliography.md#mcfee-and-lanckriet-2010), learns the whole matrix. It
# is usually written with one *slack* variable $\xi$, which measures how far the conditions are violated, and
# a condition for every way $y$ of ranking the training data:
#
# $$
# \begin{gathered}
# \min_{V \succeq 0,\ \xi \ge 0}\ \frac{\operatorname{tr} V}{d} + C_\text{mlr}\,\xi
# \quad\text{such that, for all } y, \\
# \xi \ge \frac{1}{N} \sum_i s_i \big[\Delta(y_i) - 2\,\Delta(y_i)\, m_i(V)\big].
# \end{gathered}
# $$
#
# Here $d$ is the number of features and $N = \sum_i s_i$. The loss $\Delta$ is 1 minus the ranking's
# [AUC](../book/glossary.md#auc), the fraction of (nearer, farther) pairs that it puts in the right order. A
# *query* is an anchor with the items to be ranked for it. We make each constraint a query of its own, so its
# ranking is either right, with $\Delta = 0$, or reversed, with $\Delta = 1$ and a score lower by $2 m_i$. The
# bracket is thus $0$ or $1 - 2 m_i(V)$. The worst ranking picks the larger for each $i$ separately, and the
# smallest feasible slack is
#
# $$ \xi = \frac{1}{N} \sum_i s_i \max\big(0,\ 1 - 2 m_i(V)\big). $$
#
# Put $W = 2V$ and multiply the objective by $2d$. What remains is a hinge loss with a trace penalty, at
# $C = 2 d\, C_\text{mlr} / N$:

# %%
W = cp.Variable((d, d), PSD=True)
margins = cp.sum(cp.multiply(far @ W, far) - cp.multiply(near @ W, near), axis=1)
optimum = minimize_hinge_loss(cp.trace(W), margins)
print(f"cvxpy {optimum:.2f}, MLR {MLR(C=C).fit(subset).objective_:.2f}")

# %% [markdown]
# The paper sets $C_\text{mlr} = 10^{12}$, which asks for every training constraint to be satisfied at any
# cost. Where that is impossible, no solver can certify an optimum at such a value, so we convert it for each
# training set and cap the result at $C = 10^4$.
#
# ## DMLR: MLR with a diagonal matrix
#
# [DMLR](../book/glossary.md#dmlr) is a linear program. Unlike the SVM's squared norm, its penalty sets some
# weights to exactly zero.

# %%
w = cp.Variable(d, nonneg=True)
optimum = minimize_hinge_loss(cp.sum(w), (far**2 - near**2) @ w)
print(f"cvxpy {optimum:.2f}, DMLR {DMLR(C=C).fit(subset).objective_:.2f}")

# %% [markdown]
# ## RDNN: a neural network
#
# [RDNN](../book/glossary.md#rdnn), a neural network for relative data, drops the matrix. One network maps the
# absolute differences of two items' features to a number. Each constraint passes through it twice, and the
# farther pair's output should exceed the nearer pair's by $\gamma = 0.5$; a shortfall costs its square.
# Training is resilient backpropagation (Rprop), which uses only the sign of each gradient, for at most 38
# epochs. *Weight decay*, a penalty on the squared weights, keeps the network from overfitting.

# %% jupyter={"source_hidden": true}
diagrams.draw_rdnn(hidden)
alt = "The nearer and the farther pair enter the same network, and its two outputs are subtracted."
page.show_figure("rdnn", "RDNN's two passes.", alt, None, data="none, a diagram")

# %% [markdown]
# ## Untrained baselines
#
# A gain means little over a weak baseline, so we first score four
# [*untrained baselines*](../book/glossary.md#untrained-baseline): Euclidean distance on the features as they
# were given, and on the features scaled to [0, 1], which is the paper's baseline; and the angle between scaled
# feature vectors, seen from zero (*cosine*) or from their mean (*centred cosine*). The *best untrained*
# baseline tries each of them on all features and on each feature group alone, and takes whichever scores best
# on a fold's training constraints. It never sees the test set either. Choosing among nearly equal candidates
# mostly selects noise, so it keeps the paper's baseline unless the winner leads by one standard error.
#
# Two distances can also be equal. The paper's *strict* score counts such a [*tie*](../book/glossary.md#tie) as
# wrong, which penalizes coarse features. With *ties tossed* it counts half, as if a coin decided it. Our
# comparisons toss ties, and show the strict score beside them.

# %%
baselines = ms.UNTRAINED | {"Best untrained": ms.BEST_UNTRAINED}
untrained = {name: evaluate(study, method) for name, method in baselines.items()}
baseline = untrained["Euclidean, scaled"]
best_untrained = untrained["Best untrained"]
caption = "Test scores without learning (%)."
page.show_table(tables.tabulate_ties(untrained), "untrained", caption)

# %% jupyter={"source_hidden": true}
usual_choice = tables.describe_usual_choice(best_untrained)
page.show_text(t"The best untrained baseline is most often {usual_choice}.")

# %% [markdown]
# ## The paper's experiment
#
# A `Method` is a learner with its training procedure. Learners that you name with `--method` join here.

# %%
methods = {
    "SVM": Method(DiagonalSVM(C=C, nonnegative=False)),
    "MLR": Method(MLR(), original_C=C_mlr),
    "DMLR": Method(DMLR(), original_C=C_dmlr),
    "RDNN": Method(RDNN(hidden=hidden)),
}
methods |= run.learners()

# %% [markdown]
# A *learning curve* grows each fold's training set from a handful of
# [questions](../book/glossary.md#question) to all of them. Every method sees the same ones. Two baselines are
# drawn level, at their scores with the whole training set.

# %%
curve_study = study.limit_repeats(study.mlr_curve_repeats)
curves = ms.learning_curves(curve_study, methods)
references = {
    "Euclidean": evaluate(curve_study, ms.BASELINE),
    "Best untrained": evaluate(curve_study, ms.BEST_UNTRAINED),
}

# %% jupyter={"source_hidden": true}
means = tables.average_curves(curves, "test_tossed", references)
plot_learning_curves({"": means})
caption = "Test scores with ties tossed, after the paper's Fig. 6."
page.show_figure("curves", caption, "A test curve for each method.", means)

# %% [markdown]
# Where a learner is below the Euclidean line, its training data has harmed it. All four of the paper's are
# regularized toward zero rather than toward Euclidean distance, so a few constraints can lead them far from
# it. The gap between a learner's test curve and its training curve, below, is how much it overfits.

# %% jupyter={"source_hidden": true}
means = tables.average_curves(curves, "train", references)
plot_learning_curves({"": means})
caption = "Strict scores on the training constraints, after the paper's Fig. 7."
page.show_figure("training", caption, "A training curve for each method.", means)
used = curve_study.folds.n_repeats
repeats = study.folds.n_repeats
if used < repeats:
    sizes = len(means)
    page.show_text(
        t"To save time these curves have {sizes} sizes, where the paper has twenty, "
        t"and use {used} of the {repeats} repeats. The tables use all repeats."
    )

# %% [markdown]
# ## Is a gain real?
#
# A gain is a difference of two percentages, in [*points*](../book/glossary.md#points). The paper applies
# Wilcoxon's test to the gains in all folds. That test assumes independent folds, but folds share training
# data, and repeats reuse the same items and listeners, so its false positive rate is too high. Our
# [intervals](../book/glossary.md#interval) and verdicts allow for the sampling of the items, of the listeners
# where they are known, and of the folds. [A chapter of its own](intervals.py) checks them by simulation.
#
# Trying several learners also gives chance several tries. So the gains in one column are a
# [*family*](../book/glossary.md#family), whose intervals and p-values are widened together by Bonferroni's
# correction.

# %%
results = {name: evaluate(study, method) for name, method in methods.items()}
gains = tables.comparison_table(results, baseline, "test_tossed")
caption = "On whole training sets (%), with the gain over scaled Euclidean distance."
page.show_table(gains, "gains", caption)

# %% jupyter={"source_hidden": true}
standings = words.format_comparison(
    gains["gain"].rename({"SVM": "the SVM"}), "Euclidean distance"
)
training_score = gains.loc["MLR", "training"]
test_score = gains.loc["MLR", "test, strict"]
page.show_text(
    t"{standings} MLR satisfies {training_score:.1f}% of its training constraints "
    t"and {test_score:.1f}% of the held-out ones."
)

# %% [markdown]
# The paper also ranks the learners.

# %%
pairs = [("MLR", "DMLR"), ("MLR", "RDNN"), ("SVM", "DMLR"), ("SVM", "RDNN")]
ranking = tables.tabulate_contrasts(results, pairs)
page.show_table(ranking, "ranking", "Learner against learner (points).")

# %% [markdown]
# And it reads three things off the start of its curves. "MLR on 13" is MLR trained on at most 13 constraints.

# %%
early_points = [  # learner, training size, what it is compared with
    *((name, 13, "Euclidean") for name in ms.PAPER_METHODS),
    ("SVM", 400, "Euclidean"),
    ("MLR", 100, "MLR"),
]
compared = results | {"Euclidean": baseline}
pairs = []
for name, size, reference in early_points:
    if size < study.training_sizes()[-1]:
        compared[f"{name} on {size}"] = evaluate(study, methods[name], size=size)
        pairs.append((f"{name} on {size}", reference))

# %% jupyter={"source_hidden": true}
if pairs:
    early = tables.tabulate_contrasts(compared, pairs)
    page.show_table(early, "early", "With few constraints (points).")
if len(pairs) < len(early_points):
    training_size = study.training_sizes()[-1]
    page.show_text(
        t"Too few constraints for the larger sizes: a training set has "
        t"{training_size:,} on average."
    )

# %% [markdown]
# ## Tuned learners against the best baseline
#
# The paper tuned its hyperparameters on its own data, and they need not suit any other. So we choose again
# *inside* each training set, on five inner folds of the same kind: $C$ for the convex learners, and the weight
# decay for RDNN. That is called [*nested*](../book/glossary.md#nested) selection. In return, the learners must
# now beat the best untrained baseline.

# %%
step = 2 if run.quick else 1  # a quick run tries every other value
grid = {"C": C_grid[::step]}
decay_grid = {"decay": (0.1, 0.01, 0.001, 0.0001)[::step]}
tuned = {
    "SVM, nested": Method(DiagonalSVM(nonnegative=False), grid=grid),
    "MLR, nested": Method(MLR(), grid=grid),
    "DMLR, nested": Method(DMLR(), grid=grid),
    "RDNN, nested": Method(RDNN(hidden=hidden), grid=decay_grid),
}

# %%
nested = {name: evaluate(study, method) for name, method in tuned.items()}
nested_gains = tables.comparison_table(nested, best_untrained, "test_tossed")
caption = "With nested selection (%), and the gain over the best untrained baseline."
page.show_table(nested_gains, "nested", caption)

# %% jupyter={"source_hidden": true}
standings = words.format_comparison(
    nested_gains["gain"].set_axis(["the SVM", "MLR", "DMLR", "RDNN"]),
    "the best untrained baseline",
)
page.show_text(t"Take the learners with nested selection. {standings}")

# %% [markdown]
# How much does the choice of baseline matter? Here is every learner against each baseline in turn. The
# learners as the paper set them and the nested ones are a family each, as in the tables above.

# %%
by_baseline = pd.DataFrame()
for name, result in untrained.items():
    by_baseline[name] = pd.concat(
        tables.estimate_gains(family, result, "test_tossed")
        for family in (results, nested)
    )

# %% jupyter={"source_hidden": true}
plotted = by_baseline[["Euclidean, scaled", "Best untrained"]]
left, right = figures.plot_intervals(plotted, "Gain (points)")
right.sharex(left)
left.autoscale(axis="x")
page.show_figure(
    "rivals",
    "Gains over the paper's baseline and over the best untrained one, ties tossed.",
    "Dots with intervals for each learner, beside a line at zero gain.",
    values=by_baseline,
)

# %% [markdown]
# ## What the learnt distance weighs
#
# To look inside, we fit two nested methods once on all constraints. A feature's *importance* is $W_{jj}$ times
# its variance, which is what it adds to the squared distance between two random items, apart from MLR's cross
# terms. Correlated features can replace each other, so read the broad pattern and not the exact order.

# %%
inspected = {"Euclidean": ms.BASELINE}
inspected |= {name: tuned[name] for name in ("DMLR, nested", "MLR, nested")}
importance = pd.DataFrame(index=study.columns)
for name, method in inspected.items():
    matrix = ms.fit_on_everything(study, method).get_mahalanobis_matrix()
    importance[name] = matrix.diagonal() * study.X.var(axis=0)
importance = (100 * importance / importance.sum()).fillna(0)

# %% jupyter={"source_hidden": true}
largest = importance.nlargest(12, "MLR, nested")
bars = largest.stack().rename_axis(["feature", "method"]).reset_index(name="percent")
(axes,) = figures.create_panels(height=4.4)
palette = figures.get_colors(inspected)
sns.barplot(bars, x="percent", y="feature", hue="method", palette=palette, ax=axes)
axes.set(xlabel="Importance (% of the squared distance)", ylabel="")
caption = "The most important features under MLR."
page.show_figure("shares", caption, "Bars for each feature.", largest)

# %%
by_group = importance.groupby(get_group_names(importance.index)).sum()
page.show_table(by_group, "groups", "The same by feature group (%).")

# %% [markdown]
# ## Training time
#
# The paper's Table 3 adds up the time for all training sizes, and RDNN is by far its slowest learner. That
# compares programs more than methods, so timings get no verdict and are not recorded.

# %%
seconds = tables.average_curves(curves, "seconds").sum()
caption = "CPU time for one fold's whole learning curve."
page.show_table(seconds.rename("seconds"), "timings", caption, ".2f")

# %% [markdown]
# ## The paper's claims
#
# These are judged against the paper's own baseline.

# %% jupyter={"source_hidden": true}
exported = {"Euclidean": baseline} | results | nested | untrained
page.export_table("curves", tables.stack_tables(curves))
page.export_table("scores", tables.tabulate_fold_scores(exported))
page.export_table("predictions", tables.held_out_predictions(study, exported))
page.export_table("folds", study.fold_assignments())
page.show_verdicts()

# %% [markdown]
# ## Things to try
#
# - Set `C_mlr = 0.2` in the first cell. MLR's training score falls. Does its test score fall too?
# - Set `C = 0.01` in the first cell. The SVM's weights shrink, but a ranking does not depend on their scale.
#   Why does its score change all the same?
# - After `methods |= run.learners()`, add `methods["SVM, w ≥ 0"] = Method(DiagonalSVM(C=C))`. What does it
#   cost to insist on a true distance?
