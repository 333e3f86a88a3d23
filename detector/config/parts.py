"""Records of the user's own parts. A run stores a part's name, arguments and source hash, and never its code."""

import ast
import dis
import hashlib
import inspect
import linecache
import sys
from annotationlib import Format
from collections.abc import Callable, Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, is_dataclass
from functools import partial
from math import isfinite
from types import CodeType, FunctionType
from typing import Any, NoReturn

from detector.errors import ConfigError

_MOST_LISTED = 64  # a longer table is recorded by its hash
_THIS_PYTHON = f" in Python {sys.version_info.major}.{sys.version_info.minor}"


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


def describe_part(part: Any, within: tuple[Any, ...] = ()) -> dict[str, Any]:
    """What tells this part from a changed one: its own code, and the values that it is given or reads.

    Installed code is known by its name and package alone, so that an upgrade keeps runs open.
    """
    if isinstance(part, MissingPart):
        return dict(part.record)
    within = (*within, part)
    part, given = _unbound(part)
    if package := _installed_in(part):
        source, read = package, _enclosed(part)
    else:
        functions, read = _members(part)
        for function in functions:
            read = _read_by(function) | read
        sources = [_source(function.__code__) for function in functions]
        source = _digest("".join(text for text, _ in sources).encode())
        source += "" if all(portable for _, portable in sources) else _THIS_PYTHON
    return {"part": part.__name__, "arguments": _plain(read | given, (*within, part)), "source": source}


def same_record(then: Any, now: Any) -> bool:
    """Equality, except that a hash which holds for this Python alone is not compared with another Python's."""
    match then, now:
        case dict(), dict():
            return then.keys() == now.keys() and all(same_record(then[key], now[key]) for key in now)
        case list(), list():
            return len(then) == len(now) and all(map(same_record, then, now, strict=True))
        case str(), str() if now.endswith(_THIS_PYTHON) and not then.endswith(_THIS_PYTHON):
            return True
    return then == now


def _unbound(part: Any) -> tuple[Any, dict[str, Any]]:
    """The function or class behind a callable, and the arguments or attributes bound to it."""
    given: dict[str, Any] = {}
    while isinstance(part := inspect.unwrap(part), partial):
        given = {str(place): value for place, value in enumerate(part.args)} | part.keywords | given
        part = part.func
    if inspect.ismethod(part):
        return part.__func__, {"self": part.__self__} | given
    return (part, given) if hasattr(part, "__name__") else (type(part), getattr(part, "__dict__", {}) | given)


def _installed_in(thing: Any) -> str | None:
    name = thing.__name__ if inspect.ismodule(thing) else getattr(thing, "__module__", None) or "builtins"
    package, file = name.partition(".")[0], getattr(sys.modules.get(name), "__file__", None) or ""
    installed = package == "detector" or package in sys.stdlib_module_names or "-packages" in file
    return package if installed and package != "__main__" else None


def _members(part: Any) -> tuple[list[FunctionType], dict[str, Any]]:
    """Its functions and constants. A class is read member by member: a notebook keeps no source for the whole."""
    if not inspect.isclass(part):
        return [part] if inspect.isfunction(part) else [], {}
    functions, constants = [], {}
    for owner in (base for base in reversed(part.__mro__) if not _installed_in(base)):
        for name, member in vars(owner).items():
            inner = inspect.unwrap(getattr(member, "fget", None) or getattr(member, "func", None) or member)
            if not name.startswith("_") and (isinstance(member, partial) or not inspect.isfunction(inner)):
                constants[name] = member
            elif inspect.isfunction(inner) and not _installed_in(inner):
                # Python writes a function that holds a class's annotations, and most of a dataclass's methods.
                generated = name == "__annotate_func__" or (
                    is_dataclass(owner) and inner.__code__.co_filename == "<string>"
                )
                functions += [] if generated else [inner]
    return functions, constants


def _enclosed(function: Any) -> dict[str, Any]:
    values = {}
    for number, cell in enumerate(getattr(function, "__closure__", None) or ()):
        with suppress(ValueError):  # a variable that has no value yet
            values[function.__code__.co_freevars[number]] = cell.cell_contents
    return {name: value for name, value in values.items() if name != "__class__"}


def _read_by(function: FunctionType) -> dict[str, Any]:
    """Its defaults, the values that it encloses, and the globals that it names, without installed modules."""
    steps = [step for code in _with_nested(function.__code__) for step in dis.get_instructions(code)]
    attributes = {step.argval for step in steps if step.opname == "LOAD_ATTR"}
    read = {}
    for name in {step.argval for step in steps if step.opname == "LOAD_GLOBAL"} & function.__globals__.keys():
        value = function.__globals__[name]
        if not inspect.ismodule(value):
            read[name] = value
        elif not _installed_in(value):
            read |= {f"{name}.{used}": vars(value)[used] for used in attributes & vars(value).keys()}
    # An annotation may name what is imported only for a type checker.
    parameters = inspect.signature(function, annotation_format=Format.FORWARDREF).parameters.values()
    return read | _enclosed(function) | {p.name: p.default for p in parameters if p.default is not p.empty}


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _with_nested(inner)


def _source(code: CodeType) -> tuple[str, bool]:
    """The text without comments and layout, and whether every Python gives that text.

    Bytecode, the last resort, changes with the version, and so does the quoting of text within an f-string's field.
    """
    linecache.checkcache(code.co_filename)
    with suppress(SyntaxError):
        tree = ast.parse("".join(linecache.getlines(code.co_filename)))
        found = [
            node
            for node in ast.walk(tree)
            if isinstance(node, ast.FunctionDef | ast.Lambda)
            and getattr(node, "name", "<lambda>") == code.co_name
            and [*getattr(node, "decorator_list", ()), node][0].lineno == code.co_firstlineno
        ]
        if len(found) == 1:
            fields = (ast.unparse(node.value) for node in ast.walk(found[0]) if isinstance(node, ast.FormattedValue))
            return ast.unparse(found[0]), not any("'" in field for field in fields)
    return repr([(each.co_code, each.co_names, _plain(each.co_consts, ())) for each in _with_nested(code)]), False


def _plain(value: Any, within: tuple[Any, ...]) -> Any:
    """A value as JSON that is the same in every process. `within` holds what is already being described."""
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, float):
        return value if isfinite(value) else str(value)
    if any(value is outer for outer in within):
        return "itself"
    if callable(value):
        return describe_part(value, within)
    within = (*within, value)
    if isinstance(value, Mapping | list | tuple | Set):
        items = _plain_items(value, partial(_plain, within=within))
        return items if len(items) <= _MOST_LISTED else _digest(repr(items).encode())
    if hasattr(value, "tobytes"):
        return _digest(value.tobytes())
    if hasattr(value, "__dict__") and (is_dataclass(value) or not _installed_in(type(value))):
        return _plain(vars(value), within)
    return type(value).__name__ if " at 0x" in repr(value) else repr(value)


def _plain_items(container: Any, plain: Callable[[Any], Any]) -> Any:
    if isinstance(container, Mapping):
        return {str(key): plain(container[key]) for key in sorted(container, key=str)}
    return sorted(map(plain, container), key=repr) if isinstance(container, Set) else list(map(plain, container))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
