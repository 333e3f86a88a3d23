"""The report's plots. Class names stay out of them and go in the page's tables, which can show any script."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from detector.evaluation.curves import RECALLS

if TYPE_CHECKING:
    from detector.evaluation.analysis import Analysis
    from detector.evaluation.recall import ProposalRecall

LogRow = Mapping[str, Any]

_MOST_POINTS = 300  # a longer log is averaged down to this
_PANELS = {
    "Loss": {"loss": "training", "eval/loss": "evaluation"},
    "RPN loss": {
        "rpn_class": "class",
        "rpn_box": "box",
        "eval/rpn_class": "class, evaluation",
        "eval/rpn_box": "box, evaluation",
    },
    "Head loss": {
        "head_class": "class",
        "head_box": "box",
        "eval/head_class": "class, evaluation",
        "eval/head_box": "box, evaluation",
    },
    "mAP": {"eval/voc07": "VOC07", "eval/voc12": "VOC12", "eval/coco_ap": "COCO AP", "eval/coco_ap50": "COCO AP50"},
    "Learning rate": {"learning_rate": "learning rate"},
    "Images a second": {"images_per_second": "training"},
}


def plot_training(history: Sequence[LogRow]) -> Figure | None:
    """A panel for each group of values that the log holds, or None if it holds none."""
    logged = {key for row in history for key, value in row.items() if value is not None}
    panels = {title: lines for title, lines in _PANELS.items() if logged & lines.keys()}
    if not panels:
        return None
    figure, all_axes = _grid(len(panels), columns=3)
    for axes, (title, lines) in zip(all_axes, panels.items(), strict=True):
        for key, label in lines.items():
            if key in logged:
                steps, values = _series(history, key)
                marked = key.startswith("eval/") or len(steps) == 1
                axes.plot(steps, values, marker="o" if marked else "", markersize=3, linewidth=1.2, label=label)
        axes.set(title=title, xlabel="step", ylim=(0, 1.1 * axes.dataLim.y1 if axes.dataLim.y1 > 0 else 1))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        if len(lines) > 1:
            axes.legend(frameon=False, fontsize="small")
    return figure


def plot_precision_recall(analysis: Analysis) -> Figure | None:
    """Every class's curve and their mean, or None without ground truth."""
    curves = [found.precision for found in analysis.classes.values() if found.precision is not None]
    if not curves:
        return None
    figure, (axes,) = _grid(1, columns=1, size=(5, 3.6))
    lines = [np.column_stack([RECALLS, curve]) for curve in curves]
    axes.add_collection(LineCollection(lines, color="0.75", linewidth=0.7, label="each class"))
    axes.plot(RECALLS, np.mean(curves, axis=0), linewidth=2.2, label="mean")
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))
    axes.legend(loc="lower left", fontsize="small")
    return figure


def plot_proposal_recall(proposals: ProposalRecall) -> Figure:
    counts, ious, recall = proposals
    figure, (by_count, by_iou) = _grid(2, columns=2, size=(5.5, 3.4))
    for column in range(0, len(ious), 4):
        by_count.semilogx(counts, recall[:, column], marker="o", markersize=3, label=f"IoU {ious[column]:.1f}")
    for row in range(len(counts) - 1, -1, -3):
        by_iou.plot(ious, recall[row], marker="o", markersize=3, label=f"best {counts[row]:,}")
    for axes, label in ((by_count, "proposals an image"), (by_iou, "IoU")):
        axes.set(xlabel=label, ylabel="recall", ylim=(0, 1.02))
        axes.legend(frameon=False, fontsize="small")
    return figure


def _series(history: Sequence[LogRow], key: str) -> tuple[np.ndarray, np.ndarray]:
    points = np.array([(row["step"], row[key]) for row in history if row.get(key) is not None], float)
    steps, values = np.transpose([part.mean(axis=0) for part in np.array_split(points, min(len(points), _MOST_POINTS))])
    return steps, values


def _grid(count: int, *, columns: int, size: tuple[float, float] = (3.7, 2.7)) -> tuple[Figure, list[Axes]]:
    rows = -(-count // columns)
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    all_axes = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for axes in all_axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="0.93")
        axes.set_axisbelow(True)
    return figure, all_axes
