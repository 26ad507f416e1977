"""The user of a conformance scenario: adds the server, logs in when told to, and uses all it has."""

import itertools
import json
import os
import pathlib
import pty
import subprocess
import sys
import tempfile

SCENARIO = os.environ["MCP_CONFORMANCE_SCENARIO"]
CONTEXT = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
SAMPLES = {"number": 2, "integer": 2, "boolean": True, "array": [], "object": {}}
# A user gives up after this many.
logins_left = 3


def at_terminal(*arguments):
    """Runs Mortise, and answers each of a server's questions with its first option."""
    keyboard, end = pty.openpty()
    command = [os.environ["MORTISE"], *arguments]
    process = subprocess.Popen(command, stdin=end, stdout=end, stderr=end)
    os.close(end)
    screen = b""
    while True:
        try:
            screen += os.read(keyboard, 65536)
        except OSError:
            break
        last = screen.rsplit(b"\n", 1)[-1]
        if last.startswith(b"? The MCP server") and last.endswith(b" "):
            os.write(keyboard, b"\n" if b"(if empty" in last else b"1\n")
    print("$ mortise", *arguments, "\n" + screen.decode(), file=sys.stderr)
    return process.wait(), screen.decode()


def run(*arguments):
    """Tries again after a login, which is all that Mortise asks of its user."""
    global logins_left
    while True:
        status, said = at_terminal(*arguments)
        if "mortise mcp login" not in said:
            return status, said
        while "mortise mcp login" in said:
            if logins_left == 0:
                sys.exit("the server is never satisfied")
            logins_left -= 1
            status, said = at_terminal("mcp", "login", "s")
        if status != 0:
            sys.exit("the login failed")


def calls(listing):
    if "toolCalls" in CONTEXT:
        yield from ((f"mcp__s__{it['name']}", it["arguments"]) for it in CONTEXT["toolCalls"])
        return
    lines = listing.splitlines()
    if SCENARIO == "json-schema-2020-12-preservation":
        first, echo = (n for n, line in enumerate(lines) if line.startswith("mcp__s__"))
        schema = json.loads(lines[first + 1].removeprefix("  parameters: "))
        yield lines[echo].split(":")[0], {"schema": schema}
        return
    for line, after in itertools.pairwise(lines):
        if line.startswith("mcp__s__") and not line.startswith("mcp__s__read_resource"):
            schema = json.loads(after.removeprefix("  parameters: "))
            types = {name: it.get("type") for name, it in schema.get("properties", {}).items()}
            required = schema.get("required", [])
            yield line.split(":")[0], {name: SAMPLES.get(types[name], "a") for name in required}


def main(url):
    flags = []
    if "client_id" in CONTEXT:
        flags = ["--client-id", CONTEXT["client_id"]]
        flags += ["--client-secret", CONTEXT["client_secret"]] if "client_secret" in CONTEXT else []
    elif SCENARIO == "auth/basic-cimd":
        flags = ["--client-id", "https://conformance-test.local/client-metadata.json"]
    at_terminal("mcp", "add", "s", url, *flags)
    status, listing = run("mcp", "list", "s")
    for name, arguments in calls(listing):
        _, said = run("call", name, json.dumps(arguments))
        if name == "mcp__s__list_resources" and "\t" in said:
            run("call", "mcp__s__read_resource", json.dumps({"uri": said.split("\t")[0]}))
    return status


with tempfile.TemporaryDirectory() as root:
    home = pathlib.Path(root, "mortise")
    home.mkdir()
    (home / "cache").symlink_to(os.environ["MORTISE_CACHE"])
    os.environ.update(HOME=root, MORTISE_HOME=str(home), BROWSER="curl --silent --location")
    os.chdir(root)
    sys.exit(main(sys.argv[-1]))
