"""The training step as it would be handed to a GPU. Lowering needs none."""

import re
from math import prod

import jax
import numpy as np
import pytest
from jax.sharding import AbstractMesh, NamedSharding

from detector import load_config, runtime
from detector.data.loader import collate
from detector.training.step import Trainer

DEVICES, CLASSES = 8, 20
CANVASES = {"voc": (600, 600), "voc_r50_fpn": (800, 1344)}


@pytest.fixture(scope="module", params=CANVASES)
def lowered(request):
    """The program's text, the number of an image's anchors, and the trained weights' shapes."""
    keys = {"runtime.precision": "bfloat16", "runtime.fast_cpu": False, "train.batch_size": 2 * DEVICES}
    config, canvas = load_config(request.param, keys), CANVASES[request.param]
    mesh = AbstractMesh((DEVICES,), (runtime.DATA_AXIS,))
    trainer = Trainer(config, CLASSES, mesh)

    def placed(tree, spec):
        return jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=NamedSharding(mesh, spec)), tree)

    state = placed(jax.eval_shape(trainer.new_state, dict(trainer.network.shapes)), runtime.REPLICATED)
    batch = placed(collate({}, 2 * DEVICES, canvas, 64, np.uint8), runtime.SHARDED)
    program = trainer.step.trace(state, batch, np.float32(0)).lower(lowering_platforms=("cuda",))
    anchors = sum(
        len(shapes) * prod(side // stride for side in canvas) for stride, shapes in config.model.anchor_levels()
    )
    return program.as_text(debug_info=True), anchors, state


def operations(text):
    return set(re.findall(r"stablehlo\.(\w+)", text))


def test_nothing_calls_back_to_the_host(lowered):
    text, _, _ = lowered
    assert not operations(text) & {"infeed", "outfeed", "send", "recv"}
    assert not [target for target in re.findall(r"custom_call @([\w.]+)", text) if "callback" in target]


def test_the_only_collectives_sum_gradients_and_metrics(lowered):
    text, _, state = lowered
    assert {name for name in operations(text) if re.search("all_|collective|reduce_scatter", name)} == {"all_reduce"}
    summed = re.findall(r'"stablehlo\.all_reduce".*?\}\) : \(tensor<([\dx]*)\w+>', text, re.S)
    arrays = sorted(tuple(map(int, re.findall(r"\d+", shape))) for shape in summed if shape)
    assert arrays == sorted(value.shape for value in state.params.values())
    assert len(summed) - len(arrays) == 5  # the four losses, and the count of images


def test_no_array_pairs_anchors_with_anchors_or_proposals(lowered):
    text, anchors, _ = lowered
    for shape in set(re.findall(r"tensor<((?:\d+x)+)", text)):
        sides = sorted(map(int, shape.rstrip("x").split("x")))
        if len(sides) > 1 and sides[-1] >= anchors and sides[-1] != 25088:  # fc6's inputs
            assert sides[-2] <= 512, shape  # channels, or a chunk of the ground truth


def test_convolutions_are_the_devices_own_in_bfloat16(lowered):
    convolutions = re.findall(r"stablehlo\.convolution.*", lowered[0])
    assert len(convolutions) > 20
    assert {kind for line in convolutions for kind in re.findall(r"tensor<[\dx]+(\w+)>", line)} == {"bf16"}


def test_loops_take_large_turns(lowered):
    """NMS takes 2,048 boxes a turn and the matcher 64, and no loop runs over the regions one by one."""
    text, _, _ = lowered
    assert "2048x2048xi1" in text
    assert len(re.findall(r"stablehlo\.while", text)) <= 12
    assert not re.search(r"stablehlo\.while.*tensor<(128|512)x1x", text)


def test_the_state_is_donated_and_the_stages_are_named(lowered):
    text, _, state = lowered
    assert len(re.findall(r"jax\.buffer_donor|tf\.aliasing_output", text)) == len(jax.tree.leaves(state))
    for scope in ("trunk", "rpn_loss", "proposals", "pooling", "head", "update"):
        assert re.search(rf"[/(\"]{scope}[/)]", text), scope
