"""Trains variants of a config with several seeds, and compares each with it, with 95% intervals."""

import argparse
from typing import Any

from detector.cli.options import parse_value
from detector.config import load_config
from detector.config.keys import check_key
from detector.errors import ConfigError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    repeated: dict[str, Any] = {"action": "append", "nargs": "+", "default": []}
    parser.add_argument("--config", required=True, help="the base: a config file, or a recipe's name")
    parser.add_argument("--variant", metavar=("NAME", "KEY=VALUE"), help="a named variant; may repeat", **repeated)
    parser.add_argument("--grid", metavar=("KEY", "VALUE"), help="a key and the values to try; may repeat", **repeated)
    parser.add_argument(
        "--seeds", type=int, nargs="+", default=[3], metavar="N", help="how many seeds, or a list of them (default: 3)"
    )
    parser.add_argument(
        "--metric", default="voc12", choices=("voc07", "voc12", "coco", "coco50"), help="default: voc12"
    )
    parser.add_argument(
        "--workdir", metavar="DIR", help="for the runs and tables (default: runs/<config name>-ablation)"
    )


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> None:
    base = load_config(args.config, overrides)
    variants = {name: dict(map(_setting, settings)) for name, *settings in args.variant}
    grid = {key: [_setting(f"{key}={text}")[1] for text in texts] for key, *texts in args.grid}
    if len(variants) < len(args.variant) or not all([*variants.values(), *grid.values()]):
        raise ConfigError("Write --variant NAME KEY=VALUE..., each name once, or --grid KEY VALUE VALUE...")
    if len(grid) < len(args.grid):
        raise ConfigError("Give all of a key's values after one --grid, as in --grid KEY VALUE VALUE...")
    seeds = args.seeds[0] if len(args.seeds) == 1 and args.seeds[0] > 0 else args.seeds

    from detector.experiments.ablation import ablate

    print(ablate(base, variants, grid=grid, seeds=seeds, workdir=args.workdir, metric=args.metric))


def _setting(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    check_key(key)
    if not equals:
        raise ConfigError(f"{key} needs a value, as in {key}=VALUE.")
    return key, parse_value(key, value)
