"""The contract's interfaces, in the shapes that componentize-py gives them, over the fake host."""

import dataclasses
import enum
import io
import json
import os
import sqlite3
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

from .running import declares, host


class Err(Exception):
    def __init__(self, value: object) -> None:
        self.value = value


@dataclasses.dataclass
class Case:
    """One case of a variant."""

    value: Any = None


def _cases(variant: str, *names: str) -> dict[str, type[Case]]:
    return {f"{variant}_{name}": type(name, (Case,), {}) for name in names}


@dataclasses.dataclass
class Handle:
    """A resource whose outcome is known from the start."""

    outcome: Any

    def finish(self) -> Any:
        if isinstance(self.outcome, Err):
            raise self.outcome
        return self.outcome

    def status(self) -> Any:
        return self.outcome

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass


class User(SimpleNamespace):
    def confirm(self, question: str, seconds: int | None) -> object:
        return self._answer(question, bool)

    def choose(self, question: str, options: list[str], seconds: int | None) -> object:
        if not 1 <= len(options) <= 256:
            raise Err(self.NoAnswer_Invalid("a choice has 1 to 256 options"))
        answer = self._answer(question, int, str)
        place = options.index(answer) if answer in options else answer
        assert place in range(len(options)), f"{answer!r} is not among the options {options}"
        return place

    def input(self, question: str, seconds: int | None) -> object:
        return self._answer(question, str)

    def notify(self, text: str) -> None:
        host().notices.append(text)

    def set_status(self, text: str | None) -> None:
        host().status = text

    def _answer(self, question: str, *kinds: type) -> Any:
        host().questions.append(question)
        if not host().answers:
            raise Err(self.NoAnswer_NobodyThere())
        answer = host().answers.pop(0)
        if isinstance(answer, Exception):
            raise answer
        assert type(answer) in kinds, f"{answer!r} cannot answer {question!r}"
        return answer


class Conversation:
    def describe(self) -> str:
        fake = host("conversation", "steer")
        return json.dumps({**vars(fake.description), "message_count": len(fake.messages)})

    def messages(self, last: int | None) -> str:
        messages = host("conversation", "steer").messages
        start = 0 if last is None else max(len(messages) - last, 0)
        return json.dumps([dataclasses.asdict(message) for message in messages[start:]])

    def system_prompt(self) -> str:
        return host("conversation", "steer").system_prompt

    def tools(self) -> str:
        fake = host("conversation", "steer")
        chosen = fake.chosen_tools
        return json.dumps(
            [
                {"name": name, "description": text, "isChosen": chosen is None or name in chosen}
                for name, text in fake._tool_descriptions().items()
            ]
        )

    def commands(self) -> str:
        return json.dumps(host("conversation", "steer")._commands())


class Steering:
    Queue = enum.Enum("Queue", ["STEERING", "FOLLOW_UP"])

    def send(self, text: str, queue: Queue) -> None:
        host("steer").steered.append(("send" if queue.name == "STEERING" else "follow_up", text))

    def choose_tools(self, names: list[str] | None) -> None:
        host("steer").chosen_tools = names

    def run_command(self, line: str) -> None:
        host("steer").steered.append(("run_command", line))

    def draft(self, text: str) -> None:
        host("steer").steered.append(("draft", text))


class Agent(Handle):
    @classmethod
    def start(cls, task: str, options: str) -> Self:
        for name in json.loads(options).get("tools", ()):
            host(f"tool:{name}")
        fake = host("model")
        fake.prompts.append(task)
        assert fake.replies, f"host.replies has no reply left for {task!r}"
        reply = fake.replies.pop(0)
        return cls(Err(str(reply)) if isinstance(reply, Exception) else reply)


def _ask(prompt: str, instructions: str) -> object:
    return Agent.start(prompt, "{}").finish()


class Call(Handle):
    @classmethod
    def start(cls, name: str, arguments: str) -> Self:
        return cls(host(f"tool:{name}")._call_other(name, json.loads(arguments)))


def _offers() -> list[SimpleNamespace]:
    names = (name for name in host().tools if declares(f"tool:{name}"))
    descriptions = host()._tool_descriptions()
    schema = '{"type": "object"}'
    return [
        SimpleNamespace(name=it, description=descriptions[it], parameters=schema) for it in names
    ]


class ScopedState:
    Scope = enum.Enum("Scope", ["WORKSPACE", "SESSION"])

    def get(self, scope: object, key: str) -> object:
        return host("state")._state.get((scope, key))

    def set(self, scope: object, key: str, value: object) -> None:
        host("state")._state[scope, key] = value

    def swap(self, scope: object, key: str, expected: object, value: object) -> bool:
        if is_expected := self.get(scope, key) == expected:
            self.set(scope, key, value)
        return is_expected

    def keys(self, scope: object, prefix: str) -> list[str]:
        held = (place for place, value in host("state")._state.items() if value is not None)
        return sorted(key for within, key in held if within == scope and key.startswith(prefix))


class State:
    def __getattr__(self, name: str) -> Any:
        return lambda *arguments: getattr(ScopedState(), name)(None, *arguments)


class Sql(SimpleNamespace):
    def databases(self) -> list[SimpleNamespace]:
        names = (name for name in host()._databases if declares(f"sql:{name}"))
        return [SimpleNamespace(name=name, dialect="sqlite") for name in names]

    def query(self, name: str, statement: str, params: list[Case], first: int | None) -> object:
        databases = host(f"sql:{name}")._databases
        assert name in databases, f"there is no database {name!r}; make it with host.database"
        bound = {str(number): param.value for number, param in enumerate(params, 1)}
        try:
            cursor = databases[name].execute(statement, bound)
            rows = cursor.fetchall()
        except sqlite3.Error as error:
            raise Err(str(error)) from None
        return SimpleNamespace(
            columns=[column[0] for column in cursor.description or ()],
            rows=[[Case(value) for value in row] for row in rows[:first]],
            truncated=first is not None and len(rows) > first,
        )


class Process:
    Program_Native = Case
    OpenMode = enum.Enum("OpenMode", ["READ"])

    def environment(self) -> list[tuple[bytes, bytes]]:
        return []

    def which(self, name: bytes, path: bytes) -> bytes | None:
        return name if name.decode() in host(f"exec:{name.decode()}").programs else None

    def pipe(self) -> tuple[io.BytesIO, io.BytesIO]:
        both_ends = io.BytesIO()
        return both_ends, both_ends

    def open(self, path: bytes, mode: OpenMode) -> None:
        pass

    def Command(self, *fields: object) -> object:
        return fields

    def spawn(self, command: Any) -> Handle:
        _, words, *_, stdout, stderr = command
        finished = host()._run_program(*(word.decode() for word in words))
        for pipe, printed in ((stdout, finished.stdout), (stderr, finished.stderr)):
            pipe.write(printed)
            pipe.seek(0)
        return Handle(finished.status)


class Files:
    def replace(self, path: str, contents: bytes) -> None:
        _on_disk(Path(path).write_bytes, contents)

    def mode(self, path: str) -> object:
        return _on_disk(os.stat, path).st_mode & 0o7777

    def set_mode(self, path: str, mode: int) -> None:
        _on_disk(os.chmod, path, mode)


class Draft(io.BytesIO):
    def __init__(self, path: str) -> None:
        self._path = Path(path)
        self._at_start = self._contents()

    @classmethod
    def start(cls, path: str, target: object) -> Self:
        return cls(path)

    def commit(self, backup: None) -> bool:
        if is_unchanged := self._contents() == self._at_start:
            _on_disk(self._path.write_bytes, self.getvalue())
        return is_unchanged

    def _contents(self) -> bytes | None:
        return self._path.read_bytes() if self._path.exists() else None


def _on_disk(act: Any, *arguments: object) -> Any:
    try:
        return act(*arguments)
    except OSError as error:
        raise Err(str(error)) from None


def _request(capability: str) -> None:
    # Only Mortise can tell which paths and hosts a need covers.
    is_named = not capability.startswith(("read:", "write:", "net:", "secret:"))
    host(*([capability] if is_named else []))


INTERFACES = {
    "calls": SimpleNamespace(Call=Call, offers=_offers, is_nested=lambda: False),
    "conversation": Conversation(),
    "drafts": SimpleNamespace(Draft=Draft, Target=SimpleNamespace(CONTENTS=None)),
    "environment": SimpleNamespace(initial_cwd=lambda: str(host().workspace)),
    "files": Files(),
    "grants": SimpleNamespace(request=_request),
    "model": SimpleNamespace(Agent=Agent, ask=_ask),
    "permissions": SimpleNamespace(
        Access={"READ": os.R_OK, "WRITE": os.W_OK, "EXECUTE": os.X_OK},
        allows=os.access,
        umask=lambda: 0o022,
    ),
    "process": Process(),
    "progress": SimpleNamespace(report=lambda text: host().progress.append(text)),
    "scoped_state": ScopedState(),
    "seen": SimpleNamespace(
        Lines=lambda first, last: None,
        mark=lambda path, lines: None,
        status=lambda path: SimpleNamespace(name="UNKNOWN"),
    ),
    "sql": Sql(Value=Case, **_cases("Value", "Null", "Boolean", "Integer", "Real", "Text", "Blob")),
    "state": State(),
    "steering": Steering(),
    "user": User(**_cases("NoAnswer", "NobodyThere", "Cancelled", "TimedOut", "Invalid")),
}
