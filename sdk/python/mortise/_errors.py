from collections.abc import Iterator
from contextlib import contextmanager

from componentize_py_types import Err


class MortiseError(Exception):
    """The host refused or failed a request. Raise one to give the model just its message."""


@contextmanager
def from_host() -> Iterator[None]:
    """Turns the bindings' error into an ordinary exception."""
    try:
        yield
    except Err as error:
        raise MortiseError(str(error.value)) from None
