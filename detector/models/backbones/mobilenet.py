"""MobileNetV2 (Sandler et al., 2018) with frozen batch norm, up to its last inverted residual."""

from functools import partial

import jax
from flax import nnx
from jaxtyping import Array, Float

from detector.models.backbones.resnet import BRANCH_END
from detector.models.backbones.trunk import Trunk
from detector.models.layers import HE_NORMAL, Conv
from detector.runtime import Compute

# The paper's rows of (expansion, channels, blocks, stride), gathered into one stage for each output stride.
STAGES = (
    ((1, 16, 1, 1),),
    ((6, 24, 2, 2),),
    ((6, 32, 3, 2),),
    ((6, 64, 4, 2), (6, 96, 3, 1)),
    ((6, 160, 3, 2), (6, 320, 1, 1)),
)


class Stem(nnx.Module):
    def __init__(self, compute: Compute, rngs: nnx.Rngs) -> None:
        self.conv = Conv(3, 32, 3, stride=2, batch_norm=True, compute=compute, rngs=rngs)

    def __call__(self, x: Float[Array, "B H W 3"]) -> Float[Array, "B h w 32"]:
        return jax.nn.relu6(self.conv(x))


class InvertedResidual(nnx.Module):
    def __init__(
        self, inputs: int, expansion: int, outputs: int, stride: int, compute: Compute, rngs: nnx.Rngs
    ) -> None:
        conv = partial(Conv, batch_norm=True, compute=compute, rngs=rngs)
        width = inputs * expansion
        self.residual = stride == 1 and inputs == outputs
        widen = [conv(inputs, width, 1)] if expansion > 1 else []
        mix = conv(width, width, 3, stride=stride, depthwise=True)
        self.convs = nnx.List([*widen, mix, conv(width, outputs, 1, init=BRANCH_END if self.residual else HE_NORMAL)])

    def __call__(self, x: Float[Array, "B H W I"]) -> Float[Array, "B h w O"]:
        branch = self.convs[0](x)
        for conv in self.convs[1:]:
            branch = conv(jax.nn.relu6(branch))
        return branch + x if self.residual else branch


def mobilenet_v2(stages: int, compute: Compute, rngs: nnx.Rngs) -> Trunk:
    blocks: list[list] = [[Stem(compute, rngs)], *([] for _ in range(stages - 1))]
    inputs = 32
    for stage, rows in zip(blocks, STAGES, strict=False):
        for expansion, outputs, count, stride in rows:
            for number in range(count):
                stage.append(InvertedResidual(inputs, expansion, outputs, 1 if number else stride, compute, rngs))
                inputs = outputs
    return Trunk(blocks, [rows[-1][1] for rows in STAGES[:stages]], (2, 4, 8, 16, 32)[:stages], compute)
