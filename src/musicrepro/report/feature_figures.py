"""Figures about features (chapter: features_and_pca)."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from musicrepro.arrays import Floats
from musicrepro.audio.features import PITCH_CLASSES, TIMBRE_COEFFICIENTS, cluster_segments
from musicrepro.report.figures import create_panels
from musicrepro.statistics import Estimate

MAX_SHADED_DIFFERENCE = 20  # points


def plot_feature_extraction(
    segments: Sequence[Floats], sample_rate: int, chroma: Floats, timbre: Floats
) -> None:
    """Plot a waveform above each segment's chroma and timbre, their means, and their k-means centroids."""
    _, panels = plt.subplot_mosaic(
        "w..;abc;def", width_ratios=[8, 1, 4], height_ratios=[1, 2.2, 2.2], figsize=(7, 5.4)
    )
    waveform = np.concatenate(segments)
    boundaries = np.cumsum([0, *map(len, segments)]) / sample_rate
    panels["w"].plot(np.arange(len(waveform)) / sample_rate, waveform, linewidth=0.4)
    panels["w"].set(title="1. Sound, cut at onsets", xlim=boundaries[[0, -1]], xticks=boundaries, yticks=[])
    chroma_panels = [panels[key] for key in "abc"]
    timbre_panels = [panels[key] for key in "def"]
    _plot_aggregates(chroma_panels, chroma, boundaries, PITCH_CLASSES, cmap="Blues", vmin=0, vmax=1)
    _plot_aggregates(timbre_panels, timbre, boundaries, TIMBRE_COEFFICIENTS, cmap="PuOr", vmin=-90, vmax=90)
    panels["a"].set(title="2. Each segment's values", ylabel="Chroma")
    panels["b"].set(title="3. Mean")
    panels["c"].set(title="or four centroids")
    panels["d"].set(xlabel="Seconds", ylabel="Timbre")
    panels["f"].set(xlabel="Fraction of the time")


def plot_pairwise_differences(differences_by_title: Mapping[str, pd.Series]) -> None:
    """Plot a heat map for each Series of estimates indexed by (row, column). A star marks significance."""
    panels = create_panels(len(differences_by_title), 3.6, sharey=True)
    for axes, (title, differences) in zip(panels, differences_by_title.items(), strict=True):
        order = {"index": differences.index.unique(0), "columns": differences.index.unique(1)}
        sns.heatmap(
            differences.map(lambda difference: difference.value).unstack().reindex(**order),
            annot=differences.map(_format_annotation).unstack().reindex(**order),
            fmt="",
            cmap="RdBu",
            vmin=-MAX_SHADED_DIFFERENCE,
            vmax=MAX_SHADED_DIFFERENCE,
            cbar=False,
            linewidths=1,
            ax=axes,
        )
        axes.set(title=title)
        axes.tick_params(length=0)
        axes.tick_params(axis="y", labelrotation=0)
        axes.grid(False)


def _plot_aggregates(
    panels: Sequence[Axes], values: Floats, boundaries: Floats, labels: Sequence[str], **color_options: Any
) -> None:
    """Plot the rows of ``values`` over time, their mean, and their centroids, in three panels."""
    segment_axes, mean_axes, centroid_axes = panels
    centroids, fractions = cluster_segments(values, np.diff(boundaries))
    segment_axes.pcolormesh(boundaries, np.arange(len(labels) + 1) - 0.5, values.T, **color_options)
    segment_axes.set(xticks=boundaries, yticks=range(len(labels)), yticklabels=labels)
    mean_axes.pcolormesh(values.mean(axis=0)[:, None], **color_options)
    mean_axes.set(xticks=[], yticks=[])
    centroid_axes.pcolormesh(centroids.T, **color_options)
    centroid_axes.set(xticks=np.arange(len(centroids)) + 0.5, xticklabels=fractions.round(2), yticks=[])


def _format_annotation(difference: Estimate) -> str:
    return f"{difference.value:+z.0f}{'*' if difference.significant_sign else ''}"
