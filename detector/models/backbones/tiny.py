"""A small trunk of stride 8 that trains from random weights, for the demo and the tests."""

from flax import nnx
from jaxtyping import Array, Float

from detector.models.backbones.trunk import Trunk
from detector.models.layers import Conv, GroupNorm, relu
from detector.runtime import Compute


class TinyBlock(nnx.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, compute: Compute, rngs: nnx.Rngs) -> None:
        self.conv = Conv(inputs, outputs, 3, stride=stride, compute=compute, rngs=rngs)
        self.norm = GroupNorm(outputs, groups=4)

    def __call__(self, x: Float[Array, "B H W I"]) -> Float[Array, "B h w O"]:
        return relu(self.norm(self.conv(x)))


def tiny(compute: Compute, rngs: nnx.Rngs) -> Trunk:
    plan = ([(3, 16, 2)], [(16, 32, 2)], [(32, 64, 2), (64, 64, 1), (64, 64, 1)])
    stages = [[TinyBlock(*block, compute, rngs) for block in stage] for stage in plan]
    return Trunk(stages, (16, 32, 64), (2, 4, 8), compute)
