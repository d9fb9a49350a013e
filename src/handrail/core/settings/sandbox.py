from dataclasses import dataclass
from typing import Literal

from pydantic import StrictBool

from handrail.core.settings.values import Limit, Table, Text, empty_table


@dataclass(frozen=True)
class SandboxSettings:
    backend: Literal["auto", "native", "bubblewrap", "landlock", "seatbelt", "off"] = "auto"
    auto_allow: StrictBool | None = None
    """Whether a sandboxed command runs without a prompt. Unset: in `accept_edits` and `auto`."""
    accept_weaker: StrictBool = False
    """Lift prompts even where the backend cannot mask a file that exists."""
    pass_env: tuple[Text, ...] = ()
    """Globs on the names of further variables that commands inherit."""
    env: Table[Text] = empty_table()
    max_processes: Limit | None = 4096
    max_memory: Limit | None = None
