"""Asks llama-server for June's best seller through Mortise, on each API. `run` calls this."""

import http.client
import json
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

QUESTION = "Which SKU sold best in June 2026?"
WINDOW = 4096
ORDERS = [
    ("B-204", 1000, "2026-06-01"),
    ("B-204", 287, "2026-06-30"),
    ("A-100", 900, "2026-06-15"),
    ("A-100", 5000, "2026-07-01"),
]
# The model is too small to follow more than this.
AGENT = 'description = "You are a sales analyst."\ntools = ["query_sales"]\n'


def start_llama(directory: Path, log: Path) -> tuple[subprocess.Popen[bytes], int]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    template = Path(__file__).with_name("smol-tools.jinja")
    command = [directory / "llama/bin/llama-server", "-m", directory / "smol.gguf", "--jinja"]
    command += ["--chat-template-file", template, "--host", "127.0.0.1", "--port", str(port)]
    command += ["-c", str(WINDOW), "-n", "200", "-t", "1", "-np", "1", "--temp", "0", "--no-webui"]
    with log.open("wb") as output:
        return subprocess.Popen(command, stdout=output, stderr=output), port


def wait_until_ready(llama: subprocess.Popen[bytes], port: int, log: Path) -> None:
    deadline = time.monotonic() + 120
    while llama.poll() is None and time.monotonic() < deadline:
        try:
            with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
                connection.request("GET", "/health")
                if connection.getresponse().status == 200:
                    return
        except ConnectionError:
            pass
        time.sleep(0.2)
    sys.exit(f"llama-server did not start:\n{log.read_text()}")


def start_relay(port: int, accepted: list[str]) -> int:
    """Passes requests and their streams on unchanged, and keeps those that the server took."""

    class Relay(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.do_POST()

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
                connection.request(self.command, self.path, body, dict(self.headers))
                response = connection.getresponse()
                if response.status == 200 and body:
                    accepted.append(body.decode())
                self.send_response_only(response.status)
                for name in ("content-type", "server"):
                    self.send_header(name, response.headers[name])
                self.end_headers()
                while chunk := response.read1():
                    self.wfile.write(chunk)

        def log_message(self, format: str, *args: object) -> None:
            pass

    relay = ThreadingHTTPServer(("127.0.0.1", 0), Relay)
    threading.Thread(target=relay.serve_forever, daemon=True).start()
    return relay.server_port


def environment(work: Path) -> dict[str, str]:
    return {"HOME": str(work.parent), "MORTISE_HOME": str(work.parent / "mortise")}


def ask(binary: Path, work: Path, api: str, port: int, *arguments: str) -> list[Any]:
    """Gives the messages of a run that must succeed."""
    command = [binary, "--mode", "json", *arguments, "--agent", "agent.toml", "--max-turns", "2"]
    command += ["--db", "sales=shop.sqlite", "--model", "smol", "--api", api]
    command += ["--base-url", f"http://127.0.0.1:{port}/v1"]
    ran = subprocess.run(
        command,
        cwd=work,
        env=environment(work),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        timeout=600,
        check=False,
    )
    events = [json.loads(line) for line in ran.stdout.splitlines()]
    messages = [event["message"] for event in events if event["type"] == "message_end"]
    assert ran.returncode == 0, messages
    return messages


def round_trip(binary: Path, work: Path, api: str, port: int, accepted: list[str]) -> None:
    accepted.clear()
    _, asked, result, answered = ask(binary, work, api, port, QUESTION)
    call = asked["content"][-1]
    assert call["name"] == "query_sales", asked
    assert (call["arguments"]["start"], call["arguments"]["end"]) == ("2026-06-01", "2026-06-30"), (
        call
    )
    figures = result["content"][0]["text"]
    assert json.loads(figures)["rows"][0] == {"sku": "B-204", "sold": 1287}, result
    assert len(accepted) == 2 and json.dumps(figures) in accepted[1], accepted
    answer = answered["content"][0]["text"]
    assert answer.strip() and answered["usage"]["output"] > 0, answered
    print(
        f"{api}: ok. {call['name']} {json.dumps(call['arguments'])} gave {figures}; then: {answer}"
    )

    # The server must also take the finished exchange back, from the saved session.
    later = ask(binary, work, api, port, "-c", "Which SKU sold best in July 2026?")
    assert json.dumps(answer) in accepted[2] and later[-1]["usage"]["output"] > 0, later
    print(f"{api}: ok. The session went on: {later[-1]['content'][0].get('text')}")


def learn_window(binary: Path, work: Path, port: int) -> None:
    """With nothing but the server's address, the window must be the one it was started with."""
    command = [binary, "--mode", "rpc", "--agent", "agent.toml", "--max-turns", "1"]
    command += ["--db", "sales=shop.sqlite", "--model", "smol"]
    command += ["--base-url", f"http://127.0.0.1:{port}/v1"]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, cwd=work, env=environment(work), stdin=pipe, stdout=pipe, text=True
    ) as mortise:

        def request(record: dict[str, str], until: str) -> Any:
            assert mortise.stdin and mortise.stdout
            print(json.dumps(record), file=mortise.stdin, flush=True)
            return next(it for it in map(json.loads, mortise.stdout) if it["type"] == until)

        request({"type": "prompt", "message": QUESTION}, until="agent_settled")
        model = request({"type": "get_state"}, until="response")["data"]["model"]
    assert model["contextWindow"] == WINDOW, model
    print(f"window: ok. {model['contextWindow']} tokens")


def main() -> None:
    binary, directory = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
    with tempfile.TemporaryDirectory() as home:
        work, log = Path(home, "work"), Path(home, "llama.log")
        work.mkdir()
        (work / "agent.toml").write_text(AGENT)
        with closing(sqlite3.connect(work / "shop.sqlite")) as shop, shop:
            shop.execute("CREATE TABLE orders (sku TEXT, qty INTEGER, date TEXT)")
            shop.executemany("INSERT INTO orders VALUES (?, ?, ?)", ORDERS)

        llama, port = start_llama(directory, log)
        try:
            wait_until_ready(llama, port, log)
            accepted: list[str] = []
            relay = start_relay(port, accepted)
            for api in sys.argv[3:] or ["chat", "responses", "messages"]:
                round_trip(binary, work, api, relay, accepted)
            learn_window(binary, work, port)
        finally:
            llama.terminate()
            llama.wait()


if __name__ == "__main__":
    main()
