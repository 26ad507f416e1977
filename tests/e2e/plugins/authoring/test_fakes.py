# Runs the conformance plugin against each of the SDK's fakes.
import datetime
import json

import mortise
import pytest
from mortise.conversation import Call, Message
from mortise.testing import Host

URL = "http://127.0.0.1:8000/a"


def test_arguments_arrive_as_their_types_or_are_refused():
    day = datetime.date(2026, 6, 30)
    typed = Host().call("typed", day=day, lines=[{"sku": "a"}], speed=None)
    expected = {"next": "2026-07-01", "lines": [{"sku": "a", "qty": 1}], "note": None}
    assert json.loads(typed.text) == expected | {"speed": "slow"}
    for wrong, fault in [
        ({}, "needs `lines`"),
        ({"lines": [{"sku": 1}]}, "lines/0/sku cannot be 1"),
        ({"lines": [{"sku": "a", "qty": 0}]}, "qty cannot be 0"),
        ({"lines": [], "speed": "warp"}, "speed cannot be"),
        ({"lines": [], "colour": "red"}, "no parameter `colour`"),
    ]:
        with pytest.raises(ValueError, match=fault):
            Host().call("typed", day=day, **wrong)


def test_http():
    host = Host()
    host.respond(URL, status=307, headers={"location": "/b"})
    host.respond("http://127.0.0.1:8000/b", "made", status=201, method="post")
    host.respond("http://127.0.0.1:8000/b", json=[1])
    assert host.call("post", text=URL + "?q").text == "201 made"
    assert host.requests[1].headers["x-key"] == "{{secret:TOKEN}}"
    assert host.call("login", text=URL).text == "200"
    with pytest.raises(AssertionError, match="nothing answers POST"):
        host.call("post", text=URL + "b")
    with pytest.raises(AssertionError, match="net:example.com is not among the needs"):
        host.call("post", text="https://example.com")


def test_sql():
    host = Host()
    host.database("shop", "CREATE TABLE orders (sku, qty); INSERT INTO orders VALUES ('a', 2)")
    assert host.call("total", text="a").text == "a 2"
    with pytest.raises(mortise.MortiseError, match="readonly"):
        mortise.sql.query("shop", "DELETE FROM orders")


def test_state(monkeypatch):
    monkeypatch.setenv("COLOUR", "red")
    host = Host()
    mortise.state.workspace.set("key", 5)
    assert host.call("keep", text="key").text == "1 gone,key 1|6 gone,key 1"
    assert host.call("remember", text="key").text == "1 red"
    assert Host().call("remember", text="key").text == "1 red"


def test_files_programs_and_tools():
    host = Host()
    (host.workspace / "a").write_text("one\n")
    assert host.call("shout", text="a").text == "1 10 10 18"
    assert host.call("copy", text="a").text == (host.workspace / "copy.txt").read_text() == "one!\n"
    host.programs["printf"] = " ".join
    assert host.call("native", text="a").text == "<%s> a"
    host.tools["echo"] = lambda arguments: arguments["text"]
    host.tools["fail"] = lambda _: mortise.Output("no", is_error=True)
    assert host.call("delegate", text="a").text == "2 echo 1 a"


def test_the_user_and_the_model():
    host = Host()
    host.answers = [True, "grün", mortise.NoAnswer("timed-out")]
    assert host.call("interview", text="Go?").text == "1 1 timed-out invalid nobody-there"
    assert (host.questions[0], host.notices) == ("Go?", ["asked Go?"])
    host.replies = ["first", "second", "third", RuntimeError("over the cap")]
    assert host.call("consult", text="a").text == "first|second"
    assert host.prompts == ["a", "Echo a"]
    with pytest.raises(mortise.MortiseError, match="over the cap"):
        host.call("consult", text="a")
    for capability in ["model", "conversation", "steer", "state"]:
        with pytest.raises(AssertionError, match=f"{capability} is not among the needs"):
            host.call("overreach", text=capability)


def test_the_conversation_hooks_and_commands():
    host = Host()
    host.description.model = "a/b"
    host.messages = [
        Message("user", "go"),
        Message("assistant", "", [Call("1", "t", {"text": "x"})]),
    ]
    host.command("drive", "narrow")
    assert host.call("observe", text="").text.splitlines() == [
        "a/b 2 0",
        "user,assistant",
        "assistant t x",
        "0 echo,observe",
        "plugin:drive,skill:skill:manners,template:welcome",
    ]
    host.command("drive", "send")
    assert host.steered == [("send", "sent"), ("follow_up", "followed")]
    assert host.command("drive", "prompt").prompt == "prompted"
    assert host.complete("drive", "a ") == [mortise.Completion("after-a")]
    doubtful = {"text": "doubtful"}
    assert host.emit("before-call", tool="echo", arguments=doubtful) == {"ask": "is that wise"}
    assert host.emit("before-call", tool="fail", arguments=doubtful) == {}


def test_a_star_import_hides_no_name_of_a_plugins_own():
    names = {"model": 1, "user": 1, "conversation": 1, "text": 1, "command": 1, "template": 1}
    exec("from mortise import *", scope := dict(names))  # noqa: S102
    assert names.items() <= scope.items()
