"""A look at a data set before training: its counts, its boxes' sizes and shapes, and a sheet of its images."""

import math

import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, MaxNLocator, NullFormatter
from PIL import Image
from rich.table import Column, Table
from rich.text import Text

from detector.data.dataset import Dataset
from detector.report.drawing import draw_truth, thumbnail

_MOST_POINTS = 5000
_TILES, _TILE, _GAP = 16, 400, 6


def class_table(dataset: Dataset) -> Table:
    """For each class: its objects, the images that hold them, and how many are difficult or crowd."""
    images, ignored = np.zeros((2, len(dataset.class_names)), int)
    for example in dataset:
        images[example.labels] += 1  # counts a repeated label once
        np.add.at(ignored, example.labels, example.ignore)
    totals = dataset.box_counts.sum(), np.count_nonzero(dataset.box_counts), ignored.sum()
    headers = "objects", "images", "ignored"
    columns = (Column(header, f"{total:,}", justify="right") for header, total in zip(headers, totals, strict=True))
    table = Table(Column("class", "all"), *columns, box=None, show_footer=True)
    for name, *counts in zip(dataset.class_names, dataset.class_counts, images, ignored, strict=True):
        table.add_row(Text(name if name.isprintable() else repr(name)), *(f"{count:,}" for count in counts))
    return table


def plot_boxes(dataset: Dataset, boxes: Float[np.ndarray, "G 4"], anchor_shapes: Float[np.ndarray, "A 2"]) -> Figure:
    """`boxes` are at the network's scale, as are the anchors' (width, height)."""
    widths, heights = (boxes[:, 2:] - boxes[:, :2]).T
    anchor_widths, anchor_heights = anchor_shapes.T
    figure = Figure(figsize=(10, 7.5), layout="constrained")
    (scatter, sizes), (ratios, counts) = figure.subplots(2, 2)

    step = 1 + len(boxes) // _MOST_POINTS
    scatter.scatter(widths[::step], heights[::step], s=8, alpha=0.4, linewidths=0, label="objects")
    scatter.scatter(anchor_widths, anchor_heights, marker="x", color="C3", label="anchors")
    scatter.set(title="Boxes after resizing", xlabel="width (px)", ylabel="height (px)", xscale="log", yscale="log")
    scatter.legend()
    _histogram(sizes, np.sqrt(widths * heights), np.sqrt(anchor_widths * anchor_heights))
    sizes.set(title="Size, with the anchors' in red", xlabel="√area after resizing (px)", ylabel="objects")
    _histogram(ratios, heights / widths, anchor_heights / anchor_widths)
    ratios.set(title="Shape, with the anchors' in red", xlabel="height / width", ylabel="objects")
    for axis in (scatter.xaxis, scatter.yaxis, sizes.xaxis, ratios.xaxis):
        axis.set_major_locator(LogLocator(base=2))
        axis.set_major_formatter(FormatStrFormatter("%g"))
        axis.set_minor_formatter(NullFormatter())

    most = int(dataset.box_counts.max())
    counts.hist(dataset.box_counts, np.arange(-0.5, most + 1 + most // 60, 1 + most // 60))
    counts.xaxis.set_major_locator(MaxNLocator(integer=True))
    counts.set(title="Objects an image", xlabel="objects", ylabel="images")
    return figure


def image_sheet(dataset: Dataset) -> Image.Image:
    """Images from all through the set, with their boxes. Difficult and crowd objects are grey."""
    indices = np.linspace(0, len(dataset) - 1, min(_TILES, len(dataset))).round().astype(int)
    columns = math.ceil(math.sqrt(len(indices)))
    pitch = _TILE + _GAP
    sheet = Image.new("RGB", (columns * pitch, math.ceil(len(indices) / columns) * pitch), "white")
    for place, index in enumerate(indices):
        example = dataset[index]
        tile = draw_truth(*thumbnail(example.open_image(), example, _TILE), example, dataset.class_names)
        row, column = divmod(place, columns)
        sheet.paste(tile, (column * pitch + (pitch - tile.width) // 2, row * pitch + (pitch - tile.height) // 2))
    return sheet


def _histogram(axes: Axes, values: Float[np.ndarray, " G"], marks: Float[np.ndarray, " A"]) -> None:
    everything = np.concatenate([values, marks])
    axes.hist(values, np.geomspace(everything.min() / 1.5, everything.max() * 1.5, 40).tolist())
    for mark in np.unique(marks.round(2)):
        axes.axvline(mark, color="C3", linewidth=1)
    axes.set_xscale("log")
