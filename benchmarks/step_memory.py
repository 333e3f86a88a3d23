"""The memory that XLA plans for one training step, with accumulation and rematerialisation. No step is run.

python -m benchmarks.step_memory [--config voc] [--batch-size 16] [--side 600]
"""

import argparse

import jax
import numpy as np

from detector import load_config
from detector.data.loader import collate
from detector.training.step import Trainer

CLASSES, BOXES = 20, 64


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--config", default="voc")
    parser.add_argument("--batch-size", type=int, default=16)
    parser.add_argument("--side", type=int, default=600)
    args = parser.parse_args()
    print("| `train.accumulate` | `train.remat` | State and batch (GB) | Working memory (GB) |\n|---|---|---|---|")
    for turns, remat in ((1, False), (1, True), (8, False)):
        settings = {"train.batch_size": args.batch_size, "train.accumulate": turns, "train.remat": remat}
        trainer = Trainer(load_config(args.config, settings), CLASSES)
        state = jax.eval_shape(trainer.new_state, trainer.network.shapes)
        batch = trainer.place(collate({}, len(trainer.slots), (args.side, args.side), BOXES, np.uint8))
        plan = trainer.step.lower(state, batch, np.float32(0)).compile().memory_analysis()
        held, working = plan.argument_size_in_bytes / 1e9, plan.temp_size_in_bytes / 1e9
        print(f"| {turns} | {remat} | {held:.2f} | {working:.2f} |", flush=True)


if __name__ == "__main__":
    main()
