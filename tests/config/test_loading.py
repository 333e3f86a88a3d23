"""Config files, overrides, and what is refused."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from detector import ConfigError, load_config
from detector.config import RpnConfig
from detector.config.keys import differences, flatten, from_keys, to_json
from detector.config.loading import RECIPES
from detector.training.setup import raised_caps, set_up


@pytest.mark.parametrize(
    ("recipe", "overrides", "message"),
    [
        ("voc", {"train.epoch": 4}, "no config key train.epoch. Did you mean train.epochs"),
        ("voc", {"batch_size": 4}, "Did you mean train.batch_size"),
        ("voc", {"model.nms_iou": 0.5}, "model.rpn.nms_iou or model.head.nms_iou"),
        ("voc", {"model.backbone": "resnet5"}, "model.backbone: .*Did you mean 'resnet50'"),
        ("voc", {"model.head.pooler": "aling"}, "model.head.pooler: .*Did you mean 'align'"),
        ("voc", {"model.fixed_caps": "test_proposals"}, "model.fixed_caps: .*model.rpn.test_proposals"),
        ("voc", {"train.epochs": 0}, "train.epochs: .*greater than 0"),
        ("voc", {"train.epochs": 1.5}, "train.epochs: .*integer"),
        ("voc", {"train.learning_rate": float("nan")}, "train.learning_rate: .*finite"),
        ("voc", {"model.rpn.nms_iou": 70}, "model.rpn.nms_iou: .*less than or equal to 1"),
        ("voc", {"model.anchors.sizes": ()}, "model.anchors.sizes: .*at least 1"),
        ("voc", {"model.anchors.ratios": (1, -2)}, "model.anchors.ratios: .*greater than 0"),
        ("voc", {"model.head.offset_scale": (1, 1)}, "model.head.offset_scale: "),
        ("voc", {"model.head.sampler": "mine"}, "model.head.sampler: .*callable"),
        ("voc", {"model.head.cascade": [{"positive_iou": 0.6}]}, "model.head.cascade: offset_scale"),
        ("voc", {"data.min_size": 800}, "min_size 800 is above max_size 600"),
        ("voc", {"data.classes": ("cat", "cat")}, "twice"),
        ("voc", {"data.scales": 0.01}, "under 16 px"),
        ("voc", {"model.rpn.negative_iou": 0.8}, "model.rpn: negative_iou cannot be above positive_iou"),
        ("voc", {"model.head.samples": 1}, "no positive"),
        ("voc", {"model.head.output_size": 14}, "fc6 needs"),
        ("voc", {"model.head.norm": "group"}, "needs body='mlp'"),
        ("voc", {"model.backbone": "mobilenet_v2"}, "set head.body='mlp'"),
        ("voc", {"model.frozen_stages": 6}, "5 stages"),
        ("voc_r50_fpn", {"model.backbone": "vgg16"}, "has no pyramid"),
        ("voc_r50_fpn", {"model.anchors.sizes": (128, 256, 512)}, "3 entries for 5 levels"),
        ("voc_r50_fpn", {"model.anchors.sizes": ((16, 32), 64, 128, 256, 512)}, "as many sizes on every level"),
        ("voc_r50_fpn", {"model.pyramid.norm": "group", "model.pyramid.channels": 100}, "in 32s"),
        ("voc_r50_c4", {"model.head.dropout": 0.5}, "no dense layer"),
        ("demo", {"model.weights": "imagenet"}, "no ImageNet weights"),
    ],
)
def test_refusals_name_the_key_in_one_line(recipe, overrides, message):
    with pytest.raises(ConfigError, match=message) as refusal:
        load_config(recipe, overrides)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = 1", "must set `config`"),
        ("x = 1\ny = z", "mine.py, line 2: NameError"),
        ("config = (", "SyntaxError"),
        ("from detector.config import *\nconfig = TrainConfig(epoch=3)", "mine.py: .*Did you mean epochs"),
        ("from detector.config import *\nconfig = load_config('voc', {'sed': 1})", "line 2: .*Did you mean seed"),
    ],
)
def test_faulty_files(tmp_path, text, message):
    (tmp_path / "mine.py").write_text(text)
    with pytest.raises(ConfigError, match=message):
        load_config(tmp_path / "mine.py")


def test_an_unknown_name_lists_the_recipes():
    with pytest.raises(ConfigError, match=r"no config file vco.*voc_paper"):
        load_config("vco")


def test_a_file_builds_on_a_recipe_and_names_the_run(tmp_path):
    (tmp_path / "mine.py").write_text("import detector\nconfig = detector.load_config('voc', {'seed': 3})")
    assert differences(load_config("voc"), load_config(tmp_path / "mine.py")) == {
        "name": ("voc", "mine"),
        "seed": (0, 3),
    }


def test_a_whole_section_and_a_path_as_overrides():
    config = load_config("voc", {"model.rpn": RpnConfig(samples=8), "data.train": Path("photos")})
    assert (config.model.rpn, config.data.train) == (RpnConfig(samples=8), "photos")


def test_a_recipes_steps_give_way_to_epochs():
    assert load_config("voc_paper", {"train.epochs": 2}).train.steps is None
    assert load_config("voc_paper", {"train.epochs": 2, "train.steps": 5}).train.steps == 5


@pytest.mark.parametrize(
    ("overrides", "evaluation"),
    [
        ({"data.train": "photos"}, None),
        ({"data.train": "coco2017:train"}, None),
        ({"data.train": ["voc2012:trainval", "photos"]}, "voc2007:test"),
        ({"data.train": "tfds:voc/2007:train"}, "voc2007:test"),
        ({"data.train": "photos", "data.eval": "voc2007:test"}, "voc2007:test"),
    ],
)
def test_a_public_test_set_gives_way_to_other_training_data(overrides, evaluation):
    assert load_config("voc", overrides).data.eval == evaluation


def test_caps_follow_crowded_data_unless_overridden():
    assert raised_caps(load_config("voc"), 100) == {}
    assert raised_caps(load_config("voc", {"model.rpn.test_proposals": 300}), 2000) == {
        "model.rpn.train_proposals": 6000,
        "model.rpn.test_candidates": 12_000,
        "model.head.max_detections": 3000,
    }


def test_setting_up_raises_the_caps():
    splits = {"data.train": "shapes:train:40", "data.eval": "shapes:val:4"}
    config = load_config("demo", splits | {"model.head.max_detections": 2, "model.fixed_caps": ()})
    settled, train, _ = set_up(config)
    assert settled.model.head.max_detections > train.box_counts.max() > 2
    assert settled.model.fixed_caps == ()


def test_paths_become_absolute_and_named_splits_stay(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shapes").mkdir()
    keys = {"data.train": "shapes:train", "data.eval": "shapes:val", "data.folder": "shapes"}
    data = set_up(load_config("demo", keys)).config.data
    assert (data.train, data.eval, data.folder) == ("shapes:train", "shapes:val", str(tmp_path / "shapes"))


def test_one_list_of_sizes_doubles_from_level_to_level():
    model = load_config("voc_r50_fpn", {"model.anchors.sizes": [[8, 10]], "model.pyramid.min_level": 4}).model
    assert model.anchor_sizes() == [(8, 10), (16, 20), (32, 40)]


@pytest.mark.parametrize("recipe", sorted(path.stem for path in RECIPES.glob("[!_]*.py")))
def test_json_round_trip(recipe):
    config = load_config(recipe, {"model.head.cascade": [{"positive_iou": 0.6, "offset_scale": (1, 1, 2, 2)}]})
    assert flatten(from_keys(json.loads(json.dumps(to_json(config))))) == flatten(config)


def test_reading_a_config_imports_no_jax():
    script = "import sys, detector; detector.load_config('voc'); print('jax' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=RECIPES.parent, text=True).strip() == "False"
