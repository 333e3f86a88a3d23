"""The speed comparison's rows for whole commands, timed from outside, start-up and compiling included."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from benchmarks import launch, runs
from detector.weights import run_files

RECIPES = ("voc", "voc_r50_fpn")


def seconds_of(work: Callable[..., object], *arguments: object, **keywords: str) -> float:
    start = time.perf_counter()
    work(*arguments, **keywords)
    return time.perf_counter() - start


def whole_runs(photos: Path, min_size: int, precision: str, folder: Path) -> Iterator[str]:
    """One epoch of ResNet-18 FPN on the photos, then their evaluation; and that evaluation as its own command."""
    task = runs.Task(photos.absolute(), photos.absolute(), min_size, epochs=1, rate=1e-4)
    words = launch.as_flags(runs.same_recipe_keys(task) | {"model.weights": "random"})
    cache = {"JAX_COMPILATION_CACHE_DIR": str(folder / "run-cache")}
    cold, warm = (
        seconds_of(launch.ours, "train.py", f"--config={runs.BASE}", f"--workdir={folder / name}", *words, **cache)
        for name in ("cold", "warm")
    )
    evaluation = seconds_of(launch.ours, "eval.py", f"--workdir={folder / 'warm'}", **cache)

    peer = (task, folder / "peer", launch.usual_best(precision), None)
    peer_run = seconds_of(runs.run_peer, *peer)
    (folder / "peer" / "result.json").unlink()  # so it resumes at its end, and only evaluates
    peer_evaluation = seconds_of(runs.run_peer, *peer)

    yield "\n| Command | Ours, s | torchvision, s | Ratio |\n|---|---|---|---|"
    for title, ours, theirs in (
        ("`train.py`, an epoch and its evaluation, empty cache", cold, peer_run),
        ("The same, with the compilation cache", warm, peer_run),
        ("`eval.py`, with the cache", evaluation, peer_evaluation),
    ):
        yield f"| {title} | {ours:.0f} | {theirs:.0f} | {theirs / ours:.2f}× |"


def until_first_step(recipe: str, workdir: Path, cache: Path) -> float:
    keys = {"data.train": "shapes:val", "data.scales": 1, "model.weights": "random", "train.batch_size": 1}
    command = [sys.executable, "train.py", f"--config={recipe}", f"--workdir={workdir}", *launch.as_flags(keys)]
    start, log = time.perf_counter(), workdir / run_files.LOG
    with subprocess.Popen(command, cwd=launch.ROOT, env=os.environ | {"JAX_COMPILATION_CACHE_DIR": str(cache)}) as run:
        while not (log.exists() and log.stat().st_size):
            if run.poll() is not None:
                sys.exit(f"{recipe} ended before its first step.")
            time.sleep(0.05)
        run.kill()
        return time.perf_counter() - start


def start_times(folder: Path) -> Iterator[str]:
    yield "\n| Start to the end of the first step, batch 1 | Empty cache, s | With the cache, s |\n|---|---|---|"
    for recipe in RECIPES:
        cold, warm = (until_first_step(recipe, folder / f"{recipe}{i}", folder / f"{recipe}-cache") for i in range(2))
        yield f"| `{recipe}.py` | {cold:.1f} | {warm:.1f} |"
    yield f"\n`train.py --help`: {median(seconds_of(launch.ours, 'train.py', '--help') for _ in range(3)):.2f} s"
