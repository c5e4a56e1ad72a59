"""Diagrams that illustrate a method. They show no result."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch
from matplotlib.text import Text

from musicrepro.report.figures import BLACK, BLUE, VERMILION, create_panels
from musicrepro.similarity.constraints import Constraints
from musicrepro.similarity.graph import find_cyclic_constraints

NODE_FILL_COLOR = "#eef4f8"
OPPOSITE_EDGE_CURVATURE = 0.25


def draw_graphs(graphs: Mapping[str, Constraints]) -> None:
    """Draw small similarity graphs side by side, with edges on a cycle dashed (chapter: dataset_analysis)."""
    for axes, (title, graph) in zip(create_panels(len(graphs), 2.7), graphs.items(), strict=True):
        _draw_graph(axes, graph)
        axes.set(title=title, xlim=(-1.35, 1.35), ylim=(-0.95, 1.4), aspect="equal")
        axes.set_axis_off()


def draw_rdnn(hidden_sizes: Sequence[int]) -> None:
    """Draw the two forward passes of one constraint through RDNN (chapter: learner_comparison)."""
    (axes,) = create_panels(1, 2.5)
    axes.set(xlim=(0, 10), ylim=(-1.5, 1.5))
    axes.set_axis_off()
    network_label = "network\n" + " → ".join(["features", *map(str, hidden_sizes), "1"])
    outputs = []
    for y, item in ((1, "nearer"), (-1, "farther")):
        difference = _draw_box(axes, f"|anchor − {item}|", 1.1, y)
        network = _draw_box(axes, network_label, 4.5, y, [difference], BLUE)
        outputs.append(_draw_box(axes, f"{item}\noutput", 7.1, y, [network]))
    axes.annotate("", (4.5, 0.55), (4.5, -0.55), arrowprops={"arrowstyle": "<->", "color": BLUE, "ls": "--"})
    axes.text(4.35, 0, "the same weights", color=BLUE, ha="right", va="center")
    _draw_box(axes, "margin:\nfarther − nearer", 9, 0, outputs, VERMILION)


def _draw_graph(axes: Axes, graph: Constraints) -> None:
    """Draw the vertices on the unit circle, and each edge as an arrow labeled with its weight."""
    edges = [
        (", ".join(sorted([anchor, nearer])), ", ".join(sorted([anchor, farther])))
        for anchor, nearer, farther in graph.items[graph.triplets]
    ]
    vertices = sorted({vertex for edge in edges for vertex in edge})
    angles = np.pi / 2 + np.linspace(0, 2 * np.pi, len(vertices), endpoint=False)
    positions = dict(zip(vertices, np.column_stack([np.cos(angles), np.sin(angles)]), strict=True))
    for vertex, (x, y) in positions.items():
        axes.text(x, y, vertex, ha="center", va="center", bbox={"boxstyle": "circle", "fc": NODE_FILL_COLOR})
    cyclic_mask = find_cyclic_constraints(graph.triplets)
    for (source, target), weight, is_cyclic in zip(edges, graph.weights, cyclic_mask, strict=True):
        start = positions[source]
        end = positions[target]
        curvature = OPPOSITE_EDGE_CURVATURE if (target, source) in edges else 0.0
        color = VERMILION if is_cyclic else BLACK
        arrow = FancyArrowPatch(start, end, arrowstyle="-|>", mutation_scale=14, shrinkA=19, shrinkB=19)
        arrow.set(connectionstyle=f"arc3,rad={curvature}", color=color, linestyle="--" if is_cyclic else "-")
        axes.add_patch(arrow)
        normal = (end - start)[::-1] * [1, -1]
        x, y = (start + end) / 2 + curvature / 2 * normal
        axes.text(
            x, y, weight, ha="center", va="center", color=color, bbox={"fc": "white", "lw": 0, "pad": 1}
        )


def _draw_box(
    axes: Axes, text: str, x: float, y: float, inputs: Sequence[Text] = (), color: str = BLACK
) -> Text:
    """Draw a text box at (``x``, ``y``), with an arrow from each box in ``inputs``."""
    style = {"boxstyle": "round,pad=0.45", "fc": NODE_FILL_COLOR, "ec": color}
    box = axes.text(x, y, text, ha="center", va="center", bbox=style)
    for source in inputs:
        patches = {"patchA": source.get_bbox_patch(), "patchB": box.get_bbox_patch()}
        axes.annotate(
            "", (x, y), source.get_position(), arrowprops={"arrowstyle": "-|>", "color": BLACK, **patches}
        )
    return box
