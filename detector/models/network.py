"""A detector's structure apart from its weights, which are a flat dictionary of named arrays."""

from collections.abc import Collection, Mapping

import jax
from flax import nnx
from jaxtyping import Array

from detector.config import ModelConfig
from detector.models.faster_rcnn import FasterRCNN
from detector.runtime import Compute

Weights = dict[str, Array]


class Network:
    """Splits the module once, so that jitted functions take plain arrays and never walk its graph again."""

    def __init__(self, config: ModelConfig, classes: int, compute: Compute) -> None:
        self.config, self.classes, self.compute = config, classes, compute
        self._graph, state = nnx.split(nnx.eval_shape(lambda: self._build(0)))
        self._tree = jax.tree.structure(state)
        self.shapes: Mapping[str, jax.ShapeDtypeStruct] = _by_name(state)
        frozen = tuple(f"trunk.stages.{number}." for number in range(config.frozen_stages))
        self.trainable = frozenset(
            name for name in _by_name(nnx.filter_state(state, nnx.Param)) if not name.startswith(frozen)
        )

    def _build(self, seed: int | Array) -> FasterRCNN:
        return FasterRCNN(self.config, self.classes, self.compute, nnx.Rngs(jax.random.key(seed)))

    def bind(self, weights: Mapping[str, Array]) -> FasterRCNN:
        return nnx.merge(self._graph, jax.tree.unflatten(self._tree, [weights[name] for name in self.shapes]))

    def initialize(self, seed: int, names: Collection[str] | None = None) -> Weights:
        """New weights: all, or just those named, with no work spent on the others."""

        def draw(seed: Array) -> Weights:
            weights = _by_name(nnx.state(self._build(seed)))
            return {name: value for name, value in weights.items() if names is None or name in names}

        return jax.jit(draw)(seed)


def _by_name(state: nnx.State) -> dict:
    paths = jax.tree.leaves_with_path(nnx.to_pure_dict(state))
    return {jax.tree_util.keystr(path, simple=True, separator="."): value for path, value in paths}
