"""Compares variants with a base, from the detections of their runs."""

from collections.abc import Mapping, Sequence
from statistics import median
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from detector.errors import ConfigError, DataError
from detector.evaluation.pooled import pool
from detector.experiments.bootstrap import MetricName, draw_weights, find_metric, judge, weighted_map
from detector.experiments.intervals import paired_interval
from detector.experiments.result import AblationResult, VariantResult

if TYPE_CHECKING:
    from detector.data import Dataset
    from detector.structures import Detections

# The interval needs a variance and no tail, and 400 resamples give a standard deviation to within 4%.
RESAMPLES = 400


class Trial(NamedTuple):
    """One variant, run with one seed."""

    seed: int
    detections: Sequence[Detections]
    train_images_per_second: float | None = None
    eval_images_per_second: float | None = None


def compare(
    dataset: Dataset, runs: Mapping[str, Sequence[Trial]], *, base: str, metric: MetricName = "voc12"
) -> AblationResult:
    """Each variant's mAP and its difference from `base`. Every variant needs one trial for each of the same seeds."""
    chosen = find_metric(metric)
    seeds = _shared_seeds(runs, base)
    if len(dataset) < 2 or all(example.ignore.all() for example in dataset):
        raise DataError("A comparison needs at least two evaluation images, and an object to find.")

    weights = draw_weights(len(dataset), RESAMPLES, np.random.default_rng(0))
    maps = {
        name: np.stack(
            [
                weighted_map(judge(pool(dataset, trial.detections), chosen), chosen.rule, weights)
                for trial in sorted(trials, key=lambda trial: trial.seed)
            ]
        )
        for name, trials in runs.items()
    }
    has_objects = ~np.isnan(maps[base][0])
    variants = {}
    for name, trials in runs.items():
        differences = (maps[name] - maps[base])[:, has_objects]
        variants[name] = VariantResult(
            map_by_seed=tuple(maps[name][:, 0].tolist()),
            difference=None if name == base else paired_interval(differences[:, 0], differences[:, 1:]),
            train_images_per_second=_typical([trial.train_images_per_second for trial in trials]),
            eval_images_per_second=_typical([trial.eval_images_per_second for trial in trials]),
        )
    return AblationResult(chosen.title, base, seeds, len(dataset), variants)


def _shared_seeds(runs: Mapping[str, Sequence[Trial]], base: str) -> tuple[int, ...]:
    if not runs.get(base):
        raise ConfigError(f"The base {base!r} has no runs. The variants are {', '.join(map(repr, runs))}.")
    seeds = sorted({trial.seed for trial in runs[base]})
    for name, trials in runs.items():
        if (own := sorted(trial.seed for trial in trials)) != seeds:
            raise ConfigError(f"Variant {name!r} has seeds {own}, but a paired comparison needs each of {seeds} once.")
    return tuple(seeds)


def _typical(speeds: Sequence[float | None]) -> float | None:
    known = [speed for speed in speeds if speed is not None]
    return median(known) if known else None
