# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # A learned distance in a new laboratory
#
# Does a distance that was learned from some listeners and sounds carry over to others? The
# [Timbre Metrics](../book/bibliography.md#timbre-metrics) collection has 21 studies in which listeners rated
# the dissimilarity of pairs of single notes, and it publishes how well known audio representations predict
# those ratings. We score `learn_distance` by the same measure, with one laboratory held out at a time.
#
# Two things favor us. **Our distance trains on the other laboratories' ratings, and the published entries
# train on none.** And we designed [our feature groups](../book/data.md#features-from-audio) after a trial on
# all nine laboratories, so the collection is **development data** for them, not a blind test. Only the fitted
# weights and the choice of method come from the training laboratories alone.

# %% tags=["parameters"]
edition = "timbre"
min_difference = 0.1  # between two scored ratings, on a scale of 0 to 1
training_size = 5000  # votes in each training set

# %%
from dataclasses import replace

import numpy as np
import pandas as pd
import seaborn as sns

import musicrepro.similarity as ms
from musicrepro.chapters.timbre_studies import PUBLISHED_AGREEMENT
from musicrepro.compute.parallel import parallel_map
from musicrepro.datasets import timbre
from musicrepro.datasets.download import get_data_directory
from musicrepro.datasets.editions import get_edition
from musicrepro.report import figures
from musicrepro.report.chapter import Chapter
from musicrepro.similarity.constraints import select_votes
from musicrepro.similarity.default_method import make_note_method
from musicrepro.statistics import (
    SamplingDesign,
    Scores,
    estimate_differences,
    estimate_means,
)

run = get_edition(edition)
page = Chapter("timbre_studies", run, settings=globals())

# %% [markdown]
# ## The measure
#
# A study is a matrix of mean ratings, divided by its maximum. Here is a corner of one.

# %%
data = run.similarity()
studies = {study.name: study for study in timbre.read_studies(get_data_directory())}
ratings = studies["Grey1977"].dissimilarity
ratings.iloc[:4, :4].round(2)

# %% [markdown]
# Take one sound as the [anchor](../book/glossary.md#anchor), and every pair of other sounds whose ratings
# against it clearly differ. Its *triplet agreement* is the percentage of those pairs that a distance puts in
# the listeners' order. The collection reports the mean over all anchors of all studies.


# %%
def compute_agreement(distances, ratings):
    """Return the triplet agreement of each anchor of one study."""
    distances = distances.loc[ratings.index, ratings.index].to_numpy()
    agreement = {}
    for index, anchor in enumerate(ratings.index):
        rated = np.delete(ratings.to_numpy()[index], index)
        predicted = np.delete(distances[index], index)
        farther, nearer = np.nonzero(rated[:, None] - rated > min_difference)
        agreement[anchor] = 100 * np.mean(predicted[farther] > predicted[nearer])
    return pd.Series(agreement)


# %% [markdown]
# ## One laboratory
#
# The studies of one laboratory share sounds, so we hold out all of them. Training uses a random sample of
# the votes that the other laboratories' ratings imply. The column `group` makes `learn_distance` hold out whole
# laboratories in its own model selection too.

# %%
features = data.raw.assign(group=data.groups)
training_votes = {}
for laboratory in sorted(features.group.unique()):
    votes = select_votes(data.all_votes, features.index[features.group != laboratory])
    is_sampled = (
        np.random.default_rng(0).permutation(len(votes.triads)) < training_size
    )
    training_votes[laboratory] = votes[is_sampled]

# %%
distance = ms.learn_distance(training_votes["Grey"], features)
print(
    f"{distance.method_name}: {compute_agreement(distance.pairwise(features), ratings).mean():.1f}%"
)
distance.importance(by_group=True).head(5).round()

# %% [markdown]
# ## All nine
#
# A good score could come from the features alone, so five baselines fit no weights to the ratings. Three are
# the [best untrained](../book/glossary.md#untrained-baseline) distance, selected on the training laboratories:
# on the paper's [timbre](../book/glossary.md#timbre) group, on all the paper's features, and with ours too. Two
# add up the distances within the groups, as `learn_distance` does, but with fixed weights: equal ones, or those
# of its prior. A very strong prior holds them in place.

# %%
paper_features = features.filter(regex=r"^(chroma|timbre|slaney)\.")
note_method = make_note_method(data.raw.columns)
prior_weights = note_method.learner.expected
configurations = {
    "Best untrained, paper's timbre": (
        features.filter(like="timbre."),
        ms.BEST_UNTRAINED,
    ),
    "Best untrained, paper's features": (paper_features, ms.BEST_UNTRAINED),
    "Best untrained, all features": (features, ms.BEST_UNTRAINED),
    "Equal group weights": (
        features,
        replace(note_method, learner=ms.VoteMetric(1e9, "groups")),
    ),
    "Prior group weights": (
        features,
        replace(
            note_method, learner=ms.VoteMetric(1e9, "groups", expected=prior_weights)
        ),
    ),
    "learn_distance": (features, None),
}

# %%
tasks = {
    (name, laboratory): (votes, *configuration)
    for name, configuration in configurations.items()
    for laboratory, votes in training_votes.items()
}
fitted = parallel_map(
    ms.learn_distance, list(tasks.values()), "Holding out laboratories"
)
distances = {
    key: distance.pairwise(features)
    for key, distance in zip(tasks, fitted, strict=True)
}

# %%
agreement = pd.concat(
    {
        (name, study.laboratory, study.name): compute_agreement(
            distances[name, study.laboratory], study.dissimilarity
        )
        for name in configurations
        for study in studies.values()
    },
    names=["method", "laboratory", "study", "anchor"],
).unstack("method")[list(configurations)]

# %% [markdown]
# `agreement` has a row for each anchor. Anchors of one laboratory are not independent, so the
# [intervals](../book/glossary.md#interval) treat the nine laboratories as the sample.

# %%
rows = np.arange(len(agreement))
laboratory_codes, _ = pd.factorize(agreement.index.get_level_values("laboratory"))
design = SamplingDesign(rows[:, None], [rows], item_groups=laboratory_codes)
scores = pd.Series(
    {name: Scores.from_rows(design, values) for name, values in agreement.items()}
)

# %% jupyter={"source_hidden": true}
published = pd.Series(PUBLISHED_AGREEMENT).add_suffix(" (published)")
table = pd.concat([published, estimate_means(scores)]).to_frame("agreement")
caption = "Triplet agreement (%). Only the last row has weights that were fitted to ratings."
page.show_table(table, "agreement", caption)

# %% [markdown]
# The published entries are mel-frequency cepstral coefficients (MFCC), the embedding of a network trained on
# audio with text (CLAP), and a wavelet transform over time and frequency (joint scattering). We have only their
# means, so we cannot pair them with ours, and a lead over them has no interval.
#
# ## The features, or the learning?
#
# The intervals above are wide because laboratories differ in difficulty. That cancels in a paired difference.
# The first step below starts from the better baseline on the paper's features, and learning is measured from
# the best baseline of all. Picking those two by their test scores favors the baselines.

# %%
paper_baseline = agreement.filter(like="paper's").mean().idxmax()
strongest = agreement.drop(columns="learn_distance").mean().idxmax()
steps = {
    "Our features, untrained": (paper_baseline, "Best untrained, all features"),
    "Summing the groups, untrained": ("Best untrained, all features", strongest),
    "Learning the weights": (strongest, "learn_distance"),
}
gains = estimate_differences(
    pd.Series(
        {
            step: scores[after] - scores[before]
            for step, (before, after) in steps.items()
        }
    )
)

# %% jupyter={"source_hidden": true}
caption = "What each step adds to triplet agreement (points), with intervals corrected for three comparisons."
page.show_table(gains.to_frame("gain"), "agreement_gains", caption)
learned_score = agreement["learn_distance"].mean()
untrained_score = agreement[strongest].mean()
published_score = published.max()
learning_gain = gains["Learning the weights"]
page.show_text(
    t"`learn_distance` scores {learned_score:.1f}%, and the best published entry {published_score:.1f}%. "
    t"With nothing fitted to ratings, “{strongest}” already scores {untrained_score:.1f}%, "
    t"and learning adds {learning_gain} points."
)

# %% [markdown]
# The features do most of the work. What learning adds is small, and its interval ends close to zero. That
# interval covers other laboratories, but not other samples of the training votes.

# %% jupyter={"source_hidden": true}
by_laboratory = agreement.groupby("laboratory").mean()[
    ["Best untrained, all features", strongest]
]
by_laboratory = by_laboratory.loc[:, ~by_laboratory.columns.duplicated()]
by_laboratory["learn_distance"] = (
    agreement["learn_distance"].groupby("laboratory").mean()
)
points = (
    by_laboratory.sort_values("learn_distance").stack().reset_index(name="agreement")
)
(axes,) = figures.create_panels(height=3.6)
sns.scatterplot(
    points, x="agreement", y="laboratory", hue="method", style="method", s=60, ax=axes
)
axes.set(xlabel="Triplet agreement (%); chance is 50", ylabel="Held-out laboratory")
axes.legend(title=None, frameon=True, framealpha=1)
page.show_figure(
    "laboratories",
    "The laboratories differ far more than the methods do.",
    "A row for each held-out laboratory, with a marker for each method's triplet agreement.",
    by_laboratory,
)

# %% [markdown]
# ## Things to try
#
# - Set `min_difference = 0` in the first cell. Pairs that listeners rated almost alike are now scored too, so
#   every method loses, and the published entries are no longer comparable.
# - Set `training_size = 500` in the first cell. The weights stay near their prior, and most of the gain from
#   learning is lost.
