"""Detects objects in images and folders, and writes drawn images and COCO JSON."""

import argparse
import logging
import os
import sys
from pathlib import Path
from typing import Any

from detector.cli.model_options import add_model_options, model_source
from detector.errors import DataError

logger = logging.getLogger(__name__)

_RESULTS = "detections.json"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="RUN", help="a run, an exported model or a torchvision checkpoint")
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="images, and folders of them")
    parser.add_argument("--output", type=Path, default=Path("predictions"), metavar="DIR", help="default: predictions")
    parser.add_argument("--threshold", type=float, default=0.5, help="the least score that is drawn (default: 0.5)")
    parser.add_argument("--no-draw", action="store_true", help="write only the JSON")
    add_model_options(parser)


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> int:
    from detector.inference.loading import load
    from detector.inference.predictor import unlabelled
    from detector.inference.results import write_coco_dataset
    from detector.messages import with_progress
    from detector.report.drawing import draw_boxes

    files = _image_files(args.paths)
    root = Path(os.path.commonpath([file.parent for file in files]))
    source, config = model_source(args)
    model = load(source, overrides, checkpoint=args.checkpoint, config=config)
    args.output.mkdir(parents=True, exist_ok=True)

    images, found = {}, {}

    def read(number: int) -> Any:
        sample = unlabelled(files[number])
        images[number] = sample.image
        return sample

    results = model.stream(read, range(len(files)), on_error=lambda error: print(f"error: {error}", file=sys.stderr))
    for number, stages in with_progress(results, "Detecting", len(files)):
        image, name, (boxes, scores, labels) = images.pop(number), files[number].relative_to(root), stages.detections
        found[number] = (name.as_posix(), image.size, stages.detections)
        if not args.no_draw:
            # The whole name stays, so that a.png and a.jpg do not meet, and no input is ever overwritten.
            drawn = args.output / name.with_name(f"{name.name}.boxes.jpg")
            drawn.parent.mkdir(parents=True, exist_ok=True)
            draw_boxes(image, boxes, labels, model.class_names, scores, threshold=args.threshold).save(
                drawn, quality=90
            )
    write_coco_dataset(args.output / _RESULTS, model.class_names, [found[number] for number in sorted(found)])
    logger.info("%d of %d images are done; the results are in %s.", len(found), len(files), args.output)
    return int(len(found) < len(files))


def _image_files(paths: list[Path]) -> list[Path]:
    """Without our own drawings, should the output lie within a folder that is read."""
    from detector.data.images import find_images

    files = []
    for path in paths:
        inside = (
            [file for file in find_images(path) if not file.name.endswith(".boxes.jpg")] if path.is_dir() else [path]
        )
        files += [Path(os.path.abspath(file)) for file in inside]  # noqa: PTH100 - links keep their own names
    if not files:
        raise DataError(f"There is no image in {', '.join(map(str, paths))}.")
    return list(dict.fromkeys(files))
