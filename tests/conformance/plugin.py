# Appended to the template's source. Each language's file here is the same plugin.
import collections
import datetime
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import mortise

Text = Annotated[str, "What to work on"]


@mortise.tool
def echo(text: Text):
    """Reports progress, prints, and gives its text back."""
    mortise.progress("halfway")
    print("a note for the author")
    return text


@mortise.tool
def fail(text: Text):
    """Fails with its text."""
    raise ValueError(f"cannot do {text}")


@mortise.tool(needs="write:.")
def copy(text: Text):
    """Copies a file to copy.txt."""
    contents = Path(text).read_text()
    mortise.files.replace("copy.txt", contents)
    return contents


@mortise.tool(needs=["net:127.0.0.1", "secret:TOKEN@127.0.0.1"])
def post(text: Text):
    """Posts to a URL with a secret."""
    response = mortise.http.post(
        text, "é".encode() * 5000, headers={"x-key": mortise.http.secret("TOKEN")}
    )
    return f"{response.status} {response.text}"


@mortise.tool(needs="write:.")
def shout(text: Text):
    """Shouts a file, once with a rival's change in between, and says what it finds on the way."""
    is_unknown = mortise.seen.status(text) == "unknown"
    late = mortise.files.Draft(text)
    draft = mortise.files.Draft(text)
    for line in Path(text).read_text().splitlines():
        draft.write(f"{line}!\n")
    landed = f"{draft.commit():d}{late.commit():d}"
    mortise.seen.mark(text, 2)
    allowed = f"{mortise.files.allows(text, 'write'):d}{mortise.files.allows(text, 'execute'):d}"
    return f"{is_unknown:d} {landed} {allowed} {mortise.files.umask()}"


@mortise.tool(needs="net:127.0.0.1")
def links(text: Text):
    """Sends a header twice, and gives the response's links and cookies."""
    response = mortise.http.get(text, headers=[("x-tag", "a"), ("X-Tag", "::b")])
    return "\n".join([response.headers["link"], *response.header_values("Set-Cookie")])


@mortise.tool(needs="sql:shop")
def total(text: Text):
    """Gives the total for a SKU."""
    query = "SELECT sku, sum(qty) AS sold FROM orders WHERE sku = $1 AND qty > $2"
    [row] = mortise.sql.query("shop", query, [text, 1])
    return f"{row['sku']} {row['sold']}"


@mortise.tool(needs=["state", "env:COLOUR"])
def remember(text: Text):
    """Counts its calls under a key, and gives a variable."""
    return f"{mortise.state.update(text, lambda count: count + 1, 0)} {os.environ['COLOUR']}"


@mortise.tool(needs=["exec:printf", "read:."])
def native(text: Text):
    """Has a native program print its text."""
    return mortise.process.run("printf", "<%s>", text).stdout.decode()


@mortise.tool(needs=["tool:echo", "tool:fail"])
def delegate(text: Text):
    """Has other tools echo its text, and fail with it."""
    if mortise.tools.is_nested():
        return "nested"
    mortise.tools.Call("echo", {"text": text}).cancel()
    failing = mortise.tools.Call("fail", {"text": text})
    echoed = mortise.tools.call("echo", {"text": text}).text
    offers = mortise.tools.offers()
    return f"{len(offers)} {offers[0].name} {failing.finish().is_error:d} {echoed}"


@mortise.hook("before-call", tools="echo")
def guard(call):
    verdicts = {"forbidden": {"block": "not that"}, "doubtful": {"ask": "is that wise"}}
    return verdicts.get(call["arguments"]["text"])


@dataclass
class Line:
    sku: Annotated[str, "Which item"]
    qty: Annotated[int, "How many", {"minimum": 1}] = 1


@mortise.tool
def typed(
    day: Annotated[datetime.date, "When"],
    lines: Annotated[list[Line], "What"],
    note: Annotated[str | None, "Why"],
    speed: Annotated[Literal["slow", "fast"], "How"] = "slow",
    changes: Annotated[dict[str, str | None] | None, "What else"] = None,
):
    """Shows that arguments arrive as their types."""
    assert (
        datetime.datetime.strptime(str(day), "%Y-%m-%d").date() == day
        and "é".encode("cp1252") == b"\xe9"
        and collections.Counter("aab").most_common(1) == [("a", 2)]
        and re.fullmatch(r"\N{EM DASH}", "—")
    )
    note = note or changes
    return {"next": day + datetime.timedelta(1), "lines": lines, "note": note, "speed": speed}


@mortise.tool(needs=["net:127.0.0.1", "secret:TOKEN@127.0.0.1"])
def login(text: Text):
    """Gets a URL with a secret for a password."""
    credentials = mortise.http.basic_auth("åsa", mortise.http.secret("TOKEN"))
    return mortise.http.get(text, headers={"authorization": credentials}).status


def answer(ask, *arguments, **options):
    try:
        given = ask(*arguments, **options)
    except mortise.NoAnswer as error:
        return error.reason
    return given if isinstance(given, str) else f"{given:d}"


@mortise.tool
def interview(text: Text):
    """Asks each kind of question, and gives the answers."""
    user = mortise.user
    answers = [
        answer(user.confirm, text),
        answer(user.choose, "Which?", ["red", "grün"]),
        answer(user.input, "Name?"),
        answer(user.choose, "Nothing?", []),
        answer(user.confirm, "Quick?", seconds=1),
    ]
    user.notify(f"asked {text}")
    user.set_status("busy")
    user.set_status(None)
    return " ".join(answers)


@mortise.tool(needs="conversation")
def observe(text: Text):
    """Reads all that it can of the conversation."""
    conversation = mortise.conversation
    about = conversation.describe()
    [last] = conversation.messages(last=1)
    chosen = sorted(tool.name for tool in conversation.tools() if tool.is_chosen)
    lines = [
        f"{about.model} {about.message_count} {about.is_running:d}",
        ",".join(message.role for message in conversation.messages()),
        f"{last.role} {last.calls[0].tool} {last.calls[0].arguments['text']}",
        f"{bool(conversation.system_prompt()):d} {','.join(chosen)}",
        ",".join(sorted(f"{it.source}:{it.name}" for it in conversation.commands())),
    ]
    return "\n".join(lines)


@mortise.tool(needs=["model", "tool:echo"])
def consult(text: Text):
    """Asks the model, and then a sub-agent."""
    first = mortise.model.ask(text, "Be brief.")
    second = mortise.model.run(
        f"Echo {text}", tools=["echo"], instructions="Be thorough.", max_turns=3
    )
    return f"{first}|{second}"


@mortise.tool(needs="model")
def abandon(text: Text):
    """Starts a sub-agent, and does not wait for it."""
    mortise.model.Agent(text).cancel()
    return "dropped"


def keep_in(store, key):
    count = store.update(key, lambda count: count + 1, 0)
    store.set("gone", 1)
    keys = store.keys()
    store.remove("gone")
    return f"{count} {','.join(keys)} {store.get('gone') is None:d}"


@mortise.tool(needs="state")
def keep(text: Text):
    """Counts its calls for the session and for the workspace."""
    return f"{keep_in(mortise.state.session, text)}|{keep_in(mortise.state.workspace, text)}"


@mortise.tool
def overreach(text: Text):
    """Uses a capability that it did not declare."""
    {
        "model": lambda: mortise.model.ask("a"),
        "conversation": mortise.conversation.describe,
        "steer": lambda: mortise.steer.send("a"),
        "state": lambda: mortise.state.workspace.get("a"),
    }[text]()
    return "reached"


@mortise.hook("input")
def on_input(event):
    longhand = {"text": f"longhand {event['isRunning']:d}"}
    return {"swallow": {"handled": True}, "shorthand": longhand}.get(event["text"])


@mortise.hook("before-switch")
def on_switch(event):
    return {"block": "no forks"} if event["reason"] == "fork" else None


@mortise.hook("before-compact", time_limit=20)
def on_compact(event):
    return {"summary": f"{event['reason']} {event['focus']} {bool(event['transcript']):d}"}


@mortise.hook("session-start")
def on_session(event):
    mortise.user.notify(f"session-start {event['reason']}")


@mortise.hook("model-change")
def on_model(event):
    mortise.user.notify(f"model-change {event['model']} {event['thinking']}")


@mortise.hook("prompt")
def on_prompt(event):
    mortise.user.notify(f"prompt {event['text']}")


@mortise.hook("turn-start")
def on_turn_start(event):
    mortise.user.notify(f"turn-start {event['turn']}")


@mortise.hook("turn-end")
def on_turn_end(event):
    mortise.user.notify(f"turn-end {event['turn']} {event['text']} {','.join(event['tools'])}")


@mortise.hook("after-compact")
def on_compacted(event):
    had_tokens = event["tokensBefore"] > 0
    mortise.user.notify(f"after-compact {event['reason']} {event['summary']} {had_tokens:d}")


@mortise.hook("settling")
def on_settling(event):
    mortise.user.notify(f"settling {event['text']}")


@mortise.hook("settled")
def on_settled(event):
    mortise.user.notify(f"settled {event['outcome']} {event['text']}")


@mortise.hook("exit")
def on_exit(event):
    mortise.user.notify("exit")


def ways_to_drive(before):
    if before:
        return [f"after-{before.strip()}"]
    return [mortise.Completion("send", "Queues two messages"), "narrow"]


@mortise.command(needs="steer", argument_hint="[HOW]", complete=ways_to_drive)
def drive(how):
    """Steers the conversation."""
    match how:
        case "send":
            mortise.steer.send("sent")
            mortise.steer.follow_up("followed")
        case "narrow":
            mortise.steer.choose_tools(["echo", "observe"])
        case "widen":
            mortise.steer.choose_tools(None)
        case "think":
            mortise.steer.run_command("/thinking low")
            mortise.steer.draft("drafted")
        case "prompt":
            return mortise.CommandOutput(prompt="prompted")
        case _:
            return f"cannot {how}"


mortise.skill("manners", "---\nname: manners\ndescription: How to greet.\n---\nBow first.\n")
mortise.text("skills/manners/more.md", "Then wave.\n")
mortise.template("welcome", "Welcome $1 warmly.\n")
