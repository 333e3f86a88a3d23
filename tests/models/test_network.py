"""Whole models, by their shapes alone."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from detector.config import PyramidConfig, load_config
from detector.models.fpn import FeaturePyramid
from detector.models.network import Network
from detector.runtime import Compute
from tests.models.small import feature_map, small_config, stacked, targets_of

PYRAMID = [(200, 304), (100, 152), (50, 76), (25, 38), (13, 19)]


@pytest.mark.parametrize(
    ("recipe", "overrides", "canvas", "grids", "channels", "anchors"),
    [
        ("voc", {}, (600, 600), [(37, 37)], 512, 9),
        ("voc_r50_c4", {}, (800, 1216), [(50, 76)], 1024, 15),
        ("voc_r50_fpn", {"model.backbone": "resnet18"}, (800, 1216), PYRAMID, 256, 3),
        ("custom", {}, (800, 1216), PYRAMID[1:4], 128, 9),
        ("voc_best", {}, (800, 1216), PYRAMID[1:4], 256, 9),
        (
            "voc_mobilenet",
            {"model.pyramid.min_level": 3, "model.pyramid.max_level": 7, "model.pyramid.channels": 64},
            (800, 1216),
            [*PYRAMID[1:], (7, 10)],
            64,
            3,
        ),
    ],
)
def test_shapes_and_types_in_bfloat16(recipe, overrides, canvas, grids, channels, anchors):
    network = Network(load_config(recipe, overrides).model, 20, Compute(jnp.bfloat16))

    def run(weights, images):
        model = network.bind(weights)
        features = model.features(images, np.array([canvas]))
        losses = model.losses(features, stacked(targets_of([])), jax.random.split(jax.random.key(0), 1))
        return features, losses, model.detect(features)[0]

    features, losses, found = jax.eval_shape(run, network.shapes, jax.ShapeDtypeStruct((1, *canvas, 3), np.uint8))
    assert [(x.shape, x.dtype) for x in features.levels] == [((1, *grid, channels), jnp.bfloat16) for grid in grids]
    assert features.anchors.boxes.shape == (1, anchors * np.prod(grids, axis=1).sum(), 4)
    assert found.boxes.shape == (1, 100, 4)
    assert {x.dtype.name for x in (*losses, features.anchors.boxes, found.boxes, found.scores)} == {"float32"}


@pytest.mark.parametrize("frozen", [0, 2, 5])
def test_frozen_stages_and_batch_norms_do_not_train(frozen):
    config = load_config("voc_r50_fpn", {"model.backbone": "resnet18", "model.frozen_stages": frozen})
    network = Network(config.model, 20, Compute())
    trunk = {name for name in network.shapes if name.startswith("trunk.")}
    expected = {name for name in trunk if name.endswith("kernel") and int(name.split(".")[2]) >= frozen}
    assert network.trainable & trunk == expected
    assert network.shapes.keys() - network.trainable - trunk == {"pixel_mean", "pixel_std"}


@pytest.mark.parametrize("norm", ["none", "group"])
def test_group_norm_in_the_pyramid(norm):
    pyramid = FeaturePyramid([4, 4], PyramidConfig(channels=32, norm=norm), Compute(), nnx.Rngs(0))
    levels = jax.jit(lambda maps: pyramid(maps))([50 * feature_map(7, 9), 50 * feature_map(4, 5)])
    assert [level.shape[1:3] for level in levels] == [(7, 9), (4, 5), (2, 3)]
    assert np.allclose(np.std(np.array(levels[0]), axis=(0, 1, 2)), 1, atol=1e-3) == (norm == "group")


@pytest.mark.parametrize("remat", [False, True])
def test_remat_recomputes_the_trunk(remat):
    network = Network(small_config().model, 3, Compute(remat=remat))
    program = jax.make_jaxpr(lambda weights: network.bind(weights).trunk(feature_map(32, 32, 3)))(network.shapes)
    assert any(name in str(program) for name in ("checkpoint", "remat")) == remat


def test_remat_on_a_cpu_survives_the_compiler():
    def planned_bytes(remat):
        network, images = (
            Network(small_config().model, 3, Compute(fast_cpu=True, remat=remat)),
            feature_map(64, 64, 3, 8),
        )
        gradient = jax.jit(jax.grad(lambda weights, x: (network.bind(weights).trunk(x)[-1] ** 2).sum()))
        return gradient.lower(network.shapes, images).compile().memory_analysis().temp_size_in_bytes

    assert planned_bytes(True) < 0.6 * planned_bytes(False)
