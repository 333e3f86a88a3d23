"""How often the ablation's 95% interval covers a known difference, and how wide it is.

    python -m benchmarks.intervals [--simulations=1000]

Each simulation draws an evaluation set and the runs of two variants, then applies the product's own bootstrap and
interval to their verdicts. A run's mAP depends on its skill. Seed noise moves the skill; image noise is what remains.
"""

import argparse
import time
from functools import cache
from typing import NamedTuple

import numpy as np

from detector.evaluation.average_precision import voc12_ap
from detector.experiments.bootstrap import Verdicts, draw_weights, weighted_map
from detector.experiments.comparison import RESAMPLES
from detector.experiments.intervals import paired_interval

IMAGES = 100
SKILLS = np.array([1.3, 1.45])  # of the base and the variant
LEAST_COVERAGE, MOST_WIDTH = 0.92, 2.5


class Outcome(NamedTuple):
    coverage: float
    relative_width: float  # the median, against the interval that knows the variance


def draw_runs(skills: np.ndarray, num_images: int, rng: np.random.Generator) -> list[list[Verdicts]]:
    """Runs of the given skills, [variant, seed], on one new evaluation set of one class."""
    object_images = np.repeat(np.arange(num_images), rng.poisson(2, num_images))
    images = np.concatenate([object_images, np.repeat(np.arange(num_images), rng.poisson(3, num_images))])
    is_object = np.arange(len(images)) < len(object_images)  # the others are look-alikes

    def noise(of_image: float, of_box: float) -> np.ndarray:
        return rng.normal(0, of_image, num_images)[images] + rng.normal(0, of_box, len(images))

    shared = noise(0.5, 0.7)
    runs: list[list[Verdicts]] = []
    for variant_skills in skills:
        habits = shared + noise(0.25, 0.25)  # all seeds of a variant like the same images
        runs.append([])
        for skill in variant_skills:
            scores = habits + noise(0.2, 0.3) + skill * is_object
            ranking = np.argsort(-scores)[: np.count_nonzero(scores > 0)]
            runs[-1].append(Verdicts(is_object[ranking], images[ranking], object_images))
    return runs


def maps(runs: list[list[Verdicts]], weights: np.ndarray) -> np.ndarray:
    return np.array([[weighted_map([run], voc12_ap, weights) for run in variant] for variant in runs])


@cache
def population() -> tuple[np.ndarray, np.ndarray, float]:
    """mAP against skill on a very large set, and the image noise: the spread of one difference over small sets."""
    rng = np.random.default_rng(0)
    skills, large = np.linspace(-1.5, 4.5, 25), 100_000
    curve = maps(draw_runs(skills[None], large, rng), np.ones((large, 1))).ravel()
    small = [maps(draw_runs(SKILLS[:, None], IMAGES, rng), np.ones((IMAGES, 1))).ravel() for _ in range(1000)]
    return skills, curve, float(np.diff(small).std())


def skill_noise_and_truth(ratio: float) -> tuple[float, float]:
    """The spread of skill that makes seed noise `ratio` times the image noise, and the true difference under it."""
    skills, curve, image_noise = population()
    draws = np.random.default_rng(0).normal(size=(100_000, 1))
    spreads = np.linspace(0, 1, 41)
    by_spread = np.array([np.interp(SKILLS + spread * draws, skills, curve) for spread in spreads])
    seed_noise = np.sqrt(by_spread.var(axis=1).sum(axis=1))
    truth = np.diff(by_spread.mean(axis=1)).ravel()
    wanted = ratio * image_noise
    return float(np.interp(wanted, seed_noise, spreads)), float(np.interp(wanted, seed_noise, truth))


def simulate(seeds: int, ratio: float, simulations: int) -> Outcome:
    skill_noise, truth = skill_noise_and_truth(ratio)
    rng = np.random.default_rng([seeds, int(4 * ratio)])
    weights = draw_weights(IMAGES, RESAMPLES, rng)
    intervals = []
    for _ in range(simulations):
        runs = draw_runs(rng.normal(SKILLS[:, None], skill_noise, (2, seeds)), IMAGES, rng)
        base, variant = maps(runs, weights)
        differences = variant - base
        intervals.append(paired_interval(differences[:, 0], differences[:, 1:]))
    estimate, low, high = np.transpose(intervals)
    known_width = 2 * 1.96 * estimate.std()
    return Outcome(float(np.mean((low <= truth) & (truth <= high))), float(np.median(high - low) / known_width))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--simulations", type=int, default=1000)
    simulations = parser.parse_args().simulations
    wall, cpu = time.perf_counter(), time.process_time()
    print(f"Image noise: {100 * population()[2]:.2f} points on {IMAGES} images")
    print("seeds  seed/image noise  coverage  width/known")
    outcomes = []
    for seeds in (3, 5):
        for ratio in (0.25, 1, 4):
            outcomes.append(outcome := simulate(seeds, ratio, simulations))
            print(f"{seeds:5}  {ratio:16}  {outcome.coverage:8.1%}  {outcome.relative_width:11.2f}", flush=True)
    print(f"{time.perf_counter() - wall:.0f} s wall, {time.process_time() - cpu:.0f} s CPU")
    if any(coverage < LEAST_COVERAGE or width > MOST_WIDTH for coverage, width in outcomes):
        raise SystemExit(f"Wanted a coverage of at least {LEAST_COVERAGE:.0%} and a width of at most {MOST_WIDTH}.")


if __name__ == "__main__":
    main()
