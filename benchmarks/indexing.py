"""Times reading and checking data sets, each in a fresh process.

    python -m benchmarks.indexing [SPLIT ...] [--images 29500 59000 118000]

Besides the SPLITs, it generates COCO files of the given sizes, with COCO's 7.3 boxes an image and a polygon of 24
points for each. Their images are hard links to a few 640×480 JPEGs, so the disk's speed is left out.
"""

import argparse
import json
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.workloads import peak_bytes
from detector.data import load_dataset

BOXES_AN_IMAGE = 860_000 / 118_000
LINKS_A_FILE = 1000


def write_coco(folder: Path, image_count: int) -> Path:
    generator = np.random.default_rng(0)
    (folder / "images").mkdir()
    images = [{"id": i, "file_name": f"{i:012d}.jpg", "height": 480, "width": 640} for i in range(image_count)]
    for i in range(image_count):
        path = folder / "images" / f"{i:012d}.jpg"
        if i % LINKS_A_FILE:
            path.hardlink_to(path.with_name(f"{i - i % LINKS_A_FILE:012d}.jpg"))
        else:
            Image.fromarray(generator.integers(0, 256, (480, 640, 3), np.uint8)).save(path)
    categories = [{"id": k, "name": f"class {k}"} for k in range(1, 81)]
    polygon = json.dumps([generator.uniform(0, 480, 48).round(2).tolist()])
    labels = folder / "labels.json"
    with labels.open("w") as file:
        file.write(f'{{"images": {json.dumps(images)}, "categories": {json.dumps(categories)}, "annotations": [')
        for i, box in enumerate(generator.uniform(2, 240, (round(image_count * BOXES_AN_IMAGE), 4)).round(2)):
            file.write(
                f'{"," if i else ""}{{"id": {i}, "image_id": {i % image_count}, "category_id": {1 + i % 80}, '
                f'"bbox": {box.tolist()}, "area": {box[2] * box[3]}, "iscrowd": 0, "segmentation": {polygon}}}'
            )
        file.write("]}")
    return labels


def measure(split: str) -> str:
    wall, cpu = time.perf_counter(), time.process_time()
    dataset = load_dataset(split)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    return f"{len(dataset):,} | {dataset.box_counts.sum():,} | {wall:.1f} | {cpu:.1f} | {peak_bytes() / 1e9:.2f}"


def report(title: str, split: str) -> None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        print(f"| {title} | {pool.submit(measure, split).result()} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("splits", nargs="*", metavar="SPLIT")
    parser.add_argument("--images", nargs="*", type=int, default=[29_500, 59_000, 118_000])
    args = parser.parse_args()
    print("| Data | Images | Boxes | Wall (s) | CPU (s) | Peak memory (GB) |\n|---|---|---|---|---|---|")
    for split in args.splits:
        report(split, split)
    for count in args.images:
        with tempfile.TemporaryDirectory() as folder:
            labels = write_coco(Path(folder), count)
            report(f"generated COCO, {labels.stat().st_size / 1e6:.0f} MB", str(labels))


if __name__ == "__main__":
    main()
