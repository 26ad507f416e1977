"""Using the conversation's model. Needs `model`. The call's clock stops while it waits."""

from collections.abc import Sequence
from typing import TypedDict, Unpack

from wit_world.imports import model

from ._errors import MortiseError, from_host
from ._output import to_json, without_none
from ._registry import listed


class Options(TypedDict, total=False):
    # Each needs `tool:NAME`. By default, all that this tool holds.
    tools: Sequence[str] | None
    # Without it, the sub-agent can change nothing but /tmp.
    can_write: bool
    # The name of an agent file, whose instructions and limits it takes.
    role: str | None
    # More for its system prompt.
    instructions: str | None
    # 50 by default, and at most 500.
    max_turns: int | None


def ask(prompt: str, instructions: str = "") -> str:
    """One request, with no tools and nothing of the conversation."""
    with from_host():
        return model.ask(prompt, instructions)


def run(task: str, **options: Unpack[Options]) -> str:
    """Runs a sub-agent, with a context of its own, and waits for its answer."""
    return Agent(task, **options).finish()


class Agent:
    """A sub-agent under way, so that several can run at once. It stops if nothing refers to it."""

    def __init__(self, task: str, **options: Unpack[Options]) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"a sub-agent has no option `{min(unknown)}`")
        tools = options.get("tools")
        settings = {
            "tools": None if tools is None else listed(tools),
            "canWrite": options.get("can_write"),
            "role": options.get("role"),
            "instructions": options.get("instructions"),
            "maxTurns": options.get("max_turns"),
        }
        with from_host():
            self._agent: model.Agent | None = model.Agent.start(
                task, to_json(without_none(settings))
            )

    def finish(self) -> str:
        """Waits for its answer."""
        agent, self._agent = self._agent, None
        if agent is None:
            raise MortiseError("the sub-agent was already finished or cancelled")
        with from_host():
            return model.Agent.finish(agent)

    def cancel(self) -> None:
        """Stops it, unless it is over."""
        if self._agent is not None:
            with self._agent:
                self._agent = None
