# %% [markdown]
# # Scorecard
#
# The papers' claims beside what real listeners gave. Differences are in percentage
# [points](glossary.md#points), and brackets hold 95% [intervals](glossary.md#interval). Each claim links to its
# recorded values. [The glossary](glossary.md#verdicts) explains the verdicts, and
# [the data page](data.md) the data sets.

# %% jupyter={"source_hidden": true}
from collections import Counter

from musicrepro.chapters import CHAPTERS, get_claims
from musicrepro.report.chapter import show_html, show_text
from musicrepro.report.findings import get_evidence_url, get_real_runs, list_unrun_datasets
from musicrepro.report.markup import render_details
from musicrepro.report.verdicts import render_claims_table
from musicrepro.report.words import join_names


def show_scorecard(*inputs):
    claims = get_claims(*(name for name, spec in CHAPTERS.items() if spec.input in inputs))
    claims.sort(key=lambda claim: claim.section)
    runs = get_real_runs(inputs[0])
    links = {claim.key: get_evidence_url(claim.key) for claim in claims}
    if unrun := list_unrun_datasets(inputs[0]):
        show_text(t"No run on {join_names(unrun)}, the paper's own data, is recorded, so it has no column.")
    show_html(render_claims_table([claim for claim in claims if claim.headline], runs, links))

    counted = [claim for claim in claims if claim.is_replicable and not claim.counted_as]
    for run in runs:
        verdicts = [run.record.verdicts.get(claim.key) for claim in counted]
        counts = Counter(verdict.word if verdict else "not testable" for verdict in verdicts)
        tally = ", ".join(f"{count} “{word}”" for word, count in counts.most_common())
        show_text(t"**{run.dataset}**, over all {len(counted)} claims of a direction: {tally}.")

    others = [claim for claim in claims if not claim.headline]
    for title, group in {
        "The other claims of a direction": [claim for claim in others if claim.is_replicable],
        "Counts, levels and descriptions": [claim for claim in others if not claim.is_replicable],
    }.items():
        if group:
            show_html(render_details(f"{title} ({len(group)})", render_claims_table(group, runs, links)))


# %% [markdown]
# ## Similarity from votes
#
# The claims that [Wolff and Weyde (2014)](bibliography.md#wolff-and-weyde-2014) stand on, judged against their
# own baseline. [The conclusions](conclusions.py) put the same learners against stronger ones.

# %% jupyter={"source_hidden": true}
show_scorecard("votes", "features")

# %% [markdown]
# ## Likes and dislikes
#
# The claims that [Stoikov and Wen (2021)](bibliography.md#stoikov-and-wen-2021) stand on, at the settings of
# their script. A direction that replicates may be much smaller than published, and need not survive
# [tuning both recommenders](conclusions.py).

# %% jupyter={"source_hidden": true}
show_scorecard("ratings")

# %% [markdown]
# ## How a verdict is reached
#
# | Kind of claim | Holds when | Fails when |
# |---|---|---|
# | A count | it is exact | it is not |
# | A level | our estimate is within 2 points (sizes: 2%, or the paper's rounding) | the whole interval is outside |
# | An effect's size | it is within 2 points or half the effect, whichever is less | the whole interval is outside |
# | A direction | the interval excludes 0 on the claimed side | it excludes 0 on the other |
# | "They differ" | the interval excludes 0 | it includes 0 and lies within ±2 points |
# | "No difference" | the interval lies within ±2 points | it lies wholly outside them |
# | "Does not exceed" | the interval's top is under 2 points, and it does not fail | its bottom is above 0 |
#
# Anything else is inconclusive. A claim with several parts holds if all do, and fails if one does. Intervals
# are corrected for their [family](glossary.md#family), and are the ones that the chapter shows. Where either
# side often ties, [ties are tossed](glossary.md#tie). Other listeners' data judges directions only; the size
# that it finds stands beside the paper's.
