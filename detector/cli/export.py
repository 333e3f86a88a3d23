"""Writes a model as safetensors with its config, and as a program that runs without this package."""

import argparse
import logging
from pathlib import Path
from typing import Any

from detector.cli.model_options import MODEL_HELP, add_model_options, model_source
from detector.cli.outputs import check_outputs

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="RUN", help=MODEL_HELP)
    parser.add_argument("--output", type=Path, default=Path("exported"), metavar="DIR", help="default: exported")
    parser.add_argument(
        "--image-size", type=int, nargs=2, metavar=("H", "W"), help="fix the program's input size (default: any)"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace a model that DIR already holds")
    add_model_options(parser)


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> None:
    check_outputs(folders=[args.output])
    source, config = model_source(args, overrides)

    from detector.inference.export import export

    export(
        source,
        args.output,
        overrides,
        checkpoint=args.checkpoint,
        config=config,
        image_size=args.image_size,
        overwrite=args.overwrite,
    )
    logger.info("The model is in %s.", args.output)
