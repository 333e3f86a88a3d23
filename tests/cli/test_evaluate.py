import base64
import io
import json
import re
import tarfile
from pathlib import Path

import pytest
from PIL import Image

from tests import brief
from tests.data.samples import coco, write_image, write_json

FILES = ("--annotations=labels.json", "--detections=found.json")


def read(path):
    return json.loads(Path(path).read_bytes())


@pytest.fixture
def files(tmp_path):
    """One image's labels, and detections that find its cat and miss its dog."""
    write_json(tmp_path / "labels.json", coco())
    write_json(tmp_path / "found.json", [{"image_id": 1, "category_id": 1, "bbox": [8, 8, 32, 24], "score": 0.9}])


def test_a_run_scores_as_it_did_and_so_do_its_files(command, brief_run):
    written = ("--json=out/run.json", "--write-coco=out/coco.json", "--write-devkit=out/devkit", "--report=page.html")
    code, out, _ = command("eval", "--workdir", brief_run, *written)
    metrics = read("out/run.json")
    assert code == 0 and metrics == read(brief_run / "metrics.json")
    assert metrics["voc12"]["map"] > 0 and f"{100 * metrics['voc12']['map']:.1f}" in out
    page = Path("page.html").read_text("utf-8")
    assert all(f">{title}</h2>" in page for title in ("Errors", "Proposals", "Training", "Worst images"))

    for path in ("out/coco.json", "out/devkit"):
        assert command("eval", "--annotations=shapes:val:8", "--detections", path, "--json=again.json").code == 0
        assert read("again.json")["voc12"] == metrics["voc12"]
        assert read("again.json")["coco"]["ap"] == pytest.approx(metrics["coco"]["ap"])


def test_a_config_finds_its_run_and_other_data_can_be_named(command, brief_run):
    Path("runs").mkdir()
    Path("runs/other").symlink_to(brief_run)
    changes = ("--config.name=other", "--config.data.eval=shapes:test:2")
    assert command("eval", "--config", brief.__file__, *changes, "--write-coco=coco.json").code == 0
    assert {entry["image_id"] for entry in read("coco.json")} == {"test_00000", "test_00001"}


@pytest.mark.parametrize("has_image", [True, False])
def test_a_report_on_files_shows_the_photos_that_exist(has_image, command, files, tmp_path):
    if has_image:
        write_image(tmp_path / "a.jpg")
    code, _, err = command("eval", *FILES, "--report", "--json=metrics.json")
    assert code == 0 and read("metrics.json")["voc12"]["per_class"] == {"cat": 1, "dog": 0}
    encoded = re.search(r"image/jpeg;base64,([^\"]+)", Path("report.html").read_text("utf-8"))[1]
    corner = Image.open(io.BytesIO(base64.b64decode(encoded))).convert("L").getpixel((5, 330))
    assert corner == pytest.approx(30 if has_image else 245, abs=5)
    assert ("without photos" in err) != has_image


def test_a_report_does_not_download_cocos_images(command, files, tmp_path, monkeypatch):
    write_json(tmp_path / "annotations/instances_val2017.json", coco())
    asked = []
    monkeypatch.setattr("detector.data.sources.public.provide", lambda path, *_: asked.append(path.name) or path)
    code, _, _ = command("eval", "--annotations=coco2017:val", FILES[1], "--report", f"--config.data.folder={tmp_path}")
    assert code == 0 and asked == ["instances_val2017.json"]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ([], "Name a run"),
        (["--workdir=absent"], "There is no run"),
        (["--workdir=."], "There is no run"),
        (["--workdir=found.json"], "found.json"),
        (["--config=demo"], "runs/demo"),
        ([FILES[0]], "go together"),
        ([*FILES, "--workdir=run"], "go together"),
        ([FILES[0], "--detections=absent.json"], "absent.json: no such file"),
        ([FILES[0], "--detections=labels.json"], "has no score"),
        (["--annotations=found.json", "--detections=labels.json"], "not COCO ground truth"),
        ([*FILES, "--json=found.json"], "found.json is an input"),
        ([*FILES, "--write-coco=./labels.json"], "labels.json is an input"),
        ([*FILES, "--json=a", "--report=a"], "named for two outputs"),
        ([*FILES, "--json=a.json", "--report=."], "is a folder"),
        ([*FILES, "--json=a.json", "--write-devkit=found.json/devkit"], "found.json is a file"),
    ],
)
def test_bad_input_is_refused(words, expected, refusal, files):
    assert expected in refusal("eval", *words)


def test_a_run_is_not_scored_on_other_classes_or_over_its_record(refusal, files, brief_run, tmp_path):
    write_image(tmp_path / "a.jpg")
    assert "the data has none of them" in refusal("eval", "--workdir", brief_run, "--config.data.eval=labels.json")
    assert "is an input" in refusal("eval", "--workdir", brief_run, "--json", brief_run / "run.json")


def test_real_voc_detections_give_the_reference_figures(command, real_data):
    folder = real_data / "voc07-metric"
    for name in ("VOC2007.tar.gz", "results.tar.gz"):
        with tarfile.open(folder / name) as archive:
            archive.extractall(filter="data")
    code, _, _ = command("eval", "--annotations=VOC2007/ImageSets/Main/test.txt", "--detections=results", "--json=out")
    assert code == 0
    for key, expected in read(folder / "expected.json").items():
        assert read("out")[key]["map"] == pytest.approx(expected["map"], abs=1e-6)
        assert read("out")[key]["per_class"] == pytest.approx(expected["per_class"], abs=1e-6)


def test_real_coco_detections_give_the_reference_figures(command, real_data):
    folder = real_data / "coco-metric"
    words = ("--annotations", folder / "annotations.json", "--detections", folder / "detections.json", "--json=out")
    assert command("eval", *words).code == 0
    expected = read(folder / "expected.json")
    assert {key: read("out")["coco"][key] for key in expected} == pytest.approx(expected, abs=1e-6)
