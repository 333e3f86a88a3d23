"""A config as flat, dotted keys: for overrides, for storing and for comparing."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from difflib import get_close_matches
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from detector.config.parts import same_record
from detector.config.schema import Config
from detector.errors import ConfigError

# Each cap on an image's boxes, and how many of them an object needs.
CAPS = {
    "model.rpn.train_candidates": 4,
    "model.rpn.test_candidates": 4,
    "model.rpn.train_proposals": 2,
    "model.rpn.test_proposals": 2,
    "model.head.max_detections": 1,
}

# Keys that change how a trained model is used, and nothing in its training.
INFERENCE_KEYS = frozenset(
    {"model.rpn.test_candidates", "model.rpn.test_proposals", "model.fixed_caps", "runtime.eval_batch_size"}
    | {f"model.head.{name}" for name in ("nms", "nms_iou", "nms_sigma", "score_threshold", "max_detections")}
)


@cache
def _adapter() -> TypeAdapter[Config]:
    return TypeAdapter(Config)


def flatten(section: Any, prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for field in fields(section):
        value = getattr(section, field.name)
        nested = is_dataclass(value) and not callable(value)
        flat |= flatten(value, f"{prefix}{field.name}.") if nested else {prefix + field.name: value}
    return flat


def to_json(config: Config) -> dict[str, Any]:
    """Flat keys with plain values; the user's own parts become records of themselves."""
    tree = _adapter().dump_python(config, mode="json", warnings=False)
    flat = {}
    for key in flatten(config):
        flat[key] = tree
        for name in key.split("."):
            flat[key] = flat[key][name]
    return flat


def check_key(key: str) -> None:
    known = list(flatten(Config()))
    if key in known:
        return
    leaf = key.rpartition(".")[2]
    near = [name for name in known if name.endswith(f".{leaf}") or name.startswith(f"{key}.")]
    near = near or get_close_matches(key, known, n=1, cutoff=0.4)
    hint = f"Did you mean {' or '.join(near[:4])}?" if near else "`detector train --help` lists them all."
    raise ConfigError(f"There is no config key {key}. {hint}")


def from_keys(flat: Mapping[str, Any]) -> Config:
    """Builds and checks a config. Keys that are left out take the schema's defaults."""
    tree: dict[str, Any] = {}
    for key, value in flat.items():
        *sections, name = key.split(".")
        branch = tree
        for section in sections:
            branch = branch.setdefault(section, {})
        branch[name] = value
    try:
        config = _adapter().validate_python(tree)
    except ValidationError as error:
        raise ConfigError(explain(error)) from None
    if others := set(config.model.fixed_caps) - CAPS.keys():
        raise ConfigError(f"model.fixed_caps: {min(others)} is none of the caps, {', '.join(CAPS)}.")
    return config


def explain(error: ValidationError) -> str:
    """One line for each wrong key; pydantic gives one for each kind of value that the key might have held."""
    known = list(flatten(Config()))
    lines: dict[str, str] = {}
    for fault in error.errors():
        path = [str(name) for name in fault["loc"]]
        prefixes = (".".join(path[:length]) for length in range(1, len(path) + 1))
        key = next(
            (prefix for prefix in prefixes if prefix in known),
            ".".join(path[:1]) if error.title != "Config" else ".".join(path),
        )
        key = key if error.title == "Config" else f"{error.title} {key}".strip()
        given = fault["input"]
        if fault["type"] == "value_error":
            text = fault["msg"].removeprefix("Value error, ")
        elif fault["type"] == "unexpected_keyword_argument":
            near = get_close_matches(path[-1], {name.rpartition(".")[2] for name in known}, n=1)
            text = f"there is no key {path[-1]}" + (f". Did you mean {near[0]}?" if near else "")
        else:
            choices = fault.get("ctx", {}).get("expected", "").split("'")[1::2]
            near = get_close_matches(str(given), choices, n=1)
            inner = f"{path[-1]}: " if fault["type"] == "missing" else ""
            text = f"{inner}{fault['msg']}, but got {given!r}" + (f". Did you mean {near[0]!r}?" if near else "")
        lines.setdefault(key, f"{key}: {text}")
    return "\n".join(lines.values())


def differences(old: Config, new: Config) -> dict[str, tuple[Any, Any]]:
    before, after = to_json(old), to_json(new)
    return {key: (before[key], after[key]) for key in before if not same_record(before[key], after[key])}
