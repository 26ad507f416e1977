"""Serves git over SSH on loopback to the holder of one key. Prints its port, and ends with its input."""

import asyncio
import shlex
import sys

import asyncssh


async def run_git(client):
    name, repository = shlex.split(client.command)
    pipe = asyncio.subprocess.PIPE
    git = await asyncio.create_subprocess_exec(name, repository, stdin=pipe, stdout=pipe)
    await client.redirect(stdin=git.stdin)
    while output := await git.stdout.read(1 << 16):
        client.stdout.write(output)
    client.exit(await git.wait())


async def main():
    server = await asyncssh.listen(
        "127.0.0.1",
        0,
        server_host_keys=[asyncssh.generate_private_key("ssh-ed25519")],
        authorized_client_keys=sys.argv[1],
        process_factory=run_git,
        encoding=None,
    )
    print(server.get_port(), flush=True)
    await asyncio.to_thread(sys.stdin.read)


asyncio.run(main())
