"""Trains a detector, or resumes its run, and prints its mAP."""

import argparse
import os
import sys
import traceback
from typing import Any

from detector.config import load_config
from detector.errors import DetectorError, Interrupted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", required=True, help="a config file, or a recipe's name such as voc or demo")
    parser.add_argument("--workdir", metavar="DIR", help="the run's folder (default: runs/<config name>)")
    parser.add_argument("--allow-changes", action="store_true", help="resume although the config or the data changed")
    parser.add_argument("--profile", action="store_true", help="write a JAX trace of a few steps to DIR/profile")
    many = parser.add_argument_group("several hosts")
    many.add_argument("--slurm", action="store_true", help="take the three below from Slurm")
    many.add_argument("--coordinator", metavar="HOST:PORT", help="the address of process 0")
    many.add_argument("--processes", type=int, metavar="N", help="how many processes there are")
    many.add_argument("--process-id", type=int, metavar="I", help="this one's number, from 0")


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> None:
    config = load_config(args.config, overrides)

    from detector.evaluation.table import print_metrics
    from detector.training import hosts
    from detector.training.loop import train

    place = (args.coordinator, args.processes, args.process_id)
    joined = args.slurm or any(value is not None for value in place)
    if joined:
        hosts.join(*place)
    try:
        metrics = train(config, args.workdir, allow_changes=args.allow_changes, profile=args.profile)
    except (Exception, KeyboardInterrupt) as error:
        if not joined or isinstance(error, Interrupted):  # the hosts agreed on that stop
            raise
        if not isinstance(error, DetectorError | OSError | KeyboardInterrupt):
            traceback.print_exc()
        # An ordinary exit would wait for the other hosts, which may be dead, or waiting for this one.
        cause = str(error) or type(error).__name__
        print(f"error: {cause}\nThis process stops, and so will the others.", file=sys.stderr, flush=True)
        os._exit(1)
    if hosts.is_first():
        print_metrics(metrics)
