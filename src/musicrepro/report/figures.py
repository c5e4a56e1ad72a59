"""One style for every figure, and the two plots of estimates that both studies use."""

import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import cycle
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from musicrepro.arrays import Floats
from musicrepro.feedback import methods as feedback_methods
from musicrepro.report.numbers import as_estimate
from musicrepro.similarity import methods as similarity_methods

WIDTH = 7.0  # inches
DPI = 150
# Okabe and Ito's palette, with three of Paul Tol's: safe for color-blind readers.
BLUE = "#0072B2"
VERMILION = "#D55E00"
INDIGO = "#332288"
BLACK = "#222222"
PALETTE = (BLUE, "#E69F00", "#009E73", VERMILION, "#CC79A7", "#56B4E9", INDIGO, "#999933", "#882255")
_METHOD_COLORS = {
    method.name: method.color
    for study in (similarity_methods, feedback_methods)
    for method in study.BUILTIN_METHODS
}
# For the scripts that matplotlib's own font lacks, as Linux, macOS and Windows name them.
_FALLBACK_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans JP", "Noto Sans KR", "WenQuanYi Zen Hei", "Droid Sans Fallback"),
    *("Hiragino Sans", "Apple SD Gothic Neo", "PingFang SC", "Arial Unicode MS"),
    *("Yu Gothic", "Malgun Gothic", "Microsoft YaHei", "Nirmala UI"),
)


def apply_style() -> None:
    """Set the book's style for pyplot and seaborn."""
    installed = {font.name for font in fontManager.ttflist}
    plt.rcParams.update(
        {
            "figure.figsize": (WIDTH, 3.4),
            "figure.constrained_layout.use": True,
            "font.family": ["DejaVu Sans", *(name for name in _FALLBACK_FONTS if name in installed)],
            "font.size": 10,
            "axes.titlesize": 10.5,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.grid": True,
            "axes.axisbelow": True,
            "axes.prop_cycle": plt.cycler(color=PALETTE),
            "grid.color": "#e8e8e8",
            "legend.frameon": False,
            "text.parse_math": False,  # a dollar sign in a user's name is not a formula
        }
    )


def get_colors(names: Iterable[Any]) -> dict[Any, str]:
    """Return a palette in which each built-in method has its own color, and other names get unused ones."""
    colors = {name: _get_method_color(name) for name in names}
    unused = cycle([color for color in reversed(PALETTE) if color not in colors.values()] or PALETTE)
    return {name: color or next(unused) for name, color in colors.items()}


def _get_method_color(name: Any) -> str | None:
    """A variant, named as in ``"MLR, weighted"``, has its method's color."""
    return _METHOD_COLORS.get(str(name).partition(",")[0])


def create_panels(count: int = 1, height: float = 3.4, **options: Any) -> list[Axes]:
    """Create a figure as wide as the page, and return its axes from left to right."""
    _, grid = plt.subplots(1, count, figsize=(WIDTH, height), squeeze=False, **options)
    return list(grid.flat)


def plot_intervals(
    estimates: pd.DataFrame | pd.Series, label: str, reference: float | Sequence[float] = 0
) -> list[Axes]:
    """Plot a dot with its interval for each row, in a panel for each column, beside a line at ``reference``."""
    table = estimates.to_frame("") if isinstance(estimates, pd.Series) else estimates
    panels = create_panels(table.shape[1], 1.1 + 0.27 * len(table), sharey=True)
    rows = np.arange(len(table))
    colors = [_get_method_color(name) or INDIGO for name in table.index]
    references = np.broadcast_to(reference, len(panels))
    for axes, (title, column), position in zip(panels, table.items(), references, strict=True):
        value, low, high = _unpack_estimates(column)
        axes.axvline(position, color=BLACK, linewidth=0.8, linestyle=":")
        axes.hlines(rows, low, high, color=colors, linewidth=2)
        axes.scatter(value, rows, color=colors, zorder=3)
        for row in rows[np.isnan(value)]:
            axes.text(0.5, row, "none", transform=axes.get_yaxis_transform(), ha="center", va="center")
        axes.set(title=title, ylim=(len(table) - 0.5, -0.5), yticks=rows, yticklabels=table.index)
        axes.xaxis.set_major_locator(MaxNLocator(9 // len(panels) + 1, steps=[1, 2, 5, 10]))
    plt.gcf().supxlabel(label, fontsize=10)
    return panels


def plot_bands(
    curves: Mapping[str, pd.Series], xlabel: str, ylabel: str, log: bool = False, sharey: bool = True
) -> list[Axes]:
    """Plot curves with their intervals. ``curves`` maps each panel's title to estimates by name and position."""
    panels = create_panels(len(curves), 3.8, sharey=sharey)
    colors = get_colors(name for points in curves.values() for name in points.index.unique(0))
    markers = dict(zip(colors, cycle("osD^vPX"), strict=False))
    lines = {}
    for axes, (title, points) in zip(panels, curves.items(), strict=True):
        for name, curve in points.groupby(level=0, sort=False):
            positions = curve.index.get_level_values(1)
            value, low, high = _unpack_estimates(curve)
            style = markers[name] + ("--" if ", " in str(name) else "-")
            (lines[name],) = axes.plot(positions, value, style, color=colors[name], markersize=3.5)
            axes.fill_between(positions, low, high, color=colors[name], alpha=0.12, linewidth=0)
        axes.update_datalim([(position, 0) for _, position in points.index], updatey=False)  # if all are NaN
        axes.set(title=title, xlabel=xlabel, xscale="log" if log else "linear")
        if log:
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    panels[0].set_ylabel(ylabel)
    column_count = 4 if len(lines) in (4, 7, 8) else 3
    plt.gcf().legend(lines.values(), lines.keys(), loc="outside upper center", ncols=column_count)
    return panels


def finalize_figure(data_label: str) -> Figure:
    """Detach pyplot's current figure, and stamp it with the name of its data."""
    if not plt.get_fignums():
        raise LookupError("No figure is open. Draw it in the cell that shows it.")
    figure = plt.gcf()
    plt.close(figure)
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        if axis.get_scale() == "log":  # the default labels need text.parse_math
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
            axis.set_minor_formatter(NullFormatter())
    figure.text(1, -0.01, f"Data: {data_label}", ha="right", va="top", fontsize=9, color="#444444")
    return figure


def make_renderer(figure: Figure) -> Callable[[str], bytes]:
    """Lay the figure out, and return a function that renders it as ``"png"`` or ``"pdf"``."""
    # With a layout engine or bbox_inches="tight", each savefig would draw twice.
    figure.set_dpi(DPI)
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    box = figure.get_tightbbox().padded(0.1)

    def render_figure(file_format: str) -> bytes:
        stream = io.BytesIO()
        with plt.rc_context({"figure.constrained_layout.use": False, "figure.autolayout": False}):
            figure.set_layout_engine(None)
            # White keeps it legible on a dark page too.
            figure.savefig(stream, format=file_format, dpi=DPI, bbox_inches=box, facecolor="white")
        return stream.getvalue()

    return render_figure


def _unpack_estimates(estimates: Iterable[Any]) -> Floats:
    """Return a (3, n) array of the values, lower limits and upper limits."""
    points = map(as_estimate, estimates)
    return np.array([[point.value, point.low, point.high] for point in points], dtype=float).T
