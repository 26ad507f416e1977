import mortise
import pytest
from mortise.testing import Host


def test_steps_are_added_and_marked_done() -> None:
    host = Host()
    host.call("todo", action="add", text="Read")
    host.call("todo", action="add", text="Write")
    assert host.call("todo", action="done", number=1).text == "1. [x] Read\n2. [ ] Write"
    assert host.status == "1/2 done"
    with pytest.raises(mortise.MortiseError, match="number of a step"):
        host.call("todo", action="done", number=3)


def test_the_user_can_finish_a_step_and_clear_the_list() -> None:
    host = Host()
    host.call("todo", action="add", text="Read")
    assert host.complete("todos", "done") == [mortise.Completion("1", "Read")]
    assert host.command("todos", "done 1").text == "1. [x] Read"
    assert host.command("todos", "clear").text == "The list is empty."
    assert host.status is None


def test_a_resumed_session_shows_its_status() -> None:
    host = Host()
    mortise.state.session.set("items", [{"text": "Read", "is_done": False}])
    host.emit("session-start", reason="resume")
    assert host.status == "0/1 done"
