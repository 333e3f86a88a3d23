"""`--config.a.b=value` on the command line, and its help."""

import ast
import inspect
import textwrap
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from itertools import accumulate, pairwise
from typing import Any

import yaml

from detector.config import Config
from detector.config.keys import check_key, flatten
from detector.errors import ConfigError

PREFIX = "--config."
_PATH_KEYS = ("name", "data.train", "data.eval", "data.folder", "model.weights")


def split_overrides(words: Sequence[str]) -> tuple[list[str], dict[str, Any]]:
    """Parts a command line into its ordinary arguments and its overrides of the config."""
    rest: list[str] = []
    texts: dict[str, list[str]] = {}
    open_key = None  # `--config.a.b 1 2` takes every word up to the next option
    for word in words:
        if word.startswith(PREFIX):
            name, equals, text = word.removeprefix(PREFIX).partition("=")
            key = name.replace("-", "_")
            texts[key], open_key = ([text], None) if equals else ([], key)
        elif open_key and not word.startswith("--"):
            texts[open_key].append(word)
        else:
            open_key = None
            rest.append(word)
    for key, values in texts.items():
        check_key(key)
        if not values:
            raise ConfigError(f"{PREFIX}{key} needs a value, as in {PREFIX}{key}=VALUE")
    parsed = {key: [parse_value(key, text) for text in values] for key, values in texts.items()}
    return rest, {key: values[0] if len(values) == 1 else values for key, values in parsed.items()}


def parse_value(key: str, text: str) -> Any:
    """Gives a word its structure. Single values stay text, which the schema converts by the key's type."""
    if text == "None" or (text in ("none", "null") and flatten(Config())[key] != "none"):
        return None
    if key in _PATH_KEYS and not text.startswith("["):
        return text
    if key not in _PATH_KEYS and key != "data.classes":
        text = text.replace("(", "[").replace(")", "]").replace("{", "{ ").replace(":", ": ")
    if "," in text and (not text.startswith("[") or _closes_early(text)):
        text = f"[{text}]"
    try:
        # The base loader keeps every scalar a string, so that a class named "no" or "007" stays one.
        return yaml.load(text, yaml.BaseLoader) if text.startswith("[") else text
    except yaml.YAMLError:
        raise ConfigError(f"{key}: cannot read {text!r}. Write a list as a,b,c or [[a,b],[c,d]].") from None


def _closes_early(text: str) -> bool:
    """Whether the first bracket closes before the end, as in [1,1],[1,2]."""
    depths = list(accumulate((character == "[") - (character == "]") for character in text.strip()))
    return 0 in depths[:-1]


def describe_keys(config: Config) -> str:
    """Every key with its value in `config` and the docstring under its field."""
    lines = [f"config keys, with their values in {config.name}; set one with {PREFIX}KEY=VALUE:"]
    notes = _notes(config)
    for key, value in flatten(config).items():
        lines.append(f"  {PREFIX}{key}={value}")
        lines += textwrap.wrap(" ".join(notes[key].split()), 110, initial_indent=" " * 8, subsequent_indent=" " * 8)
    return "\n".join(lines)


def _notes(section: Any, prefix: str = "") -> dict[str, str]:
    notes = {}
    for owner in type(section).__mro__[:-1]:
        (definition,) = ast.parse(inspect.getsource(owner)).body
        for line, after in pairwise(ast.iter_child_nodes(definition)):
            if isinstance(line, ast.AnnAssign) and isinstance(after, ast.Expr):
                notes[prefix + ast.unparse(line.target)] = ast.literal_eval(after.value)
    for field in fields(section):
        if is_dataclass(value := getattr(section, field.name)) and not callable(value):
            notes |= _notes(value, f"{prefix}{field.name}.")
    return notes
