"""Kills a run again and again, restarts it until it ends, and compares its bits with an undisturbed run's.

    python -m benchmarks.stress [--signals SIGKILL SIGTERM] [--kills 20] [--seed 0]

The run is the demo, shortened. Each kill aims at a random step, and then at the steps, the next save or the next
evaluation, with a random delay; some fall in the start-up instead. It exits with 1 if any bit differs.
"""

import argparse
import multiprocessing
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from benchmarks.launch import as_flags
from detector.cli import main as cli
from detector.weights import run_files

STEPS_AN_EPOCH, EPOCHS_AN_EVALUATION = 10, 3
SHORTENED = {
    "data.train": f"shapes:train:{2 * STEPS_AN_EPOCH}",
    "data.eval": "shapes:val:20",
    "train.batch_size": 2,
    "train.eval_every": EPOCHS_AN_EVALUATION,
    "runtime.deterministic": True,
}
AIMS = ("start-up", "steps", "steps", "save", "save", "save", "evaluation")
# Each start is a new process, forked from one that has only imported the libraries: that is half of a start's cost.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["detector.training.loop", "orbax.checkpoint"])


def run_command(words: list[str], messages: Path) -> None:
    with messages.open("w") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    sys.exit(cli.main(words))


class Run:
    def __init__(self, folder: Path, epochs: int) -> None:
        self.folder, self.steps, self._messages = folder, epochs * STEPS_AN_EPOCH, folder.with_suffix(".txt")
        options = as_flags(SHORTENED | {"train.epochs": epochs})
        self._words = ["train", "--config=demo", f"--workdir={folder}", *options]

    def start(self) -> None:
        self._started = time.time()
        self._process = FORKS.Process(target=run_command, args=(self._words, self._messages), daemon=True)
        self._process.start()

    def wait_for(self, happened: Callable[[], object]) -> None:
        while not happened():
            if not self._process.is_alive():
                sys.exit(f"The run ended before it could be killed:\n{self._messages.read_text()}")
            time.sleep(0.02)

    def end(self, number: int = 0) -> None:
        """Sends that signal, if any, and waits."""
        if number and self._process.pid:
            os.kill(self._process.pid, number)
        self._process.join()
        if self._process.exitcode not in (-number, number and 128 + number):
            sys.exit(f"The run exited with {self._process.exitcode}:\n{self._messages.read_text()}")

    def step(self) -> int:
        """The last that this process has logged."""
        return max((row["step"] for row in run_files.read_log(self.folder) if row["time"] > self._started), default=0)

    def saved(self) -> int:
        return max(run_files.checkpoint_steps(self.folder), default=0)

    def is_saving(self) -> bool:
        return any((self.folder / run_files.CHECKPOINTS).glob("*.orbax-checkpoint-tmp*"))

    def is_evaluating(self) -> bool:
        last = run_files.read_log(self.folder)[-1]
        return last["step"] % (STEPS_AN_EPOCH * EPOCHS_AN_EVALUATION) == 0 and run_files.BEST_BY not in last

    def outcome(self) -> dict[str, object]:
        _, parts = run_files.read_checkpoint(self.folder, [self.steps])
        rows = run_files.read_log(self.folder)
        return {part: {name: value.tobytes() for name, value in arrays.items()} for part, arrays in parts.items()} | {
            "log": [(row["step"], row.get("loss"), row.get("eval/loss"), row.get(run_files.BEST_BY)) for row in rows],
            "metrics": (self.folder / run_files.METRICS).read_text(),
        }


def kill_once(run: Run, number: int, step: int, aim: str, draw: random.Random) -> str:
    """Gives what the run was doing."""
    run.start()
    if aim == "start-up":
        time.sleep(draw.uniform(0, 3))
    else:
        run.wait_for(lambda: run.step() >= step)
        run.wait_for({"steps": run.step, "save": run.is_saving, "evaluation": run.is_evaluating}[aim])
        time.sleep(draw.uniform(0, 0.15))
    doing = "start-up" if not run.step() else "save" if run.is_saving() else "steps"
    doing = "evaluation" if doing == "steps" and run.is_evaluating() else doing
    run.end(number)
    if number == signal.SIGTERM and run.saved() < run.step():
        sys.exit(f"SIGTERM came after step {run.step()}, but the newest checkpoint is {run.saved()}.")
    print(f"{signal.Signals(number).name} in {doing}: logged {run.step()}, saved {run.saved()}", file=sys.stderr)
    return doing


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--signals", nargs="+", choices=("SIGKILL", "SIGTERM"), default=["SIGKILL", "SIGTERM"])
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    draw, failed = random.Random(args.seed), False
    epochs = args.kills + 16  # a kill may come well after its step, and must still find the run going
    with tempfile.TemporaryDirectory() as scratch:
        reference = Run(Path(scratch, "undisturbed"), epochs)
        reference.start()
        reference.end()
        expected = reference.outcome()
        print(f"| Signal | Kills in {reference.steps} steps | While | Differs |\n|---|---|---|---|")
        for name in args.signals:
            run = Run(Path(scratch, name), epochs)
            steps = sorted(draw.randint(1, run.steps * 2 // 5) for _ in range(args.kills))
            hits = Counter(kill_once(run, signal.Signals[name], step, draw.choice(AIMS), draw) for step in steps)
            run.start()
            run.end()
            found = run.outcome()
            different = [part for part in expected if found[part] != expected[part]]
            moments = ", ".join(f"{doing} {count}" for doing, count in sorted(hits.items()))
            print(f"| {name} | {args.kills} | {moments} | {', '.join(different) or 'nothing'} |", flush=True)
            failed |= bool(different)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
