import shutil
import signal

import pytest

from detector.errors import Interrupted
from tests.training.processes import Processes
from tests.training.runs import after_logging, train


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    """A finished run. Tests only read it."""
    folder = tmp_path_factory.mktemp("undisturbed")
    train(folder)
    return folder


@pytest.fixture(scope="session")
def stopped_by_ctrl_c(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stopped")
    with after_logging(6, lambda: signal.raise_signal(signal.SIGINT)), pytest.raises(Interrupted) as stop:
        train(folder)
    return folder, stop.value


@pytest.fixture
def halfway(stopped_by_ctrl_c, tmp_path):
    """A run with the checkpoints of steps 3 and 6."""
    return shutil.copytree(stopped_by_ctrl_c[0], tmp_path / "run")


@pytest.fixture
def finished(undisturbed, tmp_path):
    return shutil.copytree(undisturbed, tmp_path / "run")


@pytest.fixture
def processes(tmp_path):
    group = Processes(tmp_path)
    yield group
    group.end()
