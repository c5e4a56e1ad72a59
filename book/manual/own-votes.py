# %% [markdown]
# # Your own listening test
#
# One command turns [your votes](file-formats.md) and your clips into a report that you can send:
#
# ```text
# musicrepro build --votes votes.csv --audio clips/ --title "My study" --quick
# ```
#
# The site opens on one page: the answer, the sample, the scores beside the noise ceiling, and a methods paragraph
# to quote. With a `listener` column it adds their agreement, and the result without those who fail catch trials.
# With `listener_group` it tests whether the groups differ. The similarity chapters follow as its appendix.
#
# | Option | What it does |
# |---|---|
# | `--audio clips/` | Analyzes the audio files. A clip's id is its file name without the suffix. |
# | `--features features.csv` | Takes your own numbers, such as an embedding. Repeat it to compare several. |
# | `--pair-ratings pairs.csv --scale similarity` | Takes ratings of pairs in place of `--votes`. |
# | `--column id=filename` | Names a column that is not recognized. Repeat it for others. |
# | `--method mine.py` | Adds your learners, as below, to the tables, curves and tests. |
# | `--quick` | Takes a first look, with few folds and small grids. Leave it out for results to publish. |
#
# A chapter that your votes cannot support is skipped, with the reason. The build writes its tables as CSV and
# LaTeX, its figures as PDF, and the learned `distance.json`. This page does the same from Python, on small
# **simulated** files.

# %%
import tempfile
from pathlib import Path

import numpy as np

import musicrepro.similarity as ms
from musicrepro.datasets.editions import own_edition
from musicrepro.datasets.examples import write_examples
from musicrepro.report.similarity_tables import comparison_table

temporary_directory = tempfile.TemporaryDirectory()
directory = Path(temporary_directory.name)
write_examples(directory)  # put your own files here

votes = ms.read_votes(directory / "votes.csv")
# For clips, use ms.read_audio("clips").
features = ms.read_features(directory / "features.csv")
features.head(3).T

# %% [markdown]
# ## Learn a distance, and save it
#
# `learn_distance` takes features in their raw units. It fits [VoteMetric](../glossary.md#votemetric), unless
# the best [untrained baseline](../glossary.md#untrained-baseline) leads it by a standard error on held-out
# items. That takes up to ten more fits; `method=ms.VOTE_METHOD` or `method=ms.MLR()` fits one method once.
#
# On the features of `read_audio`, the default depends on the clips. If most have a beat or last 9 seconds, they
# are songs, and it leaves out `attack`, `envelope`, `contour` and `evolution`, which describe one note. Otherwise
# it fits only a weight for each group, which [carries over to other notes](../../notebooks/timbre_studies.py).
# The saved file is JSON, with the scaling and the column names.

# %%
ms.learn_distance(votes, features).save(directory / "distance.json")
distance = ms.load_distance(directory / "distance.json")
print(distance.method_name)
distance.importance().round()

# %% [markdown]
# These are percentages of the squared distance. The simulated listeners hear timbre and ignore rhythm. New
# items need no new fit, only the same columns in the same units, in any order. Nobody has voted on `clip-60`.

# %%
distance.neighbours(features, "clip-60", 3).round(1)

# %% [markdown]
# `find_neighbours` searches for every item at once. `pairwise` returns the whole matrix, at 8 bytes a cell.

# %%
distance.find_neighbours(features, 2).tail(4).round(1)

# %%
distance.pairwise(features.tail(3)).round(1)

# %% [markdown]
# ## Your own method
#
# A learner needs `fit` and `predict`. Both get points of shape (n, 3, d): the anchor, the nearer and the
# farther item. `predict` is positive where the model agrees with that order. For `--method mine.py`, put this
# cell in that file, with `import numpy as np`.


# %%
class MeanMargin:
    """Weights each feature by how well it alone separates the pairs."""

    def fit(self, points):
        self.weights = np.maximum(0, self.compute_margins(points).mean(axis=0))
        return self

    def predict(self, points):
        return np.sign(self.compute_margins(points) @ self.weights)

    def compute_margins(self, points):
        return (points[:, 0] - points[:, 2]) ** 2 - (points[:, 0] - points[:, 1]) ** 2


LEARNERS = {"My learner": MeanMargin()}

# %% [markdown]
# ## Compare, and put the result in a paper
#
# A study holds the folds that every method is scored on. `own_edition` selects and scales the features as a
# build does, so it gives the build's study. A text column `group` among the features keeps an artist's clips
# in one fold. An embedding needs no code: it is a table indexed by id, scored by Euclidean distance. Gains are
# over the best untrained baseline, and ties count half.

# %%
edition = own_edition(directory / "votes.csv", features=directory / "features.csv")
study = edition.study()

methods = LEARNERS | {"MLR": ms.MLR(), "VoteMetric": ms.VOTE_METHOD}
results = {name: ms.evaluate(study, method) for name, method in methods.items()}
embedding = study.with_features(features.iloc[:, :2])
results["My embedding"] = ms.evaluate(embedding, ms.Euclidean())

baseline = ms.evaluate(study, ms.BEST_UNTRAINED)
table = comparison_table(results, baseline, "test_tossed")[["test", "gain"]]
print(table.to_markdown())

# %%
print(table.to_latex())

# %% [markdown]
# To tune a scikit-learn estimator on inner folds, pass `ms.Method(learner, grid={"C": [0.1, 1]})` instead. An
# embedding that was trained on these votes has seen the test folds, and its score would mean nothing.
#
# ## Plan a study
#
# `design_trials` gives balanced triads, with repeats and catch trials, as a table for a survey tool. Add the
# answers as a column `odd`, and `read_votes` accepts it. `estimate_detectable_gain` gives the smallest difference
# between two methods that such a study would find four times in five.

# %%
trials = ms.design_trials(features.index, listener_count=40, trial_count=60)
gain = ms.estimate_detectable_gain(len(features), listener_count=40, trial_count=60)
print(f"{len(trials):,} trials can detect a gain of about {gain:.0f} points.")
trials.head(3)
