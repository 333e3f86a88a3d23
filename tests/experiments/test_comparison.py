from dataclasses import replace

import numpy as np
import pytest

from benchmarks.intervals import simulate
from detector.data import Dataset
from detector.errors import ConfigError, DataError
from detector.evaluation.metrics import score
from detector.evaluation.pooled import pool
from detector.experiments.bootstrap import METRICS, draw_weights, judge, weighted_map
from detector.experiments.comparison import Trial, compare
from detector.experiments.intervals import paired_interval
from tests.evaluation.scenes import BOX, detections, example, random_dataset, random_detections, random_scene


def headline(dataset, found):
    metrics = score(dataset, found)
    return [metrics["voc07"]["map"], metrics["voc12"]["map"], metrics["coco"]["ap"], metrics["coco"]["ap50"]]


def weighted_headlines(dataset, found, weights):
    pooled = pool(dataset, found)
    return np.transpose([weighted_map(judge(pooled, metric), metric.rule, weights) for metric in METRICS.values()])


@pytest.mark.parametrize("seed", range(10))
def test_unit_weights_give_the_plain_metrics(seed):
    dataset, found = random_scene(seed)
    assert weighted_headlines(dataset, found, np.ones((len(dataset), 1)))[0] == pytest.approx(headline(dataset, found))


@pytest.mark.parametrize("seed", range(4))
def test_weights_equal_scoring_repeated_images(seed):
    rng = np.random.default_rng(seed)
    dataset = random_dataset(rng, images=6)
    found = random_detections(dataset, rng, ties=False)
    weights = draw_weights(len(dataset), 4, rng)
    for column, ours in zip(weights.T, weighted_headlines(dataset, found, weights), strict=True):
        drawn = np.repeat(np.arange(len(dataset)), column.astype(int))
        copies = Dataset([replace(dataset[i], image_id=n) for n, i in enumerate(drawn)], dataset.class_names)
        assert ours == pytest.approx(headline(copies, [found[i] for i in drawn]))


def test_the_interval_by_hand():
    observed, shared = np.array([1.0, 2.0, 3.0]), np.array([-1.0, 0.0, 1.0])
    seeds_alone = 4.3027 / np.sqrt(3)
    assert paired_interval(observed, np.zeros((3, 3))).high == pytest.approx(2 + seeds_alone, abs=1e-3)
    assert paired_interval(observed[:1], shared[None]) == pytest.approx((1, -0.96, 2.96), abs=1e-3)
    both = paired_interval(observed, observed[:, None] + shared)
    assert both.high == pytest.approx(2 + np.hypot(seeds_alone, 1.96), abs=1e-3)


@pytest.mark.parametrize("ratio", [0.25, 4])
def test_the_interval_covers_a_known_difference(ratio):
    coverage, relative_width = simulate(seeds=3, ratio=ratio, simulations=150)
    assert coverage >= 0.92
    assert relative_width <= 2.5


def test_trials_are_paired_by_seed_and_by_image():
    rng = np.random.default_rng(0)
    dataset = random_dataset(rng, images=30)
    trials = [Trial(seed, random_detections(dataset, rng), 10.0 * (seed + 1) ** 2) for seed in range(3)]
    blind = [Trial(seed, [detections()] * len(dataset)) for seed in range(3)]
    result = compare(dataset, {"base": trials, "same": trials[::-1], "blind": blind}, base="base")
    base, same, blind = result.variants.values()
    assert base.map_by_seed == pytest.approx([score(dataset, trial.detections)["voc12"]["map"] for trial in trials])
    assert (base.difference, base.train_images_per_second, base.eval_images_per_second) == (None, 40, None)
    assert same.difference == (0, 0, 0)
    assert blind.difference.estimate == pytest.approx(-base.map)
    assert blind.difference.low < blind.difference.estimate < blind.difference.high < 0


def test_resamples_without_objects_are_skipped():
    dataset = Dataset([example("a", [(BOX, 0)]), example("b")], ["cat"])
    runs = {"blind": [Trial(0, [detections()] * 2)], "seeing": [Trial(0, [detections((BOX, 0, 1))] * 2)]}
    assert compare(dataset, runs, base="blind").variants["seeing"].difference == (1, 1, 1)


@pytest.mark.parametrize(
    ("seeds", "options", "words"),
    [
        ([0, 2], {"base": "a"}, r"'b' has seeds \[0, 2\]"),
        ([0, 1, 1], {"base": "a"}, "once"),
        ([0, 1], {"base": "c"}, "'c' has no runs"),
        ([0, 1], {"base": "a", "metric": "f1"}, "no metric 'f1'"),
    ],
)
def test_unsound_comparisons_are_refused(seeds, options, words):
    dataset, found = random_scene(0)
    with pytest.raises(ConfigError, match=words):
        compare(dataset, {"a": [Trial(0, found), Trial(1, found)], "b": [Trial(s, found) for s in seeds]}, **options)


def test_a_set_without_objects_is_refused():
    with pytest.raises(DataError, match="an object to find"):
        compare(Dataset([example("a"), example("b")], ["cat"]), {"a": [Trial(0, [detections()] * 2)]}, base="a")
