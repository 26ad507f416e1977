# Appended to the template's source. Each language's file here is the same plugin.
import datetime
import os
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
    return {"block": "not that"} if call["arguments"]["text"] == "forbidden" else None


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
    assert datetime.date.strptime(str(day), "%Y-%m-%d") == day and "é".encode("cp1252") == b"\xe9"
    note = note or changes
    return {"next": day + datetime.timedelta(1), "lines": lines, "note": note, "speed": speed}
