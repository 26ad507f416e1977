"""Steering the conversation. Needs `steer`."""

from collections.abc import Sequence

from wit_world.imports import steering

from ._errors import from_host
from ._registry import listed


def send(text: str) -> None:
    """Queues a message for the model, which enters once the current batch of calls is done.

    From a command or an `input` hook, it starts a run if there is none.
    """
    with from_host():
        steering.send(text, steering.Queue.STEERING)


def follow_up(text: str) -> None:
    """Like `send`, but the message enters when the agent would otherwise stop."""
    with from_host():
        steering.send(text, steering.Queue.FOLLOW_UP)


def choose_tools(names: str | Sequence[str] | None) -> None:
    """Leaves only these tools on offer, or with None takes that back."""
    with from_host():
        steering.choose_tools(None if names is None else listed(names))


def run_command(line: str) -> None:
    """Runs /compact, /model, /thinking, /name, /new, /plan or /quit, once the agent is idle."""
    with from_host():
        steering.run_command(line)


def draft(text: str) -> None:
    """Puts text in the user's editor, once the agent is idle."""
    with from_host():
        steering.draft(text)
