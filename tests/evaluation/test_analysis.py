import numpy as np
import pytest

from detector.data import load_dataset
from detector.evaluation.analysis import analyze
from detector.evaluation.files import read_detections
from detector.evaluation.metrics import score
from detector.structures import Detections
from tests.evaluation.scenes import BOX, FAR_BOX, iou, one_image, random_scene

POOR_BOX, EMPTY_PLACE, THIRD_BOX = (20, 0, 60, 40), (0, 150, 40, 190), (150, 0, 190, 40)


def keeping(found, threshold):
    return [Detections(*(column[own.scores >= threshold] for column in own)) for own in found]


@pytest.mark.parametrize(
    ("kind", "mistake", "mended"),
    [
        ("class", (BOX, 1, 0.9), [(BOX, 0, 0.9)]),
        ("place", (POOR_BOX, 0, 0.9), [(BOX, 0, 0.9)]),
        ("both", (POOR_BOX, 1, 0.9), []),
        ("duplicate", (FAR_BOX, 0, 0.9), []),
        ("background", (EMPTY_PLACE, 0, 0.9), []),
    ],
)
def test_an_error_costs_what_mending_it_gains(kind, mistake, mended):
    last_box = (60, 60, 90, 90)
    objects = [(BOX, 0), (FAR_BOX, 0), (last_box, 0), (THIRD_BOX, 1)]
    right = [(FAR_BOX, 0, 0.95), (last_box, 0, 0.5), (THIRD_BOX, 1, 0.5)]
    before, after = one_image(objects, [*right, mistake]), one_image(objects, right + mended)
    errors = analyze(*before).errors
    gain = score(*after)["coco"]["ap50"] - score(*before)["coco"]["ap50"]
    assert gain > 0
    assert errors.pop(kind) == pytest.approx((1, gain))
    assert errors.pop("missed").number == (0 if mended else 1)
    assert set(errors.values()) == {(0, 0)}


def test_an_object_is_credited_to_its_best_near_miss_alone():
    errors = analyze(*one_image([(BOX, 0)], [(POOR_BOX, 0, 0.9), (POOR_BOX, 0, 0.8), (BOX, 1, 0.7)])).errors
    assert (errors["place"], errors["class"], errors["missed"]) == ((2, 1), (1, 0), (0, 0))


def test_without_detections_everything_is_missed():
    analysis = analyze(*one_image([(BOX, 0), (FAR_BOX, 1, True)], []))
    assert analysis.errors["missed"] == (1, 1)
    assert analysis.best is analysis.classes["cat"].best is analysis.classes["dog"].precision is None
    assert not analysis.classes["cat"].precision.any()


def test_the_confusion_matrix_by_hand():
    objects = [(BOX, 0), (FAR_BOX, 0), (THIRD_BOX, 1), (EMPTY_PLACE, 1, True)]
    rows = [(BOX, 1, 0.9), (FAR_BOX, 1, 0.9), (EMPTY_PLACE, 1, 0.9), (BOX, 0, 0.5), (POOR_BOX, 0, 0.1)]
    confusion = analyze(*one_image(objects, rows)).confusion
    assert confusion.threshold == 0.5
    assert confusion.counts.tolist() == [[1, 1, 0], [0, 0, 1], [0, 1, 0]]
    assert (confusion.wrong_by_image.tolist(), confusion.missed_by_image.tolist()) == ([2], [2])


def test_curve_and_threshold_by_hand():
    rows = [(BOX, 0, 0.75), (EMPTY_PLACE, 0, 0.5), (FAR_BOX, 0, 0.25), *[(EMPTY_PLACE, 0, 0.25)] * 3]
    cat = analyze(*one_image([(BOX, 0), (FAR_BOX, 0)], rows)).classes["cat"]
    assert cat.precision.tolist() == pytest.approx([1] * 51 + [2 / 3] * 50)
    assert cat.best == pytest.approx((0.75, 2 / 3, 1, 0.5))  # F1 0.8 lies between equal scores, out of reach


@pytest.mark.parametrize("seed", range(8))
def test_the_parts_agree_with_each_other(seed):
    dataset, found = random_scene(seed)
    analysis, metrics = analyze(dataset, found), score(dataset, found)
    counts, classes = analysis.confusion.counts, analysis.classes.values()
    assert counts.sum(axis=1)[:-1].tolist() == [own.objects for own in classes]
    assert counts.trace() / counts[:-1].sum() == pytest.approx(analysis.best.recall)
    assert counts.trace() / counts[:, :-1].sum() == pytest.approx(analysis.best.precision)
    assert [own.precision[::10].mean() for own in classes] == pytest.approx([*metrics["voc07"]["per_class"].values()])
    assert all(-1e-12 <= error.cost <= 1 - metrics["coco"]["ap50"] for error in analysis.errors.values())
    for threshold in np.arange(1, 9) / 8:
        other = analyze(dataset, keeping(found, threshold)).best
        assert other is None or other.f1 <= analysis.best.f1
        assert (other == analysis.best) == (threshold <= analysis.best.threshold)


@pytest.mark.parametrize("seed", range(5))
def test_proposal_recall_equals_the_slow_oracle(seed):
    dataset, found = random_scene(seed)
    proposals = [own.boxes for own in found]
    counts, ious, recall = analyze(dataset, found, proposals).proposal_recall
    assert counts[-1] == max(map(len, proposals))
    for row, count in enumerate(counts):
        best = [
            max((iou(box, proposal) for proposal in boxes[:count]), default=0)
            for image, boxes in zip(dataset, proposals, strict=True)
            for box in image.boxes[~image.ignore]
        ]
        assert recall[row] == pytest.approx([np.mean(np.array(best) >= threshold) for threshold in ious])


def test_the_real_error_split_agrees_with_tidecv(real_data):
    folder = real_data / "coco-metric"
    dataset = load_dataset(str(folder / "annotations.json"), need_images=False)
    errors = analyze(dataset, read_detections(folder / "detections.json", dataset)).errors
    # From tidecv 1.0.1, with classes that have no objects left out of its mean: see docs/evaluation.md.
    assert [error.number for error in errors.values()] == [83, 1, 0, 1, 0, 97]
    assert [100 * error.cost for error in errors.values()] == pytest.approx([16.74, 0.25, 0, 0.02, 0, 10.51], abs=0.02)
