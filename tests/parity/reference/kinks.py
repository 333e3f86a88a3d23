"""Moves biases a little, so that on one input no ReLU sits at its kink.

Of millions of units a few lie within rounding of 0. Their slope is 0 or 1 by chance, on either side of a comparison,
and one of them can move a kernel's gradient by some percent. Away from the kinks the gradient is well defined.
"""

from contextlib import ExitStack, contextmanager
from functools import partial

import torch

_MARGIN = 5e-5  # of a channel's root mean square


@contextmanager
def clearing_kinks(model):
    """The forward pass made within this context clears each ReLU that a gradient passes, in order."""
    trunk, rpn, head = model.backbone.body, model.rpn.head, model.roi_heads.box_head
    with torch.no_grad(), ExitStack() as hooks:
        for block in (*trunk.layer2, *trunk.layer3, *trunk.layer4):
            norms = iter((block.bn1, block.bn2, block.bn3))  # one ReLU module serves all three
            hooks.enter_context(block.relu.register_forward_pre_hook(partial(_before_block_relu, norms)))
        hooks.enter_context(rpn.register_forward_pre_hook(_before_rpn))
        for dense in (head.fc6, head.fc7):
            hooks.enter_context(dense.register_forward_hook(lambda layer, _, x: x + _move_bias(layer, x.T)))
        yield


def _before_block_relu(norms, _, inputs):
    return inputs[0] + _move_bias(next(norms), inputs[0][0].flatten(1))[:, None, None]


def _before_rpn(rpn, inputs):
    conv = rpn.conv[0][0]
    _move_bias(conv, torch.cat([conv(level)[0].flatten(1) for level in inputs[0]], dim=1))


def _move_bias(layer, values):
    """Raises each channel's bias, a step at a time, until its row of `values` keeps the margin from 0."""
    margin, shift = _MARGIN * values.square().mean(dim=1).sqrt(), torch.zeros(len(values))
    rows = torch.arange(len(values))
    while len(rows := rows[(values[rows] + shift[rows, None]).abs().amin(dim=1) < margin[rows]]):
        shift[rows] += 2 * margin[rows]
    layer.bias += shift
    return shift
