"""Starts either side's programs, and names torchvision's settings."""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
Settings = dict[str, bool]

DEFAULT: Settings = dict.fromkeys(("tuned", "bfloat16", "channels_last", "allocator", "compile"), False)
# glibc keeps freed memory, as it does on our side.
_ALLOCATOR = {"MALLOC_MMAP_MAX_": "0", "MALLOC_ARENA_MAX": "1", "MALLOC_TRIM_THRESHOLD_": str(2**40)}


def usual_best(precision: str) -> Settings:
    """Where the search starts: what is best on most machines, at this precision."""
    half = precision == "bfloat16"
    return DEFAULT | {"tuned": True, "bfloat16": half, "channels_last": half, "allocator": True}


def describe(settings: Settings) -> str:
    return ", ".join(name.replace("tuned", "fused") for name, on in settings.items() if on) or "default"


def our_precision() -> str:
    """What `precision="auto"` chooses here. A child asks, so that this process holds no GPU memory."""
    code = "import numpy; from detector import config, runtime; "
    return ours("-c", code + "print(numpy.dtype(runtime.choose_compute(config.RuntimeConfig()).dtype))").strip()


def as_flags(keys: dict[str, object]) -> list[str]:
    return [f"--config.{key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in keys.items()]


def ours(*words: object, **variables: str) -> str:
    return _run(sys.executable, words, variables)


def peer(settings: Settings, *words: object) -> str:
    if not (python := os.environ.get("DETECTOR_TORCH_PYTHON")):
        sys.exit("Set DETECTOR_TORCH_PYTHON to an interpreter that has torch, torchvision and safetensors.")
    return _run(python, words, _ALLOCATOR if settings["allocator"] else {})


def _run(python: str, words: tuple[object, ...], variables: dict[str, str]) -> str:
    command = [python, *map(str, words)]
    return subprocess.run(
        command, cwd=ROOT, env=os.environ | variables, stdout=subprocess.PIPE, text=True, check=True
    ).stdout
