"""Converts HTML in a process of its own, because a thread that runs away cannot be stopped."""

import asyncio
import sys
from contextlib import suppress
from subprocess import DEVNULL, PIPE

from handrail.core.errors import Failed
from handrail.core.offload import outlast

_MOST_BYTES = 32 * 1024 * 1024


async def convert(html: str, url: str, seconds: float) -> str:
    # It runs outside the sandbox, so it must not look for modules in the workspace.
    command = (sys.executable, "-P", "-m", "handrail.web.markdown", str(seconds + 5))
    process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, cwd="/")
    assert process.stdin and process.stdout
    try:
        process.stdin.write(f"{url}\n{html}".encode(errors="replace"))
        process.stdin.close()
        markdown = bytearray()
        # Nested quotes and relative links can make the Markdown far longer than its page.
        while len(markdown) <= _MOST_BYTES and (piece := await process.stdout.read(1024 * 1024)):
            markdown += piece
        if len(markdown) > _MOST_BYTES or await process.wait():
            raise Failed(f"{url} could not be converted to Markdown. Fetch it with raw=true.")
        return markdown.decode(errors="replace")
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
            await outlast(asyncio.ensure_future(asyncio.gather(process.stdout.read(), process.wait())))
