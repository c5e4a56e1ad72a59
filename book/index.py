# %% [markdown]
# # What do listeners' votes teach a machine?
#
# Two papers say that music software gets better when it learns from what listeners tell it. We test their claims
# one by one on other listeners' data, and then set each method against its strongest simple baseline. Differences
# are in percentage points, brackets hold 95% intervals, and *clearly* means that an interval excludes zero. Each
# number links to its evidence.

# %% tags=["parameters"]
edition = "demo"
left_out = {}

# %% jupyter={"source_hidden": true}
import pandas as pd

from musicrepro.chapters import get_claims
from musicrepro.datasets.editions import EDITIONS, get_edition
from musicrepro.report import figures, markup
from musicrepro.report.chapter import show_html, show_table, show_text
from musicrepro.report.findings import get_real_runs, list_other_sites, list_unrun_datasets, pool_runs
from musicrepro.report.sentence import render_sentence
from musicrepro.report.summary_figures import plot_recorded_gains
from musicrepro.report.verdicts import render_badge
from musicrepro.report.words import join_names

CLAIMS = {claim.key: claim for claim in get_claims("learner_comparison", "stakeholders")}
READINGS = {1: "a clear gain", 0: "no clear gain", -1: "a clear loss"}


def show_answer(gains):
    """Show the answer in a word. ``gains`` has the fair test's results, by where or for whom."""
    clear = [where for where, gain in gains.items() if gain.significant_sign > 0]
    if len(clear) == len(gains):
        answer = t"Yes.** In a fair test, the gain is clear {join_names(clear)}."
    elif clear:
        answer = t"Partly.** In a fair test, the gain is clear only {join_names(clear)}."
    else:
        answer = t"Not clearly.** In a fair test, no data set shows a clear gain."
    show_text(t"**Our answer: " + answer, "answer")


def render_results(run, claim, fair_gain):
    """Render two cells: a claim's verdict with its evidence, and the fair test."""
    verdict = render_badge(run.record.verdicts[claim])
    return [
        render_sentence(t"{verdict}\\\n{run.quote(claim)}", "cell-text"),
        render_sentence(t"{READINGS[fair_gain.significant_sign]}\\\n{fair_gain}", "cell-text"),
    ]


if unrun := list_unrun_datasets("votes") + list_unrun_datasets("ratings"):
    show_text(
        t"**The papers' own data, {join_names(unrun)}, has not been run,** so nothing here confirms or "
        t"refutes their own numbers."
    )
if get_edition(edition).simulated:
    show_text(
        "The results on this page come from real listeners, as recorded. The chapters in this copy were run on "
        "simulated data, and give no verdict on the papers."
    )

# %% [markdown]
# ## Can similarity be learned from votes?
#
# **The claim.** People pick the odd one out of three pieces of music. A distance that is learned from their
# votes predicts votes on new music better than the plain distance between the pieces' features, by about 2 points
# ([Wolff and Weyde, 2014](bibliography.md#wolff-and-weyde-2014)). The best of their four methods is called
# [MLR](glossary.md#mlr).

# %% jupyter={"source_hidden": true}
NESTED = "learner_comparison.nested: gain"
runs = get_real_runs("votes")
fair_gains = {run.dataset: run.quote(NESTED, "MLR, nested") for run in runs}
show_answer({f"on {dataset}": gain for dataset, gain in fair_gains.items()})
rows = [
    [
        f"{run.dataset}<br><small>{run.description}</small>",
        *render_results(run, "learner_comparison.mlr_better", fair_gains[run.dataset]),
    ]
    for run in runs
]
titles = [
    "Data",
    "MLR's gain, as the paper tested it",
    "The fair test: MLR tuned, over the best untrained distance",
]
show_html(markup.render_cards(titles, rows))

# %% jupyter={"source_hidden": true}
STEPS = {step: f"sampling.gains_by_overlap: {step}" for step in ("Seen pairs", "Seen items", "Nothing seen")}
pooled = pool_runs(runs, NESTED, *STEPS.values())
gain_claims = {"MLR": "mlr_gain", "SVM": "svm_gain", "DMLR": "others_gain", "RDNN": "others_gain"}
published = {name: CLAIMS[f"learner_comparison.{claim}"].rule.minimum for name, claim in gain_claims.items()}
figures.apply_style()
plot_recorded_gains([*runs, pooled], STEPS, published, "Gain over Euclidean distance (points)")
png = figures.make_renderer(figures.finalize_figure("real listeners, as named in the legend"))("png")
caption = (
    "Each learner's gain at the paper's settings, by how much of the test was seen in training. "
    "The published gains are for nothing seen."
)
alt = "Three panels of dots with intervals for four learners on each data set. The gains shrink from left to right."
show_html(markup.render_figure(png, markup.render_caption("Figure 1", caption), alt, "gains"))

seen = pooled.quote(STEPS["Seen pairs"], "MLR")
unseen = pooled.quote(STEPS["Nothing seen"], "MLR")
tau = pooled.quote(STEPS["Nothing seen"] + ", tau", "MLR")
i_squared = pooled.quote(STEPS["Nothing seen"] + ", I2", "MLR")
fair = pooled.quote(NESTED, "MLR, nested")
show_text(
    t"""
    [Pooled](glossary.md#pooled) over the data sets, MLR gains {seen} on pairs that it has seen, and {unseen} on
    new items. The data sets differ (τ = {tau:.1f} points, I² = {i_squared:.0f}%). In the fair test the pooled gain
    is {fair}, which rules out a mean gain for MLR above {fair.high:.1f} points.
    [The evidence page](evidence-similarity.py#by-how-much-was-seen) has every number in the figure.
    """
)

# %% [markdown]
# ## Do dislikes make a better recommender?
#
# **The claim.** A recommender that learns from dislikes as well as likes serves listeners, well-known artists
# and lesser-known artists better. The fraction of its recommendations that are liked rises by about a fifth
# ([Stoikov and Wen, 2021](bibliography.md#stoikov-and-wen-2021)).

# %% jupyter={"source_hidden": true}
TUNED = "stakeholders.tuned: Equal exposure"
STAKEHOLDERS = {  # by the row's label: who they are, and the suffix of their claims
    "Listeners": ("listeners", "consumers"),
    "Well-known": ("well-known artists", "well_known"),
    "Lesser-known": ("lesser-known artists", "lesser_known"),
}
runs = get_real_runs("ratings")
fair_gains = {}
rows = []
for run in runs:
    for row, (who, suffix) in STAKEHOLDERS.items():
        gain = run.quote(TUNED, row)
        fair_gains[f"for {who}" if len(runs) == 1 else f"for {who} on {run.dataset}"] = gain
        results = render_results(run, f"stakeholders.dislikes_help_{suffix}", gain)
        rows.append([f"{who.capitalize()}<br><small>{run.dataset}</small>", *results])
show_answer(fair_gains)
titles = ["For whom", "The gain, as the paper tested it", "The fair test: both tuned, at equal exposure"]
show_html(markup.render_cards(titles, rows))

LIFTS = "stakeholders.lifts: Lift (%)"
LIFT = "stakeholders.dislikes_lift_consumers"
for run in runs:
    lifts = [run.quote_value(LIFTS, recipe) for recipe in run.record.numbers[LIFTS].points]
    lowest, *_, highest = sorted(lifts, key=lambda lift: lift.value)
    show_text(
        t"**The size.** On {run.dataset} ({run.description}), the rise at the paper's settings is "
        t"{run.quote_value(LIFT):.1f}%, where the paper has {CLAIMS[LIFT].rule.minimum:.1f}%. "
        t"Other ways to train the same two models give from {lowest:.1f}% to {highest:.1f}%."
    )

# %% [markdown]
# ## Where next
#
# | To | Go to |
# |---|---|
# | see a verdict on every claim | [the scorecard](scorecard.py) |
# | read what held and what did not | [the conclusions](conclusions.py) |
# | learn the methods | [similarity](../notebooks/dataset_analysis.py), [dislikes](../notebooks/stakeholders.py) |
# | rerun it | [building the book](manual/building.md) |
# | study your own data | [your votes](manual/own-votes.py), [your ratings](manual/own-ratings.py) |
# | judge our choices | [deviations](deviations.md), [the data](data.md), [the glossary](glossary.md) |
# | cite it, or download the results | [cite and reuse](cite.py) |

# %% jupyter={"source_hidden": true}
links = []
for name in list_other_sites():
    datasets = join_names(source.short_name for source in EDITIONS[name].get_sources())
    links.append(f'<a href="../../{name}/book/index.html">{datasets}</a>')
if links:
    show_text(t"The same chapters are published on other data too: {markup.Html('; '.join(links))}.")
if left_out:
    show_table(pd.Series(left_out).to_frame("Why"), "Chapters that are left out of this copy.")
