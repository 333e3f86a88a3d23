import json
import subprocess
import sys
import tarfile
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from detector.data import Dataset, load_dataset
from detector.errors import DataError
from detector.evaluation.files import read_detections
from detector.evaluation.metrics import score
from detector.evaluation.table import print_metrics
from tests.evaluation.scenes import BOX, FAR_BOX, detections, example, iou, one_image, random_scene

COCO_KEYS = ["ap", "ap50", "ap75", "ap_small", "ap_medium", "ap_large"]
COCO_KEYS += ["ar1", "ar10", "ar100", "ar_small", "ar_medium", "ar_large"]


def slow_voc(dataset, found, label):
    """VOC07 and VOC12 AP of one class, a detection at a time and in exact fractions."""
    total = sum(int(((image.labels == label) & ~image.ignore).sum()) for image in dataset)
    if total == 0:
        return None, None
    rows = [
        (confidence, image, box)
        for image, own in sorted(zip(dataset, found, strict=True), key=lambda pair: pair[0].image_id)
        for box, confidence, own_label in zip(*own, strict=True)
        if own_label == label
    ]
    taken, curve = set(), []
    for _, image, box in sorted(rows, key=lambda row: -row[0]):
        best = max(np.flatnonzero(image.labels == label), key=lambda i: iou(box, image.boxes[i]), default=None)
        if best is not None and iou(box, image.boxes[best]) >= 0.5:
            if image.ignore[best]:
                continue
            taken.add((image.name, best))
        curve.append((Fraction(len(taken), total), len(taken) / (len(curve) + 1)))

    def precision_at(wanted):
        return max((precision for recall, precision in curve if recall >= wanted), default=0)

    return (
        np.mean([precision_at(Fraction(i, 10)) for i in range(11)]),
        np.mean([precision_at(Fraction(i + 1, total)) for i in range(total)]),
    )


def pycocotools_evaluation(dataset, found):
    def xywh(box):
        return [*box[:2].tolist(), *(box[2:] - box[:2]).tolist()]

    objects = [
        {"image_id": image.image_id, "category_id": int(label), "bbox": xywh(box), "area": area, "iscrowd": int(crowd)}
        for image in dataset
        for box, label, crowd, area in zip(image.boxes, image.labels, image.ignore, image.areas, strict=True)
    ]
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": image.image_id} for image in dataset],
        "categories": [{"id": label} for label in range(len(dataset.class_names))],
        "annotations": [{"id": number, **entry} for number, entry in enumerate(objects, start=1)],
    }
    truth.createIndex()
    results = [
        {"image_id": image.image_id, "category_id": int(label), "bbox": xywh(box), "score": float(confidence)}
        for image, own in zip(dataset, found, strict=True)
        for box, confidence, label in zip(*own, strict=True)
    ]
    evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation


@pytest.mark.parametrize("seed", range(20))
def test_voc_equals_the_slow_oracle(seed):
    dataset, found = random_scene(seed)
    metrics = score(dataset, found)
    for label, name in enumerate(dataset.class_names):
        ours = metrics["voc07"]["per_class"][name], metrics["voc12"]["per_class"][name]
        assert ours == pytest.approx(slow_voc(dataset, found, label))


@pytest.mark.parametrize("seed", range(10))
def test_coco_equals_pycocotools(seed):
    dataset, found = random_scene(seed)
    coco, expected = score(dataset, found)["coco"], pycocotools_evaluation(dataset, found)
    assert [-1 if coco[key] is None else coco[key] for key in COCO_KEYS] == pytest.approx(expected.stats)
    precision = expected.eval["precision"][..., 0, -1]
    assert list(coco["per_class"].values()) == pytest.approx(precision.mean(axis=(0, 1)))
    assert list(coco["per_class_ap50"].values()) == pytest.approx(precision[0].mean(axis=0))


def test_voc_gives_no_second_choice_but_coco_does():
    metrics = score(*one_image([(BOX, 0), ((0, 0, 40, 50), 0)], [(BOX, 0, 0.9), (BOX, 0, 0.8)]))
    assert (metrics["voc12"]["map"], metrics["coco"]["ap50"]) == pytest.approx((0.5, 1))


def test_no_detections_score_zero_and_no_ground_truth_gives_no_figure():
    metrics = json.loads(json.dumps(score(*one_image([(BOX, 0), (FAR_BOX, 1, True)], [])), allow_nan=False))
    assert metrics["voc07"] == metrics["voc12"] == {"map": 0, "per_class": {"cat": 0, "dog": None}}
    assert metrics["coco"]["per_class"] == {"cat": 0, "dog": None}
    assert [metrics["coco"][key] for key in ("ap", "ap_small", "ap_medium", "ar100")] == [0, None, 0, 0]


def test_a_class_without_ground_truth_stays_out_of_the_mean():
    metrics = score(*one_image([(BOX, 0)], [(BOX, 0, 0.5), (BOX, 1, 0.9)]))
    assert [metrics["voc07"]["map"], metrics["voc12"]["map"], metrics["coco"]["ap"]] == pytest.approx([1, 1, 1])


def test_a_set_without_objects_has_no_figures():
    metrics = score(*one_image([], [(BOX, 0, 0.5)]))
    assert metrics["voc12"]["map"] is metrics["coco"]["ap"] is None


def test_boxes_are_scored_as_their_file_wrote_them():
    overhanging = (160, 0, 400, 40)
    clipped = replace(example("a", [((160, 0, 200, 40), 0)]), written=example("a", [(overhanging, 0)]))
    assert score(Dataset([clipped], ["cat"]), [detections((overhanging, 0, 0.9))])["voc12"]["map"] == 1


@pytest.mark.parametrize(("count", "recall", "warned"), [(100, 1, False), (125, 0.8, True)])
def test_cocos_limit_is_kept_and_reported(count, recall, warned, caplog):
    boxes = [(10 * i, 0, 10 * i + 8, 8) for i in range(count)]
    metrics = score(*one_image([(box, 0) for box in boxes], [(box, 0, 0.5) for box in boxes]))
    assert (metrics["voc12"]["map"], metrics["coco"]["ar100"]) == pytest.approx((1, recall))
    assert ("25 detections are left out, and 25 objects" in caplog.text) == warned == bool(caplog.text)


@pytest.mark.parametrize(
    ("found", "words"),
    [
        ([], "1 images, but detections were given for 0"),
        ([detections((BOX, 0, np.nan))], "'only'.*not finite"),
        ([detections((BOX, 2, 0.5))], "'only'.*label outside"),
    ],
)
def test_unusable_detections_are_refused(found, words):
    with pytest.raises(DataError, match=words):
        score(one_image([(BOX, 0)], [])[0], found)


def test_the_table_keeps_names_as_text(capsys):
    print_metrics(score(*one_image([(BOX, 0)], [(BOX, 0, 0.9)], ["[red]x[/b]", ":cat:"])))
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["[red]x[/b]", *["100.0"] * 4] in rows
    assert [":cat:", *["-"] * 4] in rows
    assert ["mAP", *["100.0"] * 4] in rows


def test_scoring_loads_neither_jax_nor_matplotlib():
    modules = "evaluation.metrics evaluation.table evaluation.files evaluation.analysis experiments.comparison"
    imports = "; ".join(f"import detector.{module}" for module in modules.split())
    program = f"{imports}; import sys; print({{'jax', 'matplotlib'}} & set(sys.modules))"
    output = subprocess.check_output([sys.executable, "-c", program], text=True, cwd=Path(__file__).parents[2])
    assert output.strip() == "set()"


def test_real_voc_detections_give_the_reference_figures(real_data, tmp_path):
    folder = real_data / "voc07-metric"
    for name in ("VOC2007.tar.gz", "results.tar.gz"):
        with tarfile.open(folder / name) as archive:
            archive.extractall(tmp_path, filter="data")
    dataset = load_dataset(str(tmp_path / "VOC2007/ImageSets/Main/test.txt"), need_images=False)
    metrics = score(dataset, read_detections(tmp_path / "results", dataset))
    for key, expected in json.loads((folder / "expected.json").read_text()).items():
        assert metrics[key]["map"] == pytest.approx(expected["map"], abs=1e-6)
        assert metrics[key]["per_class"] == pytest.approx(expected["per_class"], abs=1e-6)


def test_real_coco_detections_give_the_reference_figures(real_data):
    folder = real_data / "coco-metric"
    dataset = load_dataset(str(folder / "annotations.json"), need_images=False)
    coco = score(dataset, read_detections(folder / "detections.json", dataset))["coco"]
    expected = json.loads((folder / "expected.json").read_text())
    assert {key: coco[key] for key in expected} == pytest.approx(expected, abs=1e-6)
