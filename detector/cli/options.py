"""`--config.a.b=value` on the command line, and its help."""

import ast
import inspect
import os
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields, is_dataclass
from itertools import pairwise
from typing import Any

import yaml

from detector.config import Config
from detector.config.keys import check_key, flatten
from detector.errors import ConfigError

PREFIX = "--config."
_TEXTS = ("name", "data.folder", "model.weights")
_LISTS_OF_TEXT = ("data.train", "data.eval", "data.classes")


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
    if key in _LISTS_OF_TEXT:
        return _texts(text)
    if key in _TEXTS or not set(text) & set(",[({"):
        return text
    nested = text.replace("(", "[").replace(")", "]").replace(":", ": ")
    try:
        items = yaml.load(f"[{nested}]", yaml.BaseLoader)
    except yaml.YAMLError:
        raise ConfigError(f"{key}: cannot read {text!r}. Write a list as a,b,c or [[a,b],[c,d]].") from None
    return items[0] if len(items) == 1 and nested.startswith("[") and nested.endswith("]") else items


def _texts(text: str) -> Any:
    """Names and paths may hold any character, so only commas part them, and a path that exists stays whole."""
    if any(os.path.exists(path) for path in (text, text.rpartition(":")[0])):  # noqa: PTH110 - Path's fails on long text
        return text
    with suppress(ValueError, SyntaxError, TypeError):
        if isinstance(quoted := ast.literal_eval(text), list | tuple) and all(isinstance(x, str) for x in quoted):
            return quoted
    inner = text[1:-1] if text.startswith("[") and text.endswith("]") else text
    return text if inner == text and "," not in text else [item.strip() for item in inner.split(",") if item.strip()]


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
