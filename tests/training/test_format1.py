"""A committed run of format 1, stopped at step 1,500 of 1,503. It is never regenerated: users have such folders."""

import json
import shutil

import numpy as np
import pytest

import detector
from tests.training.runs import FIXTURES, logged, trained_model


def test_it_predicts_its_stored_detections():
    stored = json.loads((FIXTURES / "format1_detections.json").read_text())
    model = trained_model()
    found = model.predict(FIXTURES / "format1_image.png")
    assert model.class_names == ("circle", "square", "triangle")
    assert found.labels.tolist() == [row["label"] for row in stored]
    np.testing.assert_allclose(found.scores, [row["score"] for row in stored], atol=1e-3)
    np.testing.assert_allclose(found.boxes, [row["box"] for row in stored], atol=0.05)


def test_it_resumes(tmp_path):
    folder = shutil.copytree(FIXTURES / "format1", tmp_path / "run")
    metrics = detector.train(FIXTURES / "format1_config.py", folder)
    assert logged(folder)[:-1] == logged(FIXTURES / "format1")
    # What the run gave when it was left to finish.
    assert logged(folder)[-1] == (1503, pytest.approx(1.3646, rel=0.01))
    assert metrics["voc12"]["map"] == pytest.approx(0.412, abs=0.02)


def test_loading_runs_no_stored_code():
    with pytest.raises(detector.ConfigError, match="a run stores no code"):
        detector.load(FIXTURES / "format1")
