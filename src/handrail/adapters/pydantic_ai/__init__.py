"""For pydantic-ai: Handrail's tools as a toolset."""

from handrail.adapters.pydantic_ai.toolset import HandrailToolset

__all__ = ["HandrailToolset"]
