"""A call as Claude Code would show it to a hook, so that an imported one works unchanged."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from handrail.core.errors import Invalid
from handrail.core.hooks import HookInput
from handrail.core.settings import DEFAULT_PROFILE
from handrail.policy.claude.tools import DEFAULT_AGENT, RENAMED_ARGUMENTS, TOOLS, mcp_spelling, our_profile

_THEIR_TOOLS = {ours: theirs for theirs, ours in TOOLS.items()} | {"create_thread": "Agent"}
_MODES = {"accept_edits": "acceptEdits", "dont_ask": "dontAsk", "bypass": "bypassPermissions"}
_GREP_OUTPUTS = {"lines": "content", "files": "files_with_matches", "count": "count"}
_OURS_ALONE = ("cwd", "pty", "preview", "head_lines", "tail_lines", "encoding", "raw", "literal", "thread")
_CHANGED_PATHS = {
    "move": ("source", "destination"),
    "copy": ("destination",),
    "delete": ("path",),
    "download": ("path",),
}


class Lines(Protocol):
    @property
    def old(self) -> list[str]: ...

    @property
    def new(self) -> list[str]: ...


class PatchedFile(Protocol):
    @property
    def action(self) -> str: ...

    @property
    def path(self) -> str: ...

    @property
    def move_to(self) -> str | None: ...

    @property
    def chunks(self) -> Sequence[Lines]: ...


PatchReader = Callable[[str], Sequence[PatchedFile]]


class View(NamedTuple):
    """A call, or one part of it, as a call of one of Claude Code's tools."""

    tool: str
    fields: dict[str, Any]
    is_whole: bool = True
    """It holds all of the call, so a rewrite of it can be turned back."""


def parts_of(given: HookInput, read_patch: PatchReader) -> list[list[View]]:
    """Each part of the call, with the views that a hook could take of it, the closest first."""
    if given.mcp_tool:
        name = "__".join(("mcp", *map(mcp_spelling, given.mcp_tool)))
        return [[View(each, dict(given.arguments)) for each in dict.fromkeys((name, given.tool))]]
    if given.tool == "apply_patch":
        try:
            files = read_patch(given.arguments["patch"])
        except Invalid:
            return []  # The tool refuses it too.
        return [views for file in files for views in _patched(given, file)]
    tool = _THEIR_TOOLS.get(given.tool, given.tool)
    view = View(tool, _their_fields(tool, given))
    if tool != "MultiEdit":
        return [[view]]
    texts = {
        key: "\n".join(edit[key] for edit in view.fields["edits"]) for key in ("old_string", "new_string")
    }
    # Claude Code has dropped that tool, so a hook that takes every name may only know `Edit`.
    return [[View("Edit", view.fields | texts, is_whole=False), view]]


def side_effects_of(given: HookInput) -> list[list[View]]:
    """The paths that a tool without a counterpart would change. A hook that guards files must see them."""
    keys = _CHANGED_PATHS.get(given.tool, ()) if given.event == "pre_tool" else ()
    return [_any_change(absolute(given, given.arguments[key])) for key in keys]


def payload_for(view: View, payload: dict[str, Any], given: HookInput) -> dict[str, Any]:
    payload = payload | {
        "tool_name": view.tool,
        "tool_input": view.fields,
        "permission_mode": _MODES.get(given.mode, given.mode),
        "transcript_path": "",
    }
    if view.tool == "Bash" and view.fields.get("cwd"):
        payload["cwd"] = absolute(given, view.fields["cwd"])
    if given.result:
        response = {"stdout": given.result.text, "stderr": "", "success": given.result.ok}
        if "file_path" in view.fields:
            response["filePath"] = view.fields["file_path"]
        payload["tool_response"] = payload["tool_response"] | response
    return payload


def own_arguments(given: HookInput, view: View, updated: Mapping[str, Any]) -> dict[str, Any]:
    """A hook's `updatedInput` in our names. It replaces the input, but for what its author cannot know of."""
    if view.tool not in TOOLS:
        return dict(updated)
    names = RENAMED_ARGUMENTS.get(view.tool, {})
    arguments = {key: value for key, value in given.arguments.items() if key in (*_OURS_ALONE, "escalate")}
    arguments |= {names.get(key, key): value for key, value in updated.items()}
    arguments.pop("description", None)
    if view.tool == "Bash":
        if isinstance(arguments.get("timeout"), int | float):
            arguments["timeout"] /= 1000
        if bool(wanted := arguments.pop("dangerouslyDisableSandbox", False)) != _is_unsandboxed(given):
            arguments["escalate"] = {**(arguments.get("escalate") or {}), "unsandboxed": wanted}
    elif view.tool == "Grep" and (mode := arguments.pop("output_mode", None)):
        arguments["output"] = next((ours for ours, theirs in _GREP_OUTPUTS.items() if theirs == mode), mode)
    elif view.tool == "Agent" and "profile" in arguments:
        arguments["profile"] = our_profile(arguments["profile"])
    elif view.tool == "TodoWrite":
        arguments["todos"] = _with_text_as(arguments.get("todos", ()), "content", "step")
    return arguments


def absolute(given: HookInput, path: str) -> str:
    """As the file tools read it: `~name` is a file's name."""
    path = os.path.expanduser(path) if path == "~" or path.startswith("~/") else path
    return "/" + os.path.normpath(os.path.join(given.workspace, path)).lstrip("/")


def _their_fields(tool: str, given: HookInput) -> dict[str, Any]:
    names = {ours: theirs for theirs, ours in RENAMED_ARGUMENTS.get(tool, {}).items()}
    fields = {names.get(key, key): value for key, value in given.arguments.items()}
    if tool in TOOLS and "file_path" in fields:
        fields["file_path"] = absolute(given, fields["file_path"])
    if tool == "Bash" and fields.get("timeout"):
        fields["timeout"] = round(fields["timeout"] * 1000)
    if tool == "Bash" and _is_unsandboxed(given):
        fields["dangerouslyDisableSandbox"] = True
    if tool == "Grep":
        fields["output_mode"] = _GREP_OUTPUTS[fields.pop("output", "lines")]
    if tool == "Agent" and fields.get("subagent_type") == DEFAULT_PROFILE:
        fields["subagent_type"] = DEFAULT_AGENT
    if tool == "TodoWrite":
        fields["todos"] = _with_text_as(fields["todos"], "step", "content")
    return fields


def _with_text_as(todos: Any, old: str, new: str) -> list[dict[str, Any]]:
    return [{new: todo.get(old), "status": todo.get("status")} for todo in todos]


def _is_unsandboxed(given: HookInput) -> bool:
    return bool((given.arguments.get("escalate") or {}).get("unsandboxed"))


def _patched(given: HookInput, file: PatchedFile) -> Iterator[list[View]]:
    old = "\n".join(line for chunk in file.chunks for line in chunk.old)
    new = "\n".join(line for chunk in file.chunks for line in chunk.new)
    if (file.move_to or file.action == "delete") and given.event != "post_tool":
        yield _any_change(absolute(given, file.path))
    if file.action != "delete":
        edit, write = _any_change(absolute(given, file.move_to or file.path), old, new)
        yield [edit] if old and not file.move_to else [write, edit] if file.action == "add" else [edit, write]


def _any_change(path: str, old: str = "", new: str = "") -> list[View]:
    return [
        View("Edit", {"file_path": path, "old_string": old, "new_string": new}, is_whole=False),
        View("Write", {"file_path": path, "content": new}, is_whole=False),
    ]
