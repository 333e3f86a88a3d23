"""The whole detector: trunk, pyramid, RPN and RoI heads."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray, UInt8

from detector.config import ModelConfig
from detector.errors import ConfigError
from detector.models.anchors import Anchors, place_anchors
from detector.models.backbones import build_trunk
from detector.models.fpn import FeaturePyramid
from detector.models.layers import Frozen
from detector.models.roi_heads import RoiHeads, TrunkMap
from detector.models.rpn import Levels, RegionProposalNetwork
from detector.runtime import Compute
from detector.structures import PaddedDetections, Proposals, Targets

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Features(NamedTuple):
    """What both training and inference start from."""

    levels: Levels
    anchors: Anchors
    sizes: Int[Array, "B 2"]
    trunk: TrunkMap | None  # the trunk's last map, for head.trunk_scores


class Losses(NamedTuple):
    rpn_class: Float[Array, "*B"]
    rpn_box: Float[Array, "*B"]
    head_class: Float[Array, "*B"]
    head_box: Float[Array, "*B"]


class FasterRCNN(nnx.Module):
    def __init__(self, config: ModelConfig, classes: int, compute: Compute, rngs: nnx.Rngs) -> None:
        self.config, self.compute = config, compute
        self.pixel_mean, self.pixel_std = Frozen(jnp.array(IMAGENET_MEAN)), Frozen(jnp.array(IMAGENET_STD))
        self.trunk = build_trunk(config, compute, rngs)

        levels = config.anchor_levels()
        strides = [stride for stride, _ in levels if stride <= 32]
        last_map_of = {stride: number for number, stride in enumerate(self.trunk.strides)}
        if not last_map_of.keys() >= set(strides):
            raise ConfigError(f"model.backbone gives maps of stride {self.trunk.strides}, but {strides} are needed.")
        self.used_maps = tuple(last_map_of[stride] for stride in strides)
        inputs = [self.trunk.channels[number] for number in self.used_maps]

        self.pyramid = FeaturePyramid(inputs, config.pyramid, compute, rngs) if config.pyramid.enabled else None
        channels = config.pyramid.channels if config.pyramid.enabled else inputs[0]
        self.rpn = RegionProposalNetwork(channels, len(levels[0][1]), config.rpn, compute, rngs)
        self.head = RoiHeads(channels, inputs[-1], strides, classes, config, compute, rngs)

    def features(self, images: UInt8[Array, "B H W 3"], sizes: Int[Array, "B 2"]) -> Features:
        canvas = images.shape[1:3]
        inside = (jnp.arange(canvas[0])[:, None] < sizes[:, None, :1]) & (jnp.arange(canvas[1]) < sizes[:, None, 1:])
        pixels = jnp.where(inside[..., None], (images / 255 - self.pixel_mean[...]) / self.pixel_std[...], 0)
        with jax.named_scope("trunk"):
            maps = self.trunk(pixels.astype(self.compute.dtype))
        levels = [maps[number] for number in self.used_maps]
        trunk = levels[-1] if self.config.head.trunk_scores else None
        if self.pyramid is not None:
            with jax.named_scope("pyramid"):
                levels = self.pyramid(levels)
        grids = [(level.shape[1], level.shape[2]) for level in levels]
        return Features(levels, jax.vmap(partial(place_anchors, self.config, canvas, grids))(sizes), sizes, trunk)

    def losses(self, features: Features, targets: Targets, keys: PRNGKeyArray, *, dropout: bool = True) -> Losses:
        """The four losses of each image, which draws its samples with its own key."""
        levels, anchors, sizes, trunk = features
        keys = jax.vmap(partial(jax.random.split, num=2 + len(self.head.stages)), out_axes=1)(keys)
        with jax.named_scope("rpn_loss"):
            rpn = self.rpn.losses(levels, self.rpn.sample(keys[0], anchors, targets))
        with jax.named_scope("proposals"):
            proposals = self.rpn.propose(levels, anchors, sizes, training=True)
        with jax.named_scope("head"):
            sampled = self.head.sample(keys[1], proposals, targets)
            head = self.head.losses(levels, sampled, targets, sizes, keys[2:] if dropout else None, trunk)
        return Losses(*rpn, *head)

    def detect(self, features: Features) -> tuple[PaddedDetections, Proposals]:
        levels, anchors, sizes, trunk = features
        with jax.named_scope("proposals"):
            proposals = self.rpn.propose(levels, anchors, sizes, training=False)
        with jax.named_scope("head"):
            return self.head.detect(levels, proposals, sizes, trunk), proposals
