"""The plan of a run: which images, canvas and scale each step has. It follows from the seed and the images' sizes."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from detector.config import Config
from detector.data.framing import Framing, Size

_WORTH_A_BUCKET = 0.05  # the share of all canvas pixels that one more compiled program must save


class PlannedStep(NamedTuple):
    indices: Int[np.ndarray, " n"]  # fewer than the batch size in a bucket's last batch
    canvas: Size
    framing: Framing


def choose_buckets(sizes: Int[np.ndarray, "N 2"], most: int, batch_size: int) -> Int[np.ndarray, " N"]:
    """Sorts images into at most `most` buckets with little padding, counting that of short batches.

    Resizing leaves one free number, the aspect ratio. So buckets are runs of the shapes in that order, and each new
    cut goes where it saves most.
    """
    shapes, which, counts = np.unique(sizes, axis=0, return_inverse=True, return_counts=True)
    order = np.argsort(shapes[:, 1] / shapes[:, 0], kind="stable")
    shapes, counts = shapes[order], counts[order]

    def pixels(cuts: list[int]) -> int:
        starts = [0, *sorted(cuts)]
        slots = -(-np.add.reduceat(counts, starts) // batch_size) * batch_size
        return int(np.maximum.reduceat(shapes, starts).prod(axis=1) @ slots)

    def with_best_cut(cuts: list[int]) -> list[int]:
        return min(([*cuts, cut] for cut in range(1, len(shapes)) if cut not in cuts), key=pixels)

    cuts: list[int] = []
    while len(cuts) + 1 < min(most, len(shapes)):
        more = with_best_cut(cuts)
        for _ in range(len(more)):  # the older cuts may now be better placed elsewhere
            more = with_best_cut(more[1:])
        if pixels(more) > (1 - _WORTH_A_BUCKET) * pixels(cuts):
            break
        cuts = more
    return np.searchsorted(sorted(cuts), np.argsort(order)[which.ravel()], side="right")


class Plan:
    """Each epoch shows every image once. Every host computes the same plan, and resuming needs only the step."""

    def __init__(self, config: Config, sizes: Int[np.ndarray, "N 2"]) -> None:
        self._seed, self._batch_size = config.seed, config.train.batch_size
        full = Framing.of(config)
        buckets = choose_buckets(full.round_up(full.resized(sizes)), config.data.buckets, self._batch_size)
        self._members = [np.flatnonzero(buckets == bucket) for bucket in range(buckets.max() + 1)]
        framings = [Framing.of(config, scale) for scale in config.data.scales]
        self._frames = [
            [(tuple(f.round_up(f.resized(sizes[members]).max(axis=0)).tolist()), f) for f in framings]
            for members in self._members
        ]
        self.canvases = sorted({canvas for frames in self._frames for canvas, _ in frames})
        self.steps_per_epoch = sum(-(-len(members) // self._batch_size) for members in self._members)
        self.steps = config.train.steps or config.train.epochs * self.steps_per_epoch
        self._epoch = lru_cache(maxsize=2)(self._draw_epoch)

    def __getitem__(self, step: int) -> PlannedStep:
        """Steps count from 0."""
        epoch, place = divmod(step, self.steps_per_epoch)
        return self._epoch(epoch)[place]

    def _draw_epoch(self, epoch: int) -> list[PlannedStep]:
        order, scales = np.random.default_rng([self._seed, epoch]).spawn(2)
        steps = [
            PlannedStep(indices, *frames[scales.integers(len(frames))])
            for members, frames in zip(self._members, self._frames, strict=True)
            for indices in np.split(order.permutation(members), range(self._batch_size, len(members), self._batch_size))
        ]
        return [steps[i] for i in order.permutation(len(steps))]
