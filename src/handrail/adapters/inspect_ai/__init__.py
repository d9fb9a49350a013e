"""For Inspect: the sandbox `handrail`. Inspect imports this at every start, so the toolbox loads late."""

from handrail.adapters.inspect_ai.config import HandrailConfig
from handrail.adapters.inspect_ai.sandbox import HandrailSandboxEnvironment

__all__ = ["HandrailConfig", "HandrailSandboxEnvironment"]
