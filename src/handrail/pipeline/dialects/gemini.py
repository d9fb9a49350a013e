"""Gemini CLI's tools."""

from handrail.pipeline.dialects import shells
from handrail.pipeline.dialects.conversions import label, switch, todos
from handrail.pipeline.dialects.habits import GREP_WORDS, LINES, NO_GEMINI_IGNORE
from handrail.pipeline.dialects.model import SWITCH, Argument, Form, Given


def _filtering(options: Given, given: Given) -> Given:
    if unknown := options.keys() - {"respect_git_ignore", "respect_gemini_ignore"}:
        raise ValueError(f"There is no option `{min(unknown)}`")
    note = NO_GEMINI_IGNORE if options.get("respect_gemini_ignore") else {}
    return {"include_ignored": options.get("respect_git_ignore") is False, **note}


_FILE = Argument("file_path", "path", required=True)
_FOLDER = Argument("dir_path", "path")
_GREP = (_FOLDER, *GREP_WORDS)

FORMS = (
    Form(
        "run_shell_command",
        "bash",
        (
            Argument("dir_path", "cwd"),
            Argument("is_background", "background", SWITCH),
            label("description", listed=True),
        ),
        f"{shells.FORGETS} {shells.JOBS}\n\n{shells.BOUNDARY}",
        borrows=("command", "escalate"),
    ),
    Form(
        "read_file",
        "read",
        (_FILE, *LINES),
        "Read a file. Lines come as NUMBER, a tab, then the text. Images come as images. For a PDF or a "
        "notebook, start_line and end_line count pages or cells.",
        borrows=("raw", "encoding"),
    ),
    Form("write_file", "write", (_FILE,), borrows=("content", "encoding")),
    Form(
        "replace",
        "edit",
        (_FILE, Argument("allow_multiple", "replace_all", SWITCH), label("instruction", listed=True)),
        "Replace text in a file that you have read. old_string must match one place, unless allow_multiple "
        "is set: copy it without the line numbers. An empty old_string creates a new file.",
        borrows=("old_string", "new_string", "encoding"),
    ),
    Form(
        "list_directory",
        "ls",
        (_FOLDER, Argument("file_filtering_options", None, {"type": "object"}, _filtering, listed=False)),
    ),
    Form(
        "glob",
        "glob",
        (_FOLDER, switch("respect_git_ignore", {}, {"include_ignored": True})),
        borrows=("pattern",),
    ),
    Form(
        "grep_search",
        "grep",
        _GREP,
        "Search the text of files for a regular expression, line by line, in any case unless case_sensitive "
        "is set. Gives PATH:LINE:TEXT.",
        borrows=("pattern", "context", "before", "after"),
        defaults={"ignore_case": True},
    ),
    Form("write_todos", "todo_write", (todos("todos", "description"),)),
    Form("google_web_search", "web_search", borrows=("query",)),
    Form("search_file_content", "grep", _GREP, defaults={"ignore_case": True}, listed=False),
)
