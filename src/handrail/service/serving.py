"""Serves one client's command line, in the service or in the client's own process."""

import os
import socket
import threading
import traceback
from collections.abc import Callable
from contextlib import closing

from handrail.client.conversation import converse, failure_code, fill_closed_streams
from handrail.client.messages import Connection
from handrail.commands.limits import limits_of
from handrail.core.environment import ProcessLimits
from handrail.core.errors import explained
from handrail.service.client import Client, ClientGone, Declined
from handrail.service.pool import SessionPool

Work = Callable[[Client, SessionPool], int]
"""What `exec` and `mcp` return in place of an exit code, for either process to run. It gives the code."""


def serve_client(connection: Connection, limits: ProcessLimits | None, pool: SessionPool, work: Work) -> None:
    """Whatever goes wrong ends in a message to this client, and harms no other."""
    client = Client(connection, limits)
    try:
        ending: tuple[object, ...] = ("exit", work(client, pool))
    except Declined:
        ending = ("decline",)
    except ClientGone:
        ending = ("exit", failure_code(client.argv))
    except Exception as error:
        if client.environment.variables.get("HANDRAIL_DEBUG"):
            client.print(traceback.format_exc())
        client.tell(explained(error))
        ending = ("exit", failure_code(client.argv))
    finally:
        client.release_streams()
    client.send(*ending)


def serve_here(work: Work, argv: list[str]) -> int:
    """With a thread in the place of the service."""
    fill_closed_streams()
    ours, theirs = socket.socketpair()

    def serve() -> None:
        pool = SessionPool()
        with closing(theirs):
            try:
                serve_client(Connection(theirs), None, pool, work)
            finally:
                pool.tidy(everything=True)

    server = threading.Thread(target=serve, name="handrail-service")
    server.start()
    try:
        code = converse(Connection(ours), argv)
    finally:
        server.join()
    return failure_code(argv) if code is None else code


def require_own_umask(client: Client) -> None:
    """Commands get the client's umask. But the files that Handrail itself makes get the process's."""
    if client.environment.limits and client.environment.limits.umask != limits_of(os.getpid()).umask:
        raise Declined
