"""Each trunk, with the ImageNet weights that training starts from, against torchvision's classifier."""

import numpy as np
import pytest
from PIL import Image

import detector
from detector import runtime
from detector.models.network import Network
from detector.weights.starting import starting_weights
from tests.parity.measures import MAX_SIZE, MIN_SIZE, assert_within, relative_error

RECIPES = {"vgg16": "voc", "resnet50": "voc_r50_c4", "resnet18": "voc_r50_fpn", "mobilenet_v2": "voc_mobilenet"}
# Odd sides, where padding and strides can go wrong.
HEIGHT, WIDTH = MIN_SIZE - 5, MAX_SIZE - 11
REGIONS = np.float32([[0, 0, 1, 1], [0.1, 0.2, 0.5, 0.9], [0.6, 0.5, 0.7, 0.6]]) * np.float32([WIDTH, HEIGHT] * 2)


@pytest.fixture(scope="module")
def photo(coco_sample, tmp_path_factory):
    path = tmp_path_factory.mktemp("photo") / "kitchen.png"
    Image.open(coco_sample / "val2017" / "000000397133.jpg").resize((WIDTH, HEIGHT)).save(path)
    return path


@pytest.fixture(scope="module")
def reference(run_torch, imagenet_file, photo):
    trunks = {trunk: imagenet_file(trunk) for trunk in RECIPES}
    return run_torch("trunks", trunks=trunks, photo=photo, regions=REGIONS.tolist())[1]


@pytest.mark.parametrize("trunk", RECIPES)
def test_features_and_pretrained_head(reference, photo, trunk):
    """VGG16's features and fc7; ResNet-50's C4 features and last stage; the four maps under a pyramid."""
    config = detector.load_config(RECIPES[trunk], {"model.backbone": trunk, "runtime.precision": "float32"})
    runtime.cache_compilations()
    network = Network(config.model, 1, runtime.choose_compute(config.runtime))

    def outputs(weights, image):
        model = network.bind(weights)
        if config.model.pyramid.enabled:
            return model.trunk((image[None] / 255 - weights["pixel_mean"]) / weights["pixel_std"])[1:]
        levels = model.features(image[None], np.array([[HEIGHT, WIDTH]])).levels
        return levels[0], model.head.stages[0].body(model.head.pool(levels, REGIONS[None]), None)[0]

    _, weights = starting_weights(config, ["thing"])
    ours = runtime.compile_for(config.runtime, outputs)(weights, np.asarray(Image.open(photo)))
    names = [name for name in reference if name.startswith(trunk)]
    assert_within(1e-4, {name: relative_error(x, reference[name]) for name, x in zip(names, ours, strict=True)})
