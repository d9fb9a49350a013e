"""A client's side of one command line: it lends its streams and its terminal, and does as it is told."""

import os
import sys
import termios

from handrail.client.finding import find_service
from handrail.client.messages import Connection
from handrail.client.relay import Relay, write_all
from handrail.client.terminal import Terminal, in_foreground

OWN_FAILURE = 125
INTERRUPTED = 130


def failure_code(argv: list[str]) -> int:
    """The low exit codes of `exec` and `wrap` are their command's."""
    return OWN_FAILURE if argv[:1] in (["exec"], ["wrap"]) else 1


def ask_service(argv: list[str]) -> int | None:
    """The exit code, or None if the work is left to this process."""
    fill_closed_streams()
    try:
        service = find_service()
    except OSError:
        return None
    except KeyboardInterrupt:
        return INTERRUPTED
    return converse(service, argv)


def fill_closed_streams() -> None:
    """Otherwise a file of Handrail's own would get the free number, and be handed to the command."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)


def converse(service: Connection, argv: list[str]) -> int | None:
    """The exit code, or None if the service leaves the work to this process."""
    try:
        terminals = (in_foreground(), os.isatty(1), os.isatty(2))
        service.send("run", argv, _folder(), dict(os.environ), terminals, descriptors=(0, 1, 2))
        return _follow(service)
    except KeyboardInterrupt:
        return INTERRUPTED
    except ConnectionError:
        _print(2, "handrail: The service was stopped or killed, and what it ran has ended with it.\n")
        return failure_code(argv)
    finally:
        service.close()


def _follow(service: Connection) -> int | None:
    relay = None
    while True:
        message, descriptors = service.receive()
        if message == ("attach",):
            message = Terminal(service, descriptors).attend()
        match message:
            case ("print", stream, text):
                _print(stream, text)
            case ("ask", question):
                service.send("line", _ask(question))
            case ("relay",):
                relay = Relay(service, descriptors[0])
            case ("exit", code):
                return relay.finish(code) if relay else int(code)
            case ("decline",):
                return None


def _folder() -> str | None:
    try:
        return os.getcwd()
    except OSError:
        return None


def _print(stream: int, text: str) -> None:
    try:
        write_all(stream, text.encode(sys.getfilesystemencoding(), "backslashreplace"))
    except OSError:
        return  # No one is reading.


def _ask(question: str) -> str:
    termios.tcflush(0, termios.TCIFLUSH)  # What was typed before the question is no answer to it.
    _print(2, question)
    return os.read(0, 4096).decode(errors="replace")
