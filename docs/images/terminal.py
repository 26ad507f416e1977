#!/usr/bin/env python3
"""Makes terminal.png from a real run in tmux. Only the model's turns are scripted.

Usage: docs/images/terminal.py [MORTISE]. Needs tmux, DejaVu Sans Mono, Pillow and rich.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

HERE = Path(__file__).resolve().parent
COLUMNS, ROWS = 96, 42
CELL_WIDTH, CELL_HEIGHT, MARGIN, FONT_SIZE = 12, 24, 20, 20
BACKGROUND, FOREGROUND, FAINT = "#1b1e24", "#dde1e8", "#868e9c"
COLOURS = {1: "#f07a80", 2: "#94cf86", 3: "#e8c470", 4: "#74b0f4", 5: "#cf94e8", 6: "#62c6d0"}

PROMPT = "Discounts come out wrong. Fix them, then check the tax rate."
SOURCE = '''def discounted(price, percent):
    """The price after a discount."""
    return price - percent / 100
'''
FIX = {"oldText": "price - percent / 100", "newText": "price * (1 - percent / 100)"}
CHECK = "python3 -Bc 'import shop; print(shop.discounted(80, 25))'"
TURNS = [
    {"calls": [{"name": "grep", "arguments": {"pattern": "def discount", "glob": "*.py"}}]},
    {
        "text": "`discounted` subtracts the **rate** instead of a share of the price.",
        "calls": [
            {"name": "edit", "arguments": {"path": "shop.py", "edits": [FIX]}},
            {"name": "bash", "arguments": {"command": CHECK}},
        ],
    },
    {
        "text": "25% off 80 is now 60. Next, the tax rate.",
        "calls": [{"name": "read", "arguments": {"path": ".env"}}],
    },
]


def capture(binary: Path, root: Path) -> str:
    """Runs as far as the question, and gives the screen with its colours."""
    shop = root / "shop"
    shop.mkdir()
    (shop / "shop.py").write_text(SOURCE)
    (shop / ".env").write_text("TAX_PERCENT=19\n")
    (shop / "turns.json").write_text(json.dumps(TURNS))
    environment = {"PATH": os.environ["PATH"], "HOME": str(root)}

    def run(*command: str | Path) -> str:
        return subprocess.check_output(command, cwd=shop, env=environment, text=True)

    def tmux(*arguments: str | Path) -> str:
        return run("tmux", "-u", "-f", "/dev/null", "-S", root / "tmux", *arguments)

    def wait(text: str) -> str:
        for _ in range(600):
            if text in (screen := tmux("capture-pane", "-p", "-e")):
                return screen
            time.sleep(0.05)
        sys.exit(f"{text!r} never appeared:\n{screen}")

    run(binary, "plugin", "list")  # Compiles the plugins.
    size = ["-x", str(COLUMNS), "-y", str(ROWS)]
    tmux("new-session", "-d", *size, binary, "--model", "script:turns.json", PROMPT)
    try:
        wait("to choose")
        tmux("send-keys", "Up")
        return wait("→ Deny")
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
    with tempfile.TemporaryDirectory() as root:
        draw(capture(binary.resolve(), Path(root))).save(HERE / "terminal.png", optimize=True)


if __name__ == "__main__":
    main()
