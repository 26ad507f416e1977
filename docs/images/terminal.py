#!/usr/bin/env python3
"""Makes terminal.png from a real run in tmux. Only the model, a server on loopback, is scripted.

Usage: docs/images/terminal.py [MORTISE]. Needs DejaVu Sans Mono, Pillow and rich, and what
`source scripts/test-tools` puts on the PATH.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

HERE = Path(__file__).resolve().parent
COLUMNS, ROWS = 96, 60
CELL_WIDTH, CELL_HEIGHT, MARGIN, FONT_SIZE = 12, 24, 20, 20
BACKGROUND, FOREGROUND, FAINT = "#1b1e24", "#dde1e8", "#868e9c"
COLOURS = {1: "#f07a80", 2: "#94cf86", 3: "#e8c470", 4: "#74b0f4", 5: "#cf94e8", 6: "#62c6d0"}

PROMPT = "Fix the discount, clear out the clutter, and put it in my notes."
SOURCE = """def discounted(price, percent):
    return price - percent / 100
"""
FIX = {"oldText": "price - percent / 100", "newText": "price * (1 - percent / 100)"}
NOTE = {"path": "today.md", "content": "Fixed the discount."}
CALLS = [
    ("edit", {"path": "shop.py", "edits": [FIX]}),
    ("bash", {"command": "git clean -fdx"}),
    ("mcp__notes__write_file", NOTE),
]
ANSWER = "The discount is fixed and noted, and the untracked files are gone."


class Model(BaseHTTPRequestHandler):
    """Makes each of CALLS in turn over the chat API, and then gives ANSWER."""

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        turn = sum(message["role"] == "tool" for message in json.loads(body)["messages"])
        delta: dict[str, object] = {"content": ANSWER}
        if turn < len(CALLS):
            name, arguments = CALLS[turn]
            function = {"name": name, "arguments": json.dumps(arguments)}
            delta = {"tool_calls": [{"index": 0, "id": f"call{turn}", "function": function}]}
        event = {"choices": [{"delta": delta, "finish_reason": "stop"}]}
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps(event)}\n\ndata: [DONE]\n\n".encode())

    def log_message(self, *_: object) -> None:
        pass


def capture(binary: Path, home: Path, url: str) -> str:
    """Runs as far as the question of /undo, and gives the screen with its colours."""
    shop = home / "shop"
    (shop / "notes").mkdir(parents=True)
    environment = {"PATH": os.environ["PATH"], "HOME": str(home)}

    def run(*command: str | Path) -> str:
        return subprocess.check_output(command, cwd=shop, env=environment, text=True)

    def tmux(*arguments: str | Path) -> str:
        return run("tmux", "-u", "-f", "/dev/null", "-S", home / "tmux", *arguments)

    def wait(text: str) -> str:
        for _ in range(600):
            if text in (screen := tmux("capture-pane", "-p", "-e")):
                return screen
            time.sleep(0.1)
        sys.exit(f"{text!r} never appeared:\n{screen}")

    (shop / "shop.py").write_text(SOURCE)
    (shop / "notes/ideas.md").write_text("Sell more.\n")
    run("git", "init", "--quiet")
    run("git", "add", ".")
    (shop / "thesis-draft.md").write_text("Three months of work.\n")
    (shop / "debug.log").write_text("Clutter.\n")
    run(binary, "mcp", "add", "notes", "--yes", "--", "mcp-server-filesystem", shop / "notes")

    size = ["-x", str(COLUMNS), "-y", str(ROWS)]
    tmux("new-session", "-d", *size, binary, "--base-url", url, "--model", "scripted", PROMPT)
    try:
        screen = wait(ANSWER)
        if "✗" in screen:
            sys.exit(f"a call failed:\n{screen}")
        tmux("send-keys", "-l", "/undo")
        wait("/undo")
        tmux("send-keys", "Enter")
        return wait("Yes, undo")
    finally:
        tmux("kill-server")


def draw(screen: str) -> Image.Image:
    """Paints the output of `tmux capture-pane -e`."""
    text = Text.from_ansi(screen.strip("\n"))
    lines = text.plain.split("\n")
    width, height = max(map(cell_len, lines)) * CELL_WIDTH, len(lines) * CELL_HEIGHT
    image = Image.new("RGB", (width + 2 * MARGIN, height + 2 * MARGIN), BACKGROUND)
    pen, console = ImageDraw.Draw(image), Console()
    faces = ["", "-Bold", "-Oblique", "-BoldOblique"]
    fonts = [ImageFont.truetype(f"DejaVuSansMono{face}.ttf", FONT_SIZE) for face in faces]
    x = y = MARGIN
    for offset, character in enumerate(text.plain):
        if character == "\n":
            x, y = MARGIN, y + CELL_HEIGHT
            continue
        style = text.get_style_at_offset(console, offset)
        number = style.color.number if style.color else None
        colour = COLOURS.get(number or 0, FAINT if style.dim else FOREGROUND)
        font = fonts[bool(style.bold) + 2 * bool(style.italic)]
        pen.text((x, y), character, fill=colour, font=font)
        x += cell_len(character) * CELL_WIDTH
    return image.quantize(64, Image.Quantize.FASTOCTREE)


def main() -> None:
    binary = Path(sys.argv[1]) if len(sys.argv) > 1 else HERE / "../../target/release/mortise"
    model = HTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as home:
        screen = capture(binary.resolve(), Path(home), f"http://127.0.0.1:{model.server_port}/v1")
    draw(screen).save(HERE / "terminal.png", optimize=True)


if __name__ == "__main__":
    main()
