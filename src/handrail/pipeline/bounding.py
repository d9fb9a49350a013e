"""Keeps a result's text within its limit, and the rest where `read` can page it."""

import os

from handrail.core.result import Result
from handrail.core.wording import encodable


def bounded(result: Result, most: int, outputs: str, asked: int | None = None) -> Result:
    """`asked` is the most that the call itself has asked for."""
    most, why = (asked, "as asked") if asked and asked < most else (most, "limits.result_characters")
    text = encodable(result.text)
    data = result.data
    if len(text) > most:
        path = os.path.join(outputs, f"result-{os.urandom(4).hex()}.txt")
        try:
            with open(path, "x", encoding="utf-8", newline="") as file:
                file.write(text)
            rest, data = f"All of it is in {path}: page it with read.", data | {"text_file": path}
        except OSError as error:
            rest = f"The rest could not be saved ({error.strerror}): ask for less."
        note = f"\n[Cut to {most:,} of {len(text):,} characters ({why}). {rest}]\n"
        room = max(most - len(note), 0)
        # Notes such as a hook's or a finished job's stand at the end.
        text = text[: room - room // 4] + note + text[len(text) - room // 4 :]
    return Result(text, data, result.status, result.images)
