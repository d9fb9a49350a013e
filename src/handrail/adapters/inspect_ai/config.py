"""From a task's sandbox config to the arguments of its toolboxes."""

from typing import Any

from inspect_ai.util import SandboxEnvironmentLimits
from pydantic import BaseModel

from handrail.core.errors import ConfigError

_MOST_ARGV_BYTES = 8 * 1024 * 1024
"""More than Linux passes to a program."""


class HandrailConfig(BaseModel, frozen=True, extra="forbid"):
    """As the arguments of `Toolbox`, but the mode is `accept_edits` unless something here names one."""

    mode: str | None = None
    allow: tuple[str, ...] = ()
    ask: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    config: str | None = None
    settings: dict[str, Any] = {}

    def __hash__(self) -> int:
        """Inspect keeps configs in sets, and a dict has no hash."""
        return hash((self.mode, self.allow, self.ask, self.deny, self.config))


def toolbox_options(given: BaseModel | str | None) -> dict[str, Any]:
    from handrail.config.files import read_config

    config = HandrailConfig(config=given) if given is None or isinstance(given, str) else given
    if not isinstance(config, HandrailConfig):
        raise ConfigError(
            f"The sandbox `handrail` cannot use a {type(given).__name__}. "
            "Give a HandrailConfig, or the path of a Handrail config file."
        )
    in_file = read_config(config.config).table if config.config else {}
    settings = dict(config.settings)
    if "mode" not in in_file:
        settings.setdefault("mode", "accept_edits")
    own, filed = settings.get("limits", {}), in_file.get("limits", {})
    if isinstance(own, dict) and isinstance(filed, dict):  # Otherwise the toolbox says what is wrong.
        settings["limits"] = {name: most for name, most in _limits().items() if name not in filed} | own
    return dict(config) | {"settings": settings, "source": "the task's sandbox config"}


def _limits() -> dict[str, int]:
    """What Inspect promises of every sandbox."""
    files = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE
    return {
        "command_bytes": _MOST_ARGV_BYTES,
        "edit_bytes": files,
        "argument_bytes": 2 * max(files, _MOST_ARGV_BYTES),
    }
