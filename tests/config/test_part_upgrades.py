"""Records that release 0.1.0 wrote under Python 3.12.1 must go on matching their parts."""

import runpy

import pytest

from detector.config.parts import describe_part, same_record

PARTS = """
import dataclasses

SIZES = {"a": 1}


@dataclasses.dataclass
class Annotated:
    gain: float = 2.0

    def __call__(self, x: float) -> float:
        return self.gain * x


def quoting(x):
    return f"{SIZES['a']}"


first, second = lambda x, by=2: x + by, lambda x: x + 3
"""
RECORDS = {
    "Annotated": {"part": "Annotated", "arguments": {"gain": 2.0}, "source": "2429d35c93f66ecd"},
    "quoting": {"part": "quoting", "arguments": {"SIZES": {"a": 1}}, "source": "9acb74cad5f4b235"},
    "first": {"part": "<lambda>", "arguments": {"by": 2}, "source": "fb99d02ae0d211aa"},
}


def record(path, name, text=PARTS):
    path.write_text(text)
    return describe_part(runpy.run_path(str(path), run_name="mine")[name])


@pytest.mark.parametrize("name", RECORDS)
def test_an_unchanged_part_matches(tmp_path, name):
    assert same_record(RECORDS[name], record(tmp_path / "mine.py", name))


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("Annotated", "gain * x", "gain + x"), ("quoting", '"a": 1', '"a": 2'), ("first", "by=2", "by=3")],
)
def test_a_changed_part_does_not(tmp_path, name, old, new):
    assert not same_record(RECORDS[name], record(tmp_path / "mine.py", name, PARTS.replace(old, new)))


def test_within_one_python_every_source_is_compared(tmp_path):
    changed = record(tmp_path / "changed.py", "first", PARTS.replace("x + by", "x - by"))
    assert not same_record(record(tmp_path / "mine.py", "first"), changed)
