"""For pydantic-ai: Handrail's tools as a toolset, and its sandbox as a workspace."""

from handrail.adapters.pydantic_ai.toolset import HandrailToolset
from handrail.adapters.pydantic_ai.workspace import HandrailWorkspace

__all__ = ["HandrailToolset", "HandrailWorkspace"]
