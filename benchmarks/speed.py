"""Times our detector and torchvision's in turn, on the same work, and prints a Markdown table.

    DETECTOR_TORCH_PYTHON=/path/to/python python -m benchmarks.speed [--rows train infer ops start] [--models vgg16]

It needs no network: weights are random and images generated. `--photos` adds whole runs on real photos, and
`--trained` takes the boxes for NMS and pooling from a trained RPN.
"""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks import commands, launch, workloads
from benchmarks.launch import Settings
from benchmarks.workloads import Job

MODELS = ("resnet18", "resnet50", "vgg16")
ROWS = ("train", "infer", "ops", "start")
SEARCH_REPEATS = 3
HEADER = (
    "| Work | Ours, ms | torchvision at its best, ms | Ratio | Its default, ms | Peak GB: ours / its best |\n"
    "|---|---|---|---|---|---|"
)


def time_ours(job: Job) -> dict:
    return json.loads(launch.ours("-m", "benchmarks.ours", json.dumps(job)))


def time_peer(job: Job, settings: Settings) -> dict:
    return json.loads(launch.peer(settings, "-m", "benchmarks.peer", json.dumps(job | {"settings": settings})))


def search(job: Job, switches: list[str]) -> Settings:
    """Flips each switch in turn, and keeps what is faster."""

    def seconds(settings: Settings) -> float:
        try:
            timed = time_peer(job | {"repeats": SEARCH_REPEATS, "only": ["step", "one"]}, settings)
        except subprocess.CalledProcessError:  # torch.compile needs a compiler
            return float("inf")
        (found,) = map(median, timed["seconds"].values())
        print(f"  {job['kind']} {job['model']} with {launch.describe(settings)}: {found:.3f} s", file=sys.stderr)
        return found

    best = launch.usual_best(job["precision"])
    least = seconds(best)
    for switch in switches:
        if (found := seconds(trial := best | {switch: not best[switch]})) < least:
            best, least = trial, found
    return best


def spread(seconds: list[float]) -> str:
    digits = int(median(seconds) < 0.1)
    return f"{1e3 * median(seconds):.{digits}f} ± {500 * (max(seconds) - min(seconds)):.{digits}f}"


def compare(title: str, job: Job, settings: Settings) -> Iterator[str]:
    ours, best = time_ours(job), time_peer(job, settings)
    default = {}
    if job["kind"] != "ops" and job["batch"] == 1:
        default = time_peer(job | {"repeats": SEARCH_REPEATS, "only": ["step", "one"]}, launch.DEFAULT)["seconds"]
    for name, seconds in ours["seconds"].items():
        peaks = " / ".join(f"{side['peak_bytes'][name] / 1e9:.1f}" for side in (ours, best))
        cells = [title.format(name=name), spread(seconds), spread(best["seconds"][name])]
        cells += [f"{median(best['seconds'][name]) / median(seconds):.2f}×"]
        cells += [spread(default[name]) if name in default else "", peaks * (job["kind"] != "ops")]
        yield f"| {' | '.join(cells)} |"


def network_rows(job: Job, args: argparse.Namespace) -> Iterator[str]:
    """The search runs on the first model, and its settings serve the others."""
    switches = ["channels_last", "allocator"] + ["bfloat16"] * (job["precision"] == "bfloat16")
    settings = search(job | {"model": args.models[0]}, switches + ["compile"] * args.compile)
    print(f"torchvision's best for {job['kind']}: {launch.describe(settings)}", file=sys.stderr)
    for model in args.models:
        if job["kind"] == "infer":
            yield from compare(f"Files to boxes, {model}, {{name}}", job | {"model": model}, settings)
        for batch in args.batches * (job["kind"] == "train"):
            yield from compare(
                f"Training step, {model}, batch {batch}", job | {"model": model, "batch": batch}, settings
            )


def rows(job: Job, args: argparse.Namespace) -> Iterator[str]:
    for kind in ("train", "infer"):
        if kind in args.rows:
            yield from network_rows(job | {"kind": kind}, args)
    if "ops" in args.rows:
        if args.trained:
            job = job | {"proposals": f"{job['folder']}/proposals.npz"}
            launch.ours("-m", "benchmarks.proposals", args.trained.absolute(), job["proposals"])
        yield from compare("{name}", job | {"kind": "ops"}, launch.usual_best("float32"))


def hardware() -> str:
    code = "import jax; print(jax.devices()[0].device_kind, 'with JAX', jax.__version__, end='')"
    listing = Path("/proc/cpuinfo")
    text = listing.read_text() if listing.exists() else ""
    names = dict(re.findall(r"^(model name|cpu family|model)\s*: (.*)$", text, re.M)).values()
    features = sorted({"avx2", "avx512_bf16", "amx_bf16"} & set(text.split()))
    peer = launch.peer(launch.DEFAULT, "-c", "import torchvision; print(torchvision.__version__, end='')")
    cpu = f"{os.cpu_count()} cores of {' '.join(names) or platform.processor()} ({', '.join(features)})"
    return f"{cpu}; running on {launch.ours('-c', code)}; torchvision {peer}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", nargs="*", choices=ROWS, default=ROWS)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 4])
    parser.add_argument("--min-size", type=int, default=600, help="the short side of the 3:4 images")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--no-compile", dest="compile", action="store_false", help="do not try torch.compile")
    parser.add_argument("--photos", type=Path, metavar="LIST", help="a list in a VOC tree's ImageSets/Main")
    parser.add_argument("--trained", type=Path, metavar="RUN", help="a finished run of voc.py")
    args = parser.parse_args()

    precision = launch.our_precision()
    print(f"{hardware()}; {precision}.\nMedians of {args.repeats} ± half their range; a batch to predict is "
          f"{workloads.INFERENCE_BATCH} files.\n\n{HEADER}", flush=True)  # fmt: skip
    with tempfile.TemporaryDirectory() as folder:
        job = {"precision": precision, "min_size": args.min_size, "repeats": args.repeats, "batch": 1, "folder": folder}
        for row in rows(job, args):
            print(row, flush=True)
        if args.photos:
            print(*commands.whole_runs(args.photos, args.min_size, precision, Path(folder)), sep="\n", flush=True)
        if "start" in args.rows:
            print(*commands.start_times(Path(folder)), sep="\n")


if __name__ == "__main__":
    main()
