"""A coding agent's tools inside one boundary.

The names below load on first use, so that `handrail exec` starts without what it does not need.
"""

from handrail.core import version as _version

__version__ = _version.VERSION

TYPE_CHECKING = False
if TYPE_CHECKING:
    # `as` tells a user's type checker that the name is exported.
    from handrail.agent.loop import AgentLoop as AgentLoop
    from handrail.agent.model import Model as Model
    from handrail.agent.updates import Outcome as Outcome
    from handrail.agent.updates import Update as Update
    from handrail.blocking import BlockingToolbox as BlockingToolbox
    from handrail.core.approval import Answer as Answer
    from handrail.core.approval import ApprovalRequest as ApprovalRequest
    from handrail.core.approval import Approver as Approver
    from handrail.core.approval import Choice as Choice
    from handrail.core.approval import Classifier as Classifier
    from handrail.core.changes import Put as Put
    from handrail.core.changes import Remove as Remove
    from handrail.core.context import Context as Context
    from handrail.core.decision import Decision as Decision
    from handrail.core.decision import Mode as Mode
    from handrail.core.decision import Verdict as Verdict
    from handrail.core.effects import Connect as Connect
    from handrail.core.effects import Escalate as Escalate
    from handrail.core.effects import Execute as Execute
    from handrail.core.effects import External as External
    from handrail.core.effects import GitOverSsh as GitOverSsh
    from handrail.core.effects import JobInput as JobInput
    from handrail.core.effects import Read as Read
    from handrail.core.effects import Restore as Restore
    from handrail.core.effects import Sign as Sign
    from handrail.core.effects import Spawn as Spawn
    from handrail.core.effects import Undeclared as Undeclared
    from handrail.core.effects import Write as Write
    from handrail.core.errors import ConfigError as ConfigError
    from handrail.core.errors import Denied as Denied
    from handrail.core.errors import Failed as Failed
    from handrail.core.errors import HandrailError as HandrailError
    from handrail.core.errors import Invalid as Invalid
    from handrail.core.errors import SandboxError as SandboxError
    from handrail.core.events import Event as Event
    from handrail.core.events import EventKind as EventKind
    from handrail.core.hooks import Hook as Hook
    from handrail.core.hooks import HookInput as HookInput
    from handrail.core.hooks import HookReply as HookReply
    from handrail.core.raw import Completed as Completed
    from handrail.core.result import Image as Image
    from handrail.core.result import Result as Result
    from handrail.core.result import Status as Status
    from handrail.core.settings import ProfileSettings as ProfileSettings
    from handrail.core.tool import Kind as Kind
    from handrail.core.tool import Tool as Tool
    from handrail.core.view import WorkspaceView as WorkspaceView
    from handrail.pipeline.prepared import Prepared as Prepared
    from handrail.toolbox import Toolbox as Toolbox
    from handrail.tools.custom import tool as tool

_MODULES = {
    "agent.loop": "AgentLoop",
    "agent.model": "Model",
    "agent.updates": "Outcome Update",
    "blocking": "BlockingToolbox",
    "core.approval": "Answer ApprovalRequest Approver Choice Classifier",
    "core.changes": "Put Remove",
    "core.context": "Context",
    "core.decision": "Decision Mode Verdict",
    "core.effects": (
        "Connect Escalate Execute External GitOverSsh JobInput Read Restore Sign Spawn Undeclared Write"
    ),
    "core.errors": "ConfigError Denied Failed HandrailError Invalid SandboxError",
    "core.events": "Event EventKind",
    "core.hooks": "Hook HookInput HookReply",
    "core.view": "WorkspaceView",
    "core.raw": "Completed",
    "core.result": "Image Result Status",
    "core.settings": "ProfileSettings",
    "core.tool": "Kind Tool",
    "pipeline.prepared": "Prepared",
    "toolbox": "Toolbox",
    "tools.custom": "tool",
}

if not TYPE_CHECKING:
    __all__ = ["__version__", *" ".join(_MODULES.values()).split()]

    def __getattr__(name: str) -> object:
        from importlib import import_module

        for module, names in _MODULES.items():
            if name in names.split():
                globals()[name] = getattr(import_module(f"handrail.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module 'handrail' has no attribute {name!r}")
