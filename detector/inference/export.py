"""Exports a model: its weights with their config, and a `jax.export` program from pixels to final boxes."""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from shutil import copymode
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Int, UInt8

from detector.config import Config, load_config
from detector.data.framing import Framing, Size, resize_without_antialiasing
from detector.errors import ConfigError, RunError
from detector.inference.loading import open_model
from detector.inference.resizing import resize_like_pillow
from detector.models.network import Network, Weights
from detector.runtime import Compute
from detector.weights.fit import refuse_misfits, shapes_of
from detector.weights.saved_model import Which, write_safetensors

WEIGHTS, PROGRAM, CLASSES = "model.safetensors", "program.jax", "classes.json"


def export(
    source: str | PathLike[str],
    folder: str | PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    *,
    checkpoint: Which = "newest",
    config: Config | None = None,
    image_size: Sequence[int] | None = None,
    overwrite: bool = False,
) -> None:
    """Writes the model that `detector.load` would open. `image_size` (height, width) fixes the program's input.

    Both forms compute in float32, so that they agree with each other on any machine.
    """
    folder = Path(folder).expanduser()
    if not overwrite and any((folder / name).exists() for name in (WEIGHTS, PROGRAM, CLASSES)):
        raise RunError(f"{folder} already holds a model. Choose another --output, or pass --overwrite.")
    if image_size and min(image_size) < 1:
        raise ConfigError(f"--image-size must be positive, not {list(image_size)}.")
    model = open_model(source, overrides or {}, checkpoint, config)
    config = load_config(model.config, {"runtime.precision": "float32"})
    framing, network = Framing.of(config), Network(config.model, len(model.class_names), Compute())
    refuse_misfits(shapes_of(model.weights), shapes_of(network.shapes), source)
    if framing.like_torchvision and not image_size:
        raise ConfigError("With torchvision's habits each image size has its own canvas: pass --image-size H W.")

    def detect(image: UInt8[Array, "H W 3"]) -> dict[str, Array]:
        # The barrier stops the compiler from folding the weights into each layer, which takes minutes.
        return _detect(network, framing, lax.optimization_barrier(jax.tree.map(jnp.asarray, model.weights)), image)

    shape = (*(image_size or jax.export.symbolic_shape("height, width")), 3)
    program = jax.export.export(jax.jit(detect), platforms=("cpu", "cuda"))(jax.ShapeDtypeStruct(shape, jnp.uint8))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / PROGRAM).write_bytes(program.serialize())
    (folder / CLASSES).write_text(json.dumps(model.class_names), "utf-8")
    write_safetensors(folder / WEIGHTS, config, model.class_names, model.weights)
    copymode(folder / PROGRAM, folder / WEIGHTS)  # safetensors leaves its file readable by the owner alone


def _detect(network: Network, framing: Framing, weights: Weights, image: UInt8[Array, "H W 3"]) -> dict[str, Array]:
    original = jnp.stack([jnp.asarray(side, jnp.int32) for side in image.shape[:2]])

    def on_canvas(canvas: Size, size: Int[Array, "2"]) -> dict[str, Array]:
        if framing.like_torchvision:
            pixels = resize_without_antialiasing(image.astype(jnp.float32), fixed)
            pixels = jnp.pad(pixels, [(0, canvas[0] - fixed[0]), (0, canvas[1] - fixed[1]), (0, 0)])
        else:
            pixels = resize_like_pillow(image, original, size, canvas, shrinks=True)
        model = network.bind(weights)
        found = jax.tree.map(lambda array: array[0], model.detect(model.features(pixels[None], size[None]))[0])
        limit = jnp.tile(original[::-1], 2).astype(jnp.float32)
        found = found._replace(boxes=jnp.minimum(found.boxes * (limit / jnp.tile(size[::-1], 2)), limit))
        spare = network.config.head.max_detections - len(found.valid)  # a small canvas may have fewer candidates
        return {
            name: jnp.pad(part, [(0, spare)] + [(0, 0)] * (part.ndim - 1)) for name, part in found._asdict().items()
        }

    if not jax.export.is_symbolic_dim(image.shape[0]):
        fixed = tuple(framing.resized(np.array(image.shape[:2])).tolist())
        return on_canvas(framing.canvas(fixed), jnp.array(fixed))
    # The choice is a constant once the image's size is known, so only that canvas is compiled.
    size, canvases = framing.resized(original), framing.canvases()
    first_fit = (size <= np.array(canvases)).all(axis=1).argmax()
    return lax.switch(first_fit, [partial(on_canvas, canvas) for canvas in canvases], size)
