# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Which features carry similarity?
#
# A distance can only use what the features hold.
# [Wolff and Weyde (2014)](../book/bibliography.md#wolff-and-weyde-2014) compare kinds of features, alone and
# combined, and find that the combination is best and [chroma](../book/glossary.md#chroma) worst (sections 4.2, 4.3
# and 5.2). Since the combination is also the longest vector, they then cut all sets to equal length with
# [PCA](../book/glossary.md#pca). We follow both steps, always with the [SVM](../book/glossary.md#svm), and with a
# weight of 1 on every [constraint](../book/glossary.md#constraint).

# %% tags=["parameters"]
edition = "demo"
C = 3.0  # the SVM's penalty for violated constraints
few = 12  # the smaller number of principal components
many = 52  # the larger one

# %%
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.fft import dct

import musicrepro.similarity as ms
from musicrepro.chapters.features_and_pca import GAP, TOSSED
from musicrepro.datasets.editions import get_edition
from musicrepro.report import feature_figures, figures, words
from musicrepro.report import similarity_tables as tables
from musicrepro.report.chapter import Chapter
from musicrepro.statistics import estimate_differences, tabulate_tests

run = get_edition(edition)
page = Chapter("features_and_pca", run, settings=globals())

# %% [markdown]
# ## From sound to features
#
# A clip is first cut into *segments*, stretches of steady sound that begin where a note or a drum stroke does.
# Here is a made-up tune that plays four notes twice, first dull and then bright. We know where its notes begin,
# so each is one segment.

# %%
sample_rate = 16_000


def synthesize_note(pitch, seconds, rolloff):
    times = np.arange(0, seconds, 1 / sample_rate)
    harmonics = np.arange(1, 13)
    phases = 2 * np.pi * 440 * 2 ** ((pitch - 69) / 12) * np.outer(times, harmonics)
    return np.sin(phases) @ (1 / harmonics**rolloff) * np.exp(-5 * times)


melody = [(60, 0.8), (64, 0.4), (67, 0.4), (69, 0.4)]  # MIDI pitch and seconds
segments = [synthesize_note(*note, rolloff) for rolloff in (3, 1) for note in melody]

# %% [markdown]
# Each segment gets two descriptions of its power spectrum. *Chroma* is the power in each of the twelve pitch
# classes, whatever the octave.


# %%
def compute_spectrum(segment):
    frequencies = np.fft.rfftfreq(len(segment), 1 / sample_rate).clip(1)
    return frequencies, np.abs(np.fft.rfft(segment * np.hanning(len(segment)))) ** 2


def compute_chroma(segment):
    frequencies, power = compute_spectrum(segment)
    pitch_classes = np.round(69 + 12 * np.log2(frequencies / 440)).astype(int) % 12
    class_power = np.bincount(pitch_classes, power)
    return class_power / class_power.max()


chroma = np.array([compute_chroma(segment) for segment in segments])

# %% [markdown]
# [*Timbre*](../book/glossary.md#timbre) is twelve coefficients of the spectrum's broad shape, which is what tells
# two instruments apart on one pitch. A cosine transform of the levels in mel bands gives such coefficients.


# %%
def compute_timbre(segment):
    frequencies, power = compute_spectrum(segment)
    band_power, _ = np.histogram(np.log(700 + frequencies), 16, weights=power)
    levels = 10 * np.log10(1 + 1e6 * band_power / band_power.max())
    return dct(levels, norm="ortho")[:12]


timbre = np.array([compute_timbre(segment) for segment in segments])

# %% [markdown]
# Clips differ in their number of segments, and a distance needs vectors of one length. The paper takes either
# the mean over the segments, or four k-means centroids in which long segments count more.

# %% jupyter={"source_hidden": true}
feature_figures.plot_feature_extraction(segments, sample_rate, chroma, timbre)
page.show_figure(
    "path",
    "From sound to features. Chroma follows the notes and repeats; timbre changes with the tone.",
    "A waveform of eight notes, above heat maps of each note's chroma and timbre, "
    "of their means, and of four centroids of each.",
    None,
    data="a synthesised tune",
)

# %% [markdown]
# The paper adds genres, and the [Slaney features](../book/glossary.md#slaney): statistics of a whole
# clip, after [Slaney and others (2008)](../book/bibliography.md#slaney-et-al-2008). It scales all to $[0, 1]$.
#
# | The paper's set | Values | What it describes | Scaling |
# |---|---|---|---|
# | `chroma` | 12 | Mean strength of each pitch class | Divided by the largest |
# | `timbre` | 12 | Mean shape of the spectrum | The largest 15% are clipped; one scale for all |
# | `chroma4`, `timbre4` | 52 | Four centroids, each with its fraction of the time | As above |
# | `slaney` | 18 | Loudness, tempo, beats and segment lengths | Each on its own |
# | `genre` | one a genre | Whether the clip has it | 0 or 1 |
# | `combined audio`, `combined` | their sum | `chroma`, `timbre` and `slaney`, without and with genres | As above |
#
# The paper's segments came from the Echo Nest, a service that has closed. `read_audio` finds them in
# [any directory of audio](../book/data.md#features-from-audio). Other [data sets](../book/data.md) have only some
# of these sets, or features that merely resemble them. A claim about such a set is shown without a verdict.
#
# ## This edition's features
#
# A set in which no feature varies says nothing about distance, so we drop it.

# %%
data = run.similarity()
study = run.study()
features = data.features.loc[study.constraints.items]
feature_sets = {
    name: columns
    for name, columns in data.feature_sets().items()
    if features[columns].nunique().max() > 1
}

# %% jupyter={"source_hidden": true}
first_columns = list(dict.fromkeys(columns[0] for columns in feature_sets.values()))
first_items = features[first_columns].head(3).rename(index=data.names).T
caption = "The first items, with the first feature of each set."
page.show_table(
    first_items.reset_index(names="feature"), "rows", caption, ".2f", index=False
)
if analogues := [
    name
    for name in feature_sets
    if run.stands_for.get(name, name) in run.analogous_groups
]:
    analogue_names = words.join_names(analogues)
    page.show_text(t"These sets only resemble the paper's: {analogue_names}.")
analysis_counts = pd.Series(data.counts, name="count").drop(list(run.votes().counts))
if len(analysis_counts):
    page.show_table(analysis_counts, "gaps", "What the audio analyses lack.")

# %% [markdown]
# ## One set on one fold
#
# To judge a set, we give the SVM nothing else. The constraints and the [folds](../book/glossary.md#fold) stay
# the same for every set, so that their scores can be compared in pairs.

# %%
studies = {
    name: study.with_features(features[columns], data.raw)
    for name, columns in feature_sets.items()
}

# %%
name = next(iter(studies))
X = studies[name].X[study.constraints.triplets]
train, test = study.splits()[0]

svm = ms.DiagonalSVM(C=C, nonnegative=False).fit(X[train])
print(f"{name}: {svm.score(X[train]):.0%} training, {svm.score(X[test]):.0%} test")

# %% [markdown]
# ## Every set on every fold
#
# As in the paper, the [baseline](../book/glossary.md#baseline) is Euclidean distance on the same features,
# and scores are *strict*: a constraint whose two distances are equal, a [tie](../book/glossary.md#tie), counts
# as wrong.

# %%
svm_method = ms.Method(ms.DiagonalSVM(C=C, nonnegative=False))
svm_results = {name: ms.evaluate(studies[name], svm_method) for name in studies}
baseline_results = {name: ms.evaluate(studies[name], ms.BASELINE) for name in studies}

# %% [markdown]
# The gap between the training and test scores measures overfitting. Brackets hold 95%
# [intervals](../book/glossary.md#interval).

# %%
training_scores = tables.collect_scores(svm_results, "train")
gaps = estimate_differences(training_scores - tables.collect_scores(svm_results))


# %% jupyter={"source_hidden": true}
def tabulate_scores(results, baselines):
    table = tables.tabulate_means(results, {"training": "train"})
    table["test"] = tables.estimate_scores(results)
    return table.join(tables.tabulate_means(baselines, {"Euclidean": "test"}))


table4 = tabulate_scores(svm_results, baseline_results)
table4.insert(0, "features", [len(columns) for columns in feature_sets.values()])
table4[GAP] = gaps
caption = "The SVM on each set, after the paper's Table 4 (%)."
page.show_table(table4, "table4", caption)

# %% [markdown]
# ## Ties
#
# Between sparse binary vectors only a few distances occur, so the nearer and the farther item are often
# equally far from the anchor. That can push a strict score below chance. Learning breaks most ties, except
# where both items have the same vector, so part of what the SVM seems to learn on such features is only
# tie-breaking. Tossing a coin at every tie earns half of them, and makes all sets comparable.

# %%
tie_scores = {"tied": "ties", TOSSED: "test_tossed"}
baseline_ties = tables.tabulate_means(baseline_results, tie_scores)
svm_ties = tables.tabulate_means(svm_results, tie_scores)
ties = baseline_ties.add_prefix("Euclidean, ").join(svm_ties.add_prefix("SVM, "))
page.show_table(
    ties, "ties", "Tied test constraints, and scores with ties tossed (%)."
)

# %% [markdown]
# From here on, every comparison of test scores has its ties tossed. The clustered sets return in
# [their own section](#means-or-clusters); until then we use the means.

# %%
variants = {
    "chroma": "chroma4",
    "timbre": "timbre4",
    "combined": "combined, clustered",
}
variants = {
    name: variants[name]
    for name in variants
    if {name, variants[name]} <= studies.keys()
}
set_names = [name for name in studies if name not in variants.values()]
single_names = [
    name for name in set_names if name not in ("combined audio", "combined")
]

# %% [markdown]
# The paper finds its genre baseline notably low, and attributes that to ties. Tossing them can only raise a score,
# so that alone proves nothing. The explanation needs two things: the strict baseline must fall short of the other
# single sets', and tossing must close more than half of that shortfall.


# %%
def compute_genre_shortfall(score):
    scores = tables.collect_scores(baseline_results, score)[single_names]
    other_scores = scores.drop("genre")
    return sum(other_scores) / len(other_scores) - scores["genre"]


# %% jupyter={"source_hidden": true}
if "genre" in single_names and len(single_names) > 1:
    shortfall = compute_genre_shortfall("test")
    excess = shortfall / 2 - compute_genre_shortfall("test_tossed")
    conditions = pd.Series({"shortfall": shortfall, "closed beyond half": excess})
    caption = "The genre baseline against the others' mean."
    page.show_table(
        estimate_differences(conditions).rename("points"), "genre_ties", caption
    )
else:
    page.show_text("This data has no genres to compare with other features.")

# %% [markdown]
# ## What learning adds
#
# Euclidean distance is only one of the [distances that need no training](../book/glossary.md#untrained-baseline).
# A set's score can come from the set itself or from the SVM, so we compare the SVM with the best of them, which
# each fold selects on its training constraints.

# %%
best_results = {
    name: ms.evaluate(studies[name], ms.BEST_UNTRAINED) for name in set_names
}
best_scores = tables.collect_scores(best_results, "test_tossed")
svm_scores = tables.collect_scores(svm_results, "test_tossed")[set_names]
gains = estimate_differences(svm_scores - best_scores)

# %% jupyter={"source_hidden": true}
untrained = tables.tabulate_means(
    best_results, {ms.BEST_UNTRAINED.name: "test_tossed"}
)
untrained["SVM's gain"] = gains
caption = "The best untrained distance (%), and the SVM's gain over it (points)."
page.show_table(untrained, "untrained", caption)
for standing, group in gains.groupby(gains.map(lambda gain: gain.comparison_phrase)):
    sets = "every set" if len(group) == len(gains) else words.join_names(group.index)
    page.show_text(t"On {sets}, the SVM is {standing} the best untrained distance.")

# %% [markdown]
# ## Which differences hold up?
#
# The paper's Table 5 tests every pair of sets. Among so many tests some are false positives, so we treat them as
# one [family](../book/glossary.md#family) and widen every interval to match. A star marks a difference whose
# interval still excludes zero.


# %%
def subtract_pairs(results, score="test_tossed"):
    scores = tables.collect_scores(results, score)
    pairs = combinations(set_names, 2)
    return pd.Series(
        {(row, column): scores[row] - scores[column] for column, row in pairs}
    )


differences = estimate_differences(subtract_pairs(svm_results))
strict_tests = tabulate_tests(subtract_pairs(svm_results, "test"))

# %% jupyter={"source_hidden": true}
pair_table = pd.DataFrame({TOSSED: differences, "strict": strict_tests["gain"]})
feature_figures.plot_pairwise_differences({"": differences})
page.show_figure(
    "pairs",
    "The SVM's test score on the row's set minus that on the column's (points).",
    "A triangular heat map of the score differences between all pairs of feature sets.",
    pair_table.join(strict_tests.filter(["p, Wilcoxon"])),
)
best = svm_ties.loc[single_names, TOSSED].idxmax()
tossed = differences["combined", best]
standing = tossed.comparison_phrase
count = len(differences)
clear = sum(difference.significant_sign != 0 for difference in differences)
page.show_text(
    t"The single set with the highest test score is *{best}*. The combination is "
    t"{standing} it, at {tossed:+.1f} points. Stars mark {clear} of the {count} pairs. "
    t"The strict differences, and the paper's Wilcoxon test of them, are folded "
    t"under the figure."
)

# %% [markdown]
# ## Means or clusters?
#
# Four centroids keep some of a clip's variety, which a mean loses. They also come in order of weight, so two
# similar clips may list the same sounds at different indices.

# %% jupyter={"source_hidden": true}
if variants:
    variant_pairs = [(variant, name) for name, variant in variants.items()]
    clustering = tables.estimate_contrasts(svm_results, variant_pairs, "test_tossed")
    clustering = clustering.set_axis(list(variants)).rename("clusters − means")
    caption = "What clustering does to the test score (points)."
    page.show_table(clustering, "clustering", caption)
else:
    page.show_text("This data has no segments to cluster.")

# %% [markdown]
# ## Equal length by PCA
#
# Does a set score well because of what it describes, or because it has more dimensions? PCA keeps the directions
# in which the items vary most. The paper keeps 12, and then 52, for which it takes the clustered chroma and
# timbre. We fit PCA on the items of each training fold only. A set with fewer features keeps them all and is
# merely rotated, which matters to the SVM because it weighs each axis on its own.

# %%
small_label = f"PCA{few}"
large_label = f"PCA{many}"
large_inputs = {name: variants[name] for name in variants if name != "combined"}


def evaluate_projections(method, rescale=False):
    results = {small_label: {}, large_label: {}}
    for name in set_names:
        results[small_label][name] = ms.evaluate(
            studies[name], method, projection=ms.Projection(few, rescale)
        )
        results[large_label][name] = ms.evaluate(
            studies[large_inputs.get(name, name)],
            method,
            projection=ms.Projection(many, rescale),
        )
    return results


# %%
pca_results = evaluate_projections(svm_method)
pca_baselines = evaluate_projections(ms.BASELINE)

# %% jupyter={"source_hidden": true}
table6 = {
    label: tabulate_scores(pca_results[label], pca_baselines[label])
    for label in pca_results
}
caption = "Strict scores after PCA, after the paper's Table 6 (%)."
page.show_table(pd.concat(table6), "table6", caption)

# %% [markdown]
# More components give the SVM more weights to set. If its training score rises and its test score does not, they
# went into fitting noise.


# %%
def estimate_changes(projected, unprojected, score):
    scores = {
        label: tables.collect_scores(projected[label], score) for label in projected
    }
    changes = scores[large_label] - scores[small_label]
    changes = {
        (name, f"{large_label} − {small_label}"): changes[name] for name in set_names
    }
    for label in scores:
        change = scores[label]["combined"] - unprojected["combined"].get_scores(score)
        changes["combined", f"{label} − no PCA"] = change
    return estimate_differences(pd.Series(changes))


# %% jupyter={"source_hidden": true}
pca_changes = pd.DataFrame(
    {
        "training": estimate_changes(pca_results, svm_results, "train"),
        "test": estimate_changes(pca_results, svm_results, "test_tossed"),
        "Euclidean": estimate_changes(pca_baselines, baseline_results, "test_tossed"),
    }
)
figures.plot_intervals(
    pca_changes.set_axis(pca_changes.index.map(": ".join)), "Points"
)
page.show_figure(
    "pca_changes",
    "What the number of components does to the SVM's scores and to the baseline's.",
    "Dots with intervals for the change in training, test and baseline score of each set.",
    pca_changes,
)

# %% [markdown]
# If the sets still differ at equal length, it is what they describe that matters.

# %%
pca_differences = {
    label: estimate_differences(subtract_pairs(results))
    for label, results in pca_results.items()
}

# %% jupyter={"source_hidden": true}
feature_figures.plot_pairwise_differences(pca_differences)
page.show_figure(
    "pca_pairs",
    "The row's set minus the column's after PCA (points). A star marks a clear difference.",
    "Triangular heat maps of the score differences between feature sets after PCA.",
    pd.DataFrame(pca_differences),
)

# %% [markdown]
# The paper reports that its Euclidean baselines fall under PCA52. A rotation cannot change a Euclidean
# distance, and more components only bring it closer to the one without PCA. One thing that could cause such a
# fall is rescaling every component to $[0, 1]$, like the other features, which lets the directions of least
# variance count as much as those of most. The paper does not say whether it did so, and our verdicts assume not.
# Here is what it would change.

# %%
rescaling = {}
for label, results in evaluate_projections(ms.BASELINE, rescale=True).items():
    rescaled_scores = tables.collect_scores(results, "test_tossed")
    original_scores = tables.collect_scores(pca_baselines[label], "test_tossed")
    rescaling[label] = estimate_differences(rescaled_scores - original_scores)
caption = (
    "Change in the Euclidean baseline when the components are rescaled (points)."
)
page.show_table(pd.DataFrame(rescaling), "stretching", caption)

# %% [markdown]
# ## The paper's claims
#
# A claim about several pairs holds only if it holds for each.

# %% jupyter={"source_hidden": true}
all_results = svm_results | {
    f"{name}, {label}": result
    for label, results in pca_results.items()
    for name, result in results.items()
}
page.export_table("scores", tables.tabulate_fold_scores(all_results))
page.export_table("predictions", tables.held_out_predictions(study, all_results))
page.show_verdicts()

# %% [markdown]
# ## Things to try
#
# - Set `few = 2` in the first cell. Which set loses least when two numbers must describe an item?
# - Set `C = 0.01` in the first cell, which regularizes the SVM strongly. How much of the gap between its training
#   and test scores remains?
