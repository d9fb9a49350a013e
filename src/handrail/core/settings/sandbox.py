from collections.abc import Mapping
from types import MappingProxyType
from typing import Literal, NamedTuple


class SandboxSettings(NamedTuple):
    backend: Literal["auto", "native", "bubblewrap", "landlock", "seatbelt", "off"] = "auto"
    auto_allow: bool | None = None
    """Whether a sandboxed command runs without a prompt. Unset: in `accept_edits` and `auto`."""
    accept_weaker: bool = False
    """Lift prompts even where the backend cannot mask a file that exists."""
    pass_env: tuple[str, ...] = ()
    """Globs on the names of further variables that commands inherit."""
    env: Mapping[str, str] = MappingProxyType({})
    max_processes: int | None = 4096
    max_memory: int | None = None
