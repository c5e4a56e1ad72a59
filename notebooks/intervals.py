# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Can the intervals be trusted?
#
# A 95% [interval](../book/glossary.md#interval) should exclude the truth in about 5% of studies. On real data
# the truth is unknown, so this chapter simulates studies in which two methods are equally good, and counts how
# often a test finds a difference between them: its *false positive rate*. Everything here is simulated, and is
# the same in every edition. It describes the tests, and says nothing about the papers' data.

# %% tags=["parameters"]
edition = "demo"
study_count = 400  # for each design
taste = 1.0  # how much listeners differ; 0 makes them alike

# %%
import pandas as pd
from scipy.stats import binom

from musicrepro.datasets.editions import get_edition
from musicrepro.feedback.null_study import RatingScenario
from musicrepro.report.chapter import Chapter
from musicrepro.report.figures import plot_intervals
from musicrepro.similarity import ComponentFolds, DisjointItemFolds
from musicrepro.similarity.diagnostics.null_study import VoteScenario
from musicrepro.statistics import coverage, estimate_difference

run = get_edition(edition)
page = Chapter("intervals", run, settings=globals())

# %% [markdown]
# ## Ten studies with nothing to find
#
# Every simulated clip has two random embeddings, and each method measures distance in one of them. Some
# listeners rely more on the first and some on the second, but on average they weigh both alike. So the true
# difference between the methods is 0. Each study draws 30 new clips and 20 new listeners, who answer 100
# [questions](../book/glossary.md#question) each. It is scored as in the paper, on 10
# [folds](../book/glossary.md#fold) repeated 4 times.
#
# Two standard tests look only at the 40 differences between the folds' scores. The paper uses *Wilcoxon's
# signed-rank test*, which treats them as independent. The *corrected t-test* of
# [Nadeau and Bengio (2003)](../book/bibliography.md#nadeau-and-bengio-2003) allows for their shared
# training data.

# %%
scenario = VoteScenario(30, listener_count=20, trial_count=100, taste_deviation=taste)
differences = pd.Series(scenario.simulate_differences(10, seed=0), range(1, 11))
examples = pd.DataFrame(
    {
        "difference": differences.map(estimate_difference),
        "p, corrected t-test": differences.map(coverage.compute_corrected_t_p_value),
    }
)
caption = "Differences (points) with this book's interval, where the true one is 0."
page.show_table(examples, "examples", caption, {"p, corrected t-test": ".3f"})

# %% [markdown]
# The folds of one study share its clips and its listeners. If those happen to favor one embedding, every fold
# does, and a test on the folds takes their agreement for evidence. Its conclusion holds for these 30 clips and
# these 20 people, where a reader wants to know about music and listeners in general.
#
# ## An interval over items and listeners
#
# Let $h_r$ be the held-out score of row $r$, a [constraint](../book/glossary.md#constraint) or a rating, or the
# difference of two methods' scores on it. Its residual $e_r = (h_r - \bar h) / N$ is its part in the error of
# the mean. Two rows can be correlated if they share an item or a listener, so we sum over all such pairs:
#
# $$ \widehat{\operatorname{Var}}(\bar h) = \sum_{r, s \text{ share an item}} e_r e_s
#    \; + \sum_{r, s \text{ share a listener}} e_r e_s. $$
#
# This is a *multiway cluster-robust* variance. A pair of rows on the very same items is counted once.
#
# - Both sums are corrected for the bias that centering causes when the items or listeners are few. Student's
#   $t$ then gets as many degrees of freedom as they support, by Satterthwaite's approximation.
# - A constraint with several voters is divided among them, by their influence on its majority.
# - A recommender's threshold moves with the sample, and each rating's residual includes that effect.
# - Where whole groups of items are held out, such as laboratories, the groups replace the items.
# - The sums do not see that training sets vary. If the corrected t-test has a larger variance, that is used.
# - With fewer than about five listeners, songs or groups, or eleven items in triads, there is no interval, and
#   the result says why. Nor is there one if the scores do not vary.
#
# ## Many studies, many designs
#
# The designs below range from the paper's, in which no clip recurs, to a few clips heard again and again. The
# three numbers are items, listeners, and trials or ratings for each listener. The methods are untrained, except
# in the first row, the row "learned", and those with unseen items or laboratories. "Noise features" compares a
# learner with an untrained distance on features that have nothing to do with the votes. Unless a row says
# otherwise, listeners differ in taste, and the folds hold out [anchors](../book/glossary.md#anchor). In the
# rows with ratings, each of two recommenders knows one of two equal causes of a like, and they are compared by
# [precision](../book/glossary.md#precision) on five splits, too few for Wilcoxon's test ever to reject.

# %%
triads = {"kind": "odd_one_out", "methods": "learned"}
unseen = {"methods": "learned", "splitter": DisjointItemFolds}
noise = {"methods": "noise", "splitter": DisjointItemFolds}
vote_designs = {
    "No item recurs, alike": VoteScenario(
        1290, 43, 10, 0, splitter=ComponentFolds, **triads
    ),
    "15; 10 × 100": VoteScenario(15, 10, 100, taste),
    "30; 20 × 100, alike": VoteScenario(30, 20, 100, 0),
    "30; 20 × 100": VoteScenario(30, 20, 100, taste),
    "30; 20 × 100, learned": VoteScenario(30, 20, 100, taste, methods="learned"),
    "78; 31 × 65, alike": VoteScenario(78, 31, 65, 0),
    "200; 10 × 200": VoteScenario(200, 10, 200, taste),
    "700; 49 × 12": VoteScenario(700, 49, 12, taste),
    "60; 11 × the same 100": VoteScenario(60, 11, 100, taste, shared_trials=True),
    "78; 31 × 65, all items unseen": VoteScenario(78, 31, 65, taste, **unseen),
    "700; 49 × 12, all items unseen": VoteScenario(700, 49, 12, taste, **unseen),
    "30; 20 × 50, noise features": VoteScenario(30, 20, 50, taste, **noise),
    "9 laboratories": VoteScenario(144, 9, 100, taste, group_count=9, **unseen),
}

# %%
rating_designs = {
    "Ratings: 40; 200 × 20": RatingScenario(40, 200, 20, taste),
    "Ratings: 1,000; 6 × 200": RatingScenario(1000, 6, 200, taste),
    "Ratings: 1,000; 3 × 200": RatingScenario(1000, 3, 200, taste),
}
designs = vote_designs | rating_designs
count = study_count // 10 if run.quick else study_count
results = coverage.estimate_false_positive_rates(designs, count)

# %%
rates = results[coverage.TEST_NAMES]
for axes in plot_intervals(rates, "False positive rate (%)", reference=5):
    axes.set(xlim=(-5, 90), xticks=[5, 25, 50, 75])
page.show_figure(
    "false_positive_rates",
    f"False positives in {count} studies for each design. Dotted: the nominal 5%.",
    "A panel for each test, and in it a dot with its interval for each design.",
    rates,
)

# %% [markdown]
# An interval can also be safe by being too wide. So we divide its mean width by that of an ideal one, which
# knows the true standard error. A ratio of 1 wastes nothing.

# %%
caption = "False positives and studies with no interval (%), and the width ratio."
formats = {"width": ".2f", "no interval": ".0f"}
page.show_table(results, "false_positives", caption, formats)

# %% jupyter={"source_hidden": true}
tested = rates[results["no interval"] < 100].map(lambda rate: rate.value)
wilcoxon_max, t_test_max, interval_max = tested.max()
interval_mean = tested["this interval"].mean()
paper_wilcoxon, paper_t_test, _ = tested.iloc[0]
chance_low, chance_high = (
    100 * hits / count for hits in binom.interval(0.95, count, 0.05)
)
page.show_text(
    t"Where no item recurs, as in the paper, Wilcoxon's test has {paper_wilcoxon:.1f}% false positives, and "
    t"the corrected t-test {paper_t_test:.1f}%. On the other designs they reach {wilcoxon_max:.1f}% and "
    t"{t_test_max:.1f}%. This book's interval has {interval_mean:.1f}% on average and {interval_max:.1f}% "
    t"at most. Each rate has a sampling error, which the brackets show: by chance alone, a test with a true "
    t"rate of 5% gives between {chance_low:.1f}% and {chance_high:.1f}% in 19 of 20 rows."
)

# %% [markdown]
# ## Limits
#
# - Items and listeners are treated as random samples. No interval covers a choice of either that favors one
#   method, nor a method that was designed on the same data.
# - The studies of one design have new items and listeners, but the same layout of trials and folds.
# - If the votes do not name their listeners, differences between listeners are not covered.
# - These learners fit by least squares, and are more stable than most. With little training data, other
#   learners vary more between training sets, and only the folds show that.
#
# ## Things to try
#
# - Set `taste = 0.0` in the first cell. Which designs does the corrected t-test now get right, and which still
#   fail through their items alone?
# - Set `study_count = 10` in the first cell. With so few studies, can you still tell the three tests apart?

# %% jupyter={"source_hidden": true}
page.show_verdicts()
