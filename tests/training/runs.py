"""Makes small runs in this process, and reads what they leave."""

import struct
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
from tensorboardX.proto.event_pb2 import Event

import detector
from detector.training.logs import RunLog
from detector.weights import run_files

RECIPE = Path(__file__).with_name("recipe.py")
FIXTURES = RECIPE.parents[1] / "fixtures"
ALL_STEPS = list(range(1, 13))


def config(overrides=None):
    return detector.load_config(RECIPE, overrides)


def train(folder, overrides=None, **options):
    return detector.train(config(overrides), folder, **options)


def trained_model(overrides=None):
    return detector.load(FIXTURES / "format1", overrides, config=config())


@contextmanager
def after_logging(step, action):
    """Calls `action` once the row of that step is written. The device is then up to two steps further."""
    write = RunLog.write

    def write_and_act(log, row):
        write(log, row)
        if row["step"] == step and "loss" in row:
            action()

    with patch.object(RunLog, "write", write_and_act):
        yield


def checkpoint(folder, step=12):
    """Every array, by (part, name)."""
    _, parts = run_files.read_checkpoint(folder, [step])
    return {(part, name): value for part, arrays in parts.items() for name, value in arrays.items()}


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def logged(folder, key="loss"):
    return [(row["step"], row[key]) for row in run_files.read_log(folder) if key in row]


def on_tensorboard(folder, tag="loss"):
    points = []
    for path in sorted((folder / "tensorboard").iterdir()):
        rest = path.read_bytes()
        while rest:  # a record is a length, its checksum, an event and its checksum
            end = 12 + struct.unpack_from("<Q", rest)[0]
            event, rest = Event.FromString(rest[12:end]), rest[end + 4 :]
            points += [(event.step, value.simple_value) for value in event.summary.value if value.tag == tag]
    return points


def assert_same_run(folder, undisturbed):
    """Bit for bit, and with each step logged once."""
    np.testing.assert_equal(checkpoint(folder), checkpoint(undisturbed))
    assert (folder / "metrics.json").read_text() == (undisturbed / "metrics.json").read_text()
    assert logged(folder) == logged(undisturbed)
    assert on_tensorboard(folder) == on_tensorboard(undisturbed)
