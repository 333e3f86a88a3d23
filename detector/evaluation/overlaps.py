"""Which detections touch which objects, and by how much. Only touching pairs are kept, so crowds stay cheap."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int


class Overlaps(NamedTuple):
    """Pairs of a detection and an object of the same image, of any classes, by rising detection and then object."""

    detections: Int[np.ndarray, " P"]
    objects: Int[np.ndarray, " P"]
    iou: Float[np.ndarray, " P"]
    inside: Float[np.ndarray, " P"]  # the share of the detection's area that lies in the object

    def where(self, keep: Bool[np.ndarray, " P"] | Int[np.ndarray, " _"]) -> Overlaps:
        return Overlaps(*(column[keep] for column in self))

    def best_first(self) -> Overlaps:
        """Orders each detection's pairs by falling IoU. Equal ones keep their order."""
        return self.where(np.lexsort((-self.iou, self.detections)))

    def best(self) -> Overlaps:
        """Each detection's pair of highest IoU."""
        ordered = self.best_first()
        return ordered.where(np.diff(ordered.detections, prepend=-1) != 0)


def find_overlaps(
    detection_boxes: Float[np.ndarray, "D 4"],
    object_boxes: Float[np.ndarray, "G 4"],
    by_image: Iterable[tuple[Int[np.ndarray, " _"], Int[np.ndarray, " _"]]],
) -> Overlaps:
    """`by_image` gives each image's detections and objects, as indices into the boxes."""
    pairs = [np.empty((2, 0), int)]
    for detections, objects in by_image:
        x0, y0, x1, y1 = detection_boxes[detections].T[:, :, None]
        left, top, right, bottom = object_boxes[objects].T.copy()
        rows, columns = np.nonzero((x0 < right) & (x1 > left) & (y0 < bottom) & (y1 > top))
        pairs.append(np.stack([detections[rows], objects[columns]]))
    joined = np.concatenate(pairs, axis=1)
    detections, objects = joined[:, np.argsort(joined[0], kind="stable")]

    first, second = detection_boxes[detections], object_boxes[objects]
    shared = area(np.hstack([np.maximum(first[:, :2], second[:, :2]), np.minimum(first[:, 2:], second[:, 2:])]))
    with np.errstate(invalid="ignore"):  # boxes without area, which are dropped below
        iou = shared / (area(first) + area(second) - shared)
        inside = shared / area(first)
    return Overlaps(detections, objects, iou, inside).where(shared > 0)


def area(boxes: Float[np.ndarray, "n 4"]) -> Float[np.ndarray, " n"]:
    return (boxes[:, 2] - boxes[:, 0]).clip(0) * (boxes[:, 3] - boxes[:, 1]).clip(0)
