"""`fasterrcnn_resnet50_fpn`, opened from its .pth file, against torchvision on ten real photos."""

from functools import partial

import jax
import numpy as np
import pytest

import detector
from detector import ops, runtime
from detector.data.framing import Framing
from detector.data.loader import collate, frame, read_sample
from detector.inference.loading import open_model
from detector.models.faster_rcnn import Losses
from detector.models.network import Network
from detector.models.targets import label, match_targets
from detector.weights.coco_names import COCO_SLOT_NAMES
from detector.weights.torch_file import read_torch_file
from detector.weights.torch_import import import_detector
from tests.parity.measures import MAX_SIZE, MIN_SIZE, SETTINGS, assert_within, relative_error
from tests.parity.pairing import assert_same_detections

# Ten shapes, some held by min_size and some by max_size, which share two canvases at the default size.
PHOTOS = (397133, 348881, 85329, 297343, 37777, 565778, 174482, 329323, 460347, 331352)
TORCH_LOSSES = Losses("loss_objectness", "loss_rpn_box_reg", "loss_classifier", "loss_box_reg")


@pytest.fixture(scope="module")
def examples(coco_sample):
    data = detector.load_dataset(coco_sample / "annotations" / "instances_val2017.json").with_classes(COCO_SLOT_NAMES)
    by_id = {int(example.name): example for example in data}
    return [by_id[number] for number in PHOTOS]


@pytest.fixture(scope="module")
def photos(coco_sample):
    return [coco_sample / "val2017" / f"{number:012}.jpg" for number in PHOTOS]


@pytest.fixture(scope="module")
def written(run_torch, imagenet_file, photos, examples):
    truth = {"boxes": examples[0].boxes.tolist(), "labels": (examples[0].labels + 1).tolist()}
    trunk = imagenet_file("resnet50")
    return run_torch("detector", trunk=trunk, photos=photos, min_size=MIN_SIZE, max_size=MAX_SIZE, **truth)


def part_of(written, prefix):
    _, arrays = written
    return {name.partition("/")[2]: arrays[name] for name in arrays if name.startswith(f"{prefix}/")}


@pytest.fixture(scope="module")
def saved(written):
    return open_model(written[0] / "model.pth", SETTINGS, "newest", None)


@pytest.fixture(scope="module")
def network(saved):
    runtime.cache_compilations()
    return Network(saved.config.model, len(saved.class_names), runtime.choose_compute(saved.config.runtime))


def batch_of(example, config):
    framing = Framing.of(config)
    framed = frame(0, read_sample(example), framing)
    return collate({0: framed}, 1, framing.canvas(framed.size), 32, framing.pixel_type)


def test_the_photos_differ_in_shape(examples):
    assert len({(example.height, example.width) for example in examples}) == 10


def stage_outputs(network, weights, batch, regions):
    model = network.bind(weights)
    levels, anchors, *_ = model.features(batch.images, batch.sizes)
    outputs = {"anchors": anchors.boxes, "pooled": model.head.pool(levels, regions[None])}
    for name, maps in zip(("level", "logits", "offsets"), (levels, *model.rpn(levels)), strict=True):
        outputs |= {f"{name}{i}": x.reshape(*levels[i].shape[:3], -1) for i, x in enumerate(maps)}
    return outputs


@pytest.fixture(scope="module")
def stage_errors(written, saved, network, examples):
    program, errors = runtime.compile_for(saved.config.runtime, partial(stage_outputs, network)), {}
    for number, example in enumerate(examples):
        theirs, batch = part_of(written, number), batch_of(example, saved.config)
        assert (tuple(batch.sizes[0]), batch.images.shape[1:3]) == (tuple(theirs["size"]), tuple(theirs["canvas"]))
        assert set(ops.assign_levels(theirs["regions"], min_level=2, max_level=5).tolist()) == {0, 1, 2, 3}
        ours = jax.device_get(program(saved.weights, batch, theirs["regions"]))
        errors |= {f"{name} of {example.name}": relative_error(ours[name][0], theirs[name]) for name in ours}
    return errors


@pytest.mark.parametrize(
    ("stage", "bound"), [("anchors", 0), ("level", 1e-4), ("logits", 1e-4), ("offsets", 1e-4), ("pooled", 1e-4)]
)
def test_stage(stage_errors, stage, bound):
    assert_within(bound, {name: error for name, error in stage_errors.items() if name.startswith(stage)})


def test_detections(written, photos):
    model = detector.load(written[0] / "model.pth", SETTINGS)
    assert_same_detections(model, photos, (part_of(written, number) for number in range(len(photos))))


def total_loss(network, trained, frozen, batch, anchor_indices, regions):
    """torchvision chose the samples; their labels and target boxes are ours."""
    model, config = network.bind(trained | frozen), network.config
    levels, anchors, sizes, _ = model.features(batch.images, batch.sizes)
    targets = jax.tree.map(lambda array: array[0], batch.targets)

    def sample(indices, boxes, matches):
        sampled = label(indices, boxes[indices], matches[indices], np.ones(len(indices), bool), targets)
        return jax.tree.map(lambda array: array[None], sampled)

    anchor_matches = match_targets(config.rpn, anchors.boxes[0], anchors.trains[0], targets)
    region_matches = match_targets(config.head, regions, np.ones(len(regions), bool), targets)
    sampled_regions = sample(np.arange(len(regions)), regions, region_matches)
    losses = Losses(
        *model.rpn.losses(levels, sample(anchor_indices, anchors.boxes[0], anchor_matches)),
        *model.head.losses(levels, sampled_regions, batch.targets, sizes, None),
    )
    return sum(losses)[0], {"losses": losses, "anchors": anchor_matches, "regions": sampled_regions.labels[0]}


@pytest.fixture(scope="module")
def step(written, saved, network, examples):
    theirs = part_of(written, "step")
    frozen = open_model(written[0] / "step.pth", SETTINGS, "newest", None).weights
    trained = {name: frozen.pop(name) for name in network.trainable}
    program = runtime.compile_for(saved.config.runtime, jax.grad(partial(total_loss, network), has_aux=True))
    gradients, ours = program(
        trained, frozen, batch_of(examples[0], saved.config), theirs["anchors"], theirs["regions"]
    )
    return jax.device_get(ours | {"gradients": gradients}), theirs


def test_labels(step):
    ours, theirs = step
    anchor_labels = np.select([ours["anchors"] >= 0, ours["anchors"] == ops.BACKGROUND], [1, 0], -1)
    np.testing.assert_array_equal(anchor_labels, theirs["anchor_labels"])
    np.testing.assert_array_equal(ours["regions"], theirs["region_labels"])


def test_losses(step):
    ours, theirs = step
    pairs = zip(TORCH_LOSSES, ours["losses"], strict=True)
    assert_within(1e-4, {name: relative_error(loss[0], theirs[name]) for name, loss in pairs})


def test_gradients(written, network, step):
    # Gradients change layout as their weights do, and those that the import then changes are the ones that train.
    tensors, gradients = (read_torch_file(written[0] / name) for name in ("step.pth", "gradients.pth"))
    weights, theirs = (import_detector(each, network, "torchvision") for each in (tensors, tensors | gradients))
    assert {name for name in theirs if not np.array_equal(theirs[name], weights[name])} == network.trainable
    assert not gradients["roi_heads.box_predictor.bbox_pred.weight"][:4].any()  # the background's box, which we drop

    ours = step[0]["gradients"]
    unused = {name for name in ours if not theirs[name].any()}  # a level from which no sample was drawn
    assert unused == {name for name in ours if not ours[name].any()}
    assert_within(1e-3, {name: relative_error(ours[name], theirs[name]) for name in ours.keys() - unused})
