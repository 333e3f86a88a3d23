"""Records of the user's own parts. A run stores a part's name, arguments and source hash, and never its code."""

import ast
import hashlib
import inspect
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

from detector.errors import ConfigError


@dataclass(frozen=True, eq=False)
class MissingPart:
    """Stands where a stored config had a part, until the user hands that part back."""

    record: Mapping[str, Any]

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise ConfigError(
            f"This run uses your own part {self.record['part']}, and a run stores no code. Hand it back, as in "
            "detector.load(run, {'model.backbone': MyTrunk}), or name its config file with --config."
        )


def restore_part(value: Any) -> Any:
    return MissingPart(value) if isinstance(value, Mapping) and "part" in value else value


def describe_part(part: Callable[..., Any], within: tuple[Any, ...] = ()) -> dict[str, Any]:
    """What tells this part from a changed one: its own code, and the values that it was given or closes over."""
    if isinstance(part, MissingPart):
        return dict(part.record)
    arguments: dict[str, Any] = {}
    while isinstance(part, partial):
        arguments = {**{str(i): value for i, value in enumerate(part.args)}, **part.keywords, **arguments}
        part = part.func
    part = inspect.unwrap(part)
    if inspect.ismethod(part):
        arguments, part = {**vars(part.__self__), **arguments}, part.__func__
    elif not (inspect.isroutine(part) or inspect.isclass(part)):
        arguments, part = {**getattr(part, "__dict__", {}), **arguments}, type(part)
    functions = _functions_of(part)
    for function in functions:
        seen = inspect.getclosurevars(function)
        for name, value in {**seen.globals, **seen.nonlocals}.items():
            # Plain values and helpers from the user's own file belong to the part; libraries do not.
            own_code = callable(value) and getattr(value, "__module__", None) == part.__module__
            if (own_code and value not in (*within, part)) or isinstance(value, int | float | str | tuple | list):
                arguments.setdefault(name, value)
    source = "".join(_source(function) for function in functions)
    return {
        "part": part.__name__,
        "arguments": {name: _plain(value, (*within, part)) for name, value in sorted(arguments.items())},
        "source": hashlib.sha256(source.encode()).hexdigest()[:16],
    }


def _functions_of(part: Any) -> list[Any]:
    """A class is read method by method, because a notebook keeps no source for the class as a whole."""
    owners = [base for base in getattr(part, "__mro__", ()) if base.__module__ == part.__module__]
    members = [inspect.unwrap(member) for owner in owners for member in vars(owner).values() if callable(member)]
    return [
        member for member in members or [part] if inspect.isfunction(member) and member.__module__ == part.__module__
    ]


def _source(function: Any) -> str:
    """The code without its comments and layout; from the bytecode where there is no whole statement to read."""
    try:
        return ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(function))))
    except (OSError, SyntaxError):
        code = function.__code__
        constants = [value for value in code.co_consts if not inspect.iscode(value)]
        return repr((code.co_code, code.co_names, constants, function.__defaults__, function.__kwdefaults__))


def _plain(value: Any, within: tuple[Any, ...]) -> Any:
    """A value as JSON that is the same in every process."""
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, Mapping):
        return {str(key): _plain(item, within) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, within) for item in value]
    if callable(value):
        return describe_part(value, within)
    if hasattr(value, "tobytes"):
        return hashlib.sha256(value.tobytes()).hexdigest()[:16]
    return _plain(vars(value), within) if type(value).__repr__ is object.__repr__ else repr(value)
