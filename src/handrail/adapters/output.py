"""A `Completed` as text, for frameworks that have no field for what Handrail has to say."""

from handrail.core.raw import Completed
from handrail.core.result import Status

NOT_RUN = 126
"""A shell's code for a command that it may not start."""
TIMED_OUT = 124
"""The code of `timeout`."""


def exit_code_of(done: Completed) -> int:
    if done.status is Status.OK and done.exit_code is not None:
        return done.exit_code
    return TIMED_OUT if done.status is Status.TIMED_OUT else NOT_RUN


def decoded(output: bytes) -> str:
    return output.decode(errors="replace")


def with_notes(output: str, done: Completed) -> str:
    """Adds why it was denied or stopped, and what the sandbox refused, on lines of their own."""
    if not done.text:
        return output
    return output + "\n" * (output[-1:] not in ("", "\n")) + f"[handrail] {done.text}\n"
