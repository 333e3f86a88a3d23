import csv
import json
import shutil

import pytest

import detector
from detector.experiments import ablation
from detector.training.loop import Outcome
from detector.training.step import Trainer
from detector.weights.run_files import read_log
from tests.brief import config

ONE_BOX = {"one box": {"model.head.max_detections": 1}}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ablation")
    return folder, detector.ablate(config, ONE_BOX, seeds=2, workdir=folder)


@pytest.fixture
def workdir(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "ablation")


def runs_in(folder):
    return sorted(folder.glob("seed*"))


def test_variants_of_inference_share_a_seeds_run(finished, brief_run):
    folder, result = finished
    base, variant = result.variants.values()
    assert [run.name[:5] for run in runs_in(folder)] == ["seed0", "seed1"]
    alone = json.loads((brief_run / "metrics.json").read_bytes())["voc12"]["map"]
    assert base.map_by_seed[0] == pytest.approx(alone) and base.map_by_seed[1] != pytest.approx(alone)
    assert variant.map < base.map
    assert variant.difference.low < variant.difference.estimate < variant.difference.high
    assert variant.difference.estimate == pytest.approx(variant.map - base.map)
    assert variant.train_images_per_second == base.train_images_per_second


def test_the_tables_and_the_plot_are_saved(finished):
    folder, result = finished
    rows = list(csv.DictReader((folder / "ablation.csv").read_text().splitlines()))
    assert {row["variant"]: float(row["map"]) for row in rows} == {k: v.map for k, v in result.variants.items()}
    assert (folder / "ablation.md").read_text() == result.to_markdown()
    assert (folder / "ablation.tex").read_text() == result.to_latex()
    assert (folder / "ablation.png").read_bytes().startswith(b"\x89PNG")


def test_finished_work_is_reused(finished, workdir, monkeypatch):
    monkeypatch.delattr(ablation, "train_in")
    monkeypatch.delattr(ablation, "load")
    elsewhere = detector.load_config(config, {"name": "renamed", "data.workers": 2})
    assert detector.ablate(elsewhere, ONE_BOX, seeds=2, workdir=workdir) == finished[1]

    one_seed = detector.ablate(config, ONE_BOX, seeds=[1], workdir=workdir, metric="coco50")
    assert one_seed.metric == "COCO AP50" and "leave out the variation between training runs" in repr(one_seed)


def test_variants_share_one_reading_of_their_data(workdir, monkeypatch):
    readings, read = [], ablation.load_splits
    monkeypatch.setattr(ablation, "load_splits", lambda *args, **keys: readings.append(args) or read(*args, **keys))
    detector.ablate(config, ONE_BOX, seeds=2, workdir=workdir)
    assert len(readings) == 1


def test_a_new_run_is_evaluated_once(finished, tmp_path, monkeypatch):
    passes, run_over = [], ablation.run_over
    monkeypatch.setattr(ablation, "_TIMED_IMAGES", 1)
    monkeypatch.setattr(ablation, "run_over", lambda model, data: passes.append(len(data)) or run_over(model, data))
    result = detector.ablate(config, ONE_BOX, seeds=1, workdir=tmp_path)
    assert sum(images > 1 for images in passes) == 1  # the variant's; the base's comes from training
    assert result.variants["base"].map == pytest.approx(finished[1].variants["base"].map_by_seed[0])


def test_an_interrupted_variant_resumes(workdir, monkeypatch):
    steps, place = iter(range(22)), Trainer.place

    def place_some(trainer, batch):
        if next(steps, None) is None:
            raise detector.DataError("The disk is gone.")
        return place(trainer, batch)

    variants = {"slower": {"train.learning_rate": 1e-3}}
    with monkeypatch.context() as patch, pytest.raises(detector.DataError, match="disk is gone"):
        patch.setattr(Trainer, "place", place_some)
        detector.ablate(config, variants, seeds=1, workdir=workdir)
    (cut_short,) = [run for run in runs_in(workdir) if not (run / "metrics.json").exists()]
    first_epoch = read_log(cut_short)[:16]

    result = detector.ablate(config, variants, seeds=1, workdir=workdir)
    assert len(runs_in(workdir)) == 3 and result.variants["slower"].difference.estimate != 0
    assert len(first_epoch) == 16 and read_log(cut_short)[:16] == first_epoch  # with their timings, so not made again


def test_which_points_of_a_grid_train(finished, brief_model, tmp_path, monkeypatch):
    trained, reusable = [], runs_in(finished[0])[0]

    def train_in(folder, setup, **_):
        trained.append((setup.config.model.anchors.sizes, setup.config.train.remat))
        shutil.copytree(reusable, folder)
        return Outcome({}, None)

    monkeypatch.setattr(ablation, "train_in", train_in)
    monkeypatch.setattr(ablation, "load", lambda *_, **__: brief_model)
    grid = {"model.anchors.sizes": [(16, 32), (8, 24)], "model.head.nms_iou": [0.3, 0.6]}
    result = detector.ablate(config, {"remat": {"train.remat": True}}, grid=grid, seeds=1, workdir=tmp_path)
    assert list(result.variants) == [
        "base",
        "remat",
        "anchors.sizes=[16,32], head.nms_iou=0.6",
        "anchors.sizes=[8,24], head.nms_iou=0.3",
        "anchors.sizes=[8,24], head.nms_iou=0.6",
    ]
    assert trained == [((16, 32), False), ((16, 32), True), ((8, 24), False)]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"variants": ONE_BOX, "metric": "map"}, "no metric 'map'"),
        ({"variants": ONE_BOX, "seeds": 0}, "at least one seed"),
        ({"grid": {"model.head.pooler": "align_max"}}, "a list of values"),
        ({"variants": {"model.head.pooler": "align_max"}}, "maps each name to its overrides"),
    ],
)
def test_bad_arguments_are_refused(options, expected, tmp_path):
    with pytest.raises(detector.ConfigError, match=expected):
        detector.ablate(config, workdir=tmp_path / "ablation", **options)
    assert not any(tmp_path.iterdir())
