"""The bash and editor tools that the Anthropic API defines itself."""

from dataclasses import replace

from handrail.core.errors import Invalid
from handrail.core.view import WorkspaceView, is_open_folder
from handrail.pipeline.dialects import shells
from handrail.pipeline.dialects.conversions import label, line_range
from handrail.pipeline.dialects.habits import RESTART
from handrail.pipeline.dialects.model import INTEGER, Argument, Form, Given

_NAME = "str_replace_based_edit_tool"


def _view_range(lines: list[object], given: Given) -> Given:
    if len(lines) != 2:
        raise ValueError("Give the first and the last line, such as [1, 40]. A last line of -1 is the file's")
    return line_range(*lines)


_CHOSEN = label("command")
_PATH = Argument("path", "path", required=True)
_RANGE = Argument(
    "view_range", None, {"type": "array", "items": INTEGER}, _view_range, "First and last line."
)
_CONTENT = Argument("file_text", "content", required=True)
_OLD = Argument("old_str", "old_string", required=True)
_NEW = Argument("new_str", "new_string")
_LINE = Argument("insert_line", "after_line", INTEGER, description="0 is before the first.", required=True)
_INSERTED = Argument("insert_text", "new_string", required=True)

_LIST = Form(_NAME, "ls", (_CHOSEN, _PATH))
_COMMANDS = {
    "view": Form(_NAME, "read", (_CHOSEN, _PATH, _RANGE)),
    "create": Form(_NAME, "write", (_CHOSEN, _PATH, _CONTENT)),
    "str_replace": Form(_NAME, "edit", (_CHOSEN, _PATH, _OLD, _NEW), defaults={"new_string": ""}),
    "insert": Form(_NAME, "edit", (_CHOSEN, _PATH, _LINE, _INSERTED), defaults={"old_string": ""}),
}


def _choose(given: Given, view: WorkspaceView) -> Form:
    command, path = given.get("command"), given.get("path")
    if not isinstance(command, str) or command not in _COMMANDS:
        undo = " To take a change back, call undo." * (command == "undo_edit")
        raise Invalid(f"`command` must be one of: {', '.join(_COMMANDS)}.{undo}")
    if command == "insert" and given.get("insert_line") is None:
        raise Invalid("`insert_line` is missing. Give the line to insert after, or 0 for the file's start.")
    if command == "view" and isinstance(path, str) and path:
        target = view.resolve(path)
        if path.endswith("/") or is_open_folder(view, target):
            return _LIST
    return _COMMANDS[command]


_EDITOR = Form(
    _NAME,
    "read",
    (
        Argument("command", None, {"type": "string", "enum": list(_COMMANDS)}, required=True),
        _PATH,
        *(replace(each, required=False) for each in (_RANGE, _CONTENT, _OLD, _NEW, _LINE, _INSERTED)),
    ),
    "view shows a file with line numbers, or lists a folder. create writes file_text. str_replace puts "
    "new_str in the one place of old_str. insert puts insert_text after insert_line. View a file first.",
    choose=_choose,
    also_replaces=("write", "edit"),
    api_type="text_editor_20250728",
)

FORMS = (
    Form(
        "bash",
        "bash",
        (Argument("command", "command"), RESTART),
        f"{shells.KEEPS} {shells.JOBS}\n\n{shells.BOUNDARY}",
        borrows=("timeout", "background", "escalate"),
        keeps_shell=True,
        api_type="bash_20250124",
    ),
    _EDITOR,
    replace(_EDITOR, name="str_replace_editor", listed=False),
)
