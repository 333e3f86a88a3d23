"""A torchvision checkpoint, through a whole run on other classes."""

import numpy as np

import detector
from detector.inference.loading import open_model
from tests.weights.checkpoints import NARROW, faster_rcnn

SHORT = {
    "data.train": "shapes:train:1",
    "data.eval": "shapes:val:1",
    "data.min_size": 32,
    "data.max_size": 32,
    "data.scales": 1,
    "model.backbone": "resnet18",
    "model.frozen_stages": 5,
    "model.head.samples": 8,
    "model.rpn.train_proposals": 16,
    "model.rpn.test_proposals": 16,
    "train.batch_size": 1,
    "train.steps": 2,
    "train.eval_every": 0,
}


def test_a_checkpoint_fine_tunes_and_the_run_keeps_its_habits(pth, tmp_path):
    path = pth(faster_rcnn(91))
    metrics = detector.train(
        detector.load_config("voc_r50_fpn", NARROW | SHORT | {"model.weights": path}), tmp_path / "run"
    )
    before, after = open_model(path, NARROW, "newest", None), open_model(tmp_path / "run", {}, "newest", None)
    assert after.class_names == tuple(metrics["voc12"]["per_class"]) == ("circle", "square", "triangle")
    assert (after.config.model.habits, after.config.model.head.aligned) == ("torchvision", False)
    for name, trains in {"trunk.stages.0.0.conv.scale": False, "rpn.conv.kernel": True}.items():
        np.testing.assert_allclose(after.weights[name], before.weights[name], atol=1e-3)
        assert np.array_equal(after.weights[name], before.weights[name]) != trains
