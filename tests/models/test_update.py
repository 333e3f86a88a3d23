"""One compiled step: what padding must not change, and how the weights move."""

from math import log

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from detector import runtime
from detector.structures import Batch, Targets
from detector.training.step import Trainer
from tests.models.small import CLASSES, small_config, stacked, targets_of
from tests.ops.oracles import with_garbage

RATE, CLIP, EMA, TRUNK_RATE = 0.5, 0.25, 0.9, 0.1
OBJECTS = [[8, 8, 30, 34], [20, 4, 52, 30]]


@pytest.fixture(scope="module")
def trainer():
    update = {"train.clip_norm": CLIP, "train.ema": EMA, "train.trunk_rate": TRUNK_RATE, "train.weight_decay": 0}
    config = small_config(update | {"model.frozen_stages": 1, "model.rpn.train_proposals": 32, "train.batch_size": 3})
    return Trainer(config, CLASSES, runtime.make_mesh(jax.devices()[:1]))


@pytest.fixture(scope="module")
def weights(trainer):
    return jax.device_get(trainer.network.initialize(0))


def batch_of(targets):
    """Two images of 40×56 on a larger canvas, and a padded slot."""
    images = np.zeros((3, 48, 64, 3), np.uint8)
    images[:2, :40, :56] = np.random.default_rng(0).integers(256, size=(2, 40, 56, 3))
    return Batch(images, np.int32([[40, 56]] * 3), stacked(targets, targets, targets_of([])), np.int32([0, 1, -1]))


def step(trainer, weights, batch, number=0):
    state = runtime.replicate(trainer.new_state(weights)._replace(step=np.int32(number)), trainer.mesh)
    return jax.device_get(trainer.step(state, trainer.place(batch), np.float32(RATE)))


def test_garbage_in_padding_changes_no_loss_and_no_weight(trainer, weights):
    rng, clean = np.random.default_rng(1), batch_of(targets_of(OBJECTS))
    images, (boxes, labels, ignore, valid) = clean.images.copy(), clean.targets
    images[:, 40:], images[:, :, 56:], images[2] = 255, 99, 7
    claimed = valid | (clean.indices < 0)[:, None]
    garbage = Targets(
        with_garbage(rng, boxes, valid),
        np.where(valid, labels, rng.choice([-7, 10**9], labels.shape)).astype(np.int32),
        ignore | (~valid & (rng.random(valid.shape) < 0.5)),
        claimed,
    )
    expected, found = (step(trainer, weights, b) for b in (clean, clean._replace(images=images, targets=garbage)))
    assert all(0 < value < np.inf for value in expected[1].values())
    jax.tree.map(lambda a, b: assert_allclose(a, b, rtol=1e-6, atol=1e-8), found, expected)


@pytest.mark.parametrize("targets", [targets_of([]), targets_of(OBJECTS, ignore=[0, 1])], ids=["none", "difficult"])
def test_an_image_without_objects_trains_as_background(trainer, weights, targets):
    state, metrics = step(trainer, weights, batch_of(targets))
    assert metrics["rpn_box"] == metrics["head_box"] == 0
    assert_allclose([metrics["rpn_class"], metrics["head_class"]], [log(2), log(1 + CLASSES)], rtol=0.1)
    assert state.params["head.stages.0.logits.bias"].argmax() == 0
    assert (state.params["rpn.logits.bias"] <= 0).all()
    assert all(np.isfinite(value).all() for value in state.params.values())


def test_clipping_the_trunks_rate_and_frozen_stages(trainer, weights):
    state, metrics = step(trainer, weights, batch_of(targets_of(OBJECTS)))
    moved = {name: np.linalg.norm(value - weights[name]) for name, value in state.params.items()}
    directions = [size / (TRUNK_RATE if name.startswith("trunk.") else 1) for name, size in moved.items()]
    assert metrics["gradient_norm"] > CLIP
    assert_allclose(np.linalg.norm(directions), RATE * CLIP, rtol=1e-3)
    assert min(moved.values()) > 0
    assert_array_equal(state.frozen["trunk.stages.0.0.conv.kernel"], weights["trunk.stages.0.0.conv.kernel"])


@pytest.mark.parametrize(("number", "decay"), [(0, 0.1), (1000, EMA)])
def test_the_average_of_the_weights_serves_for_inference(trainer, weights, number, decay):
    state, _ = step(trainer, weights, batch_of(targets_of(OBJECTS)), number)
    for name, value in state.params.items():
        assert_allclose(state.inference_weights[name], decay * weights[name] + (1 - decay) * value, atol=1e-6)
