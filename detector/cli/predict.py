"""Detects objects in images and folders, and writes drawn images and COCO JSON."""

import argparse
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from detector.cli.model_options import MODEL_HELP, add_model_options, model_source
from detector.cli.outputs import check_outputs
from detector.errors import ConfigError, DataError
from detector.messages import with_progress

if TYPE_CHECKING:
    from PIL.Image import Image

    from detector.data.transforms import Sample
    from detector.inference.predictor import Predictor
    from detector.structures import Detections

logger = logging.getLogger(__name__)

_RESULTS = "detections.json"
_DRAWN = ".boxes.jpg"  # follows the whole name, so that a.png and a.jpg do not meet


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="RUN", help=MODEL_HELP)
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="images, and folders of them")
    parser.add_argument("--output", type=Path, default=Path("predictions"), metavar="DIR", help="default: predictions")
    parser.add_argument("--threshold", type=float, default=0.5, help="the least score that is drawn (default: 0.5)")
    parser.add_argument("--no-draw", action="store_true", help="write only the JSON")
    add_model_options(parser)


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> int:
    if not 0 <= args.threshold <= 1:
        raise ConfigError(f"--threshold is a score from 0 to 1, not {args.threshold:g}.")
    files, names = _image_files(args.paths)
    drawings = [] if args.no_draw else [args.output / f"{name}{_DRAWN}" for name in names]
    check_outputs(files=[args.output / _RESULTS, *drawings], inputs=files)
    source, config = model_source(args, overrides)

    from detector.inference.loading import load
    from detector.inference.results import write_coco_dataset
    from detector.report.drawing import draw_boxes

    model = load(source, overrides, checkpoint=args.checkpoint, config=config)
    found = {}
    for number, image, detections in _detect(model, files):
        found[number] = (names[number], image.size, detections)
        if drawings:
            boxes, scores, labels = detections
            drawn = draw_boxes(image, boxes, labels, model.class_names, scores, threshold=args.threshold)
            drawings[number].parent.mkdir(parents=True, exist_ok=True)
            drawn.save(drawings[number], quality=90)
    if found:
        write_coco_dataset(args.output / _RESULTS, model.class_names, [found[number] for number in sorted(found)])
        logger.info("%d of %d images are done; the results are in %s.", len(found), len(files), args.output)
    return int(len(found) < len(files))


def _detect(model: Predictor, files: Sequence[Path]) -> Iterator[tuple[int, Image, Detections]]:
    """Names each file that cannot be read, and goes on."""
    from detector.inference.predictor import unlabelled

    images = {}

    def read(number: int) -> Sample:
        sample = unlabelled(files[number])
        images[number] = sample.image
        return sample

    results = model.stream(read, range(len(files)), on_error=lambda error: print(f"error: {error}", file=sys.stderr))
    for number, stages in with_progress(results, "Detecting", len(files)):
        yield number, images.pop(number), stages.detections


def _image_files(paths: Sequence[Path]) -> tuple[list[Path], list[str]]:
    """Each file once, and its name below the folder that all paths share. Folders leave out our own drawings."""
    from detector.data.images import find_images

    paths = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 - links keep their own names
    files: list[Path] = []
    for path in paths:
        files += [file for file in find_images(path) if not file.name.endswith(_DRAWN)] if path.is_dir() else [path]
    if not any(file.exists() for file in files):
        raise DataError(f"There is no image at {', '.join(map(str, paths))}. Check the path.")
    files = list(dict.fromkeys(files))
    root = os.path.commonpath([path if path.is_dir() else path.parent for path in paths])
    return files, [file.relative_to(root).as_posix() for file in files]
