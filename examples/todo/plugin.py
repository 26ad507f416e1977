"""A todo list for the model. It is in session state, so an undo or a branch takes it along.

mortise plugin build && mortise --plugins dist --allow todo=state --allow todo=conversation
"""

from typing import Annotated, Literal, TypedDict

import mortise
from mortise.state import session


class Item(TypedDict):
    text: str
    is_done: bool


@mortise.tool(needs="state", sequential=True)
def todo(
    action: Annotated[Literal["list", "add", "done", "clear"], "What to do with the list"],
    text: Annotated[str | None, "For add: the step, in a few words"] = None,
    number: Annotated[int | None, "For done: the step's number in the list"] = None,
) -> str:
    """Keeps a list of steps, which the user can see. Use it for a task of three steps or more:
    add each step first, and mark it done as you finish it. Gives the whole list."""
    items: list[Item] = session.get("items", [])
    match action:
        case "add":
            if not text:
                raise mortise.MortiseError("add needs the step's `text`")
            save([*items, {"text": text, "is_done": False}])
        case "done":
            mark_done(str(number))
        case "clear":
            save([])
    return listing()


def complete(before: str) -> list[mortise.Completion]:
    if before.strip() == "done":
        items = enumerate(session.get("items", []), 1)
        return [mortise.Completion(str(at), it["text"]) for at, it in items if not it["is_done"]]
    if before.strip():
        return []
    return [
        mortise.Completion("done", "Mark a step done"),
        mortise.Completion("clear", "Empty the list"),
    ]


@mortise.command(needs="state", argument_hint="[done NUMBER | clear]", complete=complete)
def todos(argument: str) -> str:
    """Show or change the todo list"""
    match argument.split():
        case []:
            pass
        case ["done", number]:
            mark_done(number)
        case ["clear"]:
            save([])
        case _:
            raise mortise.MortiseError("use /todos, /todos done NUMBER or /todos clear")
    return listing()


@mortise.hook("session-start", needs="state")
def restore_status(event: object) -> None:
    show_status(session.get("items", []))


def mark_done(number: str) -> None:
    items: list[Item] = session.get("items", [])
    if not number.isdecimal() or not 1 <= int(number) <= len(items):
        raise mortise.MortiseError(f"done needs the number of a step. The list is:\n{listing()}")
    items[int(number) - 1]["is_done"] = True
    save(items)


def save(items: list[Item]) -> None:
    session.set("items", items)
    show_status(items)


def show_status(items: list[Item]) -> None:
    done = sum(item["is_done"] for item in items)
    mortise.user.set_status(f"{done}/{len(items)} done" if items else None)


def listing() -> str:
    items = enumerate(session.get("items", []), 1)
    lines = [f"{at}. [{'x' if it['is_done'] else ' '}] {it['text']}" for at, it in items]
    return "\n".join(lines) or "The list is empty."
