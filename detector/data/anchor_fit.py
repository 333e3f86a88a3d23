"""How many of a data set's objects the anchors can match, and sizes that would match more."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from detector.config import Config
from detector.data.dataset import Dataset
from detector.data.framing import Framing

# By the square root of an object's area after resizing; the bounds are COCO's, and one more for tiny objects.
SIZE_BANDS = {"tiny": (0, 16), "small": (16, 32), "medium": (32, 96), "large": (96, np.inf)}
_MATCH_IOU = 0.5  # below the RPN's own threshold, since the best-anchor rule lets such objects be learnt
_LOW_SHARE = 0.8
_WORTHWHILE_GAIN = 0.05
_MOST_TRIED = 5000  # objects on which other sizes are tried


@dataclass(frozen=True)
class AnchorFit:
    share: float  # of the objects that some anchor matches; 1 if there are no objects
    by_size: dict[str, tuple[int, int]]  # matched and all objects, for each of SIZE_BANDS that has any
    better_sizes: Sequence[int] | Sequence[Sequence[int]] = ()  # only if the share is low, and they raise it
    better_share: float = 0.0

    @property
    def is_low(self) -> bool:
        return self.share < _LOW_SHARE

    def summary(self) -> str:
        if not self.by_size:
            return "There are no objects for the anchors to match."
        bands = ", ".join(f"{band} {hit / count:.0%} of {count:,}" for band, (hit, count) in self.by_size.items())
        text = f"Anchors reach IoU {_MATCH_IOU:g} with {self.share:.0%} of the objects ({bands})."
        if self.better_sizes:
            return f"{text} With model.anchors.sizes={self.better_sizes} they would reach {self.better_share:.0%}."
        if self.is_low:
            return f"{text} Other sizes would not help: try other ratios, a larger data.min_size or a feature pyramid."
        return text


def anchor_fit(config: Config, dataset: Dataset) -> AnchorFit:
    """Anchors count as unclipped, and difficult and crowd objects do not count. Better sizes take the config's form."""
    boxes = resized_boxes(config, dataset)
    if not len(boxes):
        return AnchorFit(1.0, {})
    sizes, offset = config.model.anchors.sizes, config.model.anchors.offset
    anchors = np.array([(stride, *shape) for stride, shapes in config.model.anchor_levels() for shape in shapes], float)
    matched = best_iou(boxes, anchors, offset) >= _MATCH_IOU
    share, by_size = float(matched.mean()), _by_size(boxes, matched)
    if share < _LOW_SHARE:
        by_level = config.model.anchor_sizes()
        own_sizes = np.sort(np.ravel(by_level))
        better_sizes = _better_sizes(boxes, anchors, own_sizes, offset)
        resized = _with_sizes(anchors, own_sizes, better_sizes)
        better_share = float((best_iou(boxes, resized, offset) >= _MATCH_IOU).mean())
        if better_share >= share + _WORTHWHILE_GAIN:
            listed = better_sizes.astype(int).reshape(np.shape(by_level) if np.ndim(sizes) > 1 else -1).tolist()
            return AnchorFit(share, by_size, listed, better_share)
    return AnchorFit(share, by_size)


def resized_boxes(config: Config, dataset: Dataset) -> Float[np.ndarray, "G 4"]:
    """The objects to be learnt, at the scale at which the network sees them."""
    scales = np.tile((Framing.of(config).resized(dataset.sizes) / dataset.sizes)[:, ::-1], 2)
    boxes = np.concatenate([example.boxes for example in dataset])
    ignore = np.concatenate([example.ignore for example in dataset])
    return (boxes * np.repeat(scales, dataset.box_counts, axis=0))[~ignore]


def best_iou(
    boxes: Float[np.ndarray, "G 4"], anchors: Float[np.ndarray, "A 3"], offset: float
) -> Float[np.ndarray, " G"]:
    """`anchors` are (stride, width, height). Of one shape's anchors, the nearest to a box's centre overlaps it most."""
    centres, sides = (boxes[:, :2] + boxes[:, 2:]).T / 2, (boxes[:, 2:] - boxes[:, :2]).T
    areas, best = sides[0] * sides[1], np.zeros(len(boxes))
    for stride in np.unique(anchors[:, 0]):
        distances = np.abs(centres - (np.rint(centres / stride - offset) + offset) * stride)
        for shape in anchors[anchors[:, 0] == stride, 1:, None]:
            overlaps = np.clip((sides + shape) / 2 - distances, 0, np.minimum(sides, shape))
            intersections = overlaps[0] * overlaps[1]
            best = np.maximum(best, intersections / (areas + shape.prod() - intersections))
    return best


def object_sizes(boxes: Float[np.ndarray, "G 4"]) -> Float[np.ndarray, " G"]:
    return np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(axis=1))


def _by_size(boxes: Float[np.ndarray, "G 4"], matched: Bool[np.ndarray, " G"]) -> dict[str, tuple[int, int]]:
    sizes = object_sizes(boxes)
    bands = {band: matched[(low <= sizes) & (sizes < high)] for band, (low, high) in SIZE_BANDS.items()}
    return {band: (int(hits.sum()), len(hits)) for band, hits in bands.items() if len(hits)}


def _better_sizes(
    boxes: Float[np.ndarray, "G 4"],
    anchors: Float[np.ndarray, "A 3"],
    sizes: Float[np.ndarray, " S"],
    offset: float,
) -> Float[np.ndarray, " S"]:
    """The best geometric series between two quantiles of the objects' sizes."""
    sample = boxes[:: 1 + len(boxes) // _MOST_TRIED]
    lows, highs = np.maximum(np.quantile(object_sizes(sample), [(0.02, 0.1, 0.25, 0.5), (0.6, 0.75, 0.9, 0.98)]), 2)
    series = [np.geomspace(low, high, len(sizes)).round() for low in lows for high in highs]
    series = [np.maximum(trial, trial[0] + np.arange(len(trial))) for trial in series]  # no size twice

    def merit(trial: Float[np.ndarray, " S"]) -> tuple[float, float]:
        ious = best_iou(sample, _with_sizes(anchors, sizes, trial), offset)
        return float((ious >= _MATCH_IOU).mean()), float(ious.mean())

    return max(series, key=merit)


def _with_sizes(
    anchors: Float[np.ndarray, "A 3"], sizes: Float[np.ndarray, " S"], new_sizes: Float[np.ndarray, " S"]
) -> Float[np.ndarray, "A 3"]:
    """Every aspect ratio comes in every size, so its anchors take the sizes in the order of their widths."""
    ranks = np.argsort(np.lexsort((anchors[:, 1], (anchors[:, 2] / anchors[:, 1]).round(3))))
    factors = (new_sizes / sizes)[ranks % len(sizes)]
    return np.column_stack([anchors[:, 0], anchors[:, 1:] * factors[:, None]])
