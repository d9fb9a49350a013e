from dataclasses import dataclass
from typing import Self

from pydantic import StrictBool, model_validator

from handrail.core.settings.values import Address, Table, Text, Timeout


@dataclass(frozen=True)
class McpServerSettings:
    command: tuple[Text, ...] = ()
    url: Address | None = None
    env: Table[Text] | None = None
    headers: Table[Text] | None = None
    cwd: Text | None = None
    sandbox: StrictBool = False
    read: tuple[Text, ...] = ()
    """Further paths that this server alone may read in the sandbox."""
    start_timeout: Timeout = 20
    timeout: Timeout = 120

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("needs either `command` or `url`, and not both.")
        return self
