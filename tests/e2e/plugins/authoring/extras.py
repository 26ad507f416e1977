# Imported by the todo example, so that its build also tries data files and native code.
import datetime
import os
import pkgutil
import zoneinfo
from importlib import resources
from pathlib import Path

import mortise
import rhymes

HERE = Path(__file__).parent


@mortise.tool
def read_data():
    """Reads what was built in, in each of the usual ways."""
    import colorsys

    noon = datetime.datetime(2026, 7, 1, 12, tzinfo=datetime.UTC)
    package = Path(rhymes.__file__).parent
    with open(os.path.join(os.path.dirname(__file__), "words.txt")) as file:
        words = file.read()
    return [
        noon.astimezone(zoneinfo.ZoneInfo("America/Argentina/Salta")).hour,
        "Europe/Oslo" in zoneinfo.available_timezones(),
        words,
        resources.files("rhymes.lists").joinpath("cat.txt").read_text(),
        pkgutil.get_data("rhymes", "lists/cat.txt").decode(),
        [path.name for path in package.rglob("*.txt")],
        sorted(os.listdir(HERE)),
        colorsys.rgb_to_hsv(0, 0, 0)[0],
    ]


@mortise.tool
def read_missing():
    """Reads a file of the project that no string names."""
    return (HERE / "keys").with_suffix(".json").read_text()


def never_called():
    import turbo  # noqa: F401


@mortise.command
def nameless():
    pass


mortise.skill("vague", "No front matter.")
mortise.text("skills/lost/more.md", "No skill.")
