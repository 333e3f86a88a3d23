"""The `detector` command: picks a subcommand, and turns the user's faults into one message."""

import argparse
import logging
import sys
from collections.abc import Sequence
from typing import Any

from detector.cli import ablate, evaluate, export, inspect, predict, train
from detector.cli.options import describe_keys, split_overrides
from detector.config import load_config
from detector.errors import DetectorError, Interrupted
from detector.messages import show_messages

COMMANDS = {
    "train": train,
    "eval": evaluate,
    "predict": predict,
    "inspect": inspect,
    "ablate": ablate,
    "export": export,
}


class _Help(argparse.Action):
    """Prints the command's help, then the config's keys with their values in the recipe named so far."""

    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, values: Any, option_string: Any = None
    ) -> None:
        print(parser.format_help(), describe_keys(load_config(namespace.config or "voc")), sep="\n")
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="detector", description="Faster R-CNN in JAX and Flax.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        about = module.__doc__ or ""
        summary = about.replace("%", "%%")  # argparse formats it
        command = commands.add_parser(name, help=summary, description=about, add_help=False, allow_abbrev=False)
        command.add_argument("-h", "--help", action=_Help, nargs=0, help="show this, and every config key")
        module.add_arguments(command)
    return parser


def main(words: Sequence[str] | None = None) -> int:
    show_messages()
    try:
        rest, overrides = split_overrides(sys.argv[1:] if words is None else words)
        args = _parser().parse_args(rest)
        return COMMANDS[args.command].run(args, overrides) or 0
    except Interrupted as stop:
        logging.getLogger(__name__).info("%s", stop)
        return stop.exit_code
    except KeyboardInterrupt:
        return 130
    except (DetectorError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
