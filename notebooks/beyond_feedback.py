# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # What the measure measures
#
# A recommender can be right about a rating in two ways: by knowing which songs a person will like, or by
# knowing who likes almost anything. Only the first helps to choose that person's next song. This chapter asks
# which of the two the [precision](../book/glossary.md#precision) of [the last chapter](stakeholders.py)
# rewards, and on what kind of data a dislike is worth something. Then it builds the best recommender that we
# could, and asks what that costs lesser-known artists.
#
# None of this is in the paper of [Stoikov and Wen (2021)](../book/bibliography.md#stoikov-and-wen-2021), so
# nothing here is a verdict on its claims.

# %% tags=["parameters"]
edition = "demo"
# The authors' script.
factors = 20
regularization = 1e-4
steps = 3000
# Where the tuning of their two models starts.
factors_tried = (1, 3, 10)
regularization_tried = (0, 0.075, 0.15, 0.3)
steps_tried = (300, 1000, 3000, 9000)
tuned_learning_rate = 0.003
# What may be added to the scores of lesser-known artists.
bonuses = (0, 0.03, 0.06, 0.1, 0.2, 0.4)

# %%
from dataclasses import replace
from itertools import product

import pandas as pd
import seaborn as sns

from musicrepro import feedback
from musicrepro.datasets.editions import get_edition
from musicrepro.feedback import (
    GLOBAL_HALF,
    PER_USER_HALF,
    WRMF,
    description,
    thinning,
)
from musicrepro.feedback.evaluation import (
    precompute_predictions,
    run_models,
    score_models,
)
from musicrepro.feedback.methods import LIKES, LIKES_AND_DISLIKES
from musicrepro.feedback.metrics import GAIN, STAKEHOLDERS
from musicrepro.feedback.model_selection import select_best_candidate
from musicrepro.feedback.tuning import tune_models
from musicrepro.report import feedback_tables as tables
from musicrepro.report import figures, words
from musicrepro.report.chapter import Chapter
from musicrepro.statistics import estimate_differences, estimate_means

run = get_edition(edition)
protocol = run.protocol
page = Chapter("beyond_feedback", run, settings=globals())

# %% [markdown]
# ## A score that knows nothing about songs
#
# We keep the ratings of the last chapter, and split them so that a listener's ratings of one song stay on one
# side. Our first recommender gives every song the same score for a given person: the fraction of their training
# rows that they liked.

# %%
ratings = run.ratings()
if protocol.piki_filter:
    ratings = feedback.piki_filter(ratings)
study = feedback.Study.of(ratings, protocol.splits, protocol.split_by, run.group_by)
train, test = study.split(0)
predictions = test["user"].map(train.groupby("user")["liked"].mean())

# %% [markdown]
# It cannot tell one song from another. But the paper cuts all test scores at **one median**, so a model may fill
# its half with the rows of generous listeners and offer the others nothing. A service cannot do that: everyone
# who opens it needs a song. So we also cut each listener's scores at their own median, **a median per listener**.
#
# Simple scores [tie](../book/glossary.md#tie) often, and "strictly above the median" would let them recommend
# fewer rows than other models, or none. In this chapter every model recommends exactly half: rows that tie at
# the cut share the remaining places equally, which is what breaking ties at random gives on average.

# %%
rules = {"One median": GLOBAL_HALF, "A median per listener": PER_USER_HALF}
precision = {"Random recommendations": test["liked"].mean()}
for title, rule in rules.items():
    precision[title] = feedback.measure(test, predictions, rule)["consumers"]
precision = 100 * pd.Series(precision, name="listeners' precision")
page.show_table(
    precision, "by_hand", "Precision (%) of that score on the first split."
)

# %% [markdown]
# ## Simple scores beside the models
#
# That score is the **Listener's like rate**. **Song's like rate** gives everybody the same ranking, as does
# **Popularity**, which here ranks songs by their popularity. **Both biases** adds a term for the listener to a term
# for the song.
#
# **WRMF** minimises [the paper's formula](../book/glossary.md#wrmf) with those two biases added, equal weights on
# likes and dislikes, and none on missing pairs. With the songs' vectors fixed, each listener's is a small ridge
# regression, and the other way round, so it alternates between the two
# ([Hu et al., 2008](../book/bibliography.md#hu-et-al-2008)). Its defaults were chosen on simulated ratings.
#
# The paper's two models appear twice: at the script's settings, and **tuned** on validation rows as in the last
# chapter's fair test. Here they are tuned for per-listener [AUC](../book/glossary.md#auc), the chance that a song
# which a listener liked outscores one which they disliked. It needs no cut, and is our third measure.

# %%
script = {
    "factors": factors,
    "regularization": regularization,
    "steps": steps,
    "well_known_from": protocol.well_known_from,
}
grid = {
    "factors": factors_tried,
    "regularization": regularization_tried,
    "steps": steps_tried,
}
paper = feedback.paper_models(**script)
tunable = feedback.paper_models(**script, learning_rate=tuned_learning_rate)
tuning = tune_models(study, tunable, grid, "auc", protocol.quick)
tuned = {f"{name}, tuned": by_split for name, by_split in tuning.models.items()}
TUNED_BOTH = f"{LIKES_AND_DISLIKES}, tuned"
page.show_text(tables.describe_edges(tuning.selections))

# %%
yours = precompute_predictions(study, run.recommenders())
models = {
    "Random": feedback.RandomScores(),
    "Popularity": feedback.Popularity(),
    "Listener's like rate": feedback.UserLikeRate(),
    "Song's like rate": feedback.SongLikeRate(),
    "Both biases": WRMF(factors=0),
    **paper,
    **tuned,
    "WRMF": WRMF(factors=factors),
    **yours,
}
scores = {title: score_models(study, models, rule) for title, rule in rules.items()}

# %% jupyter={"source_hidden": true}
measures = pd.DataFrame(
    {title: table["consumers"] for title, table in scores.items()}
)
measures["Per-listener AUC"] = scores["One median"]["auc"]
chance = scores["One median"].loc["Random", "like_rate"].value
medians = measures.apply(estimate_means)
figures.plot_intervals(
    medians, "Listeners' precision, and AUC (%)", [chance, chance, 50]
)
page.show_figure(
    "medians",
    "The same scores under three measures, with 95% intervals. Dotted: chance.",
    "Three panels with a dot for each model. The listener's like rate is at chance in two.",
    medians,
)

# %% [markdown]
# With a median per listener, the baseline is a score that ranks the songs alike for everybody. A model that
# does no better has learnt nothing useful about anyone's own taste.

# %%
per_listener = scores["A median per listener"]["consumers"]
personal = [*paper, *tuned, "WRMF", *yours]
leads = estimate_differences(
    per_listener[personal] - per_listener["Song's like rate"]
)
caption = "Listeners' precision less that of the song's like rate, with a median per listener."
page.show_table(leads.rename(GAIN), "leads", caption)

# %% jupyter={"source_hidden": true}
phrases = {
    LIKES_AND_DISLIKES: "the paper's model",
    TUNED_BOTH: "the paper's tuned model",
}
main_leads = leads[[*phrases, "WRMF", *yours]].rename(phrases)
standings = words.format_comparison(main_leads, "the song's like rate")
generosity = medians.loc["Listener's like rate", "One median"].value
page.show_text(
    t"""
    Random recommendations average the like rate, {chance:.1f}%. With one median, the listener's like rate reaches
    {generosity:.1f}%, knowing nothing about songs.
    With a median per listener it gains nothing, as it must. {standings}
    """
)
page.show_text(description.describe_popularity(ratings))
if notice := tables.describe_empty_groups(scores["One median"]):
    page.show_text(notice)

# %% [markdown]
# The last chapter's fair test can be repeated under this harder rule. For equal
# [exposure](../book/glossary.md#exposure), each listener now gets the better half of each artist group's songs.


# %%
def compute_gains(study, pair, rule):
    """Return the precision of Likes and Dislikes minus that of Likes."""
    scores = score_models(study, pair, rule, STAKEHOLDERS)
    return tables.compute_gains(scores.loc[LIKES_AND_DISLIKES], scores.loc[LIKES])


equal_exposure = replace(PER_USER_HALF, per_group=True)
gains = compute_gains(study, tuning.models, equal_exposure)
caption = "Likes and Dislikes minus Likes, both tuned, within each listener and artist group."
page.show_table(estimate_differences(gains).rename(GAIN), "per_listener", caption)

# %% [markdown]
# ## Between listeners, and within them
#
# That two models score alike does not show that they do the same thing. To see what one model's gain is made
# of, take the recommendations that it makes with one median. Let each listener keep *as many* as they got, but
# draw them at random from that listener's own test rows. What is left of the gain over the like rate lies
# **between** listeners: it comes from whom the model serves. The rest lies **within** them: it comes from which
# songs it picks. The two add up to the whole.

# %%
names = ["Listener's like rate", "Song's like rate", *personal]
results = run_models(study, {name: models[name] for name in names}, GLOBAL_HALF)
parts = pd.DataFrame({name: results[name].decompose_precision() for name in names}).T
decomposition = pd.DataFrame(
    {
        "Whole gain": estimate_differences(parts["between"] + parts["within"]),
        "Between listeners": estimate_differences(parts["between"]),
        "Within listeners": estimate_differences(parts["within"]),
    }
)
caption = "Listeners' precision above the like rate with one median, in points, and its two parts."
page.show_table(decomposition, "decomposition", caption)

# %% jupyter={"source_hidden": true}
whole, between, within = tables.get_values(decomposition.loc[LIKES_AND_DISLIKES])
if min(between, within) > 0:
    page.show_text(
        t"Of the {whole:.1f} points that the paper's Likes and Dislikes gains, "
        t"{between:.1f} lie between listeners and {within:.1f} within them."
    )

# %% [markdown]
# ## Recommending less than half
#
# Half of everything is a long playlist. A model that ranks well gets more precise as it recommends less, and
# all models would meet at the like rate if they recommended everything.

# %% jupyter={"source_hidden": true}
names = ["Listener's like rate", "Song's like rate", LIKES_AND_DISLIKES, TUNED_BOTH]
subset = {name: models[name] for name in names} | yours
shares = (0.1, 0.5) if protocol.quick else (0.05, 0.2, 0.5, 0.8)
curves = {}
for title, rule in {
    "One cut": GLOBAL_HALF,
    "A cut per listener": PER_USER_HALF,
}.items():
    by_share = {
        share: score_models(study, subset, replace(rule, share=share), ["consumers"])
        for share in shares
    }
    by_share = pd.concat(by_share, names=["share"])
    curves[title] = estimate_means(by_share["consumers"]).swaplevel()
figures.plot_bands(
    curves, "Fraction of test rows recommended", "Listeners' precision (%)"
)
page.show_figure(
    "shares",
    "Precision against the fraction recommended, with 95% bands.",
    "Two panels of curves. With a cut per listener, the listener's like rate is flat.",
    pd.DataFrame(curves).sort_index(),
)

# %% [markdown]
# ## When do dislikes help?
#
# A model without dislikes can often guess them. In [CM100k](../book/data.md#cm100k) every listener rated about 100
# songs, drawn at random, so a listener with few likes must have given many dislikes. Piki differs in two ways: its
# listeners rate as much as they please, and its own recommender chose two thirds of its offers. `thin_study`
# imitates both, by keeping about 30% of the randomly offered rows.
#
# - **Uneven counts.** Each listener and each song gets a random effect on the odds that its rows are kept, blind
#   to the answers. `spread` is the standard deviation of those effects.
# - **Personalized offers.** A fraction of the rows comes from the better half of the listener's songs, as ranked
#   by a model that was fitted without that row.
#
# Both models are tuned anew on one split of each sample, and compared at equal exposure. The last panel
# repeats the listeners' comparison with a cut for each listener, which leaves out the gain from finding the
# generous ones; the models are not tuned again for it.

# %%
spreads = {"Even": 0, "Uneven": 1, "Very uneven": 3}
percentages = {0: 0, 33: 1 / 3, 67: 2 / 3}
stride = 2 if protocol.splits == 1 else 1  # a small protocol runs only the corners
cells = list(product(list(spreads)[::stride], list(percentages)[::stride]))
if thinning.find_random_offers(ratings).sum() < thinning.MIN_OFFER_COUNT:
    cells = []
source = feedback.Study.of(ratings, 1, protocol.split_by)
samples = {
    (counts, percent): thinning.thin_study(
        source, spreads[counts], percentages[percent]
    )
    for counts, percent in cells
}

# %%
short_grid = grid | {"steps": steps_tried[:3]}  # fewer rows need fewer steps
thinned = {}
selections = {}
for cell, sample in samples.items():
    search = tune_models(sample, tunable, short_grid, "consumers", protocol.quick)
    gains = compute_gains(sample, search.models, feedback.PER_GROUP_HALF)
    within = compute_gains(sample, search.models, equal_exposure)["Listeners"]
    thinned[cell] = {**gains, "Within listeners": within}
    selections[cell] = search.selections

# %% jupyter={"source_hidden": true}
summaries = {"All ratings": description.summarize_collection(ratings)}
for (counts, percent), sample in samples.items():
    rows = sample.ratings[sample.trained[0] | sample.held_out[0]]
    summaries[f"{counts}, {percent}%"] = description.summarize_collection(rows)
caption = (
    "The samples. A Gini coefficient is 0 if all have equally many ratings, and 1 if one has them all. "
    "The last column is the correlation between a listener's number of likes and their like rate."
)
page.show_table(pd.DataFrame(summaries).T, "samples", caption, spec=".2f")

# %% jupyter={"source_hidden": true}
PIKI = ("Very uneven", 67)
if not samples:
    page.show_text("These ratings have too few random offers to thin.")
else:
    AXES = ["counts", "personalized (%)"]
    by_cell = pd.DataFrame(thinned).T.rename_axis(AXES)
    estimates = by_cell.apply(estimate_differences, axis=1)
    panels = figures.plot_bands(
        dict(estimates.items()),
        "Personalized (%)",
        "Gain from dislikes (points)",
    )
    for axes, estimate in zip(panels, estimates.loc[PIKI], strict=True):
        point = (PIKI[1], estimate.value)
        axes.axhline(0, color="black", linewidth=0.8, linestyle=":")
        axes.plot(
            *point, "o", color="black", fillstyle="none", markersize=11, clip_on=False
        )
        axes.annotate("Piki", point, (-20, 9), textcoords="offset points")
        axes.set_xticks(list(percentages))
    page.show_figure(
        "thinning",
        "Likes and Dislikes minus Likes in each sample, both tuned and at equal exposure, with 95% bands. "
        "The panels of one sample are a family. The ring marks the sample nearest to Piki's published description.",
        "Four panels, each with a curve for each spread beside a line at zero.",
        estimates,
    )

    changes = {}
    for title, axis, first, last in [
        ("Very uneven minus even", AXES[0], "Even", "Very uneven"),
        ("Two thirds personalized minus none", AXES[1], 0, 67),
    ]:
        differences = by_cell.xs(last, level=axis) - by_cell.xs(first, level=axis)
        changes[title] = differences.apply(sum) / len(differences)
    caption = "How each axis changes the gain from dislikes (points), averaged over the other axis."
    effects = pd.DataFrame(changes).apply(estimate_differences).T
    page.show_table(effects, "thinning_effects", caption)
    prediction = estimates.loc[PIKI, "Listeners"]
    page.show_text(
        t"In the marked sample, the listeners' gain is {prediction} points."
    )
    selections = pd.concat(selections, names=AXES)
    page.show_text(tables.describe_edges(selections))
    page.export_table("thinning_selections", selections.reset_index())

# %% [markdown]
# **Where Piki lies.** Its paper reports that 66% of the offers were personalized, and about 180 ratings a listener
# against 7.5 a song. It does not say how uneven those counts are, or how good its recommender was. We *assume* the
# most uneven of our samples, and a recommender as good as ours. A real long tail is longer still, since no sample
# keeps more than 60% of a listener's rows; and Piki has six times as many ratings a listener as a sample of CM100k.
#
# **The prediction.** The marked sample of the `replication` edition is our prediction for the `paper` edition.
# With both models tuned and at equal exposure, dislikes should clearly help all three stakeholders on Piki, by a
# few points; a longer tail than we assume would make it more. Little of that should remain within listeners. The
# last chapter's fair test, and its repetition above with a cut for each listener, test both parts.
#
# ## The best recommender that we could build
#
# A few dozen yes-or-no answers cannot pin down a person's vector. Least squares still commits to one value,
# and needs a penalty to keep it modest. `BayesianFactors` averages over all the values that fit instead:
#
# $$ \Pr(u \text{ likes } s) = \Phi(p_u \cdot q_s + b_u + b_s), $$
#
# where $\Phi$ is the normal distribution function. Three things set it apart from WRMF.
#
# - **The likelihood suits yes and no.** A score far beyond the threshold is no error.
# - **The prior is learnt.** Listeners come from a mixture of Gaussians, and so do songs; their parts can play the
#   role of audiences and genres. Popularity shifts a song's prior, so a song with few ratings starts from songs
#   that are about as well known.
# - **Predictions are averaged** over the sweeps of a Gibbs sampler. It draws in turn the hidden utility behind
#   each answer, each listener's vector and each song's, and refits the prior as it goes.
#
# It has to win its place. In each split, the candidate with the best AUC on the validation rows is the one that
# meets the test rows, under the name **Selected**. The recommender `feedback.Selected` does the same in one `fit`.
# We developed the sampler, and chose the grids, on simulated ratings and on validation rows of CM100k. Those rows
# recur in other splits' test sets, so a little optimism may remain in that edition.

# %%
sampler_settings = {"warm_up": 20, "blocks": 4} if protocol.quick else {}
candidates = {
    "Both biases": models["Both biases"],
    "WRMF": models["WRMF"],
    "BayesianFactors": feedback.BayesianFactors(**sampler_settings),
}
results = run_models(study.validation, candidates)
selection = pd.DataFrame(
    {name: results[name].measure_splits()["auc"] for name in results}
)
selection["chosen"] = selection.apply(select_best_candidate, axis=1)
selected = {"Selected": [candidates[name] for name in selection["chosen"]]}
caption = (
    "Per-listener AUC (%) on each split's validation rows, and the candidate chosen."
)
page.show_table(selection.rename_axis("split"), "selection", caption)

# %%
rivals = {name: models[name] for name in ["Both biases", *personal]}
best = score_models(study, rivals | selected, PER_USER_HALF)
caption = "Precision and exposure (%) on the test rows, with a median per listener."
page.show_table(tables.tabulate_levels(best), "best", caption)

# %% [markdown]
# ## Precision is not exposure
#
# An artist wants to be heard as well as liked. Half of all rows are recommended, so a model that favours neither
# group gives lesser-known artists an exposure of 50%. Exposure can be bought: `ArtistBonus` adds a constant to the
# score of every lesser-known artist's song before the cut, and each bonus gives one point on a curve. Of two
# models, the one with the higher curve serves listeners better at the same exposure.

# %%
traded = tuned | selected | yours
AXIS_LABELS = {
    "lesser_known_exposure": "Lesser-known artists' exposure (%)",
    "consumers": "Listeners' precision (%)",
}
by_bonus = {
    bonus: score_models(
        study, traded, feedback.ArtistBonus(bonus=bonus), [*AXIS_LABELS]
    )
    for bonus in bonuses
}
curve = pd.concat(by_bonus, names=["bonus"]).apply(tables.get_values)

# %% jupyter={"source_hidden": true}
x, y = AXIS_LABELS.values()
curve = curve.rename(columns=AXIS_LABELS).swaplevel().sort_index()
style = {"hue": "model", "palette": figures.get_colors(traded), "marker": "o"}
axes = sns.lineplot(curve.reset_index(), x=x, y=y, estimator=None, **style)
sns.move_legend(axes, "lower center", bbox_to_anchor=(0.5, 1), ncols=3, title=None)
for name in paper:
    point = tuple(tables.get_values(best.loc[name, [*AXIS_LABELS]]))
    axes.plot(*point, "s", color="black", markerfacecolor="none", markersize=8)
    axes.annotate(name, point, (0, -16), textcoords="offset points", ha="center")
axes.margins(x=0.1, y=0.15)
page.show_figure(
    "exposure",
    "Precision against lesser-known artists' exposure, as the bonus grows from left to right. "
    "Squares: the paper's models at the script's settings, with no bonus.",
    "Curves of precision against exposure, and squares for the paper's two models.",
    curve,
)

# %% [markdown]
# At equal exposure the comparison needs no bonus, and has an interval.

# %%
equal = score_models(study, rivals | selected, equal_exposure, ["consumers"])[
    "consumers"
]
best_leads = estimate_differences(equal["Selected"] - equal[list(rivals)])
caption = "Listeners' precision under Selected less that under each other model, at equal exposure."
page.show_table(best_leads.rename(GAIN), "best_leads", caption)

# %% jupyter={"source_hidden": true}
page.export_table("results", tables.to_long_format(pd.concat(scores, names=["rule"])))
page.export_table("best", tables.to_long_format(best))
page.export_table("selection", selection.rename_axis("split").reset_index())
exported = {"WRMF": models["WRMF"]} | selected | yours
page.export_table("predictions", feedback.held_out_predictions(study, exported))
page.show_verdicts()

# %% [markdown]
# ## What to take away
#
# Four habits follow for any study of this kind. Put the listener's like rate beside the models, since whatever it
# scores is not knowledge of songs. Rank within each listener. Tune the baseline as carefully as your own model. And
# compare a group's precision only at equal exposure.
#
# [The manual](../book/manual/own-ratings.py) shows how a recommender of your own joins these splits and tests.
#
# ## Things to try
#
# - Set `factors = 2` in the first cell. How much of the gain of Likes and Dislikes then lies between listeners?
# - Set `bonuses = (-0.4, -0.1, 0, 0.1, 0.4)` in the first cell. At what exposure do listeners do best?
