"""A coding agent's tools inside one boundary.

The names below load on first use, so that `handrail exec` starts without what it does not need.
"""

from handrail.core.version import VERSION as __version__

TYPE_CHECKING = False
if TYPE_CHECKING:
    from handrail.agent.loop import AgentLoop
    from handrail.agent.model import Model
    from handrail.agent.updates import Outcome, Update
    from handrail.blocking import BlockingToolbox
    from handrail.core.approval import Answer, ApprovalRequest, Approver, Choice, Classifier
    from handrail.core.changes import Put, Remove
    from handrail.core.context import Context
    from handrail.core.decision import Decision, Mode, Verdict
    from handrail.core.effects import (
        Connect,
        Escalate,
        Execute,
        External,
        JobInput,
        Read,
        Restore,
        Spawn,
        Undeclared,
        Write,
    )
    from handrail.core.errors import ConfigError, Denied, Failed, HandrailError, Invalid, SandboxError
    from handrail.core.events import Event, EventKind
    from handrail.core.hooks import Hook, HookInput, HookReply
    from handrail.core.result import Image, Result, Status
    from handrail.core.settings import ProfileSettings
    from handrail.core.tool import Kind, Tool
    from handrail.core.view import WorkspaceView
    from handrail.pipeline.pipeline import Prepared
    from handrail.toolbox import Toolbox
    from handrail.tools.custom import tool

_MODULES = {
    "agent.loop": "AgentLoop",
    "agent.model": "Model",
    "agent.updates": "Outcome Update",
    "blocking": "BlockingToolbox",
    "core.approval": "Answer ApprovalRequest Approver Choice Classifier",
    "core.changes": "Put Remove",
    "core.context": "Context",
    "core.decision": "Decision Mode Verdict",
    "core.effects": "Connect Escalate Execute External JobInput Read Restore Spawn Undeclared Write",
    "core.errors": "ConfigError Denied Failed HandrailError Invalid SandboxError",
    "core.events": "Event EventKind",
    "core.hooks": "Hook HookInput HookReply",
    "core.view": "WorkspaceView",
    "core.result": "Image Result Status",
    "core.settings": "ProfileSettings",
    "core.tool": "Kind Tool",
    "pipeline.pipeline": "Prepared",
    "toolbox": "Toolbox",
    "tools.custom": "tool",
}

__all__ = [
    "AgentLoop",
    "Answer",
    "ApprovalRequest",
    "Approver",
    "BlockingToolbox",
    "Choice",
    "Classifier",
    "ConfigError",
    "Connect",
    "Context",
    "Decision",
    "Denied",
    "Escalate",
    "Event",
    "EventKind",
    "Execute",
    "External",
    "Failed",
    "HandrailError",
    "Hook",
    "HookInput",
    "HookReply",
    "Image",
    "Invalid",
    "JobInput",
    "Kind",
    "Mode",
    "Model",
    "Outcome",
    "Prepared",
    "ProfileSettings",
    "Put",
    "Read",
    "Remove",
    "Restore",
    "Result",
    "SandboxError",
    "Spawn",
    "Status",
    "Tool",
    "Toolbox",
    "Undeclared",
    "Update",
    "Verdict",
    "WorkspaceView",
    "Write",
    "__version__",
    "tool",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        for module, names in _MODULES.items():
            if name in names.split():
                globals()[name] = getattr(import_module(f"handrail.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module 'handrail' has no attribute {name!r}")
