"""Errors whose message names the cause and the next step, and is fit to show as it is."""

from handrail.core.result import Result, Status


class HandrailError(Exception):
    """Raised in a tool, it becomes the call's result. On the command line it is one message."""

    status = Status.FAILED

    def to_result(self) -> Result:
        return Result(str(self), status=self.status)


class Failed(HandrailError):
    """The call made sense but could not be done: a missing file, a missed match."""


class Invalid(HandrailError):
    """The arguments do not fit the tool."""

    status = Status.INVALID


class Denied(HandrailError):
    """The policy, a hook or a person said no."""

    status = Status.DENIED


class TimedOut(HandrailError):
    status = Status.TIMED_OUT


class ConfigError(HandrailError):
    """A setting, a rule or a stored file cannot be used."""


class SandboxError(HandrailError):
    """The sandbox could not start, or has died."""


def workspace_gone(workspace: str) -> Failed:
    return Failed(
        f"The workspace {workspace} is gone. Make the folder again, or, if a command removed it, call undo."
    )


def explained(error: BaseException) -> str:
    """For the person at the command line."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, HandrailError | OSError):
        return str(error)
    return f"{type(error).__name__}: {error}. This is a bug; HANDRAIL_DEBUG=1 shows where, for a report."
