"""The weights that training starts from."""

import json
import logging

import numpy as np
import pytest
from safetensors.numpy import save_file

import detector
from detector import WeightsError
from detector.inference.loading import open_model
from detector.weights import starting
from detector.weights.saved_model import write_safetensors
from tests.weights.checkpoints import NARROW, faster_rcnn, resnet

SCORES, BOXES = "head.stages.0.logits", "head.stages.0.offsets"


def start(source, class_names, overrides=None):
    settings = NARROW | {"model.backbone": "resnet18", "model.weights": source} | (overrides or {})
    return starting.starting_weights(detector.load_config("voc_r50_fpn", settings), class_names)


@pytest.fixture
def messages(caplog, monkeypatch):
    monkeypatch.setattr(starting.logger, "handlers", [caplog.handler])  # the package's logger may not propagate
    caplog.set_level(logging.INFO, starting.logger.name)
    return caplog


@pytest.fixture
def exported(tmp_path):
    """A small model of our own, for cats and dogs."""

    def export(overrides):
        config, weights = starting.starting_weights(detector.load_config("demo", overrides), ["cat", "dog"])
        write_safetensors(tmp_path / "model.safetensors", config, ["cat", "dog"], weights)
        return detector.load_config(config, {"model.weights": tmp_path, "seed": 1}), weights

    return export


def changed(before, after):
    assert before.keys() == after.keys()
    return {name for name in before if not np.array_equal(before[name], after[name])}


def test_other_classes_renew_only_their_layers_and_the_habits_travel(pth, messages):
    path = pth(faster_rcnn(91))
    config, weights = start(path, ["raccoon", "dog"])
    before = open_model(path, NARROW, "newest", None).weights
    assert changed(before, weights) == {f"{layer}.{part}" for layer in (SCORES, BOXES) for part in ("kernel", "bias")}
    assert (weights[f"{SCORES}.bias"].shape, weights[f"{BOXES}.bias"].shape) == ((3,), (8,))
    assert "class scores and boxes are renewed" in messages.text
    assert (config.model.habits, config.model.head.aligned) == ("torchvision", False)


def test_known_classes_keep_their_weights_in_the_order_of_the_data(pth, messages):
    tensors = faster_rcnn(91)
    _, weights = start(pth(tensors), ["dog", "person"])
    scores, boxes = (tensors[f"roi_heads.box_predictor.{layer}.weight"] for layer in ("cls_score", "bbox_pred"))
    np.testing.assert_array_equal(weights[f"{SCORES}.kernel"].T, scores[[0, 18, 1]])
    np.testing.assert_array_equal(weights[f"{BOXES}.kernel"].T, boxes.reshape(91, 4, 16)[[18, 1]].reshape(8, 16))
    assert "the data's 2 are kept" in messages.text


def test_class_agnostic_boxes_are_not_renewed(exported, messages):
    config, before = exported({"model.head.class_agnostic": True})
    _, weights = starting.starting_weights(config, ["raccoon"])
    assert changed(before, weights) == {f"{SCORES}.kernel", f"{SCORES}.bias"}
    assert "class scores are renewed" in messages.text


def test_trunk_scores_follow_the_classes(exported):
    config, before = exported({"model.head.trunk_scores": True})
    name = "head.stages.0.trunk_logits.kernel"
    np.testing.assert_array_equal(starting.starting_weights(config, ["dog"])[1][name], before[name][:, [0, 2]])
    assert starting.starting_weights(config, ["a", "b", "c"])[1][name].shape[1] == 4


def test_habits_travel_on_through_a_model_of_our_own(exported):
    config, before = exported({"model.habits": "torchvision", "model.head.aligned": False})
    plain = detector.load_config(config, {"model.habits": "detector", "model.head.aligned": True})
    started, weights = starting.starting_weights(plain, ["cat", "dog"])
    assert started == config
    assert changed(before, weights) == set()


def test_other_classes_excuse_no_other_misfit(exported):
    config, _ = exported({})
    with pytest.raises(
        WeightsError, match=r"misshapen: .*head\.stages\.0\.body\.layers\.0\.bias is \(256,\), not \(8,\)"
    ):
        starting.starting_weights(detector.load_config(config, {"model.head.widths": 8}), ["raccoon"])


def test_a_trunk_brings_its_pixel_normalisation(tmp_path):
    save_file(resnet(), tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps({"pretrained_cfg": {"mean": [0.5] * 3, "std": [0.25] * 3}}))
    config, weights = start(tmp_path, ["cat"])
    assert (weights["pixel_mean"].tolist(), weights["pixel_std"].tolist()) == ([0.5] * 3, [0.25] * 3)
    assert not any(value.any() for name, value in weights.items() if name.startswith("trunk.") and value.ndim == 4)
    assert config.model.habits == "detector"


def test_another_trunk_is_a_misfit(pth):
    with pytest.raises(WeightsError, match=r"missing: layer1\.0\.conv3\.weight"):
        start(pth(resnet("resnet18")), ["cat"], {"model.backbone": "resnet50"})


def test_a_trunk_cannot_fill_one_that_has_no_pretrained_form(pth):
    config = detector.load_config("demo", {"model.weights": pth(resnet())})
    with pytest.raises(WeightsError, match="holds a trunk alone"):
        starting.starting_weights(config, ["cat"])


def test_a_detector_keeps_the_anchors_that_a_recipe_leaves_to_the_data():
    recipe = detector.load_config("custom")
    trained = detector.load_config(recipe, {"model.pyramid.min_level": 2, "model.anchors.sizes": [(8, 10, 12)]})
    assert starting.with_habits(recipe, trained).model == trained.model
    chosen = detector.load_config(recipe, {"model.anchors.sizes": [(30, 40, 50)]})
    for own in (chosen, detector.load_config(recipe, {"model.pyramid.max_level": 6})):
        assert starting.with_habits(own, trained) == own
