"""Follows the host's memory and counts compilations over a long demo run, with its checkpoints and evaluations.

    python -m benchmarks.long_run [--epochs 10]

An epoch has 250 steps of 2 images. It exits with 1 if anything compiles after the first evaluation, or if the peak
memory grows by more than 3% after the second.
"""

import argparse
import sys
import tempfile
import threading
import time
from pathlib import Path

import jax

import detector
from benchmarks.workloads import peak_bytes
from detector.weights import run_files

SHORT_EPOCHS = {
    "data.train": "shapes:train:500",
    "data.eval": "shapes:val:20",
    "train.batch_size": 2,
    "train.eval_every": 1,
}
GROWTH_ALLOWED = 1.03


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--epochs", type=int, default=10)
    config = detector.load_config("demo", SHORT_EPOCHS | {"train.epochs": max(parser.parse_args().epochs, 3)})
    compiled_at: list[float] = []
    memory: list[tuple[float, float]] = []

    def note_compilation(event: str, duration_secs: float, **_: object) -> None:
        if event.endswith("backend_compile_duration"):  # also when the program comes from the disk's cache
            compiled_at.append(time.time())

    def follow_memory() -> None:
        while True:
            memory.append((time.time(), peak_bytes() / 1e6))
            time.sleep(0.2)

    jax.monitoring.register_event_duration_secs_listener(note_compilation)
    threading.Thread(target=follow_memory, daemon=True).start()
    with tempfile.TemporaryDirectory() as folder:
        detector.train(config, folder)
        evaluations = [row for row in run_files.read_log(Path(folder)) if run_files.BEST_BY in row]

    peaks = [max(size for when, size in memory if when <= row["time"]) for row in evaluations]
    counts = [sum(when <= row["time"] for when in compiled_at) for row in evaluations]
    print("| Step | Peak memory (MB) | Programs compiled |\n|---|---|---|")
    for row, peak, count in zip(evaluations, peaks, counts, strict=True):
        print(f"| {row['step']:,} | {peak:.0f} | {count} |")
    return int(counts[-1] > counts[0] or peaks[-1] > GROWTH_ALLOWED * peaks[1])


if __name__ == "__main__":
    sys.exit(main())
