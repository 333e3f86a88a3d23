"""Runs a trained detector on images."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from os import PathLike
from typing import Any, Literal, NamedTuple, overload

import jax
import numpy as np
from jaxtyping import Array, Float
from PIL import Image

from detector import runtime
from detector.config import Config
from detector.data import read_image
from detector.data.framing import Framing, Size
from detector.data.loader import Framed, collate, frame, read_ahead
from detector.data.transforms import Sample
from detector.errors import DataError
from detector.inference.resizing import resize_like_pillow
from detector.models.faster_rcnn import Losses
from detector.models.network import Network, Weights
from detector.structures import Batch, Detections
from detector.weights.fit import refuse_misfits, shapes_of

ImageLike = str | PathLike[str] | Image.Image | np.ndarray
Extra = Literal["losses", "stages"] | None


class Stages(NamedTuple):
    """What each stage made of one image. Boxes are in the image's own pixels."""

    detections: Detections
    proposals: Float[np.ndarray, "R 4"]
    proposal_scores: Float[np.ndarray, " R"]
    anchors: Float[np.ndarray, "A 4"] | None = None
    levels: Sequence[Float[np.ndarray, "_ _ C"]] | None = None  # over the whole canvas
    pooled: Float[np.ndarray, "R P P C"] | None = None
    losses: Losses | None = None


class Predictor:
    def __init__(
        self, config: Config, class_names: Sequence[str], weights: Mapping[str, Any], origin: object = "memory"
    ) -> None:
        runtime.cache_compilations()
        self.config, self.class_names = config, tuple(class_names)
        self._framing, self._mesh = Framing.of(config), runtime.make_mesh(jax.local_devices())
        self._network = Network(config.model, len(class_names), runtime.choose_compute(config.runtime))
        refuse_misfits(shapes_of(weights), shapes_of(self._network.shapes), origin)
        self._programs = {extra: self._compile(extra) for extra in (None, "losses", "stages")}
        self.set_weights(weights)

    def set_weights(self, weights: Mapping[str, Any]) -> None:
        """Takes other weights of the same shapes, and keeps the compiled programs."""
        dtype = self._network.compute.dtype
        # Dense kernels are most of the bytes, and each call would otherwise round them again.
        ours = {k: v.astype(dtype) if k.startswith("head.") and v.ndim == 2 else v for k, v in weights.items()}
        self._weights = runtime.replicate(ours, self._mesh)

    @overload
    def predict(self, image: ImageLike) -> Detections: ...
    @overload
    def predict(self, image: list[ImageLike] | tuple[ImageLike, ...]) -> list[Detections]: ...
    def predict(self, image: Any) -> Any:
        """Detections, best first, for a path, a PIL image or an array; or a list of them for a list."""
        images = image if isinstance(image, list | tuple) else [image]
        found = dict(self.stream(lambda i: unlabelled(images[i]), range(len(images))))
        detections = [found[i].detections for i in range(len(images))]
        return detections if images is image else detections[0]

    def stages(self, image: ImageLike) -> Stages:
        """One image's anchors, feature levels, proposals, pooled features and detections."""
        ((_, stages),) = self.stream(lambda _: unlabelled(image), range(1), extra="stages")
        return stages

    def stream(
        self,
        read: Callable[[int], Sample],
        numbers: range,
        *,
        extra: Extra = None,
        boxes: int = 1,
        on_error: Callable[[DataError], None] | None = None,
    ) -> Iterator[tuple[int, Stages]]:
        """Results by number, as batches of one canvas fill. `boxes` is the room for an image's ground truth."""

        def prepare(number: int) -> Framed | DataError:
            try:
                return frame(number, read(number), self._framing, enlarge=self._framing.like_torchvision)
            except DataError as error:
                return error

        each = self.config.runtime.eval_batch_size or (1 if runtime.on_cpu() else 8)
        # Only two batch sizes, since each one compiles its own programs. A short list would be mostly padding.
        slots = (1 if 2 * len(numbers) <= each * self._mesh.size else each) * self._mesh.size
        prepared = read_ahead(prepare, numbers, self.config.data.workers) if len(numbers) > 1 else map(prepare, numbers)
        running: Iterable[tuple[int, Stages]] = ()
        with runtime.explaining_memory("Lower runtime.eval_batch_size or data.max_size."):
            for canvas, framed in self._by_canvas(prepared, slots, on_error):
                batch = collate(dict(enumerate(framed)), slots, canvas, boxes, self._framing.pixel_type)
                outputs = self._programs[extra](self._weights, runtime.shard(batch, self._mesh))
                yield from running  # the batch before is unpacked while the device works on this one
                running = _unpack(outputs, framed)
            yield from running

    def _by_canvas(
        self, prepared: Iterable[Framed | DataError], slots: int, on_error: Callable[[DataError], None] | None
    ) -> Iterator[tuple[Size, list[Framed]]]:
        waiting: dict[Size, list[Framed]] = defaultdict(list)
        for item in prepared:
            if isinstance(item, DataError):
                if on_error is None:
                    raise item
                on_error(item)
                continue
            canvas = self._framing.canvas(item.size)
            waiting[canvas].append(item)
            if len(waiting[canvas]) == slots:
                yield canvas, waiting.pop(canvas)
        yield from waiting.items()

    def _compile(self, extra: Any) -> Callable[[Weights, Batch], dict[str, Any]]:
        specs: dict[str, Any] = {"in_specs": (runtime.REPLICATED, runtime.SHARDED), "out_specs": runtime.SHARDED}
        detect = partial(_detect, self._network, self._framing, extra)
        return runtime.compile_for(
            self.config.runtime, jax.shard_map(detect, mesh=self._mesh, check_vma=False, **specs)
        )


def unlabelled(image: ImageLike) -> Sample:
    return Sample(read_image(image), np.zeros((0, 4), np.float32), np.zeros(0, np.int32), np.zeros(0, bool))


def _detect(network: Network, framing: Framing, extra: Extra, weights: Weights, batch: Batch) -> dict[str, Any]:
    images, sizes = batch.images, batch.sizes
    if not framing.like_torchvision:  # Pillow takes longer to enlarge an image than a GPU takes to detect in it
        sizes = framing.resized(batch.sizes)  # one that the host has shrunk keeps its size
        enlarge = partial(resize_like_pillow, canvas=(images.shape[1], images.shape[2]), shrinks=False)
        images = jax.vmap(enlarge)(images, batch.sizes, sizes)
    model = network.bind(weights)
    features = model.features(images, sizes)
    detections, proposals = model.detect(features)
    outputs: dict[str, Any] = {"detections": detections, "proposals": proposals}
    if extra == "losses":  # an image draws the same samples in every evaluation
        keys: Array = jax.vmap(jax.random.key)(batch.indices)
        outputs["losses"] = model.losses(features, batch.targets, keys, dropout=False)
    if extra == "stages":
        pooled = model.head.pool(features.levels, proposals.boxes)
        outputs |= {"anchors": features.anchors, "levels": features.levels, "pooled": pooled}
    return outputs


def _unpack(outputs: dict[str, Any], framed: Sequence[Framed]) -> Iterator[tuple[int, Stages]]:
    outputs = jax.device_get(outputs)
    for slot, (number, _, size, sample) in enumerate(framed):
        own = jax.tree.map(lambda array, slot=slot: array[slot], outputs)
        limit = np.tile(np.array(sample.image.size, np.float32), 2)
        scale = limit / np.tile(np.array(size[::-1], np.float32), 2)
        found, proposals = own["detections"], own["proposals"]
        boxes = np.minimum(found.boxes[found.valid] * scale, limit)
        detections = Detections(boxes, found.scores[found.valid], found.labels[found.valid])
        stages = Stages(detections, proposals.boxes[proposals.valid] * scale, proposals.scores[proposals.valid])
        if "anchors" in own:
            stages = stages._replace(
                anchors=own["anchors"].boxes[own["anchors"].proposes] * scale,
                levels=[level.astype(np.float32) for level in own["levels"]],
                pooled=own["pooled"][proposals.valid].astype(np.float32),
            )
        yield number, stages._replace(losses=own.get("losses"))
