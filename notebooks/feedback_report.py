# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Ratings

# %% tags=["parameters"]
edition = "demo"
k = 10  # the length of a list

# %%
from importlib.metadata import version

import pandas as pd

from musicrepro import feedback
from musicrepro.datasets.editions import get_edition
from musicrepro.feedback.evaluation import run_models, score_models
from musicrepro.feedback.list_evaluation import LikeCount, score_lists
from musicrepro.feedback.metrics import GAIN
from musicrepro.feedback.model_selection import select_best_candidate
from musicrepro.report.chapter import Chapter
from musicrepro.report.feedback_tables import get_values, tabulate_groups
from musicrepro.report.figures import plot_intervals
from musicrepro.report.words import join_names
from musicrepro.statistics import Estimate, estimate_differences, estimate_means

run = get_edition(edition)
protocol = run.protocol
page = Chapter("feedback_report", run, settings=globals())

# %%
ratings = run.ratings()
study = feedback.Study.of(ratings, protocol.splits, protocol.split_by, run.group_by)
# The selection of the chapter beyond_feedback, whose fits are cached.
sampler_settings = {"warm_up": 20, "blocks": 4} if protocol.quick else {}
candidates = {
    "Both biases": feedback.WRMF(factors=0),
    "WRMF": feedback.WRMF(factors=20),
    "BayesianFactors": feedback.BayesianFactors(**sampler_settings),
}
results = run_models(study.validation, candidates)
validation = pd.DataFrame(
    {name: results[name].measure_splits()["auc"] for name in results}
)
choices = validation.apply(select_best_candidate, axis=1)

# %%
baselines = {
    "Popularity": feedback.Popularity(),
    "Most liked": LikeCount(),
    "Item bias": candidates["Both biases"],
}
models = {
    "Selected, by AUC": [candidates[name] for name in choices],
    "Selected, by nDCG": feedback.Selected(metric="ndcg", k=k),
    **run.recommenders(),
}
list_scores, fitted = score_lists(study, baselines | models, k)
rated_scores = score_models(
    study, fitted, feedback.PER_USER_HALF, ["auc", "consumers"]
)

# %%
AUC = "Per-user AUC (%)"
NDCG = f"nDCG@{k} (%)"
scores = pd.DataFrame({AUC: rated_scores["auc"], NDCG: list_scores["ndcg"]})
estimates = scores.apply(estimate_means)
values = scores.apply(get_values)
best_baselines = values.loc[list(baselines)].apply(select_best_candidate)
gains = {
    metric: estimate_differences(scores[metric].drop(name) - scores.loc[name, metric])
    for metric, name in best_baselines.items()
}

# %% [markdown]
# ## Answer

# %%
questions = {
    AUC: t"**Does personalization help to rank the items that a user rates?**",
    NDCG: t"**Does it help to choose a top-{k} list from the whole catalog?**",
}
for metric, question in questions.items():
    baseline_name = best_baselines[metric]
    best_name = select_best_candidate(values.loc[list(models), metric])
    best_gain = gains[metric][best_name]
    if pd.isna(best_gain.value):
        page.show_text(t"{question} The held-out ratings are too few to measure it.")
        continue
    if best_gain.reason:
        answer = t"This sample is too small to tell."
    elif best_gain.significant_sign > 0:
        answer = t"Yes."
    else:
        answer = t"No." if best_gain.significant_sign else t"Not clearly."
    metric_name = metric.removesuffix(" (%)").replace("Per-user ", "")
    best_score = values.loc[best_name, metric]
    baseline_score = values.loc[baseline_name, metric]
    page.show_text(
        t"{question} {answer} The best model, “{best_name}”, has an {metric_name} of {best_score:.1f}%. "
        t"The best ranking that is the same for all users, “{baseline_name}”, has {baseline_score:.1f}%. "
        t"The difference is {best_gain} points."
    )

# %% [markdown]
# ## Sample

# %%
user_count = ratings["user"].nunique()
item_count = ratings["song"].nunique()
rating_count = len(ratings)
like_count = int(ratings["liked"].sum())
sample = {
    "Users": user_count,
    "Items": item_count,
    "Ratings": rating_count,
    "Likes": like_count,
    "Median ratings by a user": int(ratings["user"].value_counts().median()),
    "Median ratings of an item": int(ratings["song"].value_counts().median()),
    "Users with held-out ratings": study.test_rows(0)["user"].nunique(),
}
page.show_table(
    pd.Series(sample, name="Count"),
    "rating_sample",
    "The sample. No row was excluded.",
)

# %% [markdown]
# ## Results


# %%
def tabulate_task(metric, other_scores):
    table = estimates[[metric]].copy()
    table[GAIN] = gains[metric].reindex(table.index, fill_value=Estimate(0.0))
    return table.join(other_scores.apply(get_values))


precision = rated_scores[["consumers"]].set_axis(["Precision (%)"], axis=1)
caption = (
    f"Ranking each user's held-out items. The gain in AUC is over “{best_baselines[AUC]}”. Precision is the "
    "percentage of likes in the better half. Brackets are 95% intervals."
)
page.show_table(tabulate_task(AUC, precision), "rated_items", caption)

labels = {"precision": f"Precision@{k} (%)", "recall": f"Recall@{k} (%)"}
caption = f"Top-{k} lists from the whole catalog. The gain in nDCG is over “{best_baselines[NDCG]}”."
page.show_table(
    tabulate_task(NDCG, list_scores[list(labels)].rename(columns=labels)),
    "lists",
    caption,
)

# %%
plot_intervals(
    estimates,
    "Ranking the rated items (left), and lists from the catalog (right)",
    [50, 0],
)
page.show_figure(
    "tasks",
    "The same models on both tasks, with 95% intervals. An AUC of 50% is chance.",
    "Two panels, with a dot and an interval for each model.",
    estimates,
)

# %%
if run.group_by:
    names = [best_baselines[AUC], "Selected, by AUC", *run.recommenders()]
    compared = {name: fitted[name] for name in names}
    groups = tabulate_groups(study, compared, run.group_by)
    groups[GAIN] = groups[GAIN].mask(
        groups.index.get_level_values(1) == names[0], 0.0
    )
    per_user = tabulate_groups(study, compared, run.group_by, feedback.PER_USER_HALF)
    groups["Exposure (%)"] = per_user["Exposure (%)"]
    caption = (
        f"By “{run.group_by}”. Exposure is how much of a group is recommended if each user gets the better half "
        "of their held-out items. Precision is measured at equal exposure, in the better half of the group's "
        f"held-out ratings from all users, and its gain is over “{names[0]}”."
    )
    page.show_table(groups, "groups", caption)

# %% [markdown]
# ## Methods

# %%
description = run.ratings_source.description or "ratings"
if protocol.split_by == "time":
    split = t"The latest fifth of each user's items was held out"
elif study.splits == 1:
    split = t"A random fifth of each user's items was held out"
else:
    split = t"A random fifth of each user's items was held out, in each of {study.splits} splits"
if "popularity" in ratings:
    popularity = t"the popularity given in the data"
elif "known" in ratings:
    popularity = t"the fraction of raters who knew an item"
else:
    popularity = t"the number of ratings"
further = t""
if own_names := list(run.recommenders()):
    own_methods = join_names(own_names)
    further = t" The same splits were used for {own_methods}."
chosen = join_names(dict.fromkeys(choices))
package_version = version("musicrepro")
page.show_text(
    t"> We analyzed {rating_count:,} {description}, from {user_count:,} users on {item_count:,} items, with "
    t"musicrepro {package_version}. {split}. Per-user AUC is the probability that an item which a user liked "
    t"outscores one which they disliked. For nDCG@{k}, each user's list was drawn from the items that they "
    t"had not rated in training, and their held-out likes counted as relevant. Three baselines rank the items "
    t"alike for all users: by {popularity} (Popularity), by the number of likes (Most liked), and by a "
    t"regularized item term (Item bias). One model was selected for each task, on a fifth of the training "
    t"ratings: by AUC among "
    t"a bias model, weighted matrix factorization (WRMF) and a Bayesian probit factor model (selected: {chosen}); "
    t"and by nDCG among the bias model, popularity and WRMF with and without a weight on unrated items.{further} "
    t"Gains are paired differences from the baseline with the best test score, with Bonferroni's correction. "
    t"The 95% intervals are cluster-robust over users and items for AUC and precision, and over users for nDCG."
)

# %% [markdown]
# The appendix asks [what a dislike is worth](../notebooks/stakeholders.py) in these ratings, in the words of a
# paper on music: there an item is a song, and a user is a listener. [This build](../book/this-build.md) lists
# versions and checksums.
