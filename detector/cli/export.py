"""Writes a model as safetensors with its config, and as a program that runs with JAX alone."""

import argparse
import logging
from pathlib import Path
from typing import Any

from detector.cli.model_options import add_model_options, model_source

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="RUN", help="a run, an exported model or a torchvision checkpoint")
    parser.add_argument("--output", type=Path, default=Path("exported"), metavar="DIR", help="default: exported")
    parser.add_argument(
        "--image-size", type=int, nargs=2, metavar=("H", "W"), help="fix the program's input size (default: any)"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace a model that DIR already holds")
    add_model_options(parser)


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> None:
    from detector.inference.export import export
    from detector.inference.loading import open_model

    source, config = model_source(args)
    export(open_model(source, overrides, args.checkpoint, config), args.output, args.image_size, args.overwrite)
    logger.info("The model is in %s.", args.output)
