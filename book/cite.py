# %% [markdown]
# # Cite and reuse
#
# If you use these results or this code, cite the book, the paper that a result is about, and the makers of
# [the data](data.md) behind it.

# %% jupyter={"source_hidden": true}
import os
from html import escape
from importlib.metadata import version

from musicrepro.report.chapter import show_html, show_text
from musicrepro.report.markup import Html

address = os.environ.get("MUSICREPRO_REPOSITORY")
source = Html(f'Source: <a href="{escape(address)}">{escape(address)}</a>' if address else "")
show_text(t"""
    > The musicrepro developers (2027). *musicrepro: two studies of learning from listeners' feedback, rerun
    > claim by claim*, version {version("musicrepro")}. {source}
    """)
downloads = {
    "summary-tables.zip": "the tables of this copy and the numbers in its figures, as CSV",
    "CITATION.cff": "the citation above",
    "references.bib": "the bibliography, as BibTeX",
    "LICENSE": "the MIT licence of the code and the text",
}
items = (
    f'<li><a href="../_static/{name}" download>{name}</a>: {description}</li>'
    for name, description in downloads.items()
)
show_html(f'<div class="computed"><p>To download:</p><ul>{"".join(items)}</ul></div>')

# %% [markdown]
# In the archive, a table's directory and its `data` column name its data, and say so if that is simulated.
# `scorecard.csv` has every claim with its published value, and the verdict and estimates of each real data set.
# A report on your own files leaves it out.
#
# The data sets keep their own terms, and none is included. Nor does the site hold any row-level prediction. A
# [build](manual/building.md) writes those beside the site, with every table as LaTeX and every figure as PDF.
