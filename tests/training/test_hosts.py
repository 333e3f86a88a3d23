"""How processes are joined. `jax.distributed.initialize` is a mock here, so nothing opens a socket."""

from unittest.mock import patch

import jax
import pytest

from detector import ConfigError, RunError
from detector.cli.main import main
from detector.training import hosts
from tests.training.runs import RECIPE, files, train


@pytest.fixture(autouse=True)
def initialize(monkeypatch):
    monkeypatch.setenv("SLURM_STEP_NODELIST", "localhost")
    with patch.object(jax.distributed, "initialize") as mock:
        yield mock


def test_a_slurm_job_joins_only_when_asked(finished, initialize):
    words = ["train", f"--config={RECIPE}", f"--workdir={finished}"]
    assert main(words) == 0 and not initialize.called
    assert main([*words, "--slurm"]) == 0
    assert initialize.call_args.kwargs["cluster_detection_method"] == "slurm"


def test_flags_probe_nothing_and_bind_only_their_address(initialize):
    hosts.join("127.0.0.1:1234", 2, 0)
    arguments, options = initialize.call_args
    assert arguments == ("127.0.0.1:1234", 2, 0)
    assert (options["cluster_detection_method"], options["coordinator_bind_address"]) == ("deactivate", arguments[0])


@pytest.mark.parametrize(
    "place", [("127.0.0.1:1234", None, None), (None, 2, 0), ("127.0.0.1:1234", 2, 2), ("127.0.0.1", 2, 0), ()]
)
def test_an_incomplete_place_is_refused(initialize, monkeypatch, place):
    monkeypatch.delenv("SLURM_STEP_NODELIST")
    with pytest.raises(ConfigError, match=r"HOST:PORT|srun"):
        hosts.join(*place)
    assert not initialize.called


def test_hosts_that_see_different_checkpoints_stop(halfway):
    before = files(halfway)
    with (
        patch.object(hosts, "largest", lambda *values: [max(value, 0) for value in values]),  # one finds none
        pytest.raises(RunError, match="one folder that all share"),
    ):
        train(halfway)
    assert files(halfway) == before
