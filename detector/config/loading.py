"""Finds a config file, runs it, and applies overrides."""

import re
import runpy
import traceback
from collections.abc import Mapping
from dataclasses import is_dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from detector.config.keys import CAPS, check_key, explain, flatten, from_keys
from detector.config.schema import Config
from detector.errors import ConfigError

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds the recipes inside the package; a checkout holds them beside it.
RECIPES = _PACKAGE / "recipes" if (_PACKAGE / "recipes").is_dir() else _PACKAGE.parent / "configs"


def load_config(source: str | PathLike[str] | Config, overrides: Mapping[str, Any] | None = None) -> Config:
    """A bundled recipe by name, or a Python file that sets `config`, with `overrides` of dotted keys."""
    return override(source if isinstance(source, Config) else _run_file(_find(source)), overrides or {})


def override(config: Config, overrides: Mapping[str, Any]) -> Config:
    """A checked copy with other values. What would silently defeat an override gives way to it."""
    changes: dict[str, Any] = {}
    for key, value in overrides.items():
        changes |= flatten(value, f"{key}.") if is_dataclass(value) and not callable(value) else {key: value}
    for key in changes:
        check_key(key)
    implied: dict[str, Any] = {"model.fixed_caps": sorted({*config.model.fixed_caps, *(CAPS.keys() & changes)})}
    implied["from_data"] = [key for key in config.from_data if key not in changes]
    if "train.epochs" in changes:
        implied["train.steps"] = None
    # A recipe's public test set is no test of somebody's own training set.
    if "data.train" in changes and _families(config.data.eval) - {None} - _families(changes["data.train"]):
        implied["data.eval"] = None
    return from_keys(flatten(config) | implied | changes)


def _families(splits: Any) -> set[str | None]:
    """Which public set each split belongs to, if any."""
    listed = splits if isinstance(splits, list | tuple) else [splits]
    found = (re.match(r"(?:tfds:)?(voc|coco|shapes)[\d/]*:", str(split)) for split in listed)
    return {match and match[1] for match in found}


def _find(source: str | PathLike[str]) -> Path:
    for path in (Path(source), RECIPES / f"{source}.py"):
        if path.is_file():
            return path
    names = ", ".join(sorted(path.stem for path in RECIPES.glob("[!_]*.py")))
    raise ConfigError(f"There is no config file {source}. The bundled recipes are: {names}.")


def _run_file(path: Path) -> Config:
    file = path.absolute()  # so that the source of its parts is found from any working folder
    try:
        config = runpy.run_path(str(file)).get("config")
    except ValidationError as error:
        raise ConfigError(f"{path}: {explain(error)}") from None
    except Exception as error:  # The user's own code, so anything can go wrong.
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
        where = f"{path}, line {lines[-1]}" if lines else path
        raise ConfigError(f"{where}: {type(error).__name__}: {error}") from error
    if not isinstance(config, Config):
        raise ConfigError(f"{path} must set `config`, as in: config = detector.load_config('voc', {{...}})")
    return override(config, {"name": path.stem})
