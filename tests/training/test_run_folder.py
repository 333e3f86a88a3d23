"""The folder is the user's data: what it holds, and who may go on with it."""

import json
from unittest.mock import patch

import jax
import pytest

from detector import RunError
from detector.cli.main import main
from detector.training import run_folder
from detector.training.setup import set_up
from detector.training.step import Trainer
from tests.data.samples import CAT, write_pair
from tests.training.runs import ALL_STEPS, RECIPE, assert_same_run, config, files, logged, train


def test_the_record_describes_the_run(undisturbed):
    record = json.loads((undisturbed / "run.json").read_text())
    assert (record["format"], record["class_names"]) == (1, ["circle", "square", "triangle"])
    assert (record["config"]["train.steps"], record["config"]["train.momentum"]) == (12, 0.9)
    assert (record["data"]["train"]["images"], record["data"]["eval"]["images"]) == (10, 7)
    assert record["versions"]["jax"] == jax.__version__


def test_a_finished_run_is_not_trained_again(finished):
    before = files(finished)
    with patch.object(Trainer, "__init__", side_effect=AssertionError):
        assert train(finished, {"train.log_every": 2}) == json.loads((finished / "metrics.json").read_text())
    assert files(finished) == before


def test_a_second_trainer_is_refused(halfway):
    before = files(halfway)
    with run_folder.locked(halfway), pytest.raises(RunError, match="Another process is training"):
        train(halfway)
    assert files(halfway) == before


@pytest.mark.parametrize(
    ("option", "shown"),
    [
        ("train.learning_rate=0.5", "train.learning_rate: 0.01 → 0.5"),
        ("seed=1", "seed: 0 → 1"),
        ("data.train=shapes:train:11", "data.train: 10 images"),
        ("data.eval=shapes:test:7", "data.eval: 7 images"),
    ],
)
def test_a_change_is_refused_and_shown(halfway, capsys, option, shown):
    before = files(halfway)
    assert main(["train", f"--config={RECIPE}", f"--workdir={halfway}", f"--config.{option}"]) == 1
    message = capsys.readouterr().err
    assert shown in message and "--allow-changes" in message and "Traceback" not in message
    assert files(halfway) == before


def test_data_may_move_but_a_label_may_not_change(tmp_path):
    for number in range(3):
        write_pair(tmp_path / "old" / str(number), shade=number)
    folder = tmp_path / "run"
    folder.mkdir()

    def setup(name):
        return set_up(config({"data.train": str(tmp_path / name), "data.eval": str(tmp_path / name)}))

    run_folder.write_record(folder, setup("old"), 0, [])
    (tmp_path / "old").rename(tmp_path / "new")
    assert run_folder.check_same_run(folder, setup("new"), allow_changes=False)[1] == []
    write_pair(tmp_path / "new" / "0", objects=(CAT, ("dog", [56, 24, 88, 57])), shade=0)
    with pytest.raises(RunError, match=r"images or labels of data\.train"):
        run_folder.check_same_run(folder, setup("new"), allow_changes=False)


def test_harmless_changes_resume_to_the_same_bits(halfway, undisturbed):
    train(halfway, {"name": "other", "data.workers": 0, "train.checkpoint_every": 5, "train.checkpoint_minutes": 99})
    assert_same_run(halfway, undisturbed)


def test_a_change_that_is_asked_for_is_recorded(finished, undisturbed):
    record = json.loads((finished / "run.json").read_text())
    record["versions"]["jax"] = "0.1"
    (finished / "run.json").write_text(json.dumps(record))
    train(finished, {"train.steps": 14}, allow_changes=True)
    changes = json.loads((finished / "run.json").read_text())["changes"]
    assert changes == [{"step": 12, "changes": ["train.steps: 12 → 14", f"jax: 0.1 → {jax.__version__}"]}]
    assert [step for step, _ in logged(finished)] == [*ALL_STEPS, 13, 14]
    assert (finished / "metrics-before-change-1.json").read_text() == (undisturbed / "metrics.json").read_text()


def test_a_model_of_other_shapes_cannot_go_on_even_when_asked(finished, capsys):
    before = files(finished)
    words = [f"--config={RECIPE}", f"--workdir={finished}", "--config.model.head.widths=[8]", "--allow-changes"]
    assert main(["train", *words]) == 1
    assert "head." in capsys.readouterr().err
    assert files(finished) == before


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("run", "notes", "is a file"),
        ("run/metrics.json", "{}", "not a run of ours"),
        ("run/checkpoints/1/weights", "another program's", "not a run of ours"),
        ("run/run.json", '{"job": 7}', "is not a detector's"),
        ("run/run.json", '{"format": 2}', "has format 2"),
    ],
)
def test_what_others_wrote_is_left_alone(tmp_path, name, text, message):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text(text)
    with pytest.raises(RunError, match=message):
        train(tmp_path / "run")
    assert files(tmp_path) == {tmp_path / name: text.encode()}
