"""The errors that users are meant to read."""

from collections.abc import Iterator
from contextlib import contextmanager


class StatetieError(Exception):
    """Bad input or settings. The message names the file, the place and the cause."""


class NoDataError(StatetieError):
    """Everything could be read, but nothing in it can be used."""


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put `place` before the message of an error from code that does not know it."""
    try:
        yield
    except StatetieError as error:
        raise type(error)(f"{place}: {error}") from None
