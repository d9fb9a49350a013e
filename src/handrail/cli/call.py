"""`handrail call`: tool calls as JSON lines."""

import asyncio
import io
import json
import sys
from collections.abc import Iterator
from typing import Any

import click

from handrail.cli.options import Options, dialect_option, session_options
from handrail.core.encodings import marked_encoding
from handrail.core.errors import Invalid
from handrail.core.json_values import has_more_values
from handrail.core.offload import call_users_function
from handrail.core.result import Result
from handrail.core.settings import Limits
from handrail.core.wording import clipped, size
from handrail.pipeline.arguments import SPLIT

SHAPE = 'Send one object on each line: {"tool": NAME, "arguments": {...}}.'
_KEYS = {"tool", "arguments", "id"}


@click.command()
@session_options
@dialect_option
def call(options: Options, dialect: str | None) -> None:
    """Run tool calls from stdin, one JSON line each, as one session.

    Each {"tool", "arguments"} gives one line of {"status", "text", "data"}. An "id" is echoed. There is no
    one to ask, so whatever needs approval is denied.
    """
    asyncio.run(_serve(options, dialect))


async def _serve(options: Options, dialect: str | None) -> None:
    async with options.toolbox(dialect=dialect) as box:
        lines = _lines(box.settings.limits)
        number = 0
        while (line := await call_users_function(next, lines, None)) is not None:
            number += 1
            if isinstance(line, str) and not line.strip():
                continue
            request: dict[str, Any] = {}
            try:
                request = _request(line)
                result = await box.call(request["tool"], request.get("arguments"))
            except Invalid as error:
                result = Invalid(f"Line {number} {error}").to_result()
            _print(result, request)


def _lines(limits: Limits) -> Iterator[str | Invalid]:
    most = limits.argument_bytes
    # Not sys.stdin itself: Python aborts at exit if a thread is still reading from that.
    stdin = io.BufferedReader(io.FileIO(sys.stdin.fileno(), closefd=False))
    encoding = marked_encoding(stdin.peek(4))
    stdin.read(len(encoding.bom))
    text = io.TextIOWrapper(stdin, encoding.name, errors="surrogateescape")
    while line := text.readline(most):
        if len(line) == most and not line.endswith("\n"):
            while line and not line.endswith("\n"):
                line = text.readline(1024 * 1024)
            yield Invalid(f"is longer than {size(most)} (limits.argument_bytes). {SPLIT}")
        elif has_more_values(line, limits.argument_values + len(_KEYS)):
            yield Invalid(
                f"holds more than {limits.argument_values:,} values (limits.argument_values). {SPLIT}"
            )
        else:
            yield line


def _request(line: str | Invalid) -> dict[str, Any]:
    if isinstance(line, Invalid):
        raise line
    try:
        line.encode()
        request = json.loads(line.strip().removeprefix("\ufeff"), strict=False)
    except UnicodeEncodeError:
        raise Invalid("is not UTF-8. Save the input as UTF-8.") from None
    except RecursionError:
        raise Invalid("is nested too deeply (limits.argument_depth). Flatten it.") from None
    except ValueError as error:
        raise Invalid(f"is not JSON ({getattr(error, 'msg', error)}). {SHAPE}") from None
    if not isinstance(request, dict) or not isinstance(request.get("tool"), str):
        raise Invalid(f"names no tool. {SHAPE}")
    if unknown := request.keys() - _KEYS:
        raise Invalid(f"has the unknown key {clipped(repr(min(unknown)), 60)}. {SHAPE}")
    return request


def _print(result: Result, request: dict[str, Any]) -> None:
    reply = result.to_dict()
    if "id" in request:
        reply["id"] = request["id"]
    if result.images:
        reply["images"] = [
            {"media_type": image.media_type, "base64": image.base64} for image in result.images
        ]
    click.echo(json.dumps(reply, default=str))
