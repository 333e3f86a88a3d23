import json
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import detector
from detector.cli.main import main
from tests.data.samples import write

SHAPES = detector.load_dataset("shapes:val:3")
# Runs where importing this package, or the libraries that it builds on, fails.
WITH_JAX_ALONE = """
import sys
sys.modules.update(dict.fromkeys(["detector", "flax", "PIL"]))
import jax, numpy as np
program = jax.export.deserialize(bytearray(open(sys.argv[1], "rb").read()))
for path in sys.argv[2:]:
    np.savez(path, **program.call(np.load(path)))
"""


@pytest.fixture(scope="module")
def exported(brief_run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    assert main(["export", str(brief_run), f"--output={folder}"]) == 0
    return folder


def assert_same(found, expected):
    valid = np.asarray(found["valid"])
    assert valid.any() and valid.shape == (12,)
    np.testing.assert_array_equal(found["labels"][valid], expected.labels)
    np.testing.assert_allclose(found["scores"][valid], expected.scores, atol=1e-5)
    np.testing.assert_allclose(found["boxes"][valid], expected.boxes, atol=1e-2)


def test_the_weights_open_as_the_same_model(exported, brief_model):
    model, image = detector.load(exported / "model.safetensors"), SHAPES[0].open_image()
    assert model.config == brief_model.config
    assert list(model.class_names) == json.loads((exported / "classes.json").read_bytes()) == list(SHAPES.class_names)
    np.testing.assert_equal(model.predict(image), brief_model.predict(image))
    assert len({path.stat().st_mode for path in exported.iterdir()}) == 1


def test_the_program_detects_as_predict_does_without_this_package(exported, brief_model, tmp_path):
    images = {"shrunk.npy": SHAPES[0].open_image().resize((301, 203)), "grown.npy": SHAPES[1].load_image()[:50, :45]}
    for name, image in images.items():
        np.save(tmp_path / name, np.asarray(image))
    subprocess.run([sys.executable, "-c", WITH_JAX_ALONE, exported / "program.jax", *images], cwd=tmp_path, check=True)
    for name, image in images.items():
        assert_same(np.load(tmp_path / f"{name}.npz"), brief_model.predict(image))


def test_a_fixed_size_from_an_exported_model_replaces_an_older_one(command, exported, brief_model):
    write(Path("exported/program.jax"), "older")
    assert command("export", exported, "--image-size", 128, 128, "--overwrite").code == 0
    program, image = (
        jax.export.deserialize(bytearray(Path("exported/program.jax").read_bytes())),
        SHAPES[2].load_image(),
    )
    assert program.in_avals[0].shape == (128, 128, 3)
    assert_same(jax.device_get(program.call(image)), brief_model.predict(image))


def test_torchvisions_habits_travel_into_the_program(command, exported):
    assert command("export", exported, "--image-size", 100, 128, "--config.model.habits=torchvision").code == 0
    program = jax.export.deserialize(bytearray(Path("exported/program.jax").read_bytes()))
    image = SHAPES[2].load_image()[:100]
    assert_same(jax.device_get(program.call(image)), detector.load("exported").predict(image))


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("--output=taken", "already holds a model"),
        ("--output=taken/model.safetensors", "is a file"),
        ("--image-size 0 64", "must be positive"),
        ("--config.model.head.widths=8", "do not fit"),
        ("--config.model.habits=torchvision", "pass --image-size"),
    ],
)
def test_bad_input_is_refused(words, expected, refusal, exported):
    write(Path("taken/model.safetensors"), "somebody's")
    assert expected in refusal("export", exported, *words.split())
