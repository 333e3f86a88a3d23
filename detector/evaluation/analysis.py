"""Everything that explains a score, gathered for the report or a notebook."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from detector.evaluation.confusion import Confusion, confuse
from detector.evaluation.curves import OperatingPoint, best_f1, precision_curve
from detector.evaluation.error_split import ErrorCost, split_errors
from detector.evaluation.matching import match_voc
from detector.evaluation.pooled import pool
from detector.evaluation.recall import ProposalRecall, proposal_recall

if TYPE_CHECKING:
    import numpy as np
    from jaxtyping import Float

    from detector.data import Dataset
    from detector.structures import Detections

_THRESHOLD_WHEN_NOTHING_IS_RIGHT = 0.5


@dataclass(frozen=True)
class ClassAnalysis:
    objects: int
    detections: int
    precision: Float[np.ndarray, " 101"] | None  # at recalls 0, 0.01, ..., 1; None without objects
    best: OperatingPoint | None  # None without a right detection


@dataclass(frozen=True)
class Analysis:
    classes: dict[str, ClassAnalysis]
    best: OperatingPoint | None  # with one threshold for all classes
    confusion: Confusion  # at that threshold
    errors: dict[str, ErrorCost]
    proposal_recall: ProposalRecall | None


def analyze(
    dataset: Dataset, detections: Sequence[Detections], proposals: Sequence[Float[np.ndarray, "_ 4"]] | None = None
) -> Analysis:
    """`detections` and `proposals` (best first) hold one entry for each image, in the image's own pixels."""
    pooled = pool(dataset, detections)
    matches = match_voc(pooled)
    right, counted, scores = matches.right, ~matches.ignored, pooled.detections.scores
    classes = {}
    for name, members, total in zip(
        pooled.class_names, pooled.detections_by_class, pooled.object_counts.tolist(), strict=True
    ):
        judged = members[counted[members]]
        classes[name] = ClassAnalysis(
            objects=total,
            detections=len(members),
            precision=precision_curve(right[judged], total) if total else None,
            best=best_f1(right[judged], scores[judged], total),
        )
    best = best_f1(right[counted], scores[counted], int(pooled.object_counts.sum()))
    return Analysis(
        classes=classes,
        best=best,
        confusion=confuse(pooled, matches, best.threshold if best else _THRESHOLD_WHEN_NOTHING_IS_RIGHT),
        errors=split_errors(pooled),
        proposal_recall=None if proposals is None else proposal_recall(pooled, proposals),
    )
