"""The docs name only keys that exist, and their overrides and config files are accepted."""

import re
import shlex
from pathlib import Path

import pytest

from detector import load_config
from detector.cli.options import split_overrides
from detector.config import Config
from detector.config.keys import flatten

DOCS = Path(__file__).resolve().parents[2] / "docs"


def found_in(page, pattern):
    found = re.findall(pattern, (DOCS / f"{page}.md").read_text("utf-8").replace("\\\n", ""))
    assert found
    return found


@pytest.mark.parametrize("page", ["configs", "custom", "data", "differences", "parts", "weights"])
def test_keys_exist(page):
    named = set(found_in(page, r"`((?:data|model|train|runtime)\.[a-z_.]+)[`=]"))
    assert named - {"data.yaml", "model.safetensors"} <= flatten(Config()).keys()


@pytest.mark.parametrize("page", ["configs", "custom", "weights"])
def test_overrides_are_accepted(page):
    for command in found_in(page, r"(?m)^detector .* --config\..*"):
        recipe = (re.findall(r"--config=(\w+)", command) or ["voc"])[0]
        assert load_config(recipe, split_overrides(shlex.split(command))[1]) != load_config(recipe)


def test_config_files_are_accepted(tmp_path):
    for code in found_in("configs", r"(?s)```python\n(.*?)```"):
        (tmp_path / "birds.py").write_text(code, "utf-8")
        assert load_config(tmp_path / "birds.py").name == "birds"
