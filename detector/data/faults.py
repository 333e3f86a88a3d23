"""Gathers a data set's faults, so that one refusal lists several."""

from collections.abc import Iterator
from contextlib import contextmanager

from detector.errors import DataError

_SHOWN = 8
_ENOUGH = 100  # a set with this many has one cause, and reading on would only delay the message


class Faults:
    def __init__(self, split: str) -> None:
        self._split = split
        self._messages: dict[str, None] = {}  # an ordered set: a bad class list fails every label file alike

    def add(self, message: str) -> None:
        self._messages[message] = None
        if len(self._messages) >= _ENOUGH:
            self.refuse_if_any()

    @contextmanager
    def gathered(self) -> Iterator[None]:
        """Records a DataError from the block, and goes on after it."""
        try:
            yield
        except DataError as error:
            self.add(str(error))

    def refuse_if_any(self) -> None:
        messages = list(self._messages)
        if len(messages) == 1:
            raise DataError(messages[0])
        if messages:
            count = f"at least {_ENOUGH}" if len(messages) >= _ENOUGH else len(messages)
            heading = f"{self._split} has {count} faults" + (f". The first {_SHOWN}:" if messages[_SHOWN:] else ":")
            raise DataError("\n  ".join([heading, *messages[:_SHOWN]])) from None
