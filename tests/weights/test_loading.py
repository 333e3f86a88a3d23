"""Opening torchvision's detectors."""

import json

import numpy as np
import pytest
from PIL import Image

import detector
from detector import ConfigError, WeightsError
from detector.inference.loading import open_model
from tests.weights.checkpoints import NARROW, VARIANCE, faster_rcnn, resnet, with_older_names

STEM_SCALE = "trunk.stages.0.0.conv.scale"


def opened(path, overrides=None, config=None):
    return open_model(path, NARROW | (overrides or {}), "newest", config)


@pytest.mark.parametrize("trunk", ["resnet18", "resnet50", "resnet101"])
def test_the_file_gives_its_trunk_and_its_habits(pth, trunk):
    config = opened(pth(faster_rcnn(3, trunk))).config
    assert (config.model.backbone, config.model.habits, config.model.head.aligned) == (trunk, "torchvision", False)
    assert config.data.eval is None


def test_older_names_give_the_same_weights(pth):
    tensors = faster_rcnn(3)
    np.testing.assert_equal(opened(pth(with_older_names(tensors), zipped=False)).weights, opened(pth(tensors)).weights)


@pytest.mark.parametrize(
    ("rename", "overrides", "epsilon"),
    [(with_older_names, {}, 0), (dict, {}, 1e-5), (with_older_names, {"model.norm_epsilon": 1e-3}, 1e-3)],
)
def test_only_the_published_coco_file_has_no_epsilon(pth, rename, overrides, epsilon):
    weights = opened(pth(rename(faster_rcnn(91))), overrides).weights
    scale = 2 / np.sqrt(VARIANCE + epsilon)
    np.testing.assert_allclose(weights[STEM_SCALE], scale, rtol=1e-6)
    np.testing.assert_allclose(weights["trunk.stages.0.0.conv.bias"], 1 - 0.001 * scale, rtol=1e-6)


def test_a_batch_norm_that_would_divide_by_zero_is_named(pth):
    tensors = with_older_names(faster_rcnn(91))
    tensors["backbone.body.bn1.running_var"][5] = 0
    with pytest.raises(WeightsError, match=r"bn1\.running_var.*model\.norm_epsilon"):
        opened(pth(tensors))


def test_half_precision_is_widened(pth):
    tensors = {name: value.astype(np.float16) for name, value in faster_rcnn(3).items()}
    weights = opened(pth(tensors)).weights
    assert {value.dtype.name for value in weights.values()} == {"float32"}
    np.testing.assert_array_equal(
        weights["head.stages.0.body.layers.1.kernel"].T, tensors["roi_heads.box_head.fc7.weight"]
    )


def test_missing_extra_and_misshapen_weights_are_named(pth):
    tensors = faster_rcnn(3) | {"roi_heads.mask_head.weight": np.ones(2, np.float32)}
    tensors["rpn.head.cls_logits.bias"] = np.ones(9, np.float32)
    del tensors["backbone.body.layer2.0.bn1.running_mean"]
    with pytest.raises(WeightsError) as refusal:
        opened(pth(tensors))
    assert str(refusal.value).splitlines()[1:] == [
        "  missing: backbone.body.layer2.0.bn1.running_mean",
        "  extra: roi_heads.mask_head.weight",
        "  misshapen: rpn.head.cls_logits.bias is (9,), not (3,)",
    ]


def test_a_file_without_class_scores_is_refused(pth):
    tensors = faster_rcnn(3)
    del tensors["roi_heads.box_predictor.cls_score.weight"]
    with pytest.raises(WeightsError, match=r"lacks roi_heads\.box_predictor\.cls_score\.weight"):
        opened(pth(tensors))


def test_a_trunk_is_no_detector(pth):
    with pytest.raises(WeightsError, match=r"holds no whole detector.*model\.weights"):
        detector.load(pth(resnet()))


def test_unnamed_slots_take_the_names_of_data_classes(pth):
    path, names = pth(faster_rcnn(3)), {"data.classes": ("cat", "dog")}
    assert opened(path).class_names == ("class 1", "class 2")
    assert opened(path, names).class_names == ("cat", "dog")
    config = detector.load_config("voc_r50_fpn", names | {"model.backbone": "resnet18"})
    assert opened(path, config=config).class_names == ("cat", "dog")
    with pytest.raises(ConfigError, match="3 names for 2 classes"):
        opened(path, {"data.classes": ("cat", "dog", "bird")})


def test_91_slots_are_coco_ids(pth):
    names = opened(pth(faster_rcnn(91))).class_names
    assert [names[slot - 1] for slot in (1, 13, 18, 67, 90)] == [
        "person",
        "stop sign",
        "dog",
        "dining table",
        "toothbrush",
    ]
    assert sum(not name.startswith("unused") for name in names) == 80


def test_91_slots_are_scored_by_name(pth, tmp_path):
    tensors = faster_rcnn(91)
    tensors["roi_heads.box_predictor.cls_score.bias"][18] = 10  # everything is a dog
    small = {"data.min_size": 32, "data.max_size": 32, "model.head.max_detections": 1, "model.rpn.test_proposals": 4}
    model = detector.load(pth(tensors), NARROW | small)
    Image.new("RGB", (64, 64)).save(tmp_path / "a.png")
    ((x0, y0, x1, y1),) = model.predict(tmp_path / "a.png").boxes.tolist()
    annotations = {
        "images": [{"id": 1, "file_name": "a.png", "width": 64, "height": 64}],
        "categories": [{"id": 1, "name": "dog"}, {"id": 18, "name": "person"}],
        "annotations": [
            {"id": i, "image_id": 1, "category_id": i, "bbox": [x0, y0, x1 - x0, y1 - y0]} for i in (1, 18)
        ],
    }
    (tmp_path / "labels.json").write_text(json.dumps(annotations))
    per_class = detector.evaluate(model, tmp_path / "labels.json")["voc12"]["per_class"]
    assert (per_class["dog"], per_class["person"]) == (1, 0)
