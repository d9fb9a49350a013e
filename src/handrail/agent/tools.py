"""What the loop needs from a `Toolbox`, which lies in a higher layer."""

from collections.abc import Mapping
from typing import Any, Protocol

from handrail.core.events import Listener
from handrail.core.result import Result
from handrail.core.settings import Settings
from handrail.pipeline.drafts import Draft


class Tools(Protocol):
    @property
    def settings(self) -> Settings: ...

    def schemas(self, style: str) -> list[dict[str, Any]]: ...

    def instructions(self) -> str: ...

    async def mcp_offers(self) -> Mapping[str, object]: ...

    def new_turn(self, user_request: str) -> str: ...

    def draft(self, tool: str, *, call_id: str, on_event: Listener | None) -> Draft: ...

    async def call(
        self, tool: str, arguments: Mapping[str, Any] | str, *, call_id: str, on_event: Listener | None
    ) -> Result: ...
