"""The code of docs/parts.md, run as the config file that it says it is."""

import re
from functools import partial
from pathlib import Path

import jax
import numpy as np
import pytest

import detector
from detector import ConfigError, runtime
from detector.config.keys import flatten
from detector.data.loader import TrainingBatches
from detector.models.network import Network

PAGE = Path(__file__).resolve().parents[2] / "docs" / "parts.md"
SHORT = {"data.train": "shapes:train:4", "data.eval": "shapes:val:2", "train.batch_size": 2, "train.steps": 2}


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    path = tmp_path_factory.mktemp("parts") / "mine.py"
    path.write_text("\n\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.S)), "utf-8")
    return detector.load_config(path, SHORT)


@pytest.fixture(scope="module")
def run(config, tmp_path_factory):
    detector.train(config, folder := tmp_path_factory.mktemp("run"))
    return folder


def test_every_part_enters_the_step(config):
    parts = {key: part for key, part in flatten(config).items() if callable(part)}
    called = set()

    def noted(key, *arguments, **options):
        called.add(key)
        return parts[key](*arguments, **options)

    config = detector.load_config(config, {key: partial(noted, key) for key in parts})
    network = Network(config.model, 3, runtime.Compute())
    batch = TrainingBatches(config, detector.load_dataset(config.data.train))(0)

    def losses(weights):
        model = network.bind(weights)
        keys = jax.random.split(jax.random.key(0), len(batch.images))
        return model.losses(model.features(batch.images, batch.sizes), batch.targets, keys)

    jax.eval_shape(losses, network.shapes)
    in_head = {f"model.head.{name}" for name in ("sampler", "pooler", "class_loss", "box_loss")}
    assert called == {"model.backbone", "data.augment", *in_head}


def test_the_run_reloads_with_its_trunk_and_pooler(config, run):
    handed = {"model.backbone": config.model.backbone, "model.head.pooler": config.model.head.pooler}
    assert detector.load(run, handed).class_names == ("circle", "square", "triangle")
    found = detector.load(run, config=config).predict(detector.load_dataset(config.data.eval)[0].load_image())
    assert len(found.scores) > 0
    assert np.isfinite(found.boxes).all()


def test_a_part_that_is_not_handed_back_is_asked_for(config, run):
    with pytest.raises(ConfigError, match=r"your own part with_context.*Hand it back"):
        detector.load(run, {"model.backbone": config.model.backbone})


def test_a_changed_part_neither_loads_nor_passes_for_the_finished_run(config, run):
    changed = detector.load_config(config, {"model.head.pooler": partial(config.model.head.pooler, margin=0.2)})
    with pytest.raises(ConfigError, match=r"model\.head\.pooler is not the part"):
        detector.load(run, config=changed)
    with pytest.raises(detector.DetectorError, match=r"model\.head\.pooler"):
        detector.train(changed, run)
