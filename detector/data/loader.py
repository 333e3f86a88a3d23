"""Builds padded batches on the host, in threads that run ahead of the device."""

import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import grain
import numpy as np
from jaxtyping import Num

from detector.config import Config
from detector.data.batching import Plan
from detector.data.dataset import Dataset, Example
from detector.data.framing import Framing, Size
from detector.data.transforms import Sample, augment
from detector.errors import DataError
from detector.structures import Batch, Targets

_AUGMENT_STREAM = 1  # keeps these draws apart from the plan's, whose seeds are shorter


class Framed(NamedTuple):
    """A resized sample."""

    index_in_set: int
    pixels: Num[np.ndarray, "H W 3"]
    size: Size  # once resized; the pixels are smaller if their enlarging was left to the device
    sample: Sample  # with the boxes resized, and the image as it was


def read_sample(example: Example) -> Sample:
    return Sample(example.open_image(), example.boxes, example.labels, example.ignore)


def frame(index: int, sample: Sample, framing: Framing, canvas: Size | None = None, *, enlarge: bool = True) -> Framed:
    original = np.array(sample.image.size[::-1])
    size = framing.resized(original)
    if canvas and (size > canvas).any():  # an augmentation changed the proportions
        size = np.maximum(size * (canvas / size).min(), 1).astype(int)
    boxes = np.reshape(sample.boxes, (-1, 4)) * np.tile((size / original)[::-1], 2)
    new = tuple(size.tolist())
    pixels = framing.resize(sample.image, new) if enlarge or (size < original).any() else np.asarray(sample.image)
    return Framed(index, pixels, new, sample._replace(boxes=boxes))


def collate(framed: Mapping[int, Framed], slots: int, canvas: Size, boxes: int, pixel_type: type) -> Batch:
    """Puts each image in its slot of a batch with room for `boxes` objects an image. Other slots are padding."""
    arrays: Any = Batch(
        np.zeros((slots, *canvas, 3), pixel_type),  # type: ignore[arg-type]
        np.tile(np.array(canvas, np.int32), (slots, 1)),  # type: ignore[arg-type]
        Targets(
            np.zeros((slots, boxes, 4), np.float32),  # type: ignore[arg-type]
            *(np.zeros((slots, boxes), dtype) for dtype in (np.int32, bool, bool)),  # type: ignore[arg-type]
        ),
        np.full(slots, -1, np.int32),  # type: ignore[arg-type]
    )
    for slot, (index, pixels, _, sample) in framed.items():
        (height, width, _), count = pixels.shape, len(sample.boxes)
        if count > boxes:
            raise DataError(f"data.augment gave an image {count} objects, but there is room for {boxes}.")
        arrays.images[slot, :height, :width] = pixels
        arrays.sizes[slot], arrays.indices[slot] = (height, width), index
        for padded, values in zip(arrays.targets, (*sample[1:], True), strict=True):
            padded[slot, :count] = values
    return arrays


def box_slots(dataset: Dataset, *, spare: int = 1) -> int:
    """Room for the fullest image. A power of two, so that similar data sets share compiled programs."""
    return max(32, 1 << int(dataset.box_counts.max() * spare - 1).bit_length())


def read_ahead[T](make: Callable[[int], T], numbers: range, workers: int | None) -> Iterator[T]:
    """`make` of each number, in order."""
    threads = min(os.cpu_count() or 1, 16) if workers is None else workers
    options = grain.ReadOptions(num_threads=threads, prefetch_buffer_size=2 * threads)
    items = iter(grain.MapDataset.source(numbers).map(make).to_iter_dataset(options))
    try:
        yield from items
    finally:
        items.close()


class TrainingBatches:
    """The batch of any step. An image's draws depend on (seed, step, its place in the global batch) alone."""

    def __init__(self, config: Config, dataset: Dataset, slots: range | None = None) -> None:
        """`slots` are the places of the global batch to fill here; those past the batch size are padding."""
        self.plan = Plan(config, dataset.sizes)
        self._config, self._dataset, self._slots = config, dataset, slots or range(config.train.batch_size)
        self._boxes = box_slots(dataset, spare=4 if config.data.augment else 1)

    def __call__(self, step: int) -> Batch:
        indices, canvas, framing = self.plan[step]
        framed = {}
        for local, slot in enumerate(self._slots):
            if slot < len(indices):
                rng = np.random.default_rng([self._config.seed, step, slot, _AUGMENT_STREAM])
                sample = augment(self._config.data, rng, read_sample(self._dataset[indices[slot]]))
                framed[local] = frame(indices[slot], sample, framing, canvas)
        return collate(framed, len(self._slots), canvas, self._boxes, framing.pixel_type)
