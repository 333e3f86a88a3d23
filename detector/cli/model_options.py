"""The options by which eval, predict and export find a trained model."""

import argparse
from pathlib import Path
from typing import Any

from detector.config import Config, load_config
from detector.errors import ConfigError

MODEL_HELP = "a run, an exported model or a torchvision checkpoint"


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", help="the run's config: it hands back your own parts, and names runs/<name>")
    parser.add_argument("--checkpoint", choices=("newest", "best"), default="newest", help="which of a run's to use")


def model_source(args: argparse.Namespace, overrides: dict[str, Any]) -> tuple[Path, Config | None]:
    config = load_config(args.config) if args.config else None
    if args.model:
        return Path(args.model).expanduser(), config
    if config is None:
        raise ConfigError("Name a run with --workdir or --config, or give --annotations and --detections.")
    return Path("runs", overrides.get("name") or config.name), config
