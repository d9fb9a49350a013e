from dataclasses import dataclass
from typing import Any, Self

from pydantic import StrictBool, model_validator

from handrail.core.settings.values import Duration, Table, Text, Timeout, empty_table


@dataclass(frozen=True)
class LspServerSettings:
    command: tuple[Text, ...] = ()
    extensions: tuple[Text, ...] = ()
    """May be left out for a program that Handrail knows."""
    enabled: StrictBool = True
    language: Text | None = None
    """The protocol's name for the language. By default it follows from the extension."""
    env: Table[Text] = empty_table()
    read: tuple[Text, ...] = ()
    """Further paths that this server alone may read."""
    options: Table[Any] = empty_table()
    """Sent as `initializationOptions`."""
    settings: Table[Any] = empty_table()
    """What `workspace/configuration` is answered from."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.enabled and not self.command:
            raise ValueError("needs a `command` that is not empty.")
        return self


@dataclass(frozen=True)
class DiagnosticsSettings:
    wait: Duration = 5
    """The longest that a change waits for diagnostics. With 0, changes get none."""
    timeout: Timeout = 20
    """The longest that a code tool waits for a server, and that a server may stay silent."""
