"""HTTP requests. Needs `net:HOST`. There are no sockets, so `urllib` and `requests` cannot work."""

import base64
import contextlib
import dataclasses
import json as _json
from collections.abc import Iterable, Mapping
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

# Pairs can repeat a name.
Headers = Mapping[str, str] | Iterable[tuple[str, str]]
_Lines = list[tuple[str, str]]


@dataclasses.dataclass
class Response:
    """Any status is a response.

    Header names are in lower case, and the values of a repeated one are joined by commas.
    """

    status: int
    url: str
    headers: dict[str, str]
    body: bytes
    _lines: _Lines = dataclasses.field(default_factory=list, repr=False)

    def header_values(self, name: str) -> list[str]:
        """Each value on its own, as `set-cookie` needs, since a cookie can hold a comma."""
        return [value for found, value in self._lines if found == name.lower()]

    @property
    def text(self) -> str:
        return self.body.decode()

    def json(self) -> Any:
        """Raises unless the status is a success."""
        if not 200 <= self.status < 300:
            raise MortiseError(f"{self.url} answered HTTP {self.status}")
        return _json.loads(self.body)


def secret(name: str) -> str:
    """A placeholder that the host fills in: in a header, a query, or a form or JSON body.

    Needs `secret:NAME@HOST`.
    """
    return _SECRET_OPENING + name + "}}"


def basic_auth(user: str, password: str) -> str:
    """A value for the `authorization` header. Either part can be a `secret`."""
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def get(url: str, *, headers: Headers | None = None) -> Response:
    return request("GET", url, headers=headers)


def post(
    url: str,
    body: bytes | None = None,
    *,
    json: object = None,
    headers: Headers | None = None,
) -> Response:
    if json is not None:
        body = to_json(json).encode()
        headers = _lines(headers)
        if "content-type" not in dict(headers):
            headers.append(("content-type", "application/json"))
    return request("POST", url, body or b"", headers=headers)


def request(
    method: str, url: str, body: bytes | None = None, *, headers: Headers | None = None
) -> Response:
    """Follows redirects, each of which needs its own grant. Credentials stay with their origin."""
    fields = _lines(headers)
    for _ in range(_MAX_REDIRECTS + 1):
        try:
            response = _send(method.upper(), url, body, fields)
        except Err as error:
            raise MortiseError(f"cannot get {url}: {_describe(error.value)}") from None
        if response.status not in (301, 302, 303, 307, 308) or "location" not in response.headers:
            return response
        target = urljoin(url, response.header_values("location")[0])
        if urlsplit(target)[:2] != urlsplit(url)[:2]:
            fields = [
                (name, value)
                for name, value in fields
                if name not in ("authorization", "cookie") and _SECRET_OPENING not in value
            ]
        if response.status == 303 or (response.status in (301, 302) and method.upper() == "POST"):
            method, body = "GET", None
        url = target
    raise MortiseError(f"{url} redirects more than {_MAX_REDIRECTS} times")


def _lines(headers: Headers | None) -> _Lines:
    pairs = headers.items() if isinstance(headers, Mapping) else headers or ()
    return [(name.lower(), value) for name, value in pairs]


def _send(method: str, url: str, body: bytes | None, headers: _Lines) -> Response:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https"):
        raise MortiseError(f"{url} is not an http or https URL")
    if body is not None:
        headers = [line for line in headers if line[0] != "content-length"]
        headers.append(("content-length", str(len(body))))
    outgoing = wasi.OutgoingRequest(
        wasi.Fields.from_list([(name, value.encode()) for name, value in headers])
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
        lines = _lines((name, value.decode(errors="replace")) for name, value in fields.entries())
    return Response(incoming.status(), url, _joined(lines), _read(incoming.consume()), lines)


def _joined(lines: _Lines) -> dict[str, str]:
    joined: dict[str, str] = {}
    for name, value in lines:
        joined[name] = f"{joined[name]}, {value}" if name in joined else value
    return joined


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
