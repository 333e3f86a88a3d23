import os
from pathlib import Path

import pytest

import detector

SHARED = Path(__file__).resolve().parents[2] / "shared"

# Several test processes share a GPU, and the first would otherwise take most of its memory.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets beside the checkout."""
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the real data in ../shared/data")
    return SHARED / "data"


@pytest.fixture(scope="session")
def brief_run(tmp_path_factory):
    """A finished run of tests/brief.py, trained once. Tests leave it as it is."""
    folder = tmp_path_factory.mktemp("brief") / "runs" / "brief"
    detector.train(Path(__file__).with_name("brief.py"), folder)
    return folder


@pytest.fixture(scope="session")
def brief_model(brief_run):
    return detector.load(brief_run)
