"""Runs in the sandbox as `$HANDRAIL_HOOK`. It starts twice for each call, so it imports next to nothing.

| Arguments | It |
|---|---|
| None | Is the agent's hook: sends its stdin to Handrail, and prints the answer |
| `server NAME` | Joins its streams to an MCP server that Handrail starts |
| `parent PROGRAM ARGS` | Runs the agent as a shell would, so that Ctrl-Z can stop it |
"""

import _signal as signal  # type: ignore[import-not-found]
import _socket
import _thread
import os
import sys

CHUNK_BYTES = 64 * 1024
DENYING = 2
PATIENCE_SECONDS = 540
"""Less than the agents wait, since they take a hook that times out for a yes."""
PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGCONT")


def knock(door: str, subject: str = "") -> _socket.socket:
    with open(f"{os.path.dirname(__file__)}/{door}.door", "rb") as file:
        port, password = file.read().split()
    connection = _socket.socket()
    connection.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
    connection.connect(("127.0.0.1", int(port)))
    connection.sendall(password + os.fsencode(subject) + b"\0")
    return connection


def send_stdin(connection: _socket.socket) -> None:
    while piece := os.read(0, CHUNK_BYTES):
        connection.sendall(piece)
    connection.shutdown(_socket.SHUT_WR)


def print_answer(connection: _socket.socket) -> int:
    length = 0
    while piece := connection.recv(CHUNK_BYTES):
        length += sys.stdout.buffer.write(piece)
        sys.stdout.buffer.flush()
    return length


def hook() -> int:
    connection = knock("hooks")
    connection.settimeout(PATIENCE_SECONDS)
    send_stdin(connection)
    if not print_answer(connection):
        raise ConnectionError("there was no answer")
    return 0


def server(name: str) -> int:
    connection = knock("servers", name)
    _thread.start_new_thread(send_stdin, (connection,))
    print_answer(connection)
    return 0


def parent(argv: list[str]) -> int:
    """The kernel drops Ctrl-Z for a process group that has no parent in its session."""
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    if not (child := os.fork()):
        become(argv)
    for name in PASSED_ON:
        signal.signal(getattr(signal, name), lambda number, frame: pass_on(child, number))
    while os.WIFSTOPPED(status := os.waitpid(child, os.WUNTRACED)[1]):
        knock("terminal").close()
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


def pass_on(group: int, number: int) -> None:
    try:
        os.killpg(group, number)
    except ProcessLookupError:
        return


def become(argv: list[str]) -> None:
    try:
        os.setpgid(0, 0)
        os.tcsetpgrp(0, os.getpid())
        for number in (signal.SIGTTOU, signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.execvp(argv[0], argv)
    except OSError as error:
        print(f"handrail: {argv[0]}: {error.strerror}", file=sys.stderr)
        os._exit(127 if isinstance(error, FileNotFoundError) else 126)


def main() -> int:
    match sys.argv[1:]:
        case ["server", name]:
            return server(name)
        case ["parent", *argv]:
            return parent(argv)
    return hook()


if __name__ == "__main__":
    try:
        os._exit(main())
    except Exception as error:
        print(f"Denied. Handrail could not be asked: {error}. Start `handrail wrap` again.", file=sys.stderr)
        os._exit(DENYING)
