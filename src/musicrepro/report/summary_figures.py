"""Figures that set the recorded results of several data sets beside the published ones."""

from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

from musicrepro.report.figures import BLACK, PALETTE, create_panels
from musicrepro.report.findings import Run

ROW_FILL = 0.75  # the fraction of a row's height over which its data sets are spread


def plot_recorded_gains(
    runs: Sequence[Run], columns: Mapping[str, str], published: Mapping[str, float], label: str
) -> list[Axes]:
    """Plot each run's intervals, with a panel for each column and a row for each published value.

    Args:
        runs: The data sets. A pooled run, which has no edition, is drawn in black.
        columns: Each panel's key in the records, by its title.
        published: The paper's value, by the row's label in the records.
        label: The label of the horizontal axis.
    """
    panels = create_panels(
        len(columns), 1.4 + 0.2 * len(published) * (len(runs) + 1), sharex=True, sharey=True
    )
    colors = [PALETTE[index] if run.edition else BLACK for index, run in enumerate(runs)]
    handles = {}
    for axes, (title, key) in zip(panels, columns.items(), strict=True):
        for row_index, (row, value) in enumerate(published.items()):
            extent = [row_index - 0.45, row_index + 0.45]
            (handles["Published"],) = axes.plot(
                [value, value], extent, color=BLACK, linewidth=1.2, linestyle="--"
            )
            for run_index, (run, color) in enumerate(zip(runs, colors, strict=True)):
                position = row_index + ROW_FILL * ((run_index + 0.5) / len(runs) - 0.5)
                estimate, *limits = run.record[key, row].parts
                axes.plot(limits, [position] * len(limits), color=color, linewidth=1.8)
                (handles[run.dataset],) = axes.plot(
                    estimate,
                    position,
                    "os^vP"[run_index] if run.edition else "D",
                    color=color,
                    markersize=4.5,
                )
            axes.axhline(row_index + 0.5, color="#cccccc", linewidth=0.8)
        axes.axvline(0, color="#888888", linewidth=0.8)
        axes.set(
            title=title,
            ylim=(len(published) - 0.5, -0.5),
            yticks=range(len(published)),
            yticklabels=published,
        )
        axes.grid(axis="y", visible=False)
    figure = plt.gcf()
    figure.legend(
        handles.values(),
        handles,
        loc="outside upper center",
        ncols=len(handles),
        columnspacing=0.8,
        handletextpad=0.2,
        handlelength=1.5,
    )
    figure.supxlabel(label, fontsize=10)
    return panels
