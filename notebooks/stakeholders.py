# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # What a dislike is worth
#
# Most recommenders learn from plays and likes, and treat every other song as unwanted.
# [Stoikov and Wen (2021)](../book/bibliography.md#stoikov-and-wen-2021) collected explicit dislikes too, and
# asked what these add for three [stakeholders](../book/glossary.md#stakeholder): listeners, well-known artists
# and lesser-known artists. They found that one and the same model serves all three better once it is trained
# on dislikes.
#
# This chapter fits that model by hand, reruns the paper's Table 1, and switches the choices in the authors'
# released script one at a time. It ends with the fair test: what is a dislike worth when both models are tuned,
# and both recommend each group of artists equally often?

# %% tags=["parameters"]
edition = "demo"
# The authors' script.
factors = 20
regularization = 1e-4
steps = 3000
# Where the fair test starts its search.
factors_tried = (1, 3, 10)
regularization_tried = (0, 0.075, 0.15, 0.3)
steps_tried = (300, 1000, 3000, 9000)
tuned_learning_rate = 0.003

# %%
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import seaborn as sns

from musicrepro import feedback
from musicrepro.datasets.editions import get_edition
from musicrepro.errors import InputError
from musicrepro.feedback import PAPER_RULE, PER_GROUP_HALF, Study, description
from musicrepro.feedback.evaluation import precompute_predictions, score_models
from musicrepro.feedback.methods import LIKES, LIKES_AND_DISLIKES
from musicrepro.feedback.metrics import GAIN, LIFT, STAKEHOLDERS
from musicrepro.feedback.tuning import tune_models
from musicrepro.report import feedback_tables as tables
from musicrepro.report import figures, words
from musicrepro.report.chapter import Chapter
from musicrepro.statistics import estimate_differences

run = get_edition(edition)
protocol = run.protocol
page = Chapter("stakeholders", run, settings=globals())

# %% [markdown]
# ## Ratings of music that nobody searched for
#
# A streaming log is a poor witness. People choose what they play, a song can run in the background, and an
# unplayed song may simply be unknown. The paper's app, [Piki](../book/data.md#piki), was built to avoid all three.
# It has no search and no skipping: it plays a 30-second clip, and the listener must answer. The dislike button
# unlocks after 3 seconds, the like after 6 and the superlike after 12, so praise costs time. A superlike counts as
# a like.
#
# The `replication` edition asks the same questions of [CM100k](../book/data.md#cm100k)
# ([Cañamares and Castells, 2018](../book/bibliography.md#canamares-and-castells-2018)), whose listeners also
# rated clips that they had not chosen. Its scale has four points, and we count the upper two as likes.
#
# A row is one answer of one listener: a `user`, a `song`, and `liked`, which is 1 or 0. The authors' script keeps
# listeners with more than 20 ratings and a like rate strictly between 0 and 90%, and songs that have both a like
# and a dislike; then it keeps the songs that still have more than 20 ratings. This filter reads the labels of
# future test rows, so it belongs to the reproduction only, and is never applied to your own data.

# %%
all_ratings = ratings = run.ratings()
summaries = {"All ratings": description.summarize_ratings(all_ratings)}
if protocol.piki_filter:
    ratings = feedback.piki_filter(all_ratings)
    summaries["After the filter"] = description.summarize_ratings(ratings)
summary = pd.DataFrame.from_dict(summaries, orient="index")
caption = "The ratings. A repeat is a listener's further rating of the same song."
page.show_table(summary, "ratings", caption)

# %% jupyter={"source_hidden": true}
if run.simulated:
    page.show_text("The simulation is smaller than Piki, so that it builds quickly.")
if "popularity_imputed" in all_ratings:
    imputed_count = int(all_ratings["popularity_imputed"].sum())
    page.show_text(t"An empty popularity was filled in for {imputed_count:,} rows.")

# %% [markdown]
# ## Who likes what
#
# Listeners differ in how readily they like anything, and songs in how readily they are liked. Both kinds
# of spread help to predict a rating with no notion of taste at all.

# %% jupyter={"source_hidden": true}
like_rates = {
    "Listeners": 100 * ratings.groupby("user")["liked"].mean(),
    "Songs": 100 * ratings.groupby("song")["liked"].mean(),
}
panels = figures.create_panels(2, height=2.8)
for axes, (name, rates) in zip(panels, like_rates.items(), strict=True):
    sns.histplot(rates.to_numpy(), bins=20, binrange=(0, 100), ax=axes)
    axes.set(xlabel="Like rate (%)", ylabel=name)
quartiles = pd.DataFrame({name: rate.describe() for name, rate in like_rates.items()})
page.show_figure(
    "like_rates",
    "Like rates in the ratings that the models will see, after the paper's Fig. 2.",
    "Two histograms over like rates from 0 to 100 percent, of listeners and of songs.",
    quartiles.loc[["25%", "50%", "75%"]].rename_axis("percentile"),
)

# %% [markdown]
# A fifth of each listener's ratings is held out for testing. The script draws *rows*, so one rating of a song can
# be tested after another by the same listener was trained on. We do that only to reproduce it. Everywhere else, a
# listener's ratings of one song stay on one side.
#
# The artists are divided by popularity, which in Piki is Spotify's index from 0 to 100. Where data has no
# such column we work one out, from training rows only: knowing a song goes with liking it, so a test row must
# not add to its own song's popularity.

# %%
by = protocol.split_by
if protocol.piki_filter and by == "random":
    by = "row"
study = Study.of(ratings, protocol.splits, by)
train, test = study.split(0)

# %% jupyter={"source_hidden": true}
deciles = np.ceil(10 * test["popularity"].rank(pct=True) - 1e-9).astype(int)
bands = test.groupby(deciles.to_numpy())[["popularity", "liked"]].mean()
bands["like rate (%)"] = 100 * bands.pop("liked")
axes = sns.lineplot(bands, x="popularity", y="like rate (%)", marker="o")
axes.set(xlabel="Popularity", ylabel="Like rate (%)", ylim=(0, None))
page.show_figure(
    "popularity",
    "The like rate of the first split's test rows, in up to ten bands of popularity.",
    "A line plot of the like rate against popularity.",
    bands.rename_axis("band"),
    spec={"popularity": ".2f"},
)
page.show_text(description.describe_popularity(ratings))
if by == "time":
    page.show_text("The split is **by time**: it tests each listener's latest fifth.")

# %% [markdown]
# ## One model, two kinds of training data
#
# Weighted regularised matrix factorisation, or [WRMF](../book/glossary.md#wrmf)
# ([Hu et al., 2008](../book/bibliography.md#hu-et-al-2008)), gives each listener a vector $p_u$ and each song a
# vector $q_s$, and scores a pair by $\hat y = p_u \cdot q_s$. The entries of a vector are its *factors*. The
# paper splits the squared error over three kinds of pair, and adds a penalty of strength $\lambda$, the
# `regularization`:
#
# $$
# \alpha \sum_{\text{likes}} (1 - \hat y)^2 + \beta \sum_{\text{dislikes}} \hat y^2
# + \gamma \sum_{\text{missing}} \hat y^2 + \lambda \left( \lVert P \rVert^2 + \lVert Q \rVert^2 \right).
# $$
#
# **Likes** sets $\alpha = \gamma = 0.5$ and $\beta = 0$. Having no dislikes, it must take unrated pairs as
# its negative examples. **Likes and Dislikes** sets $\alpha = \beta = 0.5$ and $\gamma = 0$, and leaves unrated
# pairs alone.
#
# `SampledWRMF` trains both as the authors' script does. It adds a bias for each song, and takes `steps` steps of
# Adam, a form of stochastic gradient descent ([Kingma and Ba, 2015](../book/bibliography.md#kingma-and-ba-2015)),
# each on a batch of 1,000 pairs. There $\alpha$, $\beta$ and $\gamma$ are fractions of a batch, and half of the
# likes and of the dislikes are drawn from each artist group. Here is Likes and Dislikes on the first split.

# %%
script = {
    "factors": factors,
    "regularization": regularization,
    "steps": steps,
    "well_known_from": protocol.well_known_from,
}
model = feedback.SampledWRMF(like_weight=0.5, dislike_weight=0.5, **script).fit(train)
predictions = model.predict(test)

# %% [markdown]
# ## Precision for three stakeholders
#
# A model *recommends* the test rows that score strictly above the median of all its test scores. Every test
# row has a real answer, so nothing needs to be assumed about unheard songs.
# [Precision](../book/glossary.md#precision) is the fraction of the recommended rows that were liked.
#
# Over all rows, this is the **listeners'** precision, which the code calls `consumers`, as the paper does.
# Over the rows whose popularity is at least the test set's median it is the **well-known** artists', and over
# the rest the **lesser-known** artists'. A group that gets no recommendation has no precision, which is not
# the same as a precision of zero.

# %%
recommended = test[predictions > np.median(predictions)]
is_well_known = recommended["popularity"] >= test["popularity"].median()
by_hand = [
    recommended["liked"].mean(),
    recommended["liked"][is_well_known].mean(),
    recommended["liked"][~is_well_known].mean(),
]
by_package = feedback.stakeholder_precision(test, predictions)
both_ways = pd.DataFrame({"by hand": by_hand, "stakeholder_precision": by_package})
page.show_table(100 * both_ways, "by_hand", "Precision (%) on the first split.")

# %% [markdown]
# ## The experiment
#
# `score_models` does this for every model on every split. The paper's two
# [baselines](../book/glossary.md#baseline) learn nothing: **Popularity** recommends every song by a
# well-known artist, and **Anti-popularity** all the others. Brackets hold 95%
# [intervals](../book/glossary.md#interval), which allow for other listeners, other songs and other splits. The
# last column is not in the paper: a group's [exposure](../book/glossary.md#exposure) is the fraction of its test
# rows that are recommended.

# %%
paper = feedback.paper_models(**script)
yours = precompute_predictions(study, run.recommenders())
models = {
    "Popularity": feedback.ArtistGroup(well_known=True),
    "Anti-popularity": feedback.ArtistGroup(well_known=False),
    **paper,
    **yours,
}
scores = score_models(study, models)
caption = "Precision and exposure (%), after the paper's Table 1."
page.show_table(tables.tabulate_levels(scores), "precision", caption)

# %% [markdown]
# The models meet the same test rows, so we subtract their results row by row. That is sharper than comparing
# two of the intervals above. A *gain* is in [points](../book/glossary.md#points). The paper reports
# [lifts](../book/glossary.md#lift), which we read as gains in percent of the precision that they start from.
# The rows of a table are one [family](../book/glossary.md#family): its intervals and p-values allow for asking
# several questions at once. Wilcoxon's test, shown where there are several splits, sees only how they rank;
# on five it cannot reach 0.05, however large the gain.

# %%
dislikes = tables.tabulate_gains(scores.loc[LIKES_AND_DISLIKES], scores.loc[LIKES])
page.show_table(dislikes, "dislikes", "Likes and Dislikes against Likes.")

# %% jupyter={"source_hidden": true}
pairs = [("Popularity", "Anti-popularity"), (LIKES, "Popularity")]
pairs += [(name, LIKES_AND_DISLIKES) for name in yours]
listeners = scores["consumers"]
baselines = tables.tabulate_lifts(
    {f"{a} over {b}": (listeners[a], listeners[b]) for a, b in pairs}
)
page.show_table(baselines, "baselines", "The other comparisons, for listeners.")
if notice := tables.describe_empty_groups(scores):
    page.show_text(notice)
effect = tables.describe_effects(dislikes[GAIN])
lift = dislikes.loc["Listeners", LIFT]
page.show_text(
    t"By the script's rule and settings, dislikes {effect}. "
    t"The listeners' lift in percent is {lift}, where the paper has 18.9."
)
if yours:
    your_gains = dict(zip(yours, baselines[GAIN].iloc[2:], strict=True))
    standings = words.format_comparison(your_gains, LIKES_AND_DISLIKES)
    page.show_text(t"For listeners: {standings}")

# %% [markdown]
# ## Equal exposure
#
# One median decides how many rows are recommended in all, but not how many of each group's. A model that
# recommends only the safest few songs of lesser-known artists gives them a high precision, and one that
# recommends more of their songs must reach further down its ranking. So two models' precisions for a group compare
# only at equal exposure. `PER_GROUP_HALF` recommends the better half of *each artist group's* test rows. The
# paper's claims are judged by its own rule; whatever this book concludes about artists rests on this one.


# %%
def compute_gains(study, pair, rule):
    """Return the precision of Likes and Dislikes minus that of Likes."""
    scores = score_models(study, pair, rule, STAKEHOLDERS)
    return tables.compute_gains(scores.loc[LIKES_AND_DISLIKES], scores.loc[LIKES])


rules = {"One median": PAPER_RULE, "Equal exposure": PER_GROUP_HALF}
gains = {title: compute_gains(study, paper, rule) for title, rule in rules.items()}
gains = pd.DataFrame(gains).apply(estimate_differences)
caption = "Likes and Dislikes minus Likes (points), at the script's settings."
page.show_table(gains, "equal_exposure", caption)

# %% [markdown]
# ## Which choices matter?
#
# A formula leaves much to the program that runs it. Each switch below changes one thing in the authors' script,
# for both models, and leaves the rest as it was. A switch is left out where the data gives it nothing to change.
#
# | Switch | In the script | Instead |
# |---|---|---|
# | No song bias | $\hat y = p_u \cdot q_s + b_s$ | $\hat y = p_u \cdot q_s$ |
# | Three times the steps | Stopping is the main guard against overfitting. | Training goes on. |
# | Weights per row | The weights are fractions of a batch, so they weigh *means*. | They weigh *sums*. |
# | Artists not balanced | Each group supplies half of the likes and dislikes. | Rows are drawn evenly. |
# | The formula, by least squares | Adam on samples | All pairs, no bias, and $\lambda$ set from the training rows |
# | Well-known above the mean | Test rows are divided at their median. | At the mean, as the paper says. |
# | No filter | Sparse and one-sided listeners and songs are dropped. | All ratings are used. |
# | Repeats on one side | A listener's ratings of one song may fall on both sides. | They stay together. |
# | Split by time | Test rows are drawn at random. | Each listener's latest fifth is tested. |
#
# The first five change only the training. Their lifts are by the paper's rule, so they compare with its 18.9%.

# %%
least_squares = feedback.WRMF(factors=factors, like_weight=0.5, biases=False)
recipes = {
    "As in the script": paper,
    "No song bias": feedback.paper_models(**script, song_bias=False),
    "Three times the steps": feedback.paper_models(**script | {"steps": 3 * steps}),
    "Weights per row": feedback.paper_models(**script, weigh_rows=True),
    "Artists not balanced": feedback.paper_models(**script, balance_artists=False),
    "The formula, by least squares": {
        LIKES: replace(least_squares, dislike_weight=0, missing_weight=0.5),
        LIKES_AND_DISLIKES: replace(least_squares, dislike_weight=0.5),
    },
}

# %% jupyter={"source_hidden": true}
by_recipe = pd.concat(
    {name: score_models(study, pair) for name, pair in recipes.items()},
    names=["choice"],
)
listeners = by_recipe["consumers"].unstack(sort=False)
lifts = tables.tabulate_lifts(
    {
        name: (row[LIKES_AND_DISLIKES], row[LIKES])
        for name, row in listeners.iterrows()
    }
)
lifts = listeners.apply(tables.get_values).join(lifts)
caption = (
    "Listeners' precision (%) under each training switch, and what dislikes add."
)
page.show_table(lifts, "lifts", caption)
lift_values = tables.get_values(lifts[LIFT]).dropna()
if len(lift_values):
    lowest_lift = lift_values.min()
    highest_lift = lift_values.max()
    page.show_text(
        t"The training recipe alone moves the lift between {lowest_lift:.1f}% and {highest_lift:.1f}%. "
        t"Read the first two columns too: a lift also grows when a recipe harms Likes."
    )

# %% [markdown]
# The other four change how the models are tested. The figure has all of them, at equal exposure. `fair` is the
# study that keeps repeats on one side, which we shall use again.

# %%
fair = Study.of(ratings, protocol.splits, protocol.split_by, run.group_by)
studies = {}
if protocol.piki_filter:
    studies["No filter"] = Study.of(all_ratings, protocol.splits, by)
if by == "row" and summary["repeats"].iloc[-1]:
    studies["Repeats on one side"] = fair
if by != "time":
    with suppress(InputError):  # the ratings have no times, or none that differ
        studies["Split by time"] = Study.of(ratings, by="time")

# %% jupyter={"source_hidden": true}
switches = {name: (study, pair, PER_GROUP_HALF) for name, pair in recipes.items()}
at_mean = replace(PER_GROUP_HALF, well_known="mean")
switches["Well-known above the mean"] = (study, paper, at_mean)
switches |= {name: (other, paper, PER_GROUP_HALF) for name, other in studies.items()}
by_switch = {name: compute_gains(*switch) for name, switch in switches.items()}
by_switch = pd.DataFrame(by_switch).apply(estimate_differences).T
figures.plot_intervals(by_switch, "Gain from dislikes at equal exposure (points)")
page.show_figure(
    "choices",
    "Likes and Dislikes minus Likes under each switch, with 95% intervals. Each row is one family.",
    "Three panels, one for each stakeholder, with a dot for each switch beside a line at zero.",
    by_switch,
)

# %% [markdown]
# ## The fair test
#
# A model with too many factors and too slight a penalty overfits. If Likes suffers more from that than Likes and
# Dislikes does, the gain measures a poor setting and not the dislikes. So each model now gets its own factors,
# penalty and steps. Within each split we set aside a fifth of the *training* rows, try every combination on the
# rest, and refit the one with the best precision on those *validation* rows. No test row has a say.
#
# An optimum at the edge of a grid may lie beyond it, so `tune_models` extends the grid there until the optimum is
# inside or the score is flat, to within 0.2 points. Both models converge slowly, so they take steps three times as
# long as the script's. The validation rows hold dislikes, for Likes too. This asks what dislikes add to
# *training*; a service that collects none could not tune Likes so well.

# %%
grid = {
    "factors": factors_tried,
    "regularization": regularization_tried,
    "steps": steps_tried,
}
tunable = feedback.paper_models(**script, learning_rate=tuned_learning_rate)
tuning = tune_models(fair, tunable, grid, "consumers", protocol.quick)
selections = tuning.selections.drop(columns="auc")
caption = (
    "The selected settings, their validation precision (%), and any edge reached."
)
page.show_table(
    selections.replace({"edge": {"": "none"}}),
    "selections",
    caption,
    spec={"regularization": "g"},
)
page.show_text(tables.describe_edges(selections))

# %%
tuned = {
    name: compute_gains(fair, tuning.models, rule) for name, rule in rules.items()
}
tuned = pd.DataFrame(tuned).apply(estimate_differences)
caption = "Likes and Dislikes minus Likes (points), with each model tuned."
page.show_table(tuned, "tuned", caption)

# %% jupyter={"source_hidden": true}
tuned_models = {f"{name}, tuned": split for name, split in tuning.models.items()}
final = score_models(fair, paper | tuned_models)
caption = (
    "Precision and exposure (%) with one median, at the script's settings and tuned."
)
page.show_table(tables.tabulate_levels(final), "tuned_precision", caption)
tuned_effect = tables.describe_effects(tuned["Equal exposure"])
listeners = final["consumers"]
tuning_gain, lead = estimate_differences(
    listeners["Likes, tuned"] - listeners[list(paper)]
)
page.show_text(
    t"""
    With both models tuned and at equal exposure, dislikes {tuned_effect}. With one median, a group's gain also
    reflects the change in its exposure, which the last column shows.

    Tuning alone changes the listeners' precision under Likes by {tuning_gain} points. That leaves it
    {lead.comparison_phrase} Likes and Dislikes at the script's settings ({lead}).
    """
)

# %% [markdown]
# Any other column can divide the rows as popularity does. Piki marks which offers were `personalized`, that is,
# chosen by its own recommender; the paper pools them with the random ones. Where the ratings have that column, or
# groups of your own, the tuned models are compared within each kind.

# %% jupyter={"source_hidden": true}
group_tables = {"personalized": "personalized", "groups": run.group_by}
for name, column in group_tables.items():
    if column in fair.ratings:
        caption = f"The tuned models by “{column}”, with half of each group's rows recommended."
        page.show_table(
            tables.tabulate_groups(fair, tuned_models, column), name, caption
        )
if not fair.ratings.columns.isin(group_tables.values()).any():
    page.show_text("These ratings have no such column.")
page.export_table("results", tables.to_long_format(scores))
page.export_table("choices", tables.to_long_format(by_recipe))
page.export_table("tuning", tuning.trials)
page.export_table("splits", study.assignments())
page.export_table("predictions", feedback.held_out_predictions(study, models))

# %% [markdown]
# ## The paper's claims
#
# These are judged at the script's settings and by its rule, since that is what the paper ran; read them beside the
# fair test. Counts and levels describe Piki, so only the `paper` edition can confirm them. Directions can be tested
# on any real listeners.

# %% jupyter={"source_hidden": true}
page.show_verdicts()

# %% [markdown]
# ## Things to try
#
# - Set `factors = 2` in the first cell. Which of the two models gains more from having fewer factors?
# - Set `regularization = 0.1` in the first cell. How does the stronger penalty change the gain from dislikes?
