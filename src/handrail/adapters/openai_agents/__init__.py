"""For the OpenAI Agents SDK: Handrail's tools, or executors for the SDK's own shell and patch tools."""

from handrail.adapters.openai_agents.executors import HandrailExecutors
from handrail.adapters.openai_agents.tools import HandrailTools

__all__ = ["HandrailExecutors", "HandrailTools"]
