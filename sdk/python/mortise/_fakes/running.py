"""The fake host that is in use, and the needs of what it is running."""

from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..testing import Host

latest: "Host | None" = None
# None outside a call, where a test may do anything.
needs: list[str] | None = None


def host(*wanted: str) -> "Host":
    """The host, if the running tool declared one of `wanted`."""
    if latest is None:
        raise RuntimeError("this works only in Mortise, or after mortise.testing.Host() in a test")
    if wanted and not any(map(declares, wanted)):
        raise AssertionError(f"{wanted[0]} is not among the needs that were declared")
    return latest


def declares(capability: str) -> bool:
    return needs is None or any(fnmatchcase(capability, need) for need in needs)
