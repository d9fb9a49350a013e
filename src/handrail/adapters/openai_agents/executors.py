"""The SDK's own shell and patch tools, carried out as calls of `bash` and `apply_patch`."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from agents import (
    ApplyPatchOperation,
    ApplyPatchResult,
    ApplyPatchTool,
    RunContextWrapper,
    ShellActionRequest,
    ShellCallOutcome,
    ShellCommandOutput,
    ShellCommandRequest,
    ShellResult,
    ShellTool,
    ToolApprovalItem,
)

from handrail.adapters.openai_agents.calls import Calls, Part
from handrail.core.approval import ApprovalRequest
from handrail.core.errors import Invalid
from handrail.core.result import Result, Status
from handrail.toolbox import Toolbox

_CANNOT_RUN = 126
_ACTIONS = {"create_file": "Add", "update_file": "Update", "delete_file": "Delete"}
_END_OF_FILE, _END_OF_PATCH = "*** End of File", "*** End Patch"


class HandrailExecutors(list[Any]):
    """A `ShellTool` and an `ApplyPatchTool`, to give as `Agent(tools=...)`."""

    def __init__(self, box: Toolbox) -> None:
        self._calls = Calls(box)
        self.shell = ShellTool(executor=self._run_commands, needs_approval=self._commands_need_approval)
        self.patch = ApplyPatchTool(editor=self, needs_approval=self._patch_needs_approval)
        super().__init__((self.shell, self.patch))

    def request_for(self, interruption: ToolApprovalItem) -> ApprovalRequest | None:
        """Its title, diff and reasons. None for another tool's call."""
        raw: Any = interruption.raw_item
        call, call_id = raw if isinstance(raw, dict) else raw.model_dump(), interruption.call_id or ""
        if call.get("type") == "shell_call":
            action = call["action"]
            return self._calls.request(_commands(call_id, action["commands"], action.get("timeout_ms")))
        parts = []
        for each in filter(None, call.get("operations") or [call.get("operation")]):
            with suppress(Invalid):
                parts.append(
                    _patch(call_id, each["type"], each["path"], each.get("diff"), each.get("move_to"))
                )
        return self._calls.request(parts)

    async def _commands_need_approval(
        self, context: RunContextWrapper[Any], action: ShellActionRequest, call_id: str
    ) -> bool:
        return await self._calls.need_approval(
            context, _commands(call_id, action.commands, action.timeout_ms)
        )

    async def _run_commands(self, request: ShellCommandRequest) -> ShellResult:
        action, outputs = request.data.action, []
        for part in _commands(request.data.call_id, action.commands, action.timeout_ms):
            result = await self._calls.run(request.ctx_wrapper, self.shell.name, part)
            outputs.append(_as_output(part.arguments["command"], result))
        return ShellResult(outputs)

    async def _patch_needs_approval(
        self, context: RunContextWrapper[Any], operation: ApplyPatchOperation, call_id: str
    ) -> bool:
        try:
            part = _patch(call_id, operation.type, operation.path, operation.diff, operation.move_to)
        except Invalid:
            return False  # `_apply` tells the model.
        return await self._calls.need_approval(context, [part])

    async def _apply(self, operation: ApplyPatchOperation) -> ApplyPatchResult:
        call_id = operation.call_id or ""
        try:
            part = _patch(call_id, operation.type, operation.path, operation.diff, operation.move_to)
        except Invalid as error:
            return ApplyPatchResult("failed", str(error))
        result = await self._calls.run(operation.ctx_wrapper, self.patch.name, part)
        return ApplyPatchResult("completed" if result.ok else "failed", result.text)

    create_file = update_file = delete_file = _apply


def _commands(call_id: str, commands: Sequence[str], timeout_ms: int | None) -> list[Part]:
    timeout = {"timeout": timeout_ms / 1000} if timeout_ms else {}
    return [Part(call_id, "bash", {"command": each, **timeout}, place) for place, each in enumerate(commands)]


def _as_output(command: str, result: Result) -> ShellCommandOutput:
    if result.status is Status.TIMED_OUT:
        return ShellCommandOutput(result.text, "", ShellCallOutcome("timeout"), command)
    if not result.ok:
        return ShellCommandOutput("", result.text, ShellCallOutcome("exit", _CANNOT_RUN), command)
    return ShellCommandOutput(
        result.text, "", ShellCallOutcome("exit", result.data.get("exit_code")), command
    )


def _patch(call_id: str, action: str, path: str, diff: str | None, move_to: str | None) -> Part:
    """Neither a name nor the diff may start another section of the patch."""
    if any(name != name.strip() or len(name.splitlines()) > 1 for name in (path, move_to or "")):
        raise Invalid("Not applied: the path has a line end, or a space at one end. Use a command for it.")
    body = "" if action == "delete_file" else (diff or "").rstrip("\r\n").removesuffix(_END_OF_PATCH)
    lines = (line.rstrip() if action == "update_file" else line.strip() for line in body.split("\n"))
    if any(line.startswith("*** ") and line != _END_OF_FILE for line in lines):
        raise Invalid("Not applied: the diff has a `***` header. Send the lines of one file, and no header.")
    head = [f"*** {_ACTIONS[action]} File: {path}", *[f"*** Move to: {move_to}"] * bool(move_to)]
    patch = "\n".join(filter(None, ("*** Begin Patch", *head, body.removesuffix("\n"), _END_OF_PATCH)))
    return Part(call_id, "apply_patch", {"patch": patch})
