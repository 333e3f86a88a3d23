"""The recipe for one's own images, from nothing but a training set."""

import json

import pytest

import detector
from detector import RunError

SHORT = {
    "data.train": "shapes:train:10",
    "data.min_size": 64,
    "data.max_size": 64,
    "model.weights": "random",
    "model.backbone": "tiny",
    "model.pyramid.enabled": False,
    "train.steps": 2,
}


def test_a_run_stores_what_it_derived_and_tells_it_from_an_override(tmp_path):
    config = detector.load_config("custom", SHORT)
    metrics = detector.train(config, tmp_path)
    stored = json.loads((tmp_path / "run.json").read_bytes())["config"]
    ((small, middle, large),) = stored["model.anchors.sizes"]
    assert 4 < small < middle < large < 40
    assert detector.train(config, tmp_path) == metrics
    with pytest.raises(RunError, match=r"model\.anchors\.ratios"):
        detector.train(detector.load_config(config, {"model.anchors.ratios": (1, 2, 3)}), tmp_path)
