"""Times the training loader on one core, and watches the process's memory over epochs.

    python -m benchmarks.loader SPLIT [--config voc] [--epochs 3]

An image is read, decoded, augmented, resized and padded into its batch, as in training. It needs Linux.
"""

import argparse
import os
import time
from itertools import islice
from pathlib import Path

from detector import load_config, load_dataset, runtime  # noqa: F401  (it sets up the allocator, as in training)
from detector.data.loader import TrainingBatches, read_ahead


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("split", metavar="SPLIT")
    parser.add_argument("--config", default="voc", help="gives the sizes, the augmentations and the batch size")
    parser.add_argument("--epochs", type=int, default=3)
    args = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

    batches = TrainingBatches(load_config(args.config), load_dataset(args.split))
    steps = batches.plan.steps_per_epoch
    feed = read_ahead(batches, range(args.epochs * steps), workers=1)
    print("| Epoch | Images | Images/s | Images a CPU second | Resident memory (MB) |\n|---|---|---|---|---|")
    for epoch in range(1, args.epochs + 1):
        wall, cpu = time.perf_counter(), time.process_time()
        images = sum((batch.indices >= 0).sum() for batch in islice(feed, steps))
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        print(f"| {epoch} | {images:,} | {images / wall:.0f} | {images / cpu:.0f} | {resident_bytes() / 1e6:.0f} |")


if __name__ == "__main__":
    main()
