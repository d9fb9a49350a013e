"""Codex's tools. Its `apply_patch` is ours."""

import re
import shlex
from dataclasses import replace
from posixpath import join

from handrail.core.errors import Invalid
from handrail.core.view import WorkspaceView, is_open_folder
from handrail.pipeline.dialects import shells
from handrail.pipeline.dialects.conversions import BASH, label, milliseconds, script_of, todos, unsupported
from handrail.pipeline.dialects.model import CHARACTERS, INTEGER, NUMBER, SWITCH, Argument, Form, Given

_CHARACTERS_PER_TOKEN = 4
_SHORTEST_WAIT, _LONGEST_WAIT = 0.25, 60
_READ_BY_BASH = (*BASH, "sh", "/bin/sh", "/usr/bin/sh")
_FED_PATCH = re.compile(
    r"\s*(?:cd +(?P<folder>[\w./-]+) *&& *)?"
    r"apply_?patch *<< *(?P<quote>['\"]?)(?P<end>\w+)(?P=quote) *\n(?P<patch>.*\n)(?P=end)\s*",
    re.DOTALL,
)
_HEADER = r"\*\*\* (?:(?:Add|Update|Delete) File|Move to):[^\S\n]*+"


def _in_shell(command: object, given: Given) -> Given:
    script, shell = script_of(command), given.get("shell") or "bash"
    is_other = isinstance(script, str) and isinstance(shell, str) and shell not in _READ_BY_BASH
    return {"command": shlex.join((shell, "-c", str(script))) if is_other else script}


def _most_tokens(tokens: int, given: Given) -> Given:
    if tokens < 1:
        raise ValueError("Give 1 or more")
    return {CHARACTERS: tokens * _CHARACTERS_PER_TOKEN}


def _wait(most: float, given: Given) -> Given:
    seconds = max(most / 1000, _SHORTEST_WAIT)
    return {"wait": min(seconds, _LONGEST_WAIT) if given.get("chars") else seconds}


def _patch_in(command: object) -> tuple[str, str] | None:
    """Codex has a program of that name. This gives its patch, after the folder that the line enters first."""
    match command:
        case ["apply_patch" | "applypatch", str(patch)]:
            return "", patch
    script = script_of(command)
    found = _FED_PATCH.fullmatch(script) if isinstance(script, str) else None
    if not found or f"\n{found['end']}\n" in f"\n{found['patch']}":
        return None
    return found["folder"] or "", found["patch"]


def _folder(given: Given, entered: str, view: WorkspaceView) -> str:
    """Empty for the workspace."""
    start = given.get("workdir") or given.get("working_directory") or "."
    if not isinstance(start, str) or not start.isprintable():
        raise Invalid("`workdir` must be the path of a folder.")
    target = view.resolve(join(start, entered))
    if not is_open_folder(view, target):
        raise Invalid(f"Not applied: {join(start, entered)} is no folder that may be read. Check it with ls.")
    return "" if target.path == view.root else target.shown


def _started_at(folder: str, patch: str) -> str:
    """The tool's paths start at the workspace."""
    if not folder:
        return patch
    # Only the parser can tell an indented header from a line of a file.
    if not re.match(r"\s*\*\*\* Begin Patch\s+\*", patch) or re.search(rf"(?m)^[^\S\n]+{_HEADER}", patch):
        raise Invalid("Here a patch's paths start at the workspace. Write them so, and name no folder.")
    return re.sub(rf"(?m)^{_HEADER}(?![/\n])", lambda header: header[0] + join(folder, ""), patch)


def _running(form: Form) -> Form:
    def choose(given: Given, view: WorkspaceView) -> Form:
        name = "cmd" if "cmd" in given else "command"
        if not (fed := _patch_in(given.get(name))):
            return form
        # Here it is the tool, whose changes are judged file by file.
        patch = _started_at(_folder(given, fed[0], view), fed[1])
        command = Argument(name, "patch", {}, lambda text, given: {"patch": patch})
        return Form(form.name, "apply_patch", (command, *_BESIDE_A_PATCH))

    return replace(form, choose=choose)


_TOKENS = Argument("max_output_tokens", None, INTEGER, _most_tokens)
_YIELD = Argument("yield_time_ms", "wait", NUMBER, _wait, "How long to wait before it answers.")
_SESSION = Argument("session_id", "job", INTEGER, description="The job's number: 1 for job-1.", required=True)
# Commands start with the variables that a login would give, so there is no profile to read.
_LOGIN = label("login")
_VARIABLES = unsupported("env", "Set the variables in the command.")

# The policy asks about each file that needs it, so there is nothing to escalate.
_BESIDE_A_PATCH = (
    *map(label, ("workdir", "working_directory", "shell", "login", "tty", "yield_time_ms", "timeout_ms")),
    *map(label, ("sandbox_permissions", "with_escalated_permissions", "prefix_rule")),
    _TOKENS,
)
_POLL = Form("write_stdin", "job_output", (_SESSION, label("chars"), _YIELD, _TOKENS), defaults={"wait": 5})
_TYPE = Form(
    "write_stdin",
    "job_input",
    (_SESSION, Argument("chars", "text"), _YIELD, _TOKENS),
    "Type into a job that was started with tty, and get its new output. With no chars, only wait for that.",
    defaults={"wait": 1},
)

FORMS = (
    _running(
        Form(
            "exec_command",
            "bash",
            (
                Argument("cmd", "command", {"type": "string"}, _in_shell, required=True),
                Argument("workdir", "cwd"),
                Argument("shell", convert=lambda shell, given: {}, description="By default, bash."),
                Argument(
                    "tty", "pty", SWITCH, description="Give it a terminal, to type into with write_stdin."
                ),
                _YIELD,
                _TOKENS,
                _LOGIN,
            ),
            f"{shells.FORGETS} After yield_time_ms, or 10 s, it becomes a job.\n\n{shells.BOUNDARY}",
            borrows=("escalate",),
            defaults={"wait": 10},
        )
    ),
    replace(_TYPE, choose=lambda given, view: _TYPE if given.get("chars") else _POLL),
    Form("update_plan", "todo_write", (todos("plan", "step"), label("explanation", listed=True))),
    Form("view_image", "read", listed=False),
    *(
        _running(Form(name, "bash", (milliseconds("timeout", "timeout"), _LOGIN, _VARIABLES), listed=False))
        for name in ("shell", "shell_command", "local_shell")
    ),
)
