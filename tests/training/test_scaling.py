"""Devices, hosts, accumulation and rematerialisation change nothing but rounding."""

import signal

import numpy as np
import pytest

from detector import Detections, load_dataset
from detector.evaluation.metrics import score
from detector.evaluation.runner import run_over
from detector.weights.run_files import checkpoint_steps
from tests.models.small import relative_error
from tests.training.runs import ALL_STEPS, FIXTURES, checkpoint, logged, train, trained_model

EVALUATED = "shapes:val:7"


@pytest.fixture(scope="module")
def first_steps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first_steps")
    train(folder, {"train.steps": 3})
    return folder


@pytest.fixture(scope="module")
def detections():
    return run_over(trained_model(), load_dataset(EVALUATED)).detections


def assert_same_updates(folder, reference, step):
    """The change of all weights since the start, each array's momentum, and each step's loss."""
    start, found, expected = (
        checkpoint(FIXTURES / "format1", 1500),
        checkpoint(folder, step),
        checkpoint(reference, step),
    )
    names = [name for part, name in start if part == "average"]
    updates = [
        np.concatenate([(arrays["weights", name] - start["average", name]).ravel() for name in names])
        for arrays in (found, expected)
    ]
    momentum = max(relative_error(found[key], expected[key]) for key in expected if key[0] == "optimizer")
    print(f"after {step} steps: update {relative_error(*updates):.1e}, worst momentum {momentum:.1e}")
    assert relative_error(*updates) < 1e-4 and momentum < 1e-4
    np.testing.assert_allclose(logged(folder)[:step], logged(reference)[:step], rtol=1e-4)


def assert_same_detections(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(np.column_stack(ours), np.column_stack(theirs), rtol=1e-4, atol=1e-3)
    ours, theirs = (score(load_dataset(EVALUATED), each) for each in (found, expected))
    assert ours["voc12"]["map"] == pytest.approx(theirs["voc12"]["map"]) and ours["voc12"]["map"] > 0.3
    assert ours["coco"]["ap"] == pytest.approx(theirs["coco"]["ap"])


def read_detections(path):
    with np.load(path) as images:
        return [Detections(rows[:, :4], rows[:, 4], rows[:, 5].astype(np.int32)) for rows in images.values()]


@pytest.mark.parametrize("setting", [{"train.accumulate": 2}, {"train.remat": True}], ids=["accumulate", "remat"])
def test_saving_memory_keeps_the_updates(tmp_path, first_steps, setting):
    train(tmp_path, {"train.steps": 3} | setting)
    assert_same_updates(tmp_path, first_steps, 3)


@pytest.mark.parametrize("size", [3, 12])
def test_the_evaluation_batch_size_changes_no_detection(detections, size):
    model = trained_model({"runtime.eval_batch_size": size})
    assert_same_detections(run_over(model, load_dataset(EVALUATED)).detections, detections)


def test_two_devices_then_four_agree_with_one(processes, tmp_path, first_steps, undisturbed, detections):
    folder, found = tmp_path / "run", tmp_path / "found.npz"
    worker = processes.start(folder, "--config.train.steps=3", f"--detections={found}", devices=2)
    assert "on 2 × cpu" in worker.expect(0)
    assert_same_updates(folder, first_steps, 3)
    assert_same_detections(read_detections(found), detections)

    processes.start(tmp_path / "four", "--config.train.steps=3", devices=4).expect(0)
    assert_same_updates(tmp_path / "four", first_steps, 3)

    messages = processes.start(folder, "--allow-changes", f"--detections={found}", devices=4).expect(0)
    assert "on 4 × cpu" in messages and "from step 3" in messages
    assert_same_updates(folder, undisturbed, 12)
    assert_same_detections(read_detections(found), detections)


def test_two_hosts_agree_with_one_and_outlive_a_kill(processes, tmp_path, first_steps, undisturbed, detections):
    folder, found = tmp_path / "run", tmp_path / "found.npz"
    first, second = processes.start_two_hosts(folder, "--pause-at=1")
    first.wait_for_pause()
    second.process.terminate()
    assert "Saved step 3" in first.expect(143)
    second.expect(143)
    assert_same_updates(folder, first_steps, 3)

    first, second = processes.start_two_hosts(folder, "--pause-at=4")
    first.wait_for_pause()
    second.process.kill()
    second.expect(-signal.SIGKILL)
    assert first.finish() not in (0, -signal.SIGKILL)  # the watchdog's signal
    assert checkpoint_steps(folder)[-1] < 12

    for worker in processes.start_two_hosts(folder, f"--detections={found}"):
        worker.expect(0)
    assert [step for step, _ in logged(folder)] == ALL_STEPS
    assert_same_updates(folder, undisturbed, 12)
    assert_same_detections(read_detections(found), detections)

    train(folder, {"train.steps": 13}, allow_changes=True)
    assert checkpoint_steps(folder)[-1] == 13
