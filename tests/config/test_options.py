"""Overrides as they are typed in a shell."""

import shlex

import pytest

from detector import ConfigError, load_config
from detector.cli.options import describe_keys, split_overrides
from detector.config import CascadeStage
from detector.config.keys import flatten

STAGE = CascadeStage(positive_iou=0.6, offset_scale=(1, 1, 2, 2))


def typed(line, recipe="voc"):
    rest, overrides = split_overrides(shlex.split(line))
    assert rest == []
    return flatten(load_config(recipe, overrides))


@pytest.mark.parametrize(
    ("key", "spellings", "value"),
    [
        ("train.epochs", ["=4", " 4"], 4),
        ("train.learning_rate", ["=1e-3", "=.001"], 0.001),
        ("train.clip_norm", ["=None", "=none", "=null"], None),
        ("model.head.norm", ["=none"], "none"),
        ("data.flip", ["=False", "=false", "=0", "=no"], False),
        ("train.drops", ["=[]", "='()'"], ()),
        ("model.anchors.sizes", ["=64", "=[64]", "='(64,)'", "=64,"], (64,)),
        ("model.anchors.sizes", ["=32,64", "=[32,64]", "='[32, 64]'", "='(32, 64)'", " 32 64"], (32, 64)),
        (
            "model.anchors.ratios",
            ["=[[1,1],[1,2]]", "='((1, 1), (1, 2))'", "='(1,1),(1,2)'", "=[1,1],[1,2]", " 1,1 1,2"],
            ((1, 1), (1, 2)),
        ),
        (
            "data.classes",
            ["=no,007", "='no, 007'", " no 007", "=[no,007]", "=\"['no', '007']\"", "=\"('no', '007')\""],
            ("no", "007"),
        ),
        ("data.classes", ["='traffic light,bat (animal)'"], ("traffic light", "bat (animal)")),
        ("data.classes", ["='12:30,a: b,#1,it is*,*x'"], ("12:30", "a: b", "#1", "it is*", "*x")),
        ("data.classes", ["=cat", "=[cat]"], ("cat",)),
        ("data.train", ["='my photos (1)/data.yaml:train'"], "my photos (1)/data.yaml:train"),
        (
            "data.train",
            ["=a:train,b:val", " a:train b:val", "=[a:train,b:val]", "=\"('a:train', 'b:val')\""],
            ("a:train", "b:val"),
        ),
        ("data.train", ["='tfds:voc/2007:train[:10%]'"], "tfds:voc/2007:train[:10%]"),
        ("model.weights", ["=a,b.pth"], "a,b.pth"),
        (
            "model.head.cascade",
            [
                "='[{positive_iou:0.6,offset_scale:[1,1,2,2]}]'",
                "='{positive_iou: 0.6, offset_scale: (1, 1, 2, 2)}'",
                '=\'[{"positive_iou": 0.6, "offset_scale": [1, 1, 2, 2]}]\'',
            ],
            (STAGE,),
        ),
    ],
)
def test_spellings(key, spellings, value):
    assert {text: typed(f"--config.{key}{text}")[key] for text in spellings} == dict.fromkeys(spellings, value)


@pytest.mark.parametrize("split", ["cats, dogs", "[old] photos", "a,b/data.yaml:val"])
def test_a_path_that_exists_is_no_list(tmp_path, monkeypatch, split):
    (tmp_path / split.removesuffix(":val")).mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    assert typed(f"--config.data.train='{split}'")["data.train"] == split


def test_other_arguments_pass_through_and_the_last_override_wins():
    words = ["--config=voc", "--config.train.batch-size", "2", "--workdir", "a", "--config.seed=1", "--config.seed=2"]
    assert split_overrides(words) == (["--config=voc", "--workdir", "a"], {"train.batch_size": "2", "seed": "2"})


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--config.train.epoch=4", "Did you mean train.epochs"),
        ("--config.data.flip", "needs a value"),
        ("--config.model.anchors.sizes=[32,", "cannot read"),
        ("--config.train.epochs=1,2", "train.epochs: "),
    ],
)
def test_refusals(line, message):
    with pytest.raises(ConfigError, match=message):
        typed(line)


@pytest.mark.parametrize("recipe", ["voc", "voc_r50_fpn"])
def test_help_explains_every_key_with_a_value_that_can_be_typed_back(recipe):
    config = load_config(recipe)
    lines = describe_keys(config).splitlines()
    options = [number for number, line in enumerate(lines) if line.startswith("  --config.")]
    assert len(options) == len(flatten(config))
    assert all(lines[number + 1].startswith(" " * 8) for number in options)
    assert load_config("demo", split_overrides([lines[number].strip() for number in options])[1]) == config
