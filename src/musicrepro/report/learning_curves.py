"""The figure of the similarity learners' learning curves."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from matplotlib.ticker import LogLocator

from musicrepro.report.figures import create_panels, get_colors


def plot_learning_curves(panels: Mapping[str, pd.DataFrame]) -> None:
    """Draw one panel per title, from mean scores with one row per size and one column per method."""
    all_axes = create_panels(len(panels), height=4, sharex=True, sharey=True)
    for axes, (title, means) in zip(all_axes, panels.items(), strict=True):
        sns.lineplot(means, palette=get_colors(means), markers=True, dashes=False, ax=axes)
        axes.set(title=title, xlabel="Training constraints", ylabel="Satisfied (%)")
        handles, labels = axes.get_legend_handles_labels()
        axes.legend().remove()
    all_axes[0].set_xscale("log")
    all_axes[0].xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    plt.gcf().legend(handles, labels, loc="outside upper center", ncols=3)
