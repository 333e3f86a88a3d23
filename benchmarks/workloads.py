"""The work that both sides of the speed comparison do, and how a worker reports. Needs only NumPy and Pillow."""

import json
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

CLASSES, REGIONS, TEST_PROPOSALS, SCORE_THRESHOLD = 20, 128, 300, 0.05
PHOTO = (375, 500)  # scaled to 600×800 at the default size
INFERENCE_BATCH = 4
WARM_UP = 2
BATCH, RUN_PROPOSALS, WARMUP_STEPS = 2, 1000, 50  # of the whole runs on real photos

Job = dict[str, Any]
Work = Callable[[], object]


def photos(count: int, size: tuple[int, int]) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Smooth noise with three rectangles: pixels, boxes and labels."""
    rng, made = np.random.default_rng(0), []
    for _ in range(count):
        coarse = Image.fromarray(rng.integers(256, size=(40, 50, 3), dtype=np.uint8))
        pixels = np.array(coarse.resize(size[::-1], Image.Resampling.BICUBIC))
        corners = rng.uniform(0, 0.5, (3, 2))
        boxes = np.hstack([corners, corners + rng.uniform(0.1, 0.5, (3, 2))]) * np.tile(size[::-1], 2)
        for x0, y0, x1, y1 in boxes.astype(int):
            pixels[y0:y1, x0:x1] //= 2
        made.append((pixels, boxes.astype(np.float32), rng.integers(CLASSES, size=3)))
    return made


def training_size(job: Job) -> tuple[int, int]:
    return job["min_size"], job["min_size"] * 4 // 3


def photo_files(folder: Path) -> list[Path]:
    paths = [folder / f"{number}.jpg" for number in range(INFERENCE_BATCH)]
    for path, (pixels, _, _) in zip(paths, photos(INFERENCE_BATCH, PHOTO), strict=True):
        Image.fromarray(pixels).save(path, quality=90)
    return paths


def op_inputs(job: Job) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A 37×50×512 map, and 12,000 scored boxes: a trained RPN's if the job names a file, else clustered ones."""
    rng = np.random.default_rng(0)
    features = rng.standard_normal((37, 50, 512), np.float32)
    if job.get("proposals"):
        saved = np.load(job["proposals"])
        return features, saved["boxes"], saved["scores"]
    corners = rng.uniform(0, 400, (1500, 2))
    boxes = np.hstack([corners, corners + rng.uniform(30, 400, (1500, 2))])[rng.integers(1500, size=12000)]
    boxes = np.clip(boxes + rng.normal(0, 6, boxes.shape), 0, (800, 600, 800, 600))
    return features, boxes.astype(np.float32), rng.random(12000, np.float32)


def peak_bytes() -> int:
    """Of this process."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def serve(prepare: Callable[[Job], dict[str, Work]], device_peak: Callable[[], int]) -> None:
    """Times each piece of work of the job in sys.argv[1], and prints the times and the peak memory as JSON."""
    job, seconds, peaks = json.loads(sys.argv[1]), {}, {}
    for name, work in prepare(job).items():
        if name not in job.get("only", [name]):
            continue
        times = []
        for _ in range(WARM_UP + job["repeats"]):
            start = time.perf_counter()
            work()
            times.append(time.perf_counter() - start)
        seconds[name] = times[WARM_UP:]
        peaks[name] = device_peak() or peak_bytes()
    print(json.dumps({"seconds": seconds, "peak_bytes": peaks}))
