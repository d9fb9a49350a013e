"""What the server says of itself, as plain data that needs no SDK."""

from dataclasses import dataclass

from handrail.core.ports.mcp import Json
from handrail.core.version import VERSION
from handrail.toolbox import Toolbox

IDENTITY = {"name": "handrail", "version": VERSION}


@dataclass(frozen=True)
class Introduction:
    box: Toolbox
    deferring: bool

    @property
    def is_gateway(self) -> bool:
        return bool(self.box.settings.mcp) and self.box.settings.features.mcp

    def capabilities(self, is_modern: bool) -> Json:
        changing = {"listChanged": True}
        passed_on = {"prompts": changing, "resources": changing | {"subscribe": is_modern}}
        return {"tools": changing} | (passed_on if self.is_gateway else {})

    def tools(self) -> list[Json]:
        return self.box.schemas("mcp", everything=not self.deferring)
