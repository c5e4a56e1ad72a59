# %% [markdown]
# # What held, and what did not
#
# This page stands where the papers have their discussions. It rests on [other listeners' data](data.md): four data
# sets on similarity, and one of likes and dislikes. Differences are in [points](glossary.md#points), with 95%
# [intervals](glossary.md#interval). Each number is a recorded one, and links to its evidence.

# %% jupyter={"source_hidden": true}
from musicrepro.chapters import get_claims
from musicrepro.report.chapter import show_text
from musicrepro.report.findings import Run, get_real_runs, list_unrun_datasets, pool_runs
from musicrepro.report.sources import load_record
from musicrepro.report.words import join_names

NESTED = "learner_comparison.nested: gain"
SEEN_PAIRS = "sampling.gains_by_overlap: Seen pairs"
NOTHING_SEEN = "sampling.gains_by_overlap: Nothing seen"
AGREEMENT = "timbre_studies.agreement: agreement"
AGREEMENT_GAINS = "timbre_studies.agreement_gains: gain"
EQUAL_EXPOSURE = "stakeholders.tuned: Equal exposure"

runs = {run.edition: run for run in get_real_runs("votes")}
songs = runs["songs"]
artists = runs["replication"]
notes = runs["listening"]
timbre = runs["timbre"]
pooled = pool_runs(list(runs.values()), NESTED, SEEN_PAIRS, NOTHING_SEEN)
ratings = next(run for run in get_real_runs("ratings") if run.edition == "replication")
simulated = Run("demo", "Simulated", load_record("demo"))

# %% [markdown]
# ## Similarity from votes

# %% jupyter={"source_hidden": true}
fair_gains = {edition: run.quote(NESTED, "MLR, nested") for edition, run in runs.items()}
pooled_gain = pooled.quote(NESTED, "MLR, nested")
show_text(
    t"""
    **On new items, no data set shows a clear gain in a fair test.** Tuned, [MLR](glossary.md#mlr) differs from the
    best [untrained baseline](glossary.md#untrained-baseline) by {fair_gains["songs"]} on songs,
    {fair_gains["replication"]} on artists, {fair_gains["listening"]} on instrument notes and {fair_gains["timbre"]}
    on the timbre studies. [Pooled](glossary.md#pooled), that is {pooled_gain}, which rules out a mean gain for MLR
    above {pooled_gain.high:.1f} points. The paper's gain of about 2 lies just inside. Keeping all three items new
    also shrinks the training sets, so more votes might yet show a gain.

    **The paper's own comparison goes both ways.** At its settings, MLR differs from Euclidean distance by
    {notes.quote(NOTHING_SEEN, "MLR")} on instrument notes and {artists.quote(NOTHING_SEEN, "MLR")} on artists. On
    the notes, choosing one group of features does about as well with no other learning.

    **The split decides the score,** as the paper says. Pooled, MLR gains {pooled.quote(SEEN_PAIRS, "MLR")} over
    Euclidean distance on pairs that it has seen, and {pooled.quote(NOTHING_SEEN, "MLR")} when all three items are
    new. Seen pairs mostly test memory: on songs, a guess that only remembers pairs scores
    {songs.quote_value("sampling.memory: ties tossed", "Seen pairs / pairs"):.1f}%, and MLR
    {songs.quote_value("sampling.scores: Transductive", "MLR"):.1f}%.

    **On timbre, better features help without any learning.** In a laboratory that it has not met, our
    `learn_distance` agrees with {timbre.quote(AGREEMENT, "learn_distance"):.1f}% of the timbre ratings' triplets.
    The best published entry has {timbre.quote(AGREEMENT, "MFCC (published)"):.1f}%, inside that interval, and
    trains on no ratings. Our features add {timbre.quote(AGREEMENT_GAINS, "Our features, untrained")} to the
    paper's, and learning adds {timbre.quote(AGREEMENT_GAINS, "Learning the weights")}. We designed those features
    after a trial on all nine laboratories, so the score may be optimistic.
    """
)

# %% [markdown]
# ## Recommendation from dislikes

# %% jupyter={"source_hidden": true}
LIFTS = "stakeholders.lifts: Lift (%)"
EXPOSURE = "stakeholders.tuned_precision: Lesser-known, exposure"
PRECISION = "stakeholders.tuned_precision: Listeners"
AXES = "beyond_feedback.thinning_effects: Listeners"
AXES_WITHIN = "beyond_feedback.thinning_effects: Within listeners"

lifts = {recipe: ratings.quote_value(LIFTS, recipe) for recipe in ratings.record.numbers[LIFTS].points}
lowest_lift, *_, highest_lift = sorted(lifts.values(), key=lambda lift: lift.value)
published_lift = next(
    claim.rule.minimum for claim in get_claims("stakeholders") if claim.id == "dislikes_lift_consumers"
)
show_text(
    t"""
    **Dislikes help everyone, by about two points.** With both recommenders tuned and at equal
    [exposure](glossary.md#exposure), they raise [precision](glossary.md#precision) on CM100k by
    {ratings.quote(EQUAL_EXPOSURE, "Listeners")} for listeners, {ratings.quote(EQUAL_EXPOSURE, "Well-known")} for
    well-known artists and {ratings.quote(EQUAL_EXPOSURE, "Lesser-known")} for lesser-known ones.

    **Precision alone misleads about artists.** Tuned, but with the paper's one median, dislikes change the
    precision of lesser-known artists by {ratings.quote("stakeholders.tuned: One median", "Lesser-known")}. But they
    raise their exposure from {ratings.quote_value(EXPOSURE, "Likes, tuned"):.1f}% to
    {ratings.quote_value(EXPOSURE, "Likes and Dislikes, tuned"):.1f}%, and precision falls as exposure rises.

    **The training recipe sets the size.** At the authors' settings the [lift](glossary.md#lift) is
    {lifts["As in the script"]:.1f}%. Our switches of the recipe give from {lowest_lift:.1f}% to
    {highest_lift:.1f}%, around the published {published_lift:.1f}%. Tuning is worth more than dislikes: tuned, the
    recommender without them reaches {ratings.quote_value(PRECISION, "Likes, tuned"):.1f}%, where the paper's best
    model has {ratings.quote_value(PRECISION, "Likes and Dislikes"):.1f}%.

    **Dislikes are worth more where the numbers of ratings are uneven.** In CM100k every listener rated about as
    many clips, so the likes nearly reveal the dislikes. Thinning it to very uneven numbers changes the listeners'
    gain by {ratings.quote(AXES, "Very uneven minus even")}. Personalized offers make no clear difference to it, at
    {ratings.quote(AXES, "Two thirds personalized minus none")}. With a cut for each listener, the first effect is
    not clear, at {ratings.quote(AXES_WITHIN, "Very uneven minus even")}, and the second is
    {ratings.quote(AXES_WITHIN, "Two thirds personalized minus none")}.

    **Precision is only partly about taste.** The paper's best model is
    {ratings.quote_value("beyond_feedback.decomposition: Whole gain", "Likes and Dislikes"):.1f} points above
    chance. Of those,
    {ratings.quote_value("beyond_feedback.decomposition: Between listeners", "Likes and Dislikes"):.1f} come from
    finding generous listeners, and only the rest from choosing among one listener's songs.
    """
)

# %% [markdown]
# ## What remains unknown

# %% jupyter={"source_hidden": true}
if unrun := list_unrun_datasets("votes") + list_unrun_datasets("ratings"):
    show_text(
        t"**The papers' own numbers.** {join_names(unrun)} have not been run, so none is confirmed or refuted."
    )
else:
    show_text("The papers' own data has been run too, and its verdicts are on [the scorecard](scorecard.py).")
show_text(
    t"""
    **A prediction for Piki.** In the sample of CM100k that is nearest to Piki's published description, dislikes
    give listeners {ratings.quote("beyond_feedback.thinning: Listeners", "Very uneven / 67")}, tuned and at equal
    exposure. We predict a clear gain of a few points on Piki, and the `paper` edition tests that.

    **Effects of two points.** The similarity paper's gains are smaller than our intervals, so many of its claims
    come out inconclusive. Its own test would have been surer, and often wrongly: in simulated studies of its design
    with no true difference, Wilcoxon's test over repeated folds found one
    {simulated.quote_value("intervals.false_positives: Wilcoxon", "No item recurs, alike"):.1f}% of the time.
    """
)

# %% [markdown]
# ## A checklist for your own study
#
# 1. Hold out what will be new in use: all the items of a question, and later ratings rather than random ones.
# 2. Start from baselines that learn next to nothing: cosine distance, one group of features, each listener's like
#    rate.
# 3. Tune the baseline as hard as your method, on validation rows, until the optimum is inside the grid.
# 4. Count the ties, and toss them.
# 5. Give intervals that allow for the sampling of items and of listeners, and for the number of comparisons.
# 6. Compare groups at equal exposure, and rank songs within each listener.
# 7. Work out beforehand what gain the budget can detect. More items often help more than more votes.
# 8. Keep the raw votes, who gave them and when.
#
# A build on [your votes](manual/own-votes.py) or [your ratings](manual/own-ratings.py) does most of this for you.
