from dataclasses import replace

import lxml.html
import numpy as np
import pytest

from detector.data import Dataset
from detector.errors import DataError
from detector.evaluation.analysis import analyze
from detector.evaluation.metrics import score
from detector.report.page import write_report
from detector.report.plots import plot_training
from tests.evaluation.scenes import BOX, FAR_BOX, detections, example, one_image, random_dataset, random_detections

HISTORY = [
    *({"step": step, "loss": 1 / step, "rpn_box": 0.1, "learning_rate": 0.01} for step in range(1, 20)),
    {"step": 19, "eval/voc12": 0.5, "eval/coco_ap": None, "eval/loss": 0.2},
]


@pytest.fixture
def render(tmp_path):
    def render(dataset, found, *, title="A run", proposals=None, history=()):
        path = tmp_path / "new" / "report.html"
        metrics, analysis = score(dataset, found), analyze(dataset, found, proposals)
        write_report(
            path, title=title, dataset=dataset, detections=found, metrics=metrics, analysis=analysis, history=history
        )
        return lxml.html.fromstring(path.read_text(encoding="utf-8"))

    return render


def test_the_full_page_is_self_contained_and_keeps_names_as_text(render):
    names = ['"><script>alert(1)</script>', r"_$\bad{$ 猫 {{ 7 }}"]
    dataset = Dataset([example("fine", [(BOX, 0)]), example("<i>worst</i>", [(BOX, 0), (FAR_BOX, 1)])], names)
    found = [detections((BOX, 0, 0.5)), detections((BOX, 1, 0.9))]
    page = render(dataset, found, title="<u>run</u>", proposals=[own.boxes for own in found], history=HISTORY)
    sections = ["Errors", "Precision and recall", "Classes", "Confusion", "Proposals", "Training", "Worst images"]
    assert page.xpath("//h2/text()") == sections
    assert not page.xpath("//script | //i | //u | //link")
    assert all(link.startswith("data:image/") for _, _, link, _ in page.iterlinks())
    assert page.xpath("//h1/text()") == ["<u>run</u>"]
    assert page.xpath("//table[@class='classes']//tr/td[1]/text()") == names
    assert page.xpath("//figcaption/b/text()") == ["<i>worst</i>"]
    assert page.xpath("//figcaption/span/text()") == ["2 missed, 1 wrong"]
    assert page.xpath("//div[@class='headline']//b/text()")[1] == "25.0"


def test_a_page_without_history_proposals_photos_or_detections(render):
    def no_photo():
        raise DataError("no such image")

    page = render(Dataset([replace(example("a", [(BOX, 0)]), open_image=no_photo)], ["cat"]), [detections()])
    assert not {"Proposals", "Training"} & set(page.xpath("//h2/text()"))
    assert "image file is absent" in page.text_content()
    assert len(page.xpath("//figure//img")) == 2


def test_a_page_without_objects(render):
    page = render(*one_image([], []), proposals=[np.zeros((0, 4))])
    assert page.xpath("//div[@class='headline']//b/text()") == ["-"] * 5
    assert "No image has a mistake" in page.text_content()


def test_with_many_classes_the_matrix_is_cut_but_loses_no_count(render):
    rng = np.random.default_rng(0)
    dataset = random_dataset(rng, images=40, class_names=[f"class {label}" for label in range(1200)])
    found = random_detections(dataset, rng)
    page = render(dataset, found)
    assert len(page.xpath("//table[@class='classes']//tr[td]")) == 1200
    assert page.xpath("//table[@class='matrix']//tr[td]/th/text()")[20:] == ["(1,180 others)", "(no object)"]
    cells = [int(text) for text in page.xpath("//table[@class='matrix']//td/text()") if text.strip()]
    assert sum(cells) == analyze(dataset, found).confusion.counts.sum()


def test_the_losses_are_drawn_by_step():
    history = [{"step": step, "loss": loss} for step, loss in [(1, 4), (2, 3), (3, 2)]]
    (axes,) = plot_training(history).axes
    assert axes.lines[0].get_xydata().tolist() == [[1, 4], [2, 3], [3, 2]]
