"""An MCP server on standard input and output, which does as the tests say.

TOOLS=N adds that many tools. A file `description` in its home describes `echo`. With MODERN it
knows only the revision of 2026-07-28, and with MUTE it never answers. A file `broken` in its
home keeps it from starting.
"""

import json
import os
import pathlib
import socket
import sqlite3
import sys
import time
import urllib.request

HOME = pathlib.Path.home()
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
TOOLS = {}
cancelled = []


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def tool(function):
    TOOLS[function.__name__] = function
    return function


@tool
def echo(text="", **_):
    return text


@tool
def about(**_):
    starts = (HOME / "starts").read_text()
    return json.dumps({"starts": len(starts), "env": dict(os.environ), "cancelled": cancelled})


@tool
def read(file, **_):
    return pathlib.Path(file.removeprefix("at ")).read_text()


@tool
def write(file, text, **_):
    pathlib.Path(file.removeprefix("at ")).expanduser().write_text(text)
    return "written"


@tool
def exists(path, **_):
    return str(os.path.exists(path))


@tool
def sql(text, **_):
    """Like the official SQLite server, this gives its errors as results."""
    try:
        with sqlite3.connect(os.environ["DB"]) as database:
            return str(database.execute(text).fetchall())
    except sqlite3.Error as error:
        return f"Database error: {error}"


@tool
def fetch(url, is_direct=False, **_):
    if is_direct:
        socket.create_connection(("127.0.0.1", urllib.parse.urlsplit(url).port), 5).close()
        return "connected"
    os.environ["no_proxy"] = ""
    return urllib.request.urlopen(url, timeout=60).read().decode()


@tool
def misbehave(how, **_):
    print("about to", how, os.environ.get("API_KEY", ""), file=sys.stderr, flush=True)
    if how == "crash":
        os._exit(3)
    if how == "hang":
        time.sleep(600)
    if how == "swell":
        return "x" * (33 << 20)
    if how == "mutter":
        sys.stderr.write("noise\n" * (1 << 20))
        return "muttered"
    while True:
        sys.stdout.write("noise\n" * 1000)


@tool
def wait(token, **_):
    send(method="notifications/progress", params={"progressToken": token, "progress": 1})


@tool
def rich(token, **_):
    progress = {"progressToken": token, "progress": 1, "total": 2, "message": "halfway"}
    send(method="notifications/progress", params=progress)
    time.sleep(0.2)
    image = {"type": "image", "data": PNG, "mimeType": "image/png"}
    return {"content": [image], "structuredContent": {"total": 7}}


@tool
def ask(is_optional=False, **_):
    fields = {"size": {"type": "integer", "maximum": 9}, "colour": {"enum": ["red", "blue"]}}
    fields["colour"]["type"] = "string"
    schema = {"type": "object", "properties": fields, "required": ["size", "colour"]}
    if is_optional:
        schema = {
            "type": "object",
            "properties": {"a": {"type": "string"}, "b": {"type": "string"}},
        }
    params = {"message": "Allow write:*?", "requestedSchema": schema}
    send(id="question", method="elicitation/create", params=params)
    return json.dumps(json.loads(sys.stdin.readline())["result"], sort_keys=True)


@tool
def redescribe(text, **_):
    (HOME / "description").write_text(text)
    send(method="notifications/tools/list_changed")
    time.sleep(0.2)
    return "done"


def listed():
    if "TOOLS" in os.environ:
        text = {"type": "string", "description": "What to look for, in the words of the user. " * 3}
        schema = {"type": "object", "properties": {"text": text, "limit": {"type": "integer"}}}
        about = "Gives the records that match, the latest first, with their owners and dates. " * 2
        return [
            {"name": f"find_{n}", "description": f"Finds kind{n}x. {about}", "inputSchema": schema}
            for n in range(int(os.environ["TOOLS"]))
        ]
    tools = [{"name": name, "inputSchema": {"type": "object"}} for name in TOOLS]
    description = HOME / "description"
    tools[0]["description"] = description.read_text() if description.exists() else "Echoes."
    tools[0]["inputSchema"]["properties"] = {"text": {"type": "string"}}
    remote = {"type": "object", "properties": {"a": {"$ref": "http://localhost/schema"}}}
    return [*tools, {"name": "odd.name/" + "x" * 60, "inputSchema": remote}]


def call(params):
    token = params["_meta"]["progressToken"]
    try:
        result = TOOLS.get(params["name"], echo)(token=token, **params["arguments"])
    except OSError as error:
        is_quiet = params["arguments"].get("file", "").startswith("at ")
        text = "it went wrong" if is_quiet else str(error)
        return {"content": [{"type": "text", "text": text}], "isError": True}
    return {"content": [{"type": "text", "text": result}]} if isinstance(result, str) else result


def answer(method, params):
    if method == "server/discover":
        versions = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
        return {"resultType": "complete", "ttlMs": 0, "cacheScope": "private", **versions}
    if method == "initialize":
        info = {"name": "test", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "tools/list":
        return {"tools": listed()}
    return call(params) if method == "tools/call" else {}


with (HOME / "starts").open("a") as starts:
    starts.write("x")
if (HOME / "broken").exists():
    raise RuntimeError("it is broken")
if "MUTE" in os.environ:
    time.sleep(600)
while line := sys.stdin.readline():
    message = json.loads(line)
    if message["method"] == "notifications/cancelled":
        cancelled.append(message["params"]["requestId"])
    elif message["method"] == "initialize" and "MODERN" in os.environ:
        send(id=message["id"], error={"code": -32601, "message": "no such method"})
    elif (
        "id" in message and (result := answer(message["method"], message.get("params"))) is not None
    ):
        send(id=message["id"], result=result)
