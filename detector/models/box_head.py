"""The layers that give a pooled region a class and a refined box."""

from collections.abc import Sequence
from itertools import pairwise
from math import log

import jax
import jax.numpy as jnp
from flax import nnx
from jax.nn.initializers import normal, variance_scaling
from jaxtyping import Array, Float, PRNGKeyArray

from detector.config import HeadConfig, ModelConfig
from detector.models.backbones.resnet import resnet_stage, stage_channels
from detector.models.backbones.vgg import DENSE_WIDTHS
from detector.models.layers import Dense, GroupNorm, relu
from detector.runtime import Compute

_TRUNK_SCORES_GAIN = 2  # as a higher rate would, under Adam


class DenseBody(nnx.Module):
    def __init__(
        self, channels: int, widths: Sequence[int], config: HeadConfig, compute: Compute, rngs: nnx.Rngs
    ) -> None:
        self.width, self.dropout = widths[-1], config.dropout
        sizes = pairwise((channels * config.output_size**2, *widths))
        init = variance_scaling(1, "fan_in", "uniform")
        self.layers = nnx.List([Dense(i, o, init=init, compute=compute, rngs=rngs) for i, o in sizes])
        self.norms = nnx.List([GroupNorm(width) for width in widths if config.norm == "group"])

    def __call__(self, pooled: Float[Array, "B R P P C"], keys: PRNGKeyArray | None) -> Float[Array, "B R width"]:
        """`keys`, one an image, turn dropout on."""
        batch, regions = pooled.shape[:2]
        x = pooled.reshape(batch * regions, -1)
        for number, layer in enumerate(self.layers):
            x = relu(self.norms[number](layer(x)) if self.norms else layer(x))
            if keys is not None and self.dropout:
                x = jax.vmap(self._drop, (0, 0, None))(x.reshape(batch, regions, -1), keys, number).reshape(x.shape)
        return x.reshape(batch, regions, -1)

    def _drop(self, x: Float[Array, "R width"], key: PRNGKeyArray, layer: int) -> Float[Array, "R width"]:
        kept = jax.random.bernoulli(jax.random.fold_in(key, layer), 1 - self.dropout, x.shape)
        return jnp.where(kept, x / (1 - self.dropout), 0)


class ResNetBody(nnx.Module):
    """A ResNet's last stage, averaged over the region: the head of a C4 model."""

    def __init__(self, name: str, compute: Compute, rngs: nnx.Rngs) -> None:
        self.width = stage_channels(name)[4]
        self.blocks = nnx.List(resnet_stage(name, 4, compute, rngs))

    def __call__(self, x: Float[Array, "B R P P C"], keys: PRNGKeyArray | None) -> Float[Array, "B R width"]:
        for block in self.blocks:
            x = block(x)
        return x.mean(axis=(2, 3))


class BoxHead(nnx.Module):
    def __init__(
        self, channels: int, trunk_channels: int, classes: int, config: ModelConfig, compute: Compute, rngs: nnx.Rngs
    ) -> None:
        head = config.head
        self.body: DenseBody | ResNetBody
        if head.body == "trunk" and config.backbone != "vgg16":
            self.body = ResNetBody(str(config.backbone), compute, rngs)
        else:
            self.body = DenseBody(channels, DENSE_WIDTHS if head.body == "trunk" else head.widths, head, compute, rngs)
        boxes = 1 if head.class_agnostic else classes
        self.logits = Dense(self.body.width, 1 + classes, init=normal(0.01), final=True, compute=compute, rngs=rngs)
        self.offsets = Dense(self.body.width, 4 * boxes, init=normal(0.001), final=True, compute=compute, rngs=rngs)
        self.trunk_logits = (
            Dense(trunk_channels, 1 + classes, init=normal(0.001), final=True, compute=compute, rngs=rngs)
            if head.trunk_scores
            else None
        )
        if prior := head.background_prior:
            self.logits.bias[...] = self.logits.bias[...].at[0].set(log(classes * prior / (1 - prior)))

    def __call__(
        self, pooled: Float[Array, "B R P P C"], trunk_means: Float[Array, "B R T"] | None, keys: PRNGKeyArray | None
    ) -> tuple[Float[Array, "B R 1+K"], Float[Array, "B R #K 4"]]:
        """Logits, with the background's first, and offsets for each class or for all."""
        hidden = self.body(pooled, keys)
        logits = self.logits(hidden)
        if self.trunk_logits is not None and trunk_means is not None:
            logits += _TRUNK_SCORES_GAIN * self.trunk_logits(jax.nn.standardize(trunk_means.astype(jnp.float32)))
        return logits, self.offsets(hidden).reshape(*hidden.shape[:2], -1, 4)
