"""Other agents' arguments that our own tools take, since their meaning is plain under any name."""

from handrail.pipeline.dialects.conversions import (
    as_script,
    choice,
    label,
    line_range,
    milliseconds,
    switch,
    todos,
    unsupported,
)
from handrail.pipeline.dialects.model import INTEGER, NOTE, SWITCH, Argument, Given

_FILE_TYPES = {
    "c": "c,h", "cpp": "cc,cpp,cxx,h,hh,hpp,hxx", "cs": "cs", "csharp": "cs", "css": "css,scss", "go": "go",
    "html": "htm,html", "java": "java", "js": "cjs,js,jsx,mjs,vue", "json": "json", "kotlin": "kt,kts",
    "lua": "lua", "markdown": "markdown,md,mdx", "md": "markdown,md,mdx", "php": "php", "py": "py,pyi",
    "python": "py,pyi", "ruby": "rb", "rust": "rs", "scala": "sbt,scala", "sh": "bash,sh,zsh", "sql": "sql",
    "swift": "swift", "toml": "toml", "ts": "cts,mts,ts,tsx", "txt": "txt", "typescript": "cts,mts,ts,tsx",
    "xml": "xml", "yaml": "yaml,yml",
}  # fmt: skip
_OUTSIDE = {"escalate": {"unsandboxed": True}}


def _file_type(name: str, given: Given) -> Given:
    if name not in _FILE_TYPES or given.get("glob"):
        raise ValueError("Give the files as `glob` alone, such as src/**/*.py")
    return {"glob": ",".join(f"*.{ending}" for ending in _FILE_TYPES[name].split(","))}


def _first_line(first: int, given: Given) -> Given:
    return line_range(first, None)


def _last_line(last: int, given: Given) -> Given:
    return line_range(given.get("start_line") or 1, last)


def _restart(restart: bool, given: Given) -> Given:
    return {"restart": restart} | ({"command": ""} if restart and given.get("command") is None else {})


def _renamed(ours: str, *names: str, schema: Given | None = None) -> tuple[Argument, ...]:
    return tuple(Argument(name, ours, schema or {}) for name in names)


NO_GEMINI_IGNORE = {NOTE: ".geminiignore is not read."}
LINES = (
    Argument("start_line", "offset", INTEGER, _first_line, "From 1."),
    Argument("end_line", "limit", INTEGER, _last_line, "Included."),
)
RESTART = Argument("restart", "restart", SWITCH, _restart, "Forget the folder and the variables.")
GREP_FLAGS = (
    Argument("type", "glob", convert=_file_type, description="Such as py, js or rust. Not with glob."),
    choice("output_mode", "output", {"content": "lines", "files_with_matches": "files", "count": "count"}),
    Argument("-i", "ignore_case", SWITCH),
    switch("-n", {}, {NOTE: "Matching lines always come with their numbers."}, listed=False),
    Argument("-A", "after", INTEGER),
    Argument("-B", "before", INTEGER),
    Argument("-C", "context", INTEGER),
    Argument("head_limit", "limit", INTEGER, lambda most, given: {"limit": most} if most else {}),
    unsupported("-o", "Leave it out, or run rg -o in the shell."),
    unsupported("multiline", "Search for one of the lines, or run rg -U in the shell."),
)
GREP_WORDS = (
    Argument("include_pattern", "glob", description="A glob, such as *.py."),
    switch("names_only", {"output": "files"}),
    switch("case_sensitive", {"ignore_case": False}, {"ignore_case": True}),
    Argument("fixed_strings", "literal", SWITCH),
    Argument("no_ignore", "include_ignored", SWITCH),
    Argument("total_max_matches", "limit", INTEGER),
    unsupported("exclude_pattern", "Narrow the pattern, or pipe rg into grep -v in the shell."),
    unsupported("max_matches_per_file", "Limit the total, or list only the files."),
)

_FILE = _renamed("path", "file_path", "filePath", "absolute_path")
_FOLDER = _renamed("path", "dir_path", "directory")
_RESPECT_IGNORES = switch("respect_git_ignore", {}, {"include_ignored": True})
_RUNNING = (
    *_renamed("cwd", "workdir", "working_directory", "dir_path", "directory"),
    milliseconds("timeout_ms", "timeout"),
)
_JOB = _renamed("job", "session_id", "bash_id", "shell_id", "task_id")
_LABELS = tuple(
    map(label, ("description", "explanation", "justification", "instruction", "wait_for_previous"))
)

_BY_TOOL: dict[str, tuple[Argument, ...]] = {
    "read": (*_FILE, *LINES),
    "write": (*_FILE, *_renamed("content", "file_text")),
    "edit": (
        *_FILE,
        *_renamed("old_string", "old_str", "oldString"),
        *_renamed("new_string", "new_str", "newString"),
        *_renamed("replace_all", "replaceAll", "allow_multiple", schema=SWITCH),
        unsupported("expected_replacements", "Set replace_all.", unless=lambda times: times == 1),
    ),
    "multi_edit": _FILE,
    "apply_patch": _renamed("patch", "input", "command", "patchText"),
    "delete": _FILE,
    "diagnostics": _FILE,
    "mkdir": _FOLDER,
    "ls": (*_FOLDER, _RESPECT_IGNORES, unsupported("ignore", "Leave it out, or use glob.")),
    "glob": (
        *_FOLDER,
        _RESPECT_IGNORES,
        switch("respect_gemini_ignore", NO_GEMINI_IGNORE),
        unsupported(
            "case_sensitive", "Write both cases, as in [Rr]eadme*.", unless=lambda wanted: wanted is True
        ),
    ),
    "grep": (*_FOLDER, *GREP_FLAGS, *GREP_WORDS, *_renamed("glob", "include")),
    "bash": (
        *_RUNNING,
        Argument("command", "command", {}, as_script),
        Argument("cmd", "command", {}, as_script),
        *_renamed("background", "run_in_background", "is_background", schema=SWITCH),
        *_renamed("pty", "tty", schema=SWITCH),
        switch("dangerouslyDisableSandbox", _OUTSIDE),
        switch("with_escalated_permissions", _OUTSIDE),
        choice(
            "sandbox_permissions",
            "escalate",
            {"use_default": None, "require_escalated": _OUTSIDE["escalate"]},
        ),
        RESTART,
        label("prefix_rule"),
    ),
    "build": _RUNNING,
    "test": _RUNNING,
    "job_output": _JOB,
    "job_input": (*_JOB, *_renamed("text", "chars")),
    "job_kill": _JOB,
    "todo_write": (todos("todos", "content", ("activeForm", "id", "priority")),),
    **dict.fromkeys(("move", "copy", "git", "fetch", "download", "web_search"), ()),
}
HABITS = {tool: {each.name: each for each in (*_LABELS, *habits)} for tool, habits in _BY_TOOL.items()}
"""No tool of a user's can have one of these names."""
