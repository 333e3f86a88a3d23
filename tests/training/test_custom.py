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
    "model.frozen_stages": 5,
    "train.steps": 2,
}


def test_a_run_stores_what_it_derived_and_tells_it_from_an_override(tmp_path):
    config = detector.load_config("custom", SHORT)
    metrics = detector.train(config, tmp_path)
    stored = json.loads((tmp_path / "run.json").read_bytes())["config"]
    assert stored["model.pyramid.min_level"] == 2
    assert [len(sizes) for sizes in stored["model.anchors.sizes"]] == [3] * 4
    assert detector.train(config, tmp_path) == metrics
    with pytest.raises(RunError, match=r"model\.anchors\.ratios"):
        detector.train(detector.load_config(config, {"model.anchors.ratios": (1, 2, 3)}), tmp_path)
