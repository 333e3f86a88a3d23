"""The values that pass between the packages, and the glossary of shapes.

    B     images in a batch              A   anchors of an image, all levels joined
    H, W  height and width               R   proposals or regions (RoIs) of an image
    C     channels                       D   detections of an image
    G     ground-truth boxes of an image K   classes, without the background

Boxes are float32 (x0, y0, x1, y1) in continuous pixels. Sizes are (height, width). Labels index `class_names`.
On the device every shape is static, and a `valid` mask tells real slots from padding.
"""

from __future__ import annotations  # or inspect.signature fails on these public types

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import numpy as np
    from jaxtyping import Array, Bool, Float, Int, UInt8


class Targets(NamedTuple):
    """Padded ground truth, in canvas pixels."""

    boxes: Float[Array, "*B G 4"]
    labels: Int[Array, "*B G"]
    ignore: Bool[Array, "*B G"]  # difficult or crowd: gives neither positives nor negatives
    valid: Bool[Array, "*B G"]


class Batch(NamedTuple):
    """Images in the top left corners of one canvas shape, with their ground truth."""

    images: UInt8[Array, "B H W 3"]
    sizes: Int[Array, "B 2"]  # of each image on its canvas
    targets: Targets
    indices: Int[Array, " B"]  # into the data set; -1 marks the padding of a short batch


class Proposals(NamedTuple):
    """The RPN's boxes, best first."""

    boxes: Float[Array, "*B R 4"]
    scores: Float[Array, "*B R"]
    valid: Bool[Array, "*B R"]


class PaddedDetections(NamedTuple):
    """Detections on the device, best first, in canvas pixels."""

    boxes: Float[Array, "*B D 4"]
    scores: Float[Array, "*B D"]
    labels: Int[Array, "*B D"]
    valid: Bool[Array, "*B D"]


class Detections(NamedTuple):
    """One image's detections on the host, unpadded, in the image's own pixels."""

    boxes: Float[np.ndarray, "D 4"]
    scores: Float[np.ndarray, " D"]
    labels: Int[np.ndarray, " D"]
