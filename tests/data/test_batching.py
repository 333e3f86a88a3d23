import numpy as np
import pytest

from detector.config import Config, load_config
from detector.data.batching import Plan
from detector.data.framing import Framing

SIZES = np.random.default_rng(0).integers(200, 640, (501, 2))


def plan_of(overrides=None, sizes=SIZES):
    return Plan(load_config(Config(), overrides), sizes)


def epoch(plan, number=0):
    return [plan[step] for step in range(number * plan.steps_per_epoch, (number + 1) * plan.steps_per_epoch)]


def order(plan, number=0):
    return [step.indices.tolist() for step in epoch(plan, number)]


@pytest.mark.parametrize(("images", "batch_size"), [(501, 1), (501, 16), (3, 8), (1, 1)])
def test_each_image_comes_once_an_epoch(images, batch_size):
    plan = plan_of({"train.batch_size": batch_size}, SIZES[:images])
    for batches in (order(plan, 0), order(plan, 3)):
        assert sorted(np.concatenate(batches)) == list(range(images))
        assert all(0 < len(batch) <= batch_size for batch in batches)
        assert sum(len(batch) < batch_size for batch in batches) <= len(plan.canvases)


def test_the_order_depends_on_the_seed_and_the_epoch_alone():
    plan = plan_of()
    first, second, third = (order(plan, number) for number in range(3))
    assert first != second != third
    assert order(plan_of({"seed": 1})) not in (first, second)
    assert order(plan_of({"train.epochs": 99, "data.workers": 1, "data.scales": (0.5, 1)}), 2) == third


@pytest.mark.parametrize("habits", ["detector", "torchvision"])
def test_every_image_fits_its_canvas_at_every_scale(habits):
    sizes = np.vstack([SIZES, [[1, 5000], [5000, 1], [1, 1]]])
    plan = plan_of({"data.scales": (0.6, 0.8, 1), "data.buckets": 3, "model.habits": habits}, sizes)
    steps = epoch(plan)
    assert {step.framing.min_size for step in steps} == {360, 480, 600}
    assert {step.canvas for step in steps} <= set(plan.canvases)
    assert len(plan.canvases) <= 9
    assert all((step.framing.resized(sizes[step.indices]) <= step.canvas).all() for step in steps)


def test_more_buckets_mean_less_padding():
    def pixels(buckets):
        plan = plan_of({"data.buckets": buckets}, np.array([(300, 500), (500, 300), (400, 400)] * 40))
        assert len(plan.canvases) == buckets
        return sum(np.prod(step.canvas) for step in epoch(plan))

    assert pixels(1) > pixels(2) > pixels(3)


def test_a_rare_shape_gets_no_program_of_its_own():
    sizes = np.array([(375, 500)] * 100 + [(500, 375)] * 100 + [(400, 500)])
    assert plan_of(sizes=sizes).canvases == [(600, 800), (800, 600)]


def test_steps_win_over_epochs():
    plan = plan_of({"train.epochs": 3})
    assert plan.steps == 3 * plan.steps_per_epoch
    assert plan_of({"train.epochs": 3, "train.steps": 7}).steps == 7


def test_resizing_stops_at_whichever_side_comes_first():
    framing = Framing(600, 1000)
    resized = framing.resized(SIZES)
    scale = np.minimum(600 / SIZES.min(axis=1), 1000 / SIZES.max(axis=1))
    assert np.abs(resized - SIZES * scale[:, None]).max() <= 0.5 + 1e-9
    assert all((size <= framing.canvas(tuple(size))).all() for size in resized)
