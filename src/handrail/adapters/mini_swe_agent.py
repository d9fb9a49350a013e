"""An environment for mini-swe-agent."""

import platform
import threading
import weakref
from typing import Any

from minisweagent.exceptions import InterruptAgentFlow, Submitted
from pydantic import BaseModel, ConfigDict, Field

from handrail.adapters.output import decoded, with_notes
from handrail.blocking import BlockingToolbox
from handrail.core.errors import ConfigError
from handrail.core.raw import Completed
from handrail.core.result import Status

_SUBMIT = "COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
_FOR_COMMANDS = {"cwd", "env", "timeout"}


class _Config(BaseModel):
    """What is not for commands is an argument of the toolbox."""

    # A misspelt `deny` must not be passed over.
    model_config = ConfigDict(extra="forbid")

    cwd: str = ""
    env: dict[str, str] = {}
    timeout: float = Field(30, gt=0)
    mode: str = "accept_edits"
    allow: list[str] = []
    ask: list[str] = []
    deny: list[str] = []
    state_dir: str | None = None
    # It may hold keys, and a config is saved with the trajectory.
    settings: dict[str, Any] = Field({}, exclude=True)


class HandrailEnvironment:
    """Runs commands in `box`. Without one it opens its own on `cwd`, until `cleanup` or the program's end."""

    def __init__(self, box: BlockingToolbox | None = None, **config: Any) -> None:
        self.config = _Config(**config)
        options = {name: value for name, value in self.config if name not in _FOR_COMMANDS}
        self._closing: weakref.finalize[Any, Any] | None = None
        if box is None:
            box = BlockingToolbox(self.config.cwd or ".", **options, source="the environment's config")
            self._closing = _close_with(self, box.__enter__())
            self.config.cwd = str(box.toolbox.workspace)
        elif not isinstance(box, BlockingToolbox):
            raise TypeError(f"HandrailEnvironment needs a BlockingToolbox, not a {type(box).__name__}.")
        elif unused := sorted(options.keys() & config.keys()):
            raise ConfigError(f"A toolbox that is given keeps its own `{unused[0]}`. Set it there.")
        self.box = box

    def execute(
        self, action: dict[str, Any], cwd: str = "", *, timeout: float | None = None
    ) -> dict[str, Any]:
        done = self.box.exec(
            str(action.get("command", "")),
            cwd or self.config.cwd or None,
            env=self.config.env,
            timeout=timeout or self.config.timeout,
        )
        _end_if_over(done)
        output = decoded(done.stdout) + decoded(done.stderr)
        if done.status is Status.OK:
            return {"output": with_notes(output, done), "returncode": done.exit_code, "exception_info": ""}
        return {"output": output, "returncode": -1, "exception_info": done.text}

    def get_template_vars(self, **more: Any) -> dict[str, Any]:
        """Without this process's variables, which commands do not get either."""
        return self._shown_config() | platform.uname()._asdict() | more

    def serialize(self) -> dict[str, Any]:
        kind = f"{type(self).__module__}.{type(self).__name__}"
        return {"info": {"config": {"environment": self._shown_config(), "environment_type": kind}}}

    def cleanup(self) -> None:
        """Closes the toolbox, if it is its own."""
        if self._closing and self._closing.detach():
            self.box.close()

    def _shown_config(self) -> dict[str, Any]:
        return self.config.model_dump(mode="json", include=None if self._closing else _FOR_COMMANDS)


def _end_if_over(done: Completed) -> None:
    if done.halt:
        raise InterruptAgentFlow(_exit("Halted", done.halt, ""))
    first, _, submission = decoded(done.stdout).lstrip().partition("\n")
    if first.strip() == _SUBMIT and done.exit_code == 0:
        raise Submitted(_exit("SubmittedMasked" if done.is_masked else "Submitted", submission, submission))


def _exit(status: str, content: str, submission: str) -> dict[str, Any]:
    return {"role": "exit", "content": content, "extra": {"exit_status": status, "submission": submission}}


def _close_with(owner: object, box: BlockingToolbox) -> "weakref.finalize[Any, Any]":
    """mini-swe-agent's own programs never call `cleanup`."""
    # The collector may run in one of the threads that closing waits for.
    closing = weakref.finalize(owner, threading.Thread(target=box.close, daemon=False).start)
    alive = weakref.ref(box)

    def at_exit() -> None:
        if closing.detach() and (still_open := alive()):
            still_open.close()

    # Closing needs a thread pool, and those have stopped by the time of `atexit`.
    threading._register_atexit(at_exit)  # type: ignore[attr-defined]
    return closing
