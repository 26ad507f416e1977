"""HTTP requests. Needs `net:HOST`. There are no sockets, so `urllib` and `requests` cannot work."""

import contextlib
import dataclasses
import json as _json
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urljoin, urlsplit

from componentize_py_types import Err, Ok
from wit_world.imports import outgoing_handler, streams
from wit_world.imports import wasi_http_types as wasi

from ._errors import MortiseError
from ._output import to_json

_MAX_REDIRECTS = 10
_WRITE_BYTES = 4096
_READ_BYTES = 65536
_SECRET_OPENING = "{{secret:"


@dataclasses.dataclass
class Response:
    """Any status is a response. Header names are in lower case."""

    status: int
    url: str
    headers: dict[str, str]
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode()

    def json(self) -> Any:
        """Raises unless the status is a success."""
        if not 200 <= self.status < 300:
            raise MortiseError(f"{self.url} answered HTTP {self.status}")
        return _json.loads(self.body)


def secret(name: str) -> str:
    """A placeholder for a header's value, which the host fills in. Needs `secret:NAME@HOST`."""
    return _SECRET_OPENING + name + "}}"


def get(url: str, *, headers: Mapping[str, str] | None = None) -> Response:
    return request("GET", url, headers=headers)


def post(
    url: str,
    body: bytes | None = None,
    *,
    json: object = None,
    headers: Mapping[str, str] | None = None,
) -> Response:
    if json is not None:
        body, headers = (
            to_json(json).encode(),
            {"content-type": "application/json", **(headers or {})},
        )
    return request("POST", url, body or b"", headers=headers)


def request(
    method: str, url: str, body: bytes | None = None, *, headers: Mapping[str, str] | None = None
) -> Response:
    """Follows redirects, each of which needs its own grant. Credentials stay with their origin."""
    fields = {name.lower(): value for name, value in (headers or {}).items()}
    for _ in range(_MAX_REDIRECTS + 1):
        try:
            response = _send(method.upper(), url, body, fields)
        except Err as error:
            raise MortiseError(f"cannot get {url}: {_describe(error.value)}") from None
        if response.status not in (301, 302, 303, 307, 308) or "location" not in response.headers:
            return response
        target = urljoin(url, response.headers["location"])
        if urlsplit(target)[:2] != urlsplit(url)[:2]:
            fields = {
                name: value
                for name, value in fields.items()
                if name not in ("authorization", "cookie") and _SECRET_OPENING not in value
            }
        if response.status == 303 or (response.status in (301, 302) and method.upper() == "POST"):
            method, body = "GET", None
        url = target
    raise MortiseError(f"{url} redirects more than {_MAX_REDIRECTS} times")


def _send(method: str, url: str, body: bytes | None, headers: Mapping[str, str]) -> Response:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https"):
        raise MortiseError(f"{url} is not an http or https URL")
    if body is not None:
        headers = {**headers, "content-length": str(len(body))}
    outgoing = wasi.OutgoingRequest(
        wasi.Fields.from_list([(name, value.encode()) for name, value in headers.items()])
    )
    outgoing.set_method(wasi.Method_Other(method))
    outgoing.set_scheme(wasi.Scheme_Https() if parts.scheme == "https" else wasi.Scheme_Http())
    outgoing.set_authority(parts.netloc)
    path = (parts.path or "/") + ("?" + parts.query if parts.query else "")
    outgoing.set_path_with_query(quote(path, safe="%/?=&:@!$'()*+,;"))

    writer = None if body is None else outgoing.body()
    pending = outgoing_handler.handle(outgoing, None)
    if writer is not None and body is not None:
        _write(writer, body)
    with pending.subscribe() as readiness:
        readiness.block()
    outcome = pending.get()
    assert isinstance(outcome, Ok), "the response is taken once"
    if isinstance(outcome.value, Err):
        raise outcome.value
    incoming = outcome.value.value
    with incoming.headers() as fields:
        received = {
            name.lower(): value.decode(errors="replace") for name, value in fields.entries()
        }
    return Response(incoming.status(), url, received, _read(incoming.consume()))


def _write(writer: wasi.OutgoingBody, body: bytes) -> None:
    # A failed write means a failed request or an early answer, and the response says which.
    with contextlib.suppress(Err):
        with writer.write() as stream:
            for start in range(0, len(body), _WRITE_BYTES):
                stream.blocking_write_and_flush(body[start : start + _WRITE_BYTES])
        wasi.OutgoingBody.finish(writer, None)


def _read(reader: wasi.IncomingBody) -> bytes:
    body = bytearray()
    with reader, reader.stream() as stream:
        while True:
            try:
                body += stream.blocking_read(_READ_BYTES)
            except Err as error:
                if isinstance(error.value, streams.StreamError_Closed):
                    return bytes(body)
                raise MortiseError("the response broke off") from None


def _describe(code: object) -> str:
    if isinstance(code, wasi.ErrorCode_HttpRequestDenied | wasi.ErrorCode_DestinationIpProhibited):
        return "the sandbox denied the request"
    if isinstance(code, wasi.ErrorCode_InternalError) and code.value:
        return code.value
    return "it is not valid" if code is None else type(code).__name__.rpartition("_")[2]
