"""Trains a base config and its variants with several seeds, and compares them."""

import hashlib
import json
import logging
import time
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from itertools import product
from os import PathLike
from pathlib import Path
from statistics import median
from typing import Any

from detector.config import Config, load_config
from detector.config.keys import INFERENCE_KEYS, differences, flatten, to_json
from detector.config.parts import describe_part
from detector.data import load_splits
from detector.errors import ConfigError
from detector.evaluation.files import read_detections, write_coco
from detector.evaluation.runner import run_over
from detector.experiments.bootstrap import MetricName, find_metric
from detector.experiments.comparison import Trial, compare
from detector.experiments.result import AblationResult
from detector.inference.loading import load
from detector.messages import show_messages
from detector.training.loop import train_in
from detector.training.run_folder import HARMLESS_KEYS, write_json
from detector.training.setup import Setup, set_up
from detector.weights import run_files

logger = logging.getLogger(__name__)

Overrides = Mapping[str, Any]
BASE = "base"
_TIMED_IMAGES = 32


def ablate(
    config: Config | str | PathLike[str],
    variants: Mapping[str, Overrides] | None = None,
    *,
    grid: Mapping[str, Sequence[Any]] | None = None,
    seeds: int | Sequence[int] = 3,
    workdir: str | PathLike[str] | None = None,
    metric: MetricName = "voc12",
) -> AblationResult:
    """Compares named `variants` (overrides of `config`), and every combination of the values in `grid`, with `config`.

    Runs are kept in `workdir` under a hash of all that shapes their training. So an interrupted one resumes, a
    finished one is reused, and variants that change only inference share their weights.
    """
    show_messages()
    base = load_config(config)
    seeds = list(range(seeds) if isinstance(seeds, int) else seeds)
    if not seeds or len(set(seeds)) < len(seeds):
        raise ConfigError(f"An ablation needs at least one seed, and none twice; got {seeds}.")
    find_metric(metric)  # before any training
    configs = _variant_configs(base, variants or {}, grid or {})
    read_once = cache(load_splits)
    setups = {name: set_up(variant, read_once) for name, variant in configs.items()}
    runs = {
        (name, seed): setup._replace(config=load_config(setup.config, {"seed": seed}))
        for seed, (name, setup) in product(seeds, setups.items())
    }
    for name, setup in setups.items():
        if setup.eval.fingerprint() != setups[BASE].eval.fingerprint():
            raise ConfigError(f"Variant {name!r} has other evaluation images or classes than the base. Set data.eval.")

    root = Path(workdir or Path("runs") / f"{base.name}-ablation").expanduser()
    trials: dict[str, list[Trial]] = {name: [] for name in setups}
    for number, ((name, seed), setup) in enumerate(runs.items(), 1):
        logger.info("Run %d of %d: %s, seed %d", number, len(runs), name, seed)
        # A key that changes only speed is no reason to train again, unless it is what the variant tries.
        ignored = HARMLESS_KEYS - differences(base, configs[name]).keys()
        trials[name].append(_trial(root, setup, ignored))
    result = compare(setups[BASE].eval, trials, base=BASE, metric=metric)
    result.save(root)
    logger.info("The runs, the tables and the plot are in %s.", root)
    return result


def _variant_configs(
    base: Config, variants: Mapping[str, Overrides], grid: Mapping[str, Sequence[Any]]
) -> dict[str, Config]:
    if not isinstance(variants, Mapping) or not all(isinstance(changes, Mapping) for changes in variants.values()):
        raise ConfigError("`variants` maps each name to its overrides, as in {'no flips': {'data.flip': False}}.")
    if BASE in variants or any("seed" in changes for changes in (grid, *variants.values())):
        raise ConfigError(f"A variant cannot be named {BASE!r}, or set `seed`: give `seeds` instead.")
    if any(isinstance(values, str) or not isinstance(values, Sequence) for values in grid.values()):
        raise ConfigError("A grid gives each key a list of values.")
    configs = {BASE: base} | {name: load_config(base, changes) for name, changes in variants.items()}
    for values in product(*grid.values()) if grid else ():
        point = dict(zip(grid, values, strict=True))
        name = ", ".join(f"{key.removeprefix('model.')}={_label(value)}" for key, value in point.items())
        if _digest(config := load_config(base, point), {"model.fixed_caps"}) != _digest(base, {"model.fixed_caps"}):
            configs[name + "'" * sum(known.rstrip("'") == name for known in configs)] = config
    if len(configs) < 2:
        raise ConfigError("An ablation needs a variant, or a grid with a point other than the base.")
    return configs


def _label(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_label, value))}]"
    return describe_part(value)["part"] if callable(value) else str(value)


def _digest(config: Config, without: Collection[str], *more: str) -> str:
    values = {key: value for key, value in to_json(config).items() if key not in without}
    return hashlib.sha256(json.dumps([values, more], sort_keys=True).encode()).hexdigest()[:12]


def _trial(root: Path, setup: Setup, ignored: frozenset[str]) -> Trial:
    config, data = setup.config, (setup.train.fingerprint(), setup.eval.fingerprint())
    folder = root / f"seed{config.seed}-{_digest(config, ignored | INFERENCE_KEYS, *data)}"
    detections = None
    if not (folder / run_files.METRICS).exists():
        # By the folder's name, only inference keys can have changed.
        detections = train_in(folder, setup, allow_changes=True).detections

    tag = _digest(config, ignored)
    found, timing = folder / f"detections-{tag}.json", folder / f"speed-{tag}.json"
    if not timing.exists():  # written last
        model = load(folder, {key: flatten(config)[key] for key in INFERENCE_KEYS}, config=config)
        write_coco(found, setup.eval, detections or run_over(model, setup.eval).detections)
        some = setup.eval.subset(range(min(len(setup.eval), _TIMED_IMAGES)))
        run_over(model, some)  # compiles
        start = time.perf_counter()
        run_over(model, some)
        write_json(timing, len(some) / (time.perf_counter() - start))
    speeds = [row["images_per_second"] for row in run_files.read_log(folder) if "images_per_second" in row]
    return Trial(config.seed, read_detections(found, setup.eval), median(speeds), json.loads(timing.read_bytes()))
