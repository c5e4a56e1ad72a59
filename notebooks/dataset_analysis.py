# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # From votes to constraints
#
# People find it hard to rate how similar two pieces of music are, and easy to say which of three does not
# belong. [Wolff and Weyde (2014)](../book/bibliography.md#wolff-and-weyde-2014) learn a distance from such
# answers. This chapter follows their sections 3.1, 3.2 and 4.1: it turns votes into a graph, removes the
# contradictions, and looks at what is left. The shape of that graph decides how the later chapters may split
# the data.

# %% tags=["parameters"]
edition = "demo"
min_vote_count = 0  # questions with fewer votes are dropped
example_counts = [0, 2, 3]  # votes for A, B and C in the worked example

# %%
import pandas as pd
import seaborn as sns

from musicrepro.datasets.editions import get_edition
from musicrepro.report.chapter import Chapter
from musicrepro.report.diagrams import draw_graphs
from musicrepro.report.figures import create_panels
from musicrepro.similarity import Votes, break_cycles, constraints_from_votes
from musicrepro.similarity.constraints import compute_uncancelled_edges
from musicrepro.similarity.diagnostics import description

run = get_edition(edition)
page = Chapter("dataset_analysis", run, settings=globals())

# %% [markdown]
# ## The votes
#
# A [*triad*](../book/glossary.md#triad) is a set of three items, such as clips or artists. A
# [*question*](../book/glossary.md#question) is what a listener is asked about a triad, and comes in two kinds.
# An *odd-one-out* question asks which item does not belong. An *anchored* one names an
# [*anchor*](../book/glossary.md#anchor) and asks which of the other two is nearer to it. Either way, a *vote*
# sets one item apart: the odd one, or the farther one. [The data page](../book/data.md) describes each data set.

# %%
data = run.votes()
votes = description.drop_rare_questions(data.votes, min_vote_count)
pooled = votes.pooled()  # one row a question, however often it was asked

# %%
item_names = data.names[pooled.items].to_numpy()
rows = pd.DataFrame(item_names[pooled.triads[:5]], columns=["A", "B", "C"])
rows[["A apart", "B apart", "C apart"]] = pooled.counts[:5]
page.show_table(rows, "rows", "The first questions, with their votes.", index=False)

# %% jupyter={"source_hidden": true}
kind = {"odd_one_out": "odd-one-out", "anchored": "anchored"}[votes.kind]
questions = len(pooled.triads)
notes = " ".join(data.notes)
page.show_text(t"These are {kind} questions, {questions:,} in all. {notes}")
if data.counts:
    page.show_table(pd.Series(data.counts, name="count"), "reader", "What was read.")

# %% [markdown]
# ## Excluded rows and catch trials
#
# A survey's export often has rows that hold no vote, such as instructions and unanswered trials. It may also
# have *catch trials*, which present one item twice. They have a right answer, so they show whether a listener
# is attending, and say nothing about distance. Neither kind of row is used below.

# %% jupyter={"source_hidden": true}
if votes.excluded_rows:
    excluded_rows = pd.Series(votes.excluded_rows, name="rows")
    page.show_table(excluded_rows, "excluded", "Rows that gave no vote, by reason.")

catch_trials = description.count_catch_trials(votes)
failures = catch_trials[catch_trials["failed"] > 0]
trial_count = catch_trials["catch trials"].sum()
failure_count = failures["failed"].sum()
if trial_count:
    page.show_text(t"Failed catch trials: {failure_count:,} of {trial_count:,}.")
else:
    page.show_text("This data has no catch trials.")
if failure_count and votes.listeners is not None:
    page.export_table("catch_trials", catch_trials.reset_index())
    page.show_table(
        failures.drop(columns="id"),
        "catch_trials",
        "Listeners who failed a catch trial; their other votes are kept. "
        "The build's catch_trials.csv gives the id for each number.",
    )

# %% [markdown]
# ## A vote is two edges
#
# A listener who calls C the odd one of A, B and C says that A and B are more alike than either is to C:
#
# $$ d(A, B) < d(A, C) \qquad\text{and}\qquad d(B, A) < d(B, C). $$
#
# Each inequality is a [*constraint*](../book/glossary.md#constraint), written as a *triplet* (anchor, nearer,
# farther). An anchored vote gives one constraint instead of two.
#
# A constraint compares two *pairs*, so the graph has pairs as its vertices, and an edge leads from the more
# similar pair to the less similar one. Its [*weight*](../book/glossary.md#weight) is the number of votes
# behind it. Here are one vote, and then several listeners who disagree.

# %%
single_vote = Votes.from_ids("odd_one_out", [["A", "B", "C"]], counts=[[0, 0, 1]])
mixed_votes = Votes.from_ids("odd_one_out", [["A", "B", "C"]], [example_counts])
constraints_from_votes(mixed_votes).to_frame()

# %% jupyter={"source_hidden": true}
draw_graphs(
    {
        "One vote": compute_uncancelled_edges(single_vote),
        "Listeners disagree": compute_uncancelled_edges(mixed_votes),
        "After cancelling": constraints_from_votes(mixed_votes),
    }
)
page.show_figure(
    "cancelling",
    "Votes as a graph of pairs, after the paper's Figs. 2 and 3.",
    "Three graphs on the pairs of A, B and C. Opposite arrows are subtracted.",
    values=None,
    data="a made-up example",
)

# %% [markdown]
# Disagreement shows as a cycle of length 2, drawn dashed, which no distance can satisfy. *Cancelling*
# subtracts the lighter edge from the heavier one, and removes both if they are equal. A weight is therefore a
# margin of votes: 3 against 2 weighs as much as 1 against 0.
#
# ## Longer cycles
#
# Answers can also contradict each other without any two being opposite. If A is nearer to B than to C, nearer
# to C than to D, and nearer to D than to B, one of the three must go. Finding the lightest set to remove, the
# *minimum feedback arc set*, is NP-hard. `break_cycles` is greedy: it adds edges from the heaviest down and skips
# any that would close a cycle.

# %%
triplets = [["A", "B", "C"], ["A", "C", "D"], ["A", "D", "B"]]
cyclic_votes = Votes.from_ids("anchored", triplets, [[0, 0, 3], [0, 0, 2], [0, 0, 1]])
cyclic_graph = constraints_from_votes(cyclic_votes)
acyclic_graph = break_cycles(cyclic_graph)

# %% jupyter={"source_hidden": true}
draw_graphs({"A cycle of length 3": cyclic_graph, "Broken": acyclic_graph})
page.show_figure(
    "breaking",
    "A longer cycle loses its lightest edge, after the paper's Fig. 4.",
    "Three pairs joined in a ring by arrows, and the same without the lightest.",
    values=None,
    data="a made-up example",
)

# %% [markdown]
# Only training sets are pruned in this way. A test set that had been made consistent would have lost exactly
# the answers that are hardest to predict.
#
# ## The counts at each step
#
# Now the same steps on this edition's votes.

# %%
constraints = constraints_from_votes(votes)
steps = description.summarize_steps(votes)
page.show_table(steps, "steps", "The size of the graph after each step.")

# %% jupyter={"source_hidden": true}
voted_weight, net_weight, acyclic_weight = steps["weight"]
cancelled = 1 - net_weight / voted_weight
cyclic = steps.loc[description.CANCELLED_STEP, "on cycles"]
lost = net_weight - acyclic_weight
sentence = t"Cancelling removes {cancelled:.0%} of the weight. "
if not len(constraints):
    sentence = t"**No constraint is left.** Every question's votes are evenly split."
elif cyclic:
    sentence += t"Then {cyclic:,} constraints lie on longer cycles, "
    sentence += t"and breaking those costs {lost:,} more of the weight."
else:
    sentence += t"It leaves no longer cycle."
page.show_text(sentence)

# %% [markdown]
# The paper describes its own votes with the following statistics. An *ordering* is a triad in one order of its
# items, and [components](#components) are explained below.

# %%
counts = description.summarize_votes(votes)
page.show_table(counts, "counts", "The votes and their graph in figures.")

# %% [markdown]
# ## How many votes support a constraint
#
# A constraint that rests on one vote is one person's opinion. The more of those there are, the lower the
# *noise ceiling*: the score that a perfect model of the average listener would reach.

# %%
vote_counts = pd.Series(pooled.counts.sum(axis=1), name="Votes on a question")
weights = pd.Series(constraints.weights, name="Weight of a constraint")

# %% jupyter={"source_hidden": true}
panels = create_panels(2, height=2.8)
for axes, values in zip(panels, (vote_counts, weights), strict=True):
    sns.histplot(x=values, discrete=values.max() < 200, linewidth=0, ax=axes)
    axes.set(xlabel=values.name, yscale="log", ylim=(0.7, 2 * len(values) + 1))
    axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
page.show_figure(
    "weights",
    "Questions by their votes, and constraints by their weight after cancelling.",
    "Two histograms with logarithmic counts.",
    values=pd.DataFrame([vote_counts.describe(), weights.describe()]),
)
if len(constraints):
    mean = vote_counts.mean()
    light = (weights == 1).mean()
    page.show_text(
        t"A question has {mean:.1f} votes on average, "
        t"and {light:.0%} of the constraints have weight 1."
    )

# %% [markdown]
# The paper's main experiments set every weight to 1, and so do the next chapters. Weights return in
# [the chapter on weighting](weighting.py).
#
# ## Components
#
# Two constraints are in the same *connected component* when a chain of shared pairs links them. In the paper's
# data each triad is a component, and few clips are in two, so it can hold out whole components for testing.
# Where triads share many items, a test on new items must also remove those items from training.
# [The sampling chapter](sampling.py) shows what that changes.

# %%
component_sizes = description.count_component_sizes(constraints)
size_counts = component_sizes.value_counts().sort_index(ascending=False)
largest_sizes = size_counts.head(8).reset_index(name="components")
caption = "Components by size, from the largest down."
page.show_table(largest_sizes, "components", caption, index=False)

# %% [markdown]
# ## Genres
#
# Could each genre have a distance of its own? That needs many triads within one genre, and the paper's Table
# 1 finds too few. Items whose genres are unknown count here as having none.

# %%
genre_counts = description.count_genre_triads(votes, data.genres)

# %% jupyter={"source_hidden": true}
if len(genre_counts):
    caption = "Triads by how many of their items have a genre; best covered first."
    page.show_table(genre_counts.head(8), "genres", caption)
else:
    page.show_text(
        "This data has no genres: no binary feature is in a group `genre`."
    )

# %% [markdown]
# ## The paper's claims
#
# The paper's counts describe its own data, so only the `paper` edition can confirm them.

# %% jupyter={"source_hidden": true}
page.export_table("constraints", constraints.to_frame())
page.export_table("genre_sharing", genre_counts.reset_index(names="genre"))
page.show_verdicts()

# %% [markdown]
# ## Things to try
#
# - Set `example_counts = [2, 2, 3]` in the first cell. Seven votes then leave the same graph as one vote does.
# - Set `min_vote_count = 20` in the first cell, to keep the questions that were asked often. What happens to the
#   fraction of constraints that have weight 1?
