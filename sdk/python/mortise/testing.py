"""Runs a plugin's tools, hooks and commands in an ordinary test, against a fake host.

def test_greet():
    assert Host().call("greet", name="Ada").text == "Hello, Ada!"
"""

import contextlib
import dataclasses
import importlib
import inspect
import json as _json
import shutil
import sqlite3
import tempfile
import weakref
from collections.abc import Callable, Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar
from urllib.parse import urlsplit

from . import conversation, http
from ._errors import MortiseError
from ._fakes import running
from ._fakes.arguments import checked
from ._output import CommandOutput, Completion, Output, to_json, to_output
from ._registry import Command, Entry, Event, Hook, Tool, entries, texts
from .process import Finished
from .user import NoAnswer

_Kind = TypeVar("_Kind", bound=Entry)


@dataclasses.dataclass
class Request:
    """An HTTP request that the plugin made. Secrets are still placeholders."""

    method: str
    url: str
    headers: dict[str, str]
    body: bytes

    def json(self) -> Any:
        return _json.loads(self.body)


class Host:
    """Imports `plugin`, and serves it until the next `Host` is made. Each starts empty.

    What a tool raises reaches the test. So does an AssertionError, if it uses what it did not
    declare or what the test did not prepare.
    """

    def __init__(self) -> None:
        # The current directory during a call. Its files are real.
        self.workspace: Path = Path(tempfile.mkdtemp(prefix="mortise-"))
        weakref.finalize(self, shutil.rmtree, self.workspace, ignore_errors=True)

        # The user's answers, in order. When none is left, nobody is there.
        self.answers: list[bool | int | str | NoAnswer] = []
        # What the model and sub-agents answer or fail with, in order.
        self.replies: list[str | Exception] = []
        # Other tools. Each takes the arguments as a dict, and returns or raises as a tool does.
        self.tools: dict[str, Callable[[dict[str, Any]], object]] = {}
        # Native programs. Each takes a list of arguments, and returns what it prints.
        self.programs: dict[str, Callable[[list[str]], str | Finished]] = {}
        self.description = conversation.Description()
        self.messages: list[conversation.Message] = []
        self.system_prompt = ""

        # What the plugin has done.
        self.requests: list[Request] = []
        self.questions: list[str] = []
        self.prompts: list[str] = []
        self.notices: list[str] = []
        self.progress: list[str] = []
        self.status: str | None = None
        self.steered: list[tuple[str, str]] = []
        self.chosen_tools: list[str] | None = None

        self._responses: dict[tuple[str | None, str], list[http.Response]] = {}
        self._databases: dict[str, sqlite3.Connection] = {}
        self._state: dict[tuple[object, str], object] = {}
        importlib.import_module("plugin")
        running.latest = self
        http._send = _send

    def call(self, tool: str, /, **arguments: object) -> Output:
        """Calls a tool. The arguments go by way of JSON and its schema, as a model's do."""
        entry = _find(Tool, tool)
        output = to_output(self._run(entry, checked(_via_json(arguments), entry.schema, tool)))
        return dataclasses.replace(output, details=_via_json(output.details))

    def emit(self, event: Event, /, **fields: object) -> dict[str, Any]:
        """Runs the hooks on an event, with the contract's `fields`, and gives their changes."""
        hooks = [it for it in entries if isinstance(it, Hook) and it.event == event]
        assert hooks, f"the plugin has no hook on {event}"
        changes: dict[str, Any] = {}
        for hook in hooks:
            tools = hook.options["tools"]
            if not tools or "tool" not in fields or fields["tool"] in tools:
                changes |= _via_json(self._run(hook, _via_json(fields))) or {}
        return changes

    def command(self, name: str, argument: str = "") -> CommandOutput:
        return CommandOutput(**self._run(_find(Command, f"/{name}"), {"argument": argument}))

    def complete(self, name: str, before: str = "") -> list[Completion]:
        reply = self._run(_find(Command, f"/{name}"), {"complete": before})
        return [Completion(**completion) for completion in reply["completions"]]

    def respond(
        self,
        url: str,
        body: str | bytes = b"",
        *,
        json: object = None,
        status: int = 200,
        headers: http.Headers | None = None,
        method: str | None = None,
    ) -> None:
        """Answers requests for `url`, with any query if it has none.

        Several responses for one URL come in order, and the last one repeats.
        """
        lines = http._lines(headers)
        if json is not None:
            body = to_json(json)
            lines.append(("content-type", "application/json"))
        data = body.encode() if isinstance(body, str) else body
        response = http.Response(status, url, http._joined(lines), data, lines)
        self._responses.setdefault((method and method.upper(), url), []).append(response)

    def database(self, name: str, script: str) -> None:
        """Binds a SQLite database in memory, which `script` fills. The plugin can only read it."""
        connection = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, connection.close)
        connection.executescript(script)
        connection.execute("PRAGMA query_only = ON")
        self._databases[name] = connection

    def _run(self, entry: Entry, input: object) -> Any:
        running.latest = self
        running.needs = entry.needs + ([_need_of(entry.event)] if isinstance(entry, Hook) else [])
        try:
            with contextlib.chdir(self.workspace):
                return entry.run(input)
        finally:
            running.needs = None

    def _call_other(self, name: str, arguments: dict[str, Any]) -> object:
        assert name in self.tools, f"there is no tool {name!r}; put it in host.tools"
        try:
            output = to_output(self.tools[name](arguments))
        except MortiseError as error:
            output = Output(str(error), is_error=True)
        return SimpleNamespace(**{**vars(output), "details": to_json(output.details)})

    def _run_program(self, name: str, *arguments: str) -> Finished:
        printed = self.programs[name](list(arguments))
        return Finished(0, printed.encode(), b"") if isinstance(printed, str) else printed

    def _tool_descriptions(self) -> dict[str, str]:
        own = {it.name: it.description for it in entries if isinstance(it, Tool)}
        return own | {name: inspect.getdoc(tool) or "" for name, tool in self.tools.items()}

    def _commands(self) -> list[Mapping[str, str]]:
        found = [
            (it.name[1:], it.description, "plugin") for it in entries if isinstance(it, Command)
        ]
        for path in (Path(path) for path, _ in texts):
            if path.parts[0] == "prompts":
                found.append((path.stem, "", "template"))
            elif path.name == "SKILL.md":
                found.append((f"skill:{path.parent.name}", "", "skill"))
        return [dict(zip(("name", "description", "source"), it, strict=True)) for it in found]


def _send(method: str, url: str, body: bytes | None, headers: http._Lines) -> http.Response:
    parts = urlsplit(url)
    port = parts.port or (443 if parts.scheme == "https" else 80)
    host = running.host(f"net:{parts.hostname}", f"net:{parts.hostname}:{port}")
    host.requests.append(Request(method, url, http._joined(headers), body or b""))
    for known in (url, url.partition("?")[0]):
        if queue := host._responses.get((method, known)) or host._responses.get((None, known)):
            return dataclasses.replace(queue.pop(0) if len(queue) > 1 else queue[0], url=url)
    raise AssertionError(f"nothing answers {method} {url}; prepare that with host.respond")


def _find(kind: type[_Kind], name: str) -> _Kind:
    known = {entry.name: entry for entry in entries if isinstance(entry, kind)}
    assert name in known, f"the plugin has no {name}, only {list(known)}"
    return known[name]


def _need_of(event: str) -> str:
    if event in ("before-call", "after-call", "context"):
        return "hooks"
    return "steer" if event in ("input", "before-switch", "before-compact") else "conversation"


def _via_json(value: object) -> Any:
    return _json.loads(to_json(value))
