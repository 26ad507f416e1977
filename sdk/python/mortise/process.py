"""Native programs, in the jail. Needs `exec:NAME`."""

import dataclasses

from wit_world.imports import environment, process

from ._errors import MortiseError, from_host

_READ_BYTES = 65536
_FOREVER = 2**32 - 1


@dataclasses.dataclass
class Finished:
    status: int
    stdout: bytes
    stderr: bytes


def run(program: str, *arguments: str) -> Finished:
    """Runs a program from the user's PATH to its end, in the workspace, with no input."""
    variables = process.environment()
    found = process.which(program.encode(), dict(variables).get(b"PATH", b""))
    if found is None:
        raise MortiseError(f"{program} is not installed")
    with from_host():
        (out, stdout), (err, stderr) = process.pipe(), process.pipe()
        command = process.Command(
            process.Program_Native(found),
            [word.encode() for word in (program, *arguments)],
            variables,
            (environment.initial_cwd() or "/").encode(),
            process.open(b"/dev/null", process.OpenMode.READ),
            stdout,
            stderr,
        )
        outputs = bytearray(), bytearray()
        with process.spawn(command) as child:
            while True:
                status = child.status()
                for channel, collected in zip((out, err), outputs, strict=True):
                    while chunk := channel.read(_READ_BYTES):
                        collected += chunk
                if status is not None:
                    return Finished(status, bytes(outputs[0]), bytes(outputs[1]))
                process.wait([out, err], [], [child], _FOREVER)
