"""Arguments that several of the shell tools take."""

import stat
from typing import Annotated

from pydantic import Field

from handrail.core.errors import Failed, Invalid
from handrail.core.settings import Limits
from handrail.core.view import WorkspaceView
from handrail.core.wording import clipped_at_space, size

LONGEST_TITLE = 200

Timeout = Annotated[float, Field(gt=0)]
Lines = Annotated[int, Field(ge=0, le=1_000_000)]


def working_folder(view: WorkspaceView, cwd: str | None) -> str:
    if not cwd or cwd == ".":
        return view.root
    target = view.resolve(cwd)
    status = view.stat(target)
    if not status or not stat.S_ISDIR(status.st_mode):
        raise Failed(f"Nothing was run: cwd {target.shown} is not a folder. Use ls to find the one you mean.")
    return target.path


def check_script(script: str, name: str, limits: Limits) -> None:
    if "\0" in script:
        raise Invalid(
            f"`{name}` holds a NUL character, which bash cannot take. Use printf '\\0' to make one."
        )
    try:
        length = len(script.encode(errors="surrogateescape"))
    except UnicodeEncodeError as error:
        raise Invalid(f"`{name}` holds half a character at position {error.start}. Send it again.") from None
    if length > limits.command_bytes:
        raise Invalid(
            f"`{name}` is over the limit of {size(limits.command_bytes)} (limits.command_bytes). "
            "Put long content in a file with write."
        )


def one_line(script: str) -> str:
    first, _, rest = script.strip().partition("\n")
    return clipped_at_space(f"{first} …" if rest else first, LONGEST_TITLE)
