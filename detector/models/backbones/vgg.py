"""VGG16 (Simonyan and Zisserman, 2015) without its fifth pool."""

from itertools import pairwise

from flax import nnx
from jaxtyping import Array, Float

from detector.models.backbones.trunk import Trunk
from detector.models.layers import Conv, halve_by_max, relu
from detector.runtime import Compute

CHANNELS = (64, 128, 256, 512, 512)
DEPTHS = (2, 2, 3, 3, 3)
DENSE_WIDTHS = (4096, 4096)  # fc6 and fc7


class VggBlock(nnx.Module):
    def __init__(self, channels: list[int], *, pool_first: bool, compute: Compute, rngs: nnx.Rngs) -> None:
        self.pool_first = pool_first
        self.convs = nnx.List([Conv(i, o, 3, compute=compute, rngs=rngs) for i, o in pairwise(channels)])

    def __call__(self, x: Float[Array, "B H W I"]) -> Float[Array, "B h w O"]:
        x = halve_by_max(x) if self.pool_first else x
        for conv in self.convs:
            x = relu(conv(x))
        return x


def vgg16(compute: Compute, rngs: nnx.Rngs) -> Trunk:
    stages = [
        [VggBlock([inputs] + [outputs] * depth, pool_first=inputs > 3, compute=compute, rngs=rngs)]
        for (inputs, outputs), depth in zip(pairwise((3, *CHANNELS)), DEPTHS, strict=True)
    ]
    return Trunk(stages, CHANNELS, (1, 2, 4, 8, 16), compute)
