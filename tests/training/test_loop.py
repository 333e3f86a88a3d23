"""What a run computes, logs and reports."""

from collections import Counter
from unittest.mock import patch

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import detector
from detector import RunError
from detector.data.batching import Plan
from detector.models.faster_rcnn import Losses
from detector.training import loop
from detector.training.step import Trainer
from detector.weights import run_files
from tests.training.runs import ALL_STEPS, FIXTURES, checkpoint, config, files, logged, on_tensorboard, train


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    """A run on two canvases with an evaluation each epoch, and how often it compiled each function."""
    folder, compiled = tmp_path_factory.mktemp("evaluated"), Counter()

    def count(event, seconds, fun_name="", **_):
        compiled[fun_name] += event.endswith("backend_compile_duration")

    jax.monitoring.register_event_duration_secs_listener(count)
    train(folder, {"data.scales": (1, 0.75), "train.eval_every": 1, "train.log_every": 5})
    jax.monitoring.unregister_event_duration_listener(count)
    return folder, +compiled


def test_both_logs_hold_every_step(undisturbed):
    for key in ("loss", *Losses._fields, "learning_rate", "images_per_second", "seconds_left"):
        assert [step for step, _ in logged(undisturbed, key)] == ALL_STEPS
        np.testing.assert_allclose(on_tensorboard(undisturbed, key), logged(undisturbed, key), rtol=1e-6)


def test_no_time_left_is_shown_from_a_step_that_compiled(tmp_path, caplog):
    with caplog.at_level("INFO", "detector"):
        train(tmp_path)
    first, *_, last = [line for line in caplog.messages if line.startswith("step ")]
    assert first.endswith("warming up") and last.endswith("0:00:00 left")


def test_sparse_logs_end_with_the_last_step(evaluated):
    assert [step for step, _ in logged(evaluated[0])] == [5, 10, 12]


def test_evaluation_during_training_reports_map_and_losses(evaluated):
    for name in ("voc07", "voc12", "coco_ap", "loss", *Losses._fields):
        steps, values = zip(*logged(evaluated[0], f"eval/{name}"), strict=True)
        assert steps == (3, 6, 9, 12) and min(values) > 0
    assert len({value for _, value in logged(evaluated[0], "eval/loss")}) == 4


def test_the_best_checkpoint_scores_what_was_logged(evaluated):
    model = detector.load(evaluated[0], checkpoint="best", config=config())
    best = max(value for _, value in logged(evaluated[0], "eval/voc12"))
    assert detector.evaluate(model)["voc12"]["map"] == pytest.approx(best)


def test_a_whole_run_compiles_the_step_once_a_canvas(evaluated):
    compiled = evaluated[1]
    assert compiled.pop("jit(_step)") == 2
    assert set(compiled.values()) == {1}, compiled


def test_frozen_layers_stay_as_they_were(undisturbed):
    _, start = run_files.read_checkpoint(FIXTURES / "format1", [1500])
    end = checkpoint(undisturbed)
    same = {name for name, value in start["average"].items() if np.array_equal(value, end["weights", name])}
    assert same and same == {name for name in start["average"] if name.startswith("trunk.stages.0.")}
    assert not any("trunk.stages.0." in name for part, name in end if part == "optimizer")


def test_a_loss_that_is_not_finite_names_its_step_and_images(halfway):
    before, data = files(halfway / "checkpoints"), detector.load_dataset("shapes:train:10")
    # The ruined weights of step 8 meet the images of step 9, after which a checkpoint is due.
    with (
        patch.object(loop, "learning_rate", lambda _, step, steps: np.inf if step == 7 else 0.01),
        pytest.raises(RunError, match="not finite at step 9") as error,
    ):
        train(halfway)
    named = {index for index, example in enumerate(data) if example.file_name in str(error.value)}
    assert named == set(Plan(config(), data.sizes)[8].indices)
    assert files(halfway / "checkpoints") == before and logged(halfway)[-1][0] == 8


def test_running_out_of_memory_names_the_settings(halfway):
    def greedy(trainer, state, batch, rate):
        return state, {"loss": jnp.full(2**48, rate)}

    with patch.object(Trainer, "_step", greedy), pytest.raises(RunError, match=r"train\.accumulate.*train\.remat"):
        train(halfway)
