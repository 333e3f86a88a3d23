"""The recipes against their specification."""

import pytest

from detector import load_config
from detector.config.keys import differences, flatten

RECIPES = ("voc", "voc_paper", "voc_r50_fpn")
TABLE = {
    "data.train": ("voc2007:trainval", "voc2007:trainval", ("voc2007:trainval", "voc2012:trainval")),
    "data.eval": ("voc2007:test",) * 3,
    "data.min_size": (600, 600, 800),
    "data.max_size": (600, 1000, 1333),
    "data.scales": ((1,), (1,), (0.6, 0.8, 1)),
    "data.flip": (True,) * 3,
    "model.backbone": ("vgg16", "vgg16", "resnet50"),
    "model.weights": ("imagenet",) * 3,
    "model.frozen_stages": (2,) * 3,
    "model.pyramid.enabled": (False, False, True),
    "model.pyramid.min_level": (2,) * 3,
    "model.pyramid.max_level": (6,) * 3,
    "model.anchors.sizes": ((128, 256, 512), (128, 256, 512), (32, 64, 128, 256, 512)),
    "model.anchors.ratios": (((1, 1), (1, 2), (2, 1)), (0.5, 1, 2), (0.5, 1, 2)),
    "model.anchors.offset": (0.5, 0.5, 0),
    "model.anchors.border": ("clip", "ignore", "keep"),
    "model.rpn.positive_iou": (0.7,) * 3,
    "model.rpn.negative_iou": (0.3,) * 3,
    "model.rpn.keep_best": (True,) * 3,
    "model.rpn.samples": (256,) * 3,
    "model.rpn.positive_fraction": (0.5,) * 3,
    "model.rpn.nms_iou": (0.7,) * 3,
    "model.rpn.train_candidates": (12_000, 12_000, 2000),
    "model.rpn.train_proposals": (600, 2000, 2000),
    "model.rpn.test_candidates": (6000, 6000, 1000),
    "model.rpn.test_proposals": (300, 300, 1000),
    "model.rpn.min_side": (1e-3, 16, 1e-3),
    "model.rpn.offset_scale": ((0.25,) * 4, (1,) * 4, (1,) * 4),
    "model.rpn.box_loss": ("smooth_l1",) * 3,
    "model.rpn.sigma": (1, 3, 3),
    "model.rpn.box_loss_over": ("positives", "sampled", "sampled"),
    "model.head.positive_iou": (0.5,) * 3,
    "model.head.negative_iou": (None,) * 3,
    "model.head.keep_best": (False,) * 3,
    "model.head.samples": (128, 128, 512),
    "model.head.positive_fraction": (0.5, 0.25, 0.25),
    "model.head.repeat_negatives": (True, False, False),
    "model.head.pooler": ("max_pool", "max_pool", "align"),
    "model.head.output_size": (7,) * 3,
    "model.head.sampling_ratio": (2,) * 3,
    "model.head.body": ("trunk", "trunk", "mlp"),
    "model.head.widths": ((1024, 1024),) * 3,
    "model.head.dropout": (0, 0.5, 0),
    "model.head.class_agnostic": (False,) * 3,
    "model.head.offset_scale": ((1 / 8, 1 / 8, 1 / 4, 1 / 4), (0.1, 0.1, 0.2, 0.2), (0.1, 0.1, 0.2, 0.2)),
    "model.head.box_loss": ("smooth_l1",) * 3,
    "model.head.sigma": (1, 1, 3),
    "model.head.box_loss_over": ("positives", "sampled", "sampled"),
    "model.head.nms_iou": (0.3, 0.3, 0.5),
    "model.head.score_threshold": (0.001, 0.001, 0.05),
    "model.head.max_detections": (100,) * 3,
    "train.optimizer": ("sgd",) * 3,
    "train.momentum": (0.9,) * 3,
    "train.base_learning_rate": (4e-3, 1e-3, 0.02),
    "train.base_batch_size": (4, 1, 16),
    "train.batch_size": (4, 1, 16),
    "train.weight_decay": (5e-4, 5e-4, 1e-4),
    "train.clip_norm": (10, None, None),
    "train.warmup_steps": (500, 0, 100),
    "train.epochs": (14,) * 3,
    "train.steps": (None, 70_000, 18_000),
    "train.drops": ((10 / 14,), (50 / 70,), (12 / 18, 16 / 18)),
}
VARIANTS_OF_FPN = {
    "voc_mobilenet": {"model.backbone": "mobilenet_v2"},
    "voc_r50_c4": {
        "model.pyramid.enabled": False,
        "model.rpn.train_candidates": 12_000,
        "model.rpn.test_candidates": 6000,
        "model.head.output_size": 14,
        "model.head.body": "trunk",
    },
    "coco_r50_fpn": {
        "data.train": "coco2017:train",
        "data.eval": "coco2017:val",
        "train.steps": 90_000,
        "train.warmup_steps": 1000,
    },
}


@pytest.mark.parametrize("recipe", RECIPES)
def test_recipes(recipe):
    values, column = flatten(load_config(recipe)), RECIPES.index(recipe)
    assert {key: values[key] for key in TABLE} == {key: row[column] for key, row in TABLE.items()}


@pytest.mark.parametrize("recipe", VARIANTS_OF_FPN)
def test_variants_differ_in_these_keys_alone(recipe):
    changes = differences(load_config("voc_r50_fpn"), load_config(recipe))
    assert {key: new for key, (_, new) in changes.items()} == VARIANTS_OF_FPN[recipe] | {"name": recipe}


def test_voc_best_is_custom_on_a_larger_trunk():
    custom, best = load_config("custom"), load_config("voc_best")
    assert (custom.data.train, custom.model.backbone, best.model.backbone) == (None, "resnet18", "resnet50")
    assert best.model.head.trunk_scores and best.train.peak_rate == custom.train.peak_rate
    assert "train.epochs" in set(custom.from_data) - set(best.from_data)


def test_customs_rate_follows_the_root_of_the_batch_size():
    assert load_config("custom", {"train.batch_size": 8}).train.peak_rate == pytest.approx(8e-4)
