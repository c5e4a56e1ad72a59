# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Similarity judgements

# %% tags=["parameters"]
edition = "demo"

# %%
from dataclasses import replace
from importlib.metadata import version
from itertools import combinations

import pandas as pd

import musicrepro.similarity as ms
from musicrepro.datasets.editions import get_edition
from musicrepro.datasets.own import PAIR_RATING_COUNT
from musicrepro.errors import InputError
from musicrepro.report import similarity_tables as tables
from musicrepro.report.chapter import Chapter
from musicrepro.report.figures import plot_intervals
from musicrepro.report.words import format_comparison, join_names
from musicrepro.statistics import Estimate

run = get_edition(edition)
page = Chapter("similarity_report", run, settings=globals())
SCORE = "test_tossed"

# %%
data = run.similarity()
votes = data.votes
study = run.study()
step = 2 if run.quick else 1  # as in the chapters, whose fits are cached
methods = {"Best untrained": ms.BEST_UNTRAINED}
for name in ("SVM, nested", "MLR, nested"):
    grid = {
        key: values[::step] for key, values in ms.NESTED_METHODS[name].grid.items()
    }
    methods[name] = replace(ms.NESTED_METHODS[name], grid=grid)
methods |= {"VoteMetric": ms.VOTE_METHOD} | run.learners()
results = {name: ms.evaluate(study, method) for name, method in methods.items()}
baseline = results["Best untrained"]
scores = tables.estimate_scores(results, SCORE)
gains = tables.estimate_gains(results, baseline, SCORE).drop("Best untrained")
ceiling = ms.estimate_noise_ceiling(study.test_constraints.votes)

# %%
feature_sets = dict(data.embeddings) if len(data.embeddings) > 1 else {}
if data.extra_groups:
    feature_sets["Standard set"] = data.raw[list(study.columns)]
    feature_sets["Extended set"] = data.raw


def evaluate_feature_sets(study, method):
    return {
        name: ms.evaluate(study.with_features(features), method)
        for name, features in feature_sets.items()
    }


# An untrained distance cannot memorize items, so random folds may test every constraint.
untrained_method = replace(ms.BEST_UNTRAINED, select_feature_group=False)
by_features = {}
if feature_sets:
    by_features["untrained"] = evaluate_feature_sets(
        study.transductive(), untrained_method
    )
    by_features["learned"] = evaluate_feature_sets(study, ms.VOTE_METHOD)
feature_scores = pd.DataFrame(
    {
        stage: tables.estimate_scores(rows, SCORE)
        for stage, rows in by_features.items()
    }
)

# %% [markdown]
# ## Answer

# %%
if feature_sets:
    ranking = sorted(
        feature_sets, key=lambda name: -feature_scores.untrained[name].value
    )
    pairs = [(lower, higher) for higher, lower in combinations(ranking, 2)]
    differences = pd.DataFrame(
        {
            stage: tables.estimate_contrasts(rows, pairs, SCORE)
            for stage, rows in by_features.items()
        }
    )
    leader, *others = ranking
    leader_score = feature_scores.untrained[leader].value
    against_leader = differences.head(len(others)).set_axis(others)
    before = format_comparison(against_leader.untrained, leader)
    after = format_comparison(against_leader.learned, leader)
    after = (
        "The same holds after learning."
        if after == before
        else f"After learning: {after}"
    )
    page.show_text(
        t"**Which features agree with the listeners?** Untrained, the highest score is {leader_score:.1f}%, "
        t"for “{leader}”. {before} {after}"
    )

# %%
best_name = max(gains.index, key=lambda name: gains[name].value)
best_score = scores[best_name].value
best_gain = gains[best_name]
baseline_score = scores["Best untrained"].value
if best_gain.reason:
    answer = t"This sample cannot tell ({best_gain.reason})."
elif any(gain.significant_sign > 0 for gain in gains):
    comparison = format_comparison(gains, "the untrained distance")
    answer = t"Yes. {comparison}"
else:
    answer = t"Not clearly."
page.show_text(
    t"**Does learning from the judgements help?** {answer} The best untrained distance agrees with "
    t"{baseline_score:.1f}% of the held-out comparisons, where chance is 50%. The highest learned score is "
    t"{best_score:.1f}% ({best_name}), a difference of {best_gain} points."
)
usual_choice = tables.describe_usual_choice(baseline)
sentence = t"The untrained distance that was selected most often is {usual_choice}."
if all(score.low is not None and score.low <= 50 for score in scores):
    sentence += t" On held-out data, **no distance is clearly above chance.**"
page.show_text(sentence)
if ceiling.reason:
    page.show_text(t"There is no estimate of the noise ceiling: {ceiling.reason}.")
else:
    page.show_text(
        t"Listeners disagree, so even a perfect model of the majority would score about {ceiling:.0f}%: "
        t"the noise ceiling."
    )

# %% [markdown]
# ## Sample

# %%
item_count = len(votes.voted_items())
vote_count = int(votes.counts.sum())
constraint_count = len(study.constraints)
sample = {} if votes.listeners is None else {"Listeners": len(set(votes.listeners))}
if pair_rating_count := data.counts.get(PAIR_RATING_COUNT):
    sample["Ratings of pairs"] = pair_rating_count
sample |= {
    "Items": item_count,
    "Features": len(study.columns),
    "Votes": vote_count,
    "Distinct questions": len(votes.pooled().triads),
    "Comparisons, after opposite votes cancel": constraint_count,
}
sample |= {
    f"Rows excluded: {reason}": count for reason, count in votes.excluded_rows.items()
}
if votes.catch_trials:
    sample["Rows excluded: catch trial"] = votes.catch_trials
    sample["Catch trials failed"] = int(votes.catch_trial_results["failed"].sum())
caption = (
    "The sample."
    if votes.excluded_rows or votes.catch_trials
    else "The sample. No row was excluded."
)
page.show_table(pd.Series(sample, name="Count"), "sample", caption)
if notes := " ".join(data.notes):
    page.show_text(t"{notes}")

# %% [markdown]
# ## Results

# %%
if feature_sets:
    caption = (
        "Agreement of each feature set (%), untrained and as learned by VoteMetric."
    )
    page.show_table(feature_scores, "features", caption)
    caption = "Paired differences between the feature sets (points)."
    page.show_table(differences, "feature_differences", caption)

# %%
table = pd.DataFrame({"Agreement (%)": scores})
table["Gain (points)"] = gains.reindex(table.index, fill_value=Estimate(0.0))
if not ceiling.reason:
    table.loc["Noise ceiling"] = [ceiling, ceiling.value - baseline_score]
used_features = "the standard set" if data.extra_groups else "all features"
caption = f"Agreement with held-out comparisons, and gain over the best untrained distance, on {used_features}."
page.show_table(table, "methods", f"{caption} Brackets are 95% intervals.")

# %%
plotted = {
    f"{name}, {stage}": estimate
    for stage, estimates in feature_scores.items()
    for name, estimate in estimates.items()
}
plotted = pd.Series(plotted | scores.to_dict(), name="Agreement (%)")
(axes,) = plot_intervals(plotted, "Agreement with held-out comparisons (%)", 50)
axes.set_title("")
caption = "Agreement with the listeners, with 95% intervals. Dotted: chance."
if not ceiling.reason:
    axes.axvline(ceiling.value, color="black", linewidth=0.8, linestyle="--")
    caption += " Dashed: the noise ceiling."
page.show_figure(
    "agreement", caption, "A dot with an interval for each distance.", plotted
)

# %%
failing_count = 0
if votes.listeners is not None:
    listeners = ms.compute_listener_agreement(votes)
    page.export_table("listeners", listeners.reset_index())
    failing_count = int((listeners["failed_catch_trial_count"] > 0).sum())
    agreement = listeners["agreement"].dropna()
    chance = {"odd_one_out": 100 / 3, "anchored": 50.0}[votes.kind]
    compared_count = len(agreement)
    if compared_count:
        lower_quartile, median, upper_quartile = agreement.quantile([0.25, 0.5, 0.75])
        page.show_text(
            t"**Listener agreement.** Listeners who share a question with others: {compared_count}. "
            t"The median one matches the others' majority in {median:.0f}% of these votes (quartiles "
            t"{lower_quartile:.0f}% and {upper_quartile:.0f}%), where chance is {chance:.0f}%."
        )
    else:
        page.show_text(
            "**Listener agreement** is unknown: no two listeners answered the same question."
        )

# %%
if failing_count:
    page.show_text(
        t"**Listeners who failed a catch trial:** {failing_count}. The results above include their votes."
    )
    try:
        attentive = replace(data, votes=ms.drop_failing_listeners(votes))
        attentive_study = attentive.study(
            run.protocol.folds, run.protocol.repeats, type(study.folds)
        )
        attentive_study.splits()
    except InputError:
        page.show_text("Without them, too few votes are left to repeat the analysis.")
    else:
        repeated = {name: methods[name] for name in ("Best untrained", best_name)}
        rows = {
            name: ms.evaluate(attentive_study, repeated[name]) for name in repeated
        }
        repeated_gain = tables.estimate_gains(rows, rows["Best untrained"], SCORE)[
            best_name
        ]
        untrained = evaluate_feature_sets(
            attentive_study.transductive(), untrained_method
        )
        rows |= {f"{name}, untrained": result for name, result in untrained.items()}
        estimates = tables.estimate_scores(rows, SCORE).rename("Agreement (%)")
        page.show_text(
            t"Without them, the gain of {best_name} is {repeated_gain} points."
        )
        caption = "Agreement without the listeners who failed a catch trial."
        page.show_table(estimates, "without_failing_listeners", caption)

# %%
if votes.listener_groups:
    group_sizes = (
        pd.Series(votes.listener_groups)[list(set(votes.listeners))]
        .value_counts()
        .sort_index()
    )
    groups = join_names(f"{name} ({size})" for name, size in group_sizes.items())
    test = ms.compare_listener_groups(votes) if len(group_sizes) > 1 else None
    if test is None or pd.isna(test.p_value):
        finding = t"They cannot be compared: that needs questions that are shared within and between groups."
    else:
        within = test.within_agreement
        between = test.between_agreement
        p_value = format(test.p_value)
        conclusion = "differ" if test.p_value < 0.05 else "do not clearly differ"
        finding = (
            t"The groups {conclusion}. Two listeners give the same answer {within:.1f}% of the time within a "
            t"group, and {between:.1f}% between groups (p-value {p_value}, by permutation of the listeners)."
        )
    page.show_text(t"**Listener groups:** {groups}. {finding}")

# %% [markdown]
# ## Methods

# %%
kind = {"odd_one_out": "odd-one-out", "anchored": "anchored triplet"}[votes.kind]
judgements = t"{vote_count:,} {kind} votes on {item_count:,} items"
if pair_rating_count:
    judgements += t", derived from {pair_rating_count:,} ratings of pairs,"
fold_count = study.folds.n_splits
repeats = "once" if study.folds.n_repeats == 1 else f"{study.folds.n_repeats} times"
if isinstance(study.folds, ms.DisjointItemFolds):
    overlap = t"no item was in both the training and the test set"
else:
    overlap = t"no pair of items was in both the training and the test set, though single items could be"
if study.folds.item_groups is not None:
    overlap += t", and items of one group were held out together"
units = "items" if study.folds.item_groups is None else "groups of items"
units += "" if votes.listeners is None else " and listeners"
further = t""
if own_names := list(run.learners()):
    own_methods = join_names(own_names)
    further += t" The same folds were used for {own_methods}."
if feature_sets:
    further += t" Untrained feature sets were compared on random folds, which test every comparison."
if data.extra_groups:
    further += t" The standard set of audio descriptors has chroma, timbre, loudness and rhythm; the extended "
    further += t"set adds such others as the attack, the envelope and the spectrum over time."
if not ceiling.reason:
    further += t" The noise ceiling comes from a Dirichlet-multinomial model of the questions that several "
    further += t"listeners answered."
package_version = version("musicrepro")
page.show_text(
    t"> We analyzed {judgements} with musicrepro {package_version}. "
    t"Votes were converted to comparisons of the form “A is closer to B than to C”, and opposite votes "
    t"cancelled, leaving {constraint_count:,}. Agreement is the percentage of held-out comparisons that a distance "
    t"satisfies, with ties counted as half. We used {fold_count}-fold cross-validation, run {repeats}, in which "
    t"{overlap}. The untrained baseline was Euclidean distance on the scaled features, unless another "
    t"Euclidean or cosine distance, on all features or one group of them, led it by a standard error on the "
    t"training set. It was compared with a diagonal SVM and metric learning to rank "
    t"(MLR), as in Wolff and Weyde (2014) but tuned on inner folds, and with VoteMetric, a probabilistic model of "
    t"the votes.{further} The 95% intervals are cluster-robust over {units}, and at least as wide as the corrected "
    t"variance over folds implies. Those of differences are paired, and Bonferroni-corrected within a column."
)

# %% [markdown]
# The appendix has the details, starting with [the votes](../notebooks/dataset_analysis.py), where a comparison is
# called a *constraint*. [This build](../book/this-build.md) lists versions and checksums.
