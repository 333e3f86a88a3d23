"""ResNets (He et al., 2016) with frozen batch norm, and the stride on the 3×3 convolution as in torchvision."""

from functools import partial

from flax import nnx
from jax.nn.initializers import variance_scaling
from jaxtyping import Array, Float

from detector.models.backbones.trunk import Trunk
from detector.models.layers import Conv, overlapping_max, relu
from detector.runtime import Compute

_DEPTHS = {"resnet18": (2, 2, 2, 2), "resnet50": (3, 4, 6, 3), "resnet101": (3, 4, 23, 3)}
# With random weights nothing normalises the activations, so each block's branch starts small.
BRANCH_END = variance_scaling(0.05, "fan_in", "normal")


class Stem(nnx.Module):
    def __init__(self, compute: Compute, rngs: nnx.Rngs) -> None:
        self.conv = Conv(3, 64, 7, stride=2, batch_norm=True, compute=compute, rngs=rngs)

    def __call__(self, x: Float[Array, "B H W 3"]) -> Float[Array, "B h w 64"]:
        return overlapping_max(relu(self.conv(x)))


class Residual(nnx.Module):
    """Two 3×3 convolutions; or, where `outputs` is above `width`, a bottleneck."""

    def __init__(self, inputs: int, width: int, outputs: int, stride: int, compute: Compute, rngs: nnx.Rngs) -> None:
        conv = partial(Conv, batch_norm=True, compute=compute, rngs=rngs)
        if outputs == width:
            convs = [conv(inputs, width, 3, stride=stride), conv(width, outputs, 3, init=BRANCH_END)]
        else:
            convs = [
                conv(inputs, width, 1),
                conv(width, width, 3, stride=stride),
                conv(width, outputs, 1, init=BRANCH_END),
            ]
        self.convs = nnx.List(convs)
        self.shortcut = conv(inputs, outputs, 1, stride=stride) if inputs != outputs else None

    def __call__(self, x: Float[Array, "*B H W I"]) -> Float[Array, "*B h w O"]:
        branch = self.convs[0](x)
        for conv in self.convs[1:]:
            branch = conv(relu(branch))
        return relu(branch + (x if self.shortcut is None else self.shortcut(x)))


def stage_channels(name: str) -> tuple[int, ...]:
    """Of the stem and the four stages."""
    return (64, *(width * (1 if name == "resnet18" else 4) for width in (64, 128, 256, 512)))


def resnet_stage(name: str, number: int, compute: Compute, rngs: nnx.Rngs) -> list[Residual]:
    """The blocks of stage 1, 2, 3 or 4."""
    inputs, outputs = stage_channels(name)[number - 1 : number + 1]
    width = 32 * 2**number
    first = Residual(inputs, width, outputs, 1 if number == 1 else 2, compute, rngs)
    return [first, *(Residual(outputs, width, outputs, 1, compute, rngs) for _ in range(_DEPTHS[name][number - 1] - 1))]


def resnet(name: str, stages: int, compute: Compute, rngs: nnx.Rngs) -> Trunk:
    blocks: list = [[Stem(compute, rngs)], *(resnet_stage(name, number, compute, rngs) for number in range(1, stages))]
    return Trunk(blocks, stage_channels(name)[:stages], (4, 4, 8, 16, 32)[:stages], compute)
