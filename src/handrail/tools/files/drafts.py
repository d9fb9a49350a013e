"""Titles and diffs from arguments that are still arriving.

They are made of the arguments alone: nothing has been judged yet, so no file may be looked at.
"""

from collections.abc import Mapping
from typing import Any

from handrail.core.diff import unified_diff
from handrail.core.view import WorkspaceView
from handrail.core.wording import clipped, encodable, listed
from handrail.tools.files.patch.parsing import paths_in

_LONGEST_DIFF = 200_000


def draft_write(arguments: Mapping[str, Any], view: WorkspaceView) -> tuple[str, str]:
    path, content = _text(arguments, "path"), _text(arguments, "content")
    return f"Write {path}".strip(), unified_diff(path, None, content.encode()) if content else ""


def draft_edit(arguments: Mapping[str, Any], view: WorkspaceView) -> tuple[str, str]:
    path = _text(arguments, "path")
    edits = arguments.get("edits", [arguments])
    diffs = [_diff(path, edit) for edit in edits if isinstance(edit, dict)] if isinstance(edits, list) else []
    return f"Edit {path}".strip(), "".join(diffs)[:_LONGEST_DIFF]


def draft_patch(arguments: Mapping[str, Any], view: WorkspaceView) -> tuple[str, str]:
    patch = _text(arguments, "patch")
    return f"Patch {listed(paths_in(patch), 3)}".strip(), patch


def _diff(path: str, edit: Mapping[str, Any]) -> str:
    if "new_string" not in edit:
        return ""
    old, new = (_text(edit, key).removesuffix("\n") for key in ("old_string", "new_string"))
    return unified_diff(path, f"{old}\n".encode() if old else b"", f"{new}\n".encode() if new else b"")


def _text(arguments: Mapping[str, Any], key: str) -> str:
    value = arguments.get(key)
    return encodable(clipped(value, _LONGEST_DIFF)) if isinstance(value, str) else ""
