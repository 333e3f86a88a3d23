import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import detector
from tests.data.samples import write, write_image

SHAPES = detector.load_dataset("shapes:val:8")


@pytest.fixture
def predict(command, brief_run, brief_model, monkeypatch):
    """The command, with the run's model already compiled."""
    monkeypatch.setattr("detector.inference.loading.load", lambda *_, **__: brief_model)
    return lambda *words: command("predict", brief_run, *words)


def photos(*names):
    return [write_image(Path(name), example.open_image()) for name, example in zip(names, SHAPES, strict=False)]


def results(folder="predictions"):
    return json.loads(Path(folder, "detections.json").read_bytes())


def test_namesakes_stay_apart_and_the_json_holds_the_detections(command, brief_run, brief_model):
    names = ["a/x.jpg", "a/x.png", "b/deep/x.png"]
    files = photos(*names)
    assert command("predict", brief_run, "a", "b", "a/x.png", "--threshold=0").code == 0
    found = results()
    assert [image["file_name"] for image in found["images"]] == names
    assert [category["name"] for category in found["categories"]] == list(brief_model.class_names)
    for image, file in zip(found["images"], files, strict=True):
        boxes, scores, labels = brief_model.predict(file)
        own = [entry for entry in found["annotations"] if entry["image_id"] == image["id"]]
        assert own and [entry["category_id"] - 1 for entry in own] == labels.tolist()
        np.testing.assert_allclose([entry["score"] for entry in own], scores, atol=1e-6)
        sides = boxes[:, 2:] - boxes[:, :2]
        np.testing.assert_allclose([entry["bbox"] for entry in own], np.hstack([boxes[:, :2], sides]), atol=1e-3)
        with Image.open(f"predictions/{file}.boxes.jpg") as drawn:
            assert drawn.size == (image["width"], image["height"]) == (128, 128)


def test_the_threshold_decides_only_what_is_drawn(predict):
    photos("x.png")
    changed = {}
    for threshold in ("0", "1"):
        predict("x.png", "--threshold", threshold, "--output", threshold)
        with Image.open(f"{threshold}/x.png.boxes.jpg") as drawn:
            changed[threshold] = (np.abs(np.asarray(drawn, int) - SHAPES[0].load_image()) > 100).mean()
    assert changed["1"] < 0.005 and changed["0"] > 0.05
    assert results("0") == results("1")


def test_unreadable_images_are_named_and_the_rest_go_on(predict):
    _, cut, _ = photos("in/a.png", "in/cut.png", "in/z.png")
    write(cut, cut.read_bytes()[:500])
    write(Path("in/text.jpg"), "no image")
    code, _, err = predict("in", "in/absent.png", "--no-draw")
    assert code == 1 and "2 of 5 images" in err
    assert all(f"{name}: " in err for name in ("cut.png", "text.jpg", "absent.png"))
    assert [image["file_name"] for image in results()["images"]] == ["a.png", "z.png"]
    assert [path.name for path in Path("predictions").iterdir()] == ["detections.json"]


def test_output_among_the_inputs_changes_none_and_is_not_read_again(predict):
    (file,) = photos("in/x.jpg")
    before = file.read_bytes()
    assert [predict("in", "--output=in").code for _ in range(2)] == [0, 0]
    assert file.read_bytes() == before
    assert sorted(path.name for path in Path("in").iterdir()) == ["detections.json", "x.jpg", "x.jpg.boxes.jpg"]


def test_eval_scores_what_predict_writes(predict, command, brief_run):
    photos(*(f"in/{example.file_name}" for example in SHAPES))
    predict("in", "--no-draw")
    words = ("--annotations=shapes:val:8", "--detections=predictions/detections.json", "--json=out.json")
    assert command("eval", *words).code == 0
    ours, runs = (json.loads(path.read_bytes()) for path in (Path("out.json"), brief_run / "metrics.json"))
    assert ours["voc12"]["per_class"] == pytest.approx(runs["voc12"]["per_class"])


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("absent.png", "There is no image at"),
        ("predictions", "There is no image at"),
        ("predictions/detections.json --output=.", "not an image"),
        ("x.png --threshold=50", "from 0 to 1"),
        ("x.png --output=x.png", "x.png is a file"),
        ("x.png x.png.boxes.jpg --output=.", "x.png.boxes.jpg is an input"),
    ],
)
def test_bad_input_is_refused(words, expected, refusal, predict, brief_run):
    photos("x.png", "x.png.boxes.jpg")
    write(Path("predictions/detections.json"), "{}")
    assert expected in refusal("predict", brief_run, *words.split())


def test_a_wrong_run_is_refused(refusal):
    photos("x.png")
    assert "There is no run" in refusal("predict", "absent", "x.png")
