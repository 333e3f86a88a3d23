"""Checks a data set, and shows its classes, its boxes and how well the anchors fit them."""

import argparse
import logging
from pathlib import Path
from typing import Any

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("split", nargs="*", metavar="SPLIT", help="the data; by default the config's data.train")
    parser.add_argument("--config", default="voc", help="the recipe whose sizes and anchors to test (default: voc)")
    parser.add_argument(
        "--output", type=Path, default=Path("runs/inspect"), help="the folder for the pictures (default: runs/inspect)"
    )


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> None:
    import numpy as np
    from rich.console import Console

    from detector.config import load_config
    from detector.data import load_dataset
    from detector.data.anchor_fit import anchor_fit, resized_boxes
    from detector.data.derived import describe_derived, with_derived
    from detector.report.dataset import class_table, image_sheet, plot_boxes

    config = load_config(args.config, overrides)
    data = config.data
    dataset = load_dataset(args.split or data.train or (), classes=data.classes, folder=data.folder)
    Console().print(class_table(dataset))
    config = with_derived(config, dataset)
    fit = describe_derived(config) + anchor_fit(config, dataset).summary()
    print(f"\nWith {config.name}, at sizes {data.min_size}/{data.max_size}: {fit}")

    args.output.mkdir(parents=True, exist_ok=True)
    boxes = resized_boxes(config, dataset)
    anchors = np.concatenate([shapes for _, shapes in config.model.anchor_levels()])
    plot_boxes(dataset, boxes, anchors).savefig(args.output / "boxes.png")
    image_sheet(dataset).save(args.output / "images.jpg", quality=90)
    logger.info("Wrote %s and %s", args.output / "boxes.png", args.output / "images.jpg")
