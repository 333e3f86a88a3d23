"""Twelve steps from the fixture's weights. An epoch has three, the last of them short, and 7 images are evaluated."""

from pathlib import Path

from detector import load_config

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"

config = load_config(
    FIXTURES / "format1_config.py",
    {
        "data.train": "shapes:train:10",
        "model.weights": str(FIXTURES / "format1"),
        "model.frozen_stages": 1,
        "train.steps": 12,
        "train.learning_rate": 0.01,
        "train.warmup_steps": 0,
        "train.schedule": "step",
        "train.drops": (0.9,),  # so a run of 3 steps has the rates of this one's first 3
        "train.checkpoint_every": 1,
        "train.log_every": 1,
        "runtime.deterministic": True,
    },
)
