"""`detector train` on the tests' recipe, as a process that a test can pause and question."""

import argparse
import sys
from functools import partial

import numpy as np
from jaxlib import _jax

from detector import load_dataset
from detector.cli.main import main
from detector.evaluation.runner import run_over
from detector.training import hosts
from tests.training.runs import RECIPE, after_logging, trained_model


def pause():
    print("paused", flush=True)
    sys.stdin.readline()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--pause-at", type=int, help="after this step's row, wait for a line of input")
    parser.add_argument("--detections", help="afterwards, write the fixture's detections to this file")
    args, words = parser.parse_known_args()
    # Gloo would listen on the address of the host's name.
    _jax.make_gloo_tcp_collectives = partial(_jax.make_gloo_tcp_collectives, hostname="127.0.0.1")
    hosts._PATIENCE_SECONDS = 30
    with after_logging(args.pause_at, pause):
        status = main(["train", f"--config={RECIPE}", *words])
    if args.detections and status == 0:
        found = run_over(trained_model({"runtime.eval_batch_size": 1}), load_dataset("shapes:val:7")).detections
        if hosts.is_first():
            np.savez(args.detections, *(np.column_stack(detections) for detections in found))
    sys.exit(status)
