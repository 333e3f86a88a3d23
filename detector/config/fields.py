"""What every config section is made of: a frozen, checked dataclass, and the kinds of value it holds."""

from collections.abc import Callable
from os import PathLike, fspath
from typing import Annotated, Any, dataclass_transform

from pydantic import BeforeValidator, ConfigDict, Field, PlainSerializer
from pydantic.dataclasses import dataclass

from detector.config.parts import describe_part, restore_part


@dataclass_transform(frozen_default=True, kw_only_default=True)
def section[T](cls: type[T]) -> type[T]:
    rules = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True)
    return dataclass(cls, frozen=True, kw_only=True, config=rules)  # type: ignore[return-value]


def require(condition: object, message: str) -> None:
    if not condition:
        raise ValueError(message)


def _listed(value: Any) -> Any:
    return (value,) if isinstance(value, str | int | float) else value


Count = Annotated[int, Field(gt=0)]
Natural = Annotated[int, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]
BelowOne = Annotated[float, Field(ge=0, lt=1)]
Share = Annotated[float, Field(gt=0, le=1)]
Text = Annotated[str, BeforeValidator(lambda value: fspath(value) if isinstance(value, PathLike) else value)]
OffsetScale = tuple[Positive, Positive, Positive, Positive]

type Listed[T] = Annotated[tuple[T, ...], BeforeValidator(_listed)]
"""A tuple, for which one value alone may stand."""

type Several[T] = Annotated[tuple[T, ...], Field(min_length=1), BeforeValidator(_listed)]
"""The same, and not empty."""

Part = Annotated[
    Callable[..., Any],
    BeforeValidator(restore_part),
    PlainSerializer(lambda part: describe_part(part) if callable(part) else part, when_used="json"),
]
"""A class or function of the user's own; `functools.partial` gives it arguments."""
