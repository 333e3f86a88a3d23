"""Anchors and schedules that follow from the data."""

from dataclasses import replace

import numpy as np
import pytest

from detector import load_config
from detector.data import Dataset, load_dataset
from detector.data.anchor_fit import anchor_fit
from detector.data.derived import describe_derived, with_derived

SIDE = 480  # the recipe's min_size, so that nothing is rescaled


def dataset_of(sizes, ratios=1.0, labels=0, ignore=False):
    """One object an image, of these square roots of area and heights / widths."""
    sizes, ratios, labels, ignore = np.broadcast_arrays(sizes, ratios, labels, ignore)
    sides = sizes[:, None] * ratios[:, None] ** np.array([-0.5, 0.5])
    corners = np.random.default_rng(0).uniform(0, 1, sides.shape) * (SIDE - sides)
    boxes, blank = np.hstack([corners, corners + sides]), load_dataset("shapes:val:1")[0]
    rows = zip(boxes[:, None], labels[:, None], ignore[:, None], strict=True)
    return Dataset([replace(blank, height=SIDE, width=SIDE, boxes=b, labels=k, ignore=i) for b, k, i in rows], "ab")


def derive(dataset, overrides=None):
    return with_derived(load_config("custom", overrides), dataset)


@pytest.mark.parametrize(
    ("sizes", "ratios", "finest"),
    [
        ((8, 20), (0.7, 1.4), 2),
        ((10, 300), (0.5, 2), 2),
        ((24, 300), (0.5, 2), 3),
        ((200, 400), (0.8, 1.25), 3),
        ((50, 120), (4, 9), 3),
        ((50, 120), (0.1, 0.2), 3),
        ((40, 40), (1, 1), 3),
    ],
)
def test_anchors_match_objects_of_any_size_and_shape(sizes, ratios, finest):
    rng = np.random.default_rng(0)
    dataset = dataset_of(*(np.exp(rng.uniform(*np.log(span), 400)) for span in (sizes, ratios)))
    config = derive(dataset)
    assert config.model.pyramid.min_level == finest
    assert anchor_fit(config, dataset).share > 0.9
    assert with_derived(config, dataset) == config


def test_a_rare_class_counts_but_one_odd_box_and_ignored_ones_do_not():
    def smallest(small, **labelling):
        return derive(dataset_of([20] * small + [60] * (1000 - small), **labelling)).model.anchors.sizes[0][0]

    assert smallest(30, labels=0) == 60
    assert smallest(30, labels=1 * (np.arange(1000) < 30)) == 20
    assert smallest(1, labels=1 * (np.arange(1000) < 1)) == 60
    assert smallest(500, ignore=np.arange(1000) < 500) == 60


def test_a_single_map_takes_one_series():
    dataset = dataset_of([20] * 50 + [80] * 50)
    keys = {"from_data": "model.anchors.sizes", "data.min_size": SIDE}
    assert with_derived(load_config("voc", keys), dataset).model.anchors.sizes == ((20, 40, 80),)


@pytest.mark.parametrize(("images", "epochs"), [(20, 200), (205, 20), (1000, 12)])
def test_small_sets_get_more_epochs(images, epochs):
    assert derive(dataset_of([50] * images)).train.epochs == epochs


def test_overrides_win():
    dataset, recipe = dataset_of([10] * 20, 3.0), load_config("custom")
    assert derive(dataset, {"train.epochs": 2}).train.epochs == 2
    assert derive(dataset, {"train.steps": 7}).train.steps == 7
    model = derive(dataset, {"model.anchors.sizes": recipe.model.anchors.sizes}).model
    assert (model.pyramid, model.anchors.sizes) == (recipe.model.pyramid, recipe.model.anchors.sizes)
    assert model.anchors.ratios == (2.45, 3, 3.67)
    assert derive(dataset, {"model.anchors.ratios": 1}).model.anchors.ratios == (1,)


@pytest.mark.parametrize(
    ("key", "value", "strides"),
    [
        ("min_level", 2, [4, 8, 16, 32]),
        ("min_level", 4, [16, 32]),
        ("max_level", 6, [8, 16, 32, 64]),
        ("enabled", 0, [16]),
    ],
)
def test_sizes_are_derived_for_the_levels_chosen(key, value, strides):
    model = derive(dataset_of([24, 300] * 10), {f"model.pyramid.{key}": value}).model
    assert model.anchor_strides() == strides
    assert (model.anchor_sizes()[0][0], model.anchor_sizes()[-1][-1]) == (24, 300)


def test_other_recipes_and_sets_without_objects_keep_their_anchors():
    assert with_derived(load_config("voc_paper"), dataset_of([10] * 5)) == load_config("voc_paper")
    assert derive(dataset_of([10] * 5, ignore=True)).model == load_config("custom").model


def test_the_message_names_what_was_chosen():
    assert "model.anchors.ratios is [1.63, 2.0, 2.45]." in describe_derived(derive(dataset_of([40] * 5, 2.0)))
    assert describe_derived(load_config("voc")) == ""
