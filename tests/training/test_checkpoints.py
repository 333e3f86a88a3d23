"""Checkpoints under pruning, damage and a full disk."""

import json
import resource
import shutil
from unittest.mock import patch

import jax.numpy as jnp
import pytest

from detector import RunError
from detector.training.checkpoints import CheckpointWriter
from detector.training.step import TrainState
from detector.weights.run_files import best_step, checkpoint_steps, read_checkpoint
from tests.training.runs import after_logging, assert_same_run, checkpoint, files, train

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")


def largest_file(folder):
    return max((path for path in folder.rglob("*") if path.is_file()), key=lambda path: path.stat().st_size)


def flip_a_bit(folder):
    path = largest_file(folder)
    content = bytearray(path.read_bytes())
    middle = len(content) // 2
    for place in range(middle, middle + 400, 100):  # some fall between two arrays
        content[place] ^= 1
    path.write_bytes(content)


def cut_short(folder):
    path = largest_file(folder)
    path.write_bytes(path.read_bytes()[:1000])


def lose_metadata(folder):
    (folder / "_CHECKPOINT_METADATA").unlink()


def empty(folder):
    shutil.rmtree(folder)
    folder.mkdir()


@pytest.mark.parametrize("damage", [flip_a_bit, cut_short, lose_metadata, empty])
def test_reading_passes_over_a_damaged_checkpoint(halfway, damage):
    damage(halfway / "checkpoints" / "6")
    assert read_checkpoint(halfway, checkpoint_steps(halfway))[0] == 3


def test_resuming_falls_back_says_so_and_deletes_nothing(halfway, undisturbed, capsys):
    flip_a_bit(halfway / "checkpoints" / "6")
    damaged = sorted(files(halfway / "checkpoints" / "6").values())
    train(halfway)
    messages = capsys.readouterr().err
    assert "Checkpoint 6" in messages and "is damaged" in messages and "from step 3" in messages
    assert sorted(files(halfway / "checkpoints" / "damaged-6").values()) == damaged
    assert_same_run(halfway, undisturbed)


def test_a_run_with_only_damaged_checkpoints_does_not_start_again(halfway):
    for step in ("3", "6"):
        cut_short(halfway / "checkpoints" / step)
    before = files(halfway)
    with pytest.raises(RunError, match="no whole checkpoint"):
        train(halfway)
    assert files(halfway) == before


def test_what_a_kill_leaves_half_written_is_cleared(halfway, undisturbed):
    root = halfway / "checkpoints"
    cut_short(shutil.copytree(root / "6", root / "9.orbax-checkpoint-tmp"))
    cut_short(shutil.copytree(root / "3", root / "1.pruned"))
    with (halfway / "log.jsonl").open("a") as log:
        log.write('{"step": 7, "loss": 1.0, "time": 0}\n{"step": 8, "lo')
    train(halfway)
    assert sorted(path.name for path in root.iterdir()) == ["12", "9"]
    assert_same_run(halfway, undisturbed)


def test_a_full_disk_leaves_the_last_good_checkpoint(halfway, caplog):
    before, limits = files(halfway / "checkpoints"), resource.getrlimit(resource.RLIMIT_FSIZE)
    room = largest_file(halfway / "checkpoints").stat().st_size // 2  # writing past it fails, as on a full disk
    try:
        with (
            after_logging(7, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))),
            pytest.raises(RunError, match=r"(?s)Checkpoint 9 could not be written.*make room"),
        ):
            train(halfway)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert files(halfway / "checkpoints") == before
    assert not any(record.exc_info for record in caplog.records)


def test_the_two_newest_and_the_best_survive_pruning(tmp_path):
    writer = CheckpointWriter(tmp_path, 0)
    for step, score in enumerate([0.1, 0.7, 0.3, None, 0.2, 0.4], start=1):
        writer.save(step, TrainState(step, 0, {"kernel": jnp.float32([step])}, {}, (), {}))
        with (tmp_path / "log.jsonl").open("a") as log:
            log.write(json.dumps({"step": step, "eval/voc12": score}) + "\n")
    writer.finish()
    assert checkpoint_steps(tmp_path) == [2, 5, 6] and best_step(tmp_path) == 2
    assert checkpoint(tmp_path, 2) == {("weights", "kernel"): 2}


def test_checkpoints_are_made_by_time_too(halfway, undisturbed):
    with patch.object(CheckpointWriter, "save", autospec=True, side_effect=CheckpointWriter.save) as save:
        train(halfway, {"train.checkpoint_minutes": 1e-9})
    assert [call.args[1] for call in save.call_args_list] == [7, 8, 9, 10, 11, 12]
    assert_same_run(halfway, undisturbed)
