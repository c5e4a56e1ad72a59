# %% [markdown]
# # Your own likes and dislikes
#
# One command turns [your ratings](file-formats.md) into a report that you can send:
#
# ```text
# musicrepro build --ratings stars.csv --like-threshold 4 --column song=film --quick
# ```
#
# The site opens on one page: the answer, the sample, the scores on two tasks, and a methods paragraph to quote.
# The tasks are to rank the rated items, and to choose top-10 lists. The feedback chapters follow as its appendix.
#
# | Option | What it does |
# |---|---|
# | `--like-threshold 4` | Four stars or more are a like. Leave it out if the file has likes and dislikes. |
# | `--column song=film` | Names a column that we do not recognize. MovieLens's own header needs none. |
# | `--split time` | Tests each user on their latest fifth, by `timestamp`, and not on a random one. |
# | `--group-by genre` | Adds the precision and exposure of each group of items in that column, for up to 100. |
# | `--title "My study"` | Names the report. |
# | `--method mine.py` | Adds your recommenders, as below, to the tables, curves and tests. |
# | `--quick` | Takes a first look, with one split and small grids. Leave it out for results to publish. |
#
# No row is filtered out, and the file needs both likes and dislikes. Without a popularity column, a song's number
# of training ratings stands in. This page does the same from Python, on a small **simulated** file of stars.

# %% jupyter={"source_hidden": true}
import tempfile
from pathlib import Path

import pandas as pd

from musicrepro.datasets.examples import write_examples


def write_stars(directory):
    """Write the example ratings as stars with Unix times, and return the path."""
    write_examples(directory)
    rows = pd.read_csv(Path(directory, "ratings.csv")).sample(frac=1, random_state=0)
    rows.columns = ["userId", "film", "rating"]
    rows["rating"] = 2 + 3 * rows["rating"]
    rows["timestamp"] = range(1_600_000_000, 1_600_000_000 + 3600 * len(rows), 3600)
    rows.to_csv(Path(directory, "stars.csv"), index=False)
    return Path(directory, "stars.csv")


# %%
from musicrepro.feedback import read_ratings

with tempfile.TemporaryDirectory() as directory:
    path = write_stars(directory)  # put your own file here
    ratings = read_ratings(path, like_threshold=4, columns={"song": "film"})
ratings.head(3)

# %% [markdown]
# ## One model
#
# A fifth of each user's songs is held out: at random, or with `by="time"` the latest. A user's ratings of one song
# stay on one side. The first task is the paper's: to order the songs that a user goes on to rate.

# %%
from musicrepro.feedback import WRMF, split_ratings, stakeholder_precision

train, test = split_ratings(ratings, by="time")
model = WRMF(factors=20, random_state=0).fit(train)
print(stakeholder_precision(test, model.predict(test)).round(3))

# %% [markdown]
# A top-10 list from the whole catalog is another task, and a model that is good at one can be poor at the other.
# `Selected(metric="ndcg")` chooses a model for lists, on validation rows. nDCG is 1 when a user's held-out likes
# head the list. Songs that the user rated in training are left out. `recommend_batch` makes many lists at once.

# %%
from musicrepro.feedback import Selected, compute_ranking_metrics

list_model = Selected(metric="ndcg").fit(train)
print(compute_ranking_metrics(list_model, train, test, k=10).round(3))
print(list_model.recommend("user-07", n=3))

# %% [markdown]
# ## Your own method
#
# Any object with `fit(train)` and `predict(pairs)` meets the same splits and the same tests as ours. `pairs`
# has the columns `user`, `song` and `popularity`, and a higher score is a stronger recommendation. This one
# pulls each song's like rate toward the overall rate, as if five average raters had heard it too. Save the cell as
# `mine.py`, and `--method mine.py` puts it in the book.


# %%
class ShrunkenSongRate:
    def fit(self, train):
        self.mean = train["liked"].mean()
        songs = train.groupby("song")["liked"]
        self.rates = (songs.sum() + 5 * self.mean) / (songs.size() + 5)

    def predict(self, pairs):
        return pairs["song"].map(self.rates).fillna(self.mean)


RECOMMENDERS = {"Mine": ShrunkenSongRate()}

# %% [markdown]
# `PER_USER_HALF` recommends the better half of each user's test rows.
# [What the measure measures](../../notebooks/beyond_feedback.py) shows why that is a harder test than the paper's
# rule, which is the default. The 95% intervals cover other users as well as other splits.

# %%
from musicrepro.feedback import PER_USER_HALF, Study, evaluate
from musicrepro.report.feedback_tables import paired_table

study = Study.of(ratings, splits=5)  # or Study.of(ratings, by="time")
results = evaluate(study, {**RECOMMENDERS, "WRMF": WRMF()}, PER_USER_HALF)
tests = paired_table(study, results, "Mine", "WRMF")
print(tests.to_markdown())

# %% [markdown]
# ## Into your paper
#
# `to_latex` writes the same table for the `booktabs` package. A build does this for every table, in
# `results/<chapter>/tables/`, and saves each figure as a PDF in `results/<chapter>/figures/`.

# %%
print(tests[["Gain (points)", "p, corrected"]].to_latex())
