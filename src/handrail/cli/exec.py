"""`handrail exec`. Its start is timed, so it imports next to nothing before the supervisor is on its way."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING, Any, NamedTuple

from handrail.cli.flags import Options, parse_flags
from handrail.core.errors import ConfigError, Denied, HandrailError
from handrail.core.wording import did_you_mean, visible
from handrail.sandbox.start import prelaunch

if TYPE_CHECKING:
    from collections.abc import Sequence

OWN_FAILURE = 125
DENIED = 126
INTERRUPTED = 130

_SWITCHES = ("--preview", "--yes")
_FLAGS = (
    *_SWITCHES,
    "--workspace",
    "--mode",
    "--allow",
    "--ask",
    "--deny",
    "--sandbox",
    "--config",
    "--help",
)
_USAGE = "Use `handrail exec -- PROGRAM ARGS` or `handrail exec -c 'SCRIPT'`."


class ExecRequest(NamedTuple):
    argv: tuple[str, ...] = ()
    script: str | None = None
    preview: bool = False
    yes: bool = False


def main(argv: list[str]) -> int:
    try:
        options, rest = parse_flags(argv)
        if request := _parse(rest):
            return run(options, request)
        from handrail.cli.app import run_app

        return run_app(["exec", "--help"])
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception as error:
        if os.environ.get("HANDRAIL_DEBUG"):
            raise
        expected = isinstance(error, HandrailError | OSError)
        tell(str(error) if expected else f"{error!r}. This is a bug; HANDRAIL_DEBUG=1 shows where.")
        return DENIED if isinstance(error, Denied) else OWN_FAILURE


def run(options: Options, request: ExecRequest) -> int:
    if request.argv and request.script is not None:
        raise ConfigError(f"Give a program or -c, not both. {_USAGE}")
    if not request.argv and request.script is None:
        raise ConfigError(f"There is nothing to run. {_USAGE}")
    if request.yes and not request.preview:
        raise ConfigError("--yes applies a preview. Add --preview, or leave it out.")
    _fill_closed_streams()
    supervisor = prelaunch(options.sandbox or "auto")
    try:
        from handrail.cli.exec_run import run_request, show_progress

        with options.boundary(prelaunched=supervisor, progress=show_progress) as boundary:
            return run_request(boundary, request)
    finally:
        supervisor.discard()


def tell(*sentences: str) -> None:
    for sentence in filter(None, sentences if sys.stderr else ()):
        print(f"handrail: {visible(sentence)}", file=sys.stderr)


def _parse(words: Sequence[str]) -> ExecRequest | None:
    """None if help is asked for."""
    given: dict[str, Any] = {}
    remaining = iter(words)
    for word in remaining:
        if word in ("-h", "--help"):
            return None
        if word in _SWITCHES:
            given[word.removeprefix("--")] = True
        elif word == "-c":
            given["script"] = next(remaining, None)
        elif word == "--" or not word.startswith("-"):
            given["argv"] = tuple(remaining) if word == "--" else (word, *remaining)
        else:
            raise ConfigError(f"exec has no flag {word}.{did_you_mean(word, _FLAGS)} {_USAGE}")
    return ExecRequest(**given)


def _fill_closed_streams() -> None:
    """Otherwise a file of Handrail's own would get the free number, and be handed to the command."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)


def __getattr__(name: str) -> object:
    """The click command `exec`, for those who have paid for click already."""
    if name != "exec":
        raise AttributeError(name)
    from handrail.cli.exec_help import command

    return command
