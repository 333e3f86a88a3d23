"""The options by which eval, predict and export find a trained model."""

import argparse
from pathlib import Path

from detector.config import Config, load_config
from detector.errors import ConfigError


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", help="the run's config: it hands back your own parts, and names runs/<name>")
    parser.add_argument("--checkpoint", choices=("newest", "best"), default="newest", help="which of a run's to use")


def model_source(args: argparse.Namespace) -> tuple[Path, Config | None]:
    config = load_config(args.config) if args.config else None
    if args.model:
        return Path(args.model), config
    if config is None:
        raise ConfigError("Name a run with --workdir or --config, or give --annotations and --detections.")
    return Path("runs") / config.name, config
