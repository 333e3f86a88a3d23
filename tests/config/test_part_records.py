"""A part's record must change with the part, and with nothing else."""

import json
import os
import runpy
import subprocess
import sys
from functools import partial
from types import ModuleType

import pytest

from detector import load_config, ops
from detector.config.keys import differences, from_keys, to_json

PARTS = """
import dataclasses
from functools import partial

import jax
import numpy as np
from flax import nnx

import detector.ops

GAIN, DEFAULT, NESTED = 2.0, 3.0, 4.0
TABLE, NAMES, WEIGHTS = {"cat": 5}, {"a", "b", "c", "d"}, np.array([6.0])
labels = [1]  # shares its name with an attribute below
rng = np.random.default_rng()


@jax.jit
def helper(x):
    return x + 7


def scaled(x, by):
    return x * by


bound = partial(scaled, by=8)


def loss(logits, labels, power=DEFAULT, limit=0):
    # A comment.
    inner = lambda x: x * NESTED
    return bound(helper(inner(logits))) * GAIN * TABLE["cat"] * WEIGHTS * len(NAMES)


def make_pooler(pool):
    def pooler(*args, **options):
        return pool(*args, **options) if args else pooler(None)

    return pooler


class Base(nnx.Module):
    def __call__(self, x):
        return [x * 9]


class Trunk(Base):
    strides = (16,)

    def __init__(self, compute, rngs):
        super().__init__()

    @property
    def channels(self):
        return (10,)


@dataclasses.dataclass
class Augment:
    strength: float

    def __call__(self, _, sample):
        return sample.labels, rng.random() * self.strength


config = detector.load_config(
    "demo",
    {
        "data.augment": Augment(0.11),
        "model.backbone": Trunk,
        "model.head.class_loss": partial(loss, limit=float("inf")),
        "model.head.pooler": make_pooler(detector.ops.roi_pool),
        "model.head.box_loss": lambda *boxes: sum(box * 12 for box in boxes),
    },
)
"""


def config_from(path, text=PARTS):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return load_config(path)


def stored(config):
    return from_keys(json.loads(json.dumps(to_json(config), allow_nan=False)))


def changed_by(tmp_path, old, new):
    assert PARTS.count(old) == 1
    before = stored(config_from(tmp_path / "before" / "mine.py"))
    return list(differences(before, config_from(tmp_path / "after" / "mine.py", PARTS.replace(old, new))))


@pytest.mark.parametrize(
    ("old", "new", "key"),
    [
        ("2.0, 3.0", "2.5, 3.0", "model.head.class_loss"),
        ("3.0, 4.0", "3.5, 4.0", "model.head.class_loss"),
        ("3.0, 4.0", "3.0, 4.5", "model.head.class_loss"),
        ('"cat": 5', '"cat": 0', "model.head.class_loss"),
        ('"c", "d"', '"c"', "model.head.class_loss"),
        ("[6.0]", "[6.5]", "model.head.class_loss"),
        ("x + 7", "x - 7", "model.head.class_loss"),
        ("by=8", "by=0", "model.head.class_loss"),
        ('"inf"', '"-inf"', "model.head.class_loss"),
        ("ops.roi_pool", "ops.roi_align", "model.head.pooler"),
        ("x * 9", "x / 9", "model.backbone"),
        ("(16,)", "(8,)", "model.backbone"),
        ("(10,)", "(20,)", "model.backbone"),
        ("0.11", "0.22", "data.augment"),
        ("* self.strength", "+ self.strength", "data.augment"),
        ("box * 12", "box * 13", "model.head.box_loss"),
    ],
)
def test_a_change_to_a_part_shows(tmp_path, old, new, key):
    assert changed_by(tmp_path, old, new) == [key]


@pytest.mark.parametrize(
    ("old", "new"),
    [("# A comment.", "# Another,\n\n    # and longer."), ("x + 7", "(x\n+7)"), ("labels = [1]", "labels = [2]")],
)
def test_comments_layout_and_unused_values_do_not_show(tmp_path, old, new):
    assert changed_by(tmp_path, old, new) == []


def test_a_helper_in_another_file_belongs_to_the_part(tmp_path, monkeypatch):
    def record(factor):
        (tmp_path / "helpers.py").write_text(f"def scale(x):\n    return {factor} * x")
        monkeypatch.setitem(sys.modules, "helpers", module := ModuleType("helpers"))
        vars(module).update(runpy.run_path(str(tmp_path / "helpers.py")))
        text = PARTS.replace("return x * by", "return helpers.scale(x)")
        return to_json(config_from(tmp_path / "mine.py", f"import helpers\n{text}"))

    assert record(2) == record(2) != record(30)


def test_the_working_folder_does_not_show(tmp_path, monkeypatch):
    expected = to_json(config_from(tmp_path / "mine.py"))
    monkeypatch.chdir(tmp_path)
    config = load_config("mine.py")
    monkeypatch.chdir(tmp_path.parent)
    assert to_json(config) == expected


def test_a_notebook_in_another_process_gives_the_same_record(tmp_path):
    shell = (
        "import sys; from IPython.core.interactiveshell import InteractiveShell\n"
        "for cell in sys.stdin.read().split('\\n\\n\\n'):\n"
        "    InteractiveShell.instance().run_cell(cell, store_history=True).raise_error()"
    )
    last_cell = "import json; from detector.config.keys import to_json; print(json.dumps(to_json(config)))"
    settings = {"PYTHONHASHSEED": "1", "PYTHONPATH": os.pathsep.join(sys.path), "IPYTHONDIR": str(tmp_path)}
    printed = subprocess.check_output(
        [sys.executable, "-c", shell], input=f"{PARTS}\n\n\n{last_cell}", text=True, env=os.environ | settings
    )
    assert json.loads(printed) == to_json(config_from(tmp_path / "demo.py"))


def test_code_without_a_source_file_is_told_by_its_bytecode():
    def record(factor):
        part = eval(f"lambda *boxes: sum(box * {factor} for box in boxes)", {"__name__": "__main__"})
        return to_json(load_config("demo", {"model.head.box_loss": part}))

    assert record(2) == record(2) != record(3)


def test_installed_code_is_recorded_by_name_so_that_an_upgrade_keeps_runs_open():
    config = load_config("demo", {"model.head.pooler": partial(ops.roi_align, reduce="max")})
    expected = {"part": "roi_align", "arguments": {"reduce": "max"}, "source": "detector"}
    assert to_json(config)["model.head.pooler"] == expected


def test_annotations_are_not_evaluated():
    def loss(logits: OnlyForTheTypeChecker, labels, power=2):
        return logits

    record = to_json(load_config("demo", {"model.head.class_loss": loss}))["model.head.class_loss"]
    assert record["arguments"] == {"power": 2}
