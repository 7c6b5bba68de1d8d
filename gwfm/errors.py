"""Errors that a user can act on. The command line prints them without a traceback."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any


class GwfmError(Exception):
    """A failure whose message gives the cause and the fix."""


class InputError(GwfmError):
    """A file or setting cannot be used. The message names it."""


class Problems:
    """Collects input errors, so that the user sees them all in one go."""

    def __init__(self) -> None:
        self.messages: list[str] = []

    def add(self, message: str) -> None:
        if message not in self.messages:
            self.messages.append(message)

    @contextmanager
    def collect(self) -> Iterator[None]:
        """Note an `InputError` raised in the block and carry on after it."""
        try:
            yield
        except InputError as error:
            self.add(str(error))

    def attempt[Content](self, read: Callable[[Any], Content], source: Any) -> Content | None:
        """None if there is no `source`, or if reading it fails."""
        with self.collect():
            return None if source is None else read(source)
        return None

    def error(self) -> InputError:
        if len(self.messages) == 1:
            return InputError(self.messages[0])
        listed = "\n".join(f"- {message}" for message in self.messages)
        return InputError(f"{len(self.messages)} problems with the input:\n{listed}")

    def raise_if_any(self) -> None:
        if self.messages:
            raise self.error()


def some(values: Iterable[object], limit: int = 5) -> str:
    """The first few values, for a message."""
    first = [str(value) for value in islice(values, limit + 1)]
    return ", ".join(first[:limit]) + (", ..." if len(first) > limit else "")
