"""Talking to the user. Needs nothing. The call's clock stops while a question is open."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

from componentize_py_types import Err
from wit_world.imports import user

from ._errors import MortiseError

Reason = Literal["nobody-there", "cancelled", "timed-out", "invalid"]

_MESSAGES = {
    "nobody-there": "nobody is there to answer",
    "cancelled": "the user closed the question",
    "timed-out": "the user did not answer in time",
    "invalid": "the question is not valid",
}


class NoAnswer(MortiseError):
    """A question got no answer. After `cancelled`, the call can ask nothing more."""

    def __init__(self, reason: Reason, message: str | None = None) -> None:
        super().__init__(message or _MESSAGES[reason])
        self.reason = reason


def confirm(question: str, *, seconds: int | None = None) -> bool:
    """Asks for yes or no. Like each question, it raises `NoAnswer` if it gets none."""
    with _asking():
        return user.confirm(question, seconds)


def choose(question: str, options: Sequence[str], *, seconds: int | None = None) -> int:
    """Gives the place of the chosen option, from 0. There can be 1 to 256."""
    with _asking():
        return user.choose(question, list(options), seconds)


def input(question: str, *, seconds: int | None = None) -> str:
    """Asks for a line of text."""
    with _asking():
        return user.input(question, seconds)


def notify(text: str) -> None:
    """Shows a notice, which the model does not see."""
    user.notify(text)


def set_status(text: str | None) -> None:
    """Sets the plugin's item in the status line, which outlasts the call. None removes it."""
    user.set_status(text)


@contextmanager
def _asking() -> Iterator[None]:
    try:
        yield
    except Err as error:
        match error.value:
            case user.NoAnswer_NobodyThere():
                raise NoAnswer("nobody-there") from None
            case user.NoAnswer_Cancelled():
                raise NoAnswer("cancelled") from None
            case user.NoAnswer_TimedOut():
                raise NoAnswer("timed-out") from None
            case invalid:
                raise NoAnswer("invalid", invalid.value) from None
