"""Trains on real photos and prints the COCO metric: torchvision, ours with the same recipe, and custom.py.

python -m benchmarks.accuracy voc PATH/TO/VOC2007 [--sides torchvision same custom] [--seeds 0]
python -m benchmarks.accuracy bccd PATH/TO/BCCD

Runs resume, and finished ones are reused. VOC's tree needs ImageSets/Main/minival.txt: positions 0 and 2 of
every 5 lines of val.txt.
"""

import argparse
from itertools import product
from pathlib import Path

import detector
from benchmarks import launch, runs
from detector.weights import run_files, sources

# The evaluation list, the short side, the epochs, and the rate of torchvision's recipe.
TASKS = {"voc": ("minival", 300, 2, 0.005), "bccd": ("test", 480, 4, 0.01)}
SIDES = ("torchvision", "same", "custom")


def train_seconds(folder: Path) -> float:
    """From the run's record being written, before any compiling, to its last step. It assumes one sitting."""
    last = max(row["time"] for row in run_files.read_log(folder) if "loss" in row)
    return last - (folder / run_files.RECORD).stat().st_mtime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("tree", type=Path)
    parser.add_argument("--sides", nargs="+", choices=SIDES, default=SIDES)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--epochs", type=int, help="in place of the task's own")
    parser.add_argument("--workdir", type=Path, default=Path("runs/accuracy"))
    args = parser.parse_args()
    listing, side, epochs, rate = TASKS[args.task]
    lists = args.tree.absolute() / "ImageSets" / "Main"
    task = runs.Task(lists / "train.txt", lists / f"{listing}.txt", side, args.epochs or epochs, rate)

    rows = []
    for name, seed in product(args.sides, args.seeds):
        folder = args.workdir / f"{args.task}-{name}-{task.epochs}epochs-seed{seed}"
        if name == "torchvision":
            weights = sources.locate(sources.IMAGENET_REPOSITORIES["resnet18"])
            metrics, seconds = runs.run_peer(task, folder, launch.usual_best(launch.our_precision()), weights, seed)
        else:
            recipe, keys = (runs.BASE, runs.same_recipe_keys(task)) if name == "same" else (name, task.data_keys())
            metrics = detector.train(detector.load_config(recipe, keys | {"seed": seed}), folder)
            seconds = train_seconds(folder)
        coco = metrics["coco"]
        rows.append(f"| {name} | {seed} | {100 * coco['ap']:.1f} | {100 * coco['ap50']:.1f} | {seconds:.0f} |")
    print("| Side | Seed | AP | AP50 | Seconds of training |", "|---|---|---|---|---|", *rows, sep="\n")


if __name__ == "__main__":
    main()
