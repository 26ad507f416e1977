from mortise.testing import Host


def test_greets_by_name() -> None:
    assert Host().call("greet", name="Ada").text == "Hello, Ada!"
