"""The evaluation report: one HTML file that needs no other."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from detector.evaluation.error_split import MEANINGS
from detector.evaluation.result_rows import write_text
from detector.evaluation.table import percent
from detector.report.embedding import figure_uri, photo_uri
from detector.report.plots import LogRow, plot_precision_recall, plot_proposal_recall, plot_training
from detector.report.worst_images import worst_images

if TYPE_CHECKING:
    from jaxtyping import Float, Int

    from detector.data import Dataset
    from detector.evaluation.analysis import Analysis
    from detector.evaluation.metrics import Metrics
    from detector.structures import Detections

_MOST_CLASSES_IN_MATRIX = 20  # what fits the page's width


def write_report(
    path: str | Path,
    *,
    title: str,
    dataset: Dataset,
    detections: Sequence[Detections],
    metrics: Metrics,
    analysis: Analysis,
    history: Sequence[LogRow] = (),
) -> None:
    """Writes the page. `history` holds the rows of a run's JSON-lines log. Sections without data are left out."""
    environment = Environment(
        loader=PackageLoader("detector.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        percent=percent, thousands="{:,}".format, figure_uri=figure_uri, photo_uri=photo_uri, svg_points=_svg_points
    )
    page = environment.get_template("page.html.jinja").render(
        title=title,
        num_images=len(dataset),
        metrics=metrics,
        analysis=analysis,
        meanings=MEANINGS,
        matrix=_visible_matrix(analysis.confusion.counts, dataset.class_names),
        precision_recall=plot_precision_recall(analysis),
        proposal_recall=analysis.proposal_recall and plot_proposal_recall(analysis.proposal_recall),
        training=plot_training(history),
        worst=worst_images(dataset, detections, analysis.confusion),
    )
    write_text(Path(path), page)


def _visible_matrix(counts: Int[np.ndarray, "K+1 K+1"], class_names: Sequence[str]) -> dict[str, Any]:
    """The classes that are mixed up most, with all others joined in one row and column."""
    between = counts[:-1, :-1] - np.diag(counts.diagonal()[:-1])
    mixups = between.sum(axis=0) + between.sum(axis=1)
    ranking = np.lexsort((-counts[:-1].sum(axis=1), -mixups))
    shown = np.sort(ranking[:_MOST_CLASSES_IN_MATRIX])
    names = [class_names[label] for label in shown]
    if hidden := len(class_names) - len(shown):
        names.append(f"({hidden:,} others)")
    place = np.append(np.full(len(class_names), len(shown)), len(names))
    place[shown] = np.arange(len(shown))
    visible = np.zeros((len(names) + 1, len(names) + 1), int)
    np.add.at(visible, np.ix_(place, place), counts)
    shares = visible / visible.sum(axis=1, keepdims=True).clip(1)
    return {"names": names, "hidden": hidden, "counts": visible.tolist(), "shares": shares.tolist()}


def _svg_points(precision: Float[np.ndarray, " 101"]) -> str:
    """The outline of the area under a curve, in a 100 × 100 box. Level stretches keep only their ends."""
    heights = np.rint(100 * (1 - precision)).astype(int)
    corners = np.flatnonzero(np.diff(heights, prepend=-1) | np.diff(heights, append=-1))
    return " ".join(["0,100", *(f"{x},{heights[x]}" for x in corners), "100,100"])
