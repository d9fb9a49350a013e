"""Claude Code's tools."""

import re

from handrail.pipeline.dialects import shells
from handrail.pipeline.dialects.conversions import label, line_range, milliseconds, switch, todos, unsupported
from handrail.pipeline.dialects.habits import GREP_FLAGS, RESTART
from handrail.pipeline.dialects.model import NOTE, NUMBER, SWITCH, Argument, Form, Given
from handrail.policy.claude.tools import our_profile

_USUAL_WAIT = 30


def _pages(pages: str, given: Given) -> Given:
    if not pages.strip():
        return {}
    found = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", pages.replace(" ", ""))
    if not found or not str(given.get("file_path")).lower().endswith(".pdf"):
        raise ValueError("Give one page of a PDF, or one range, such as 3-5. For other files, use offset")
    return line_range(int(found[1]), int(found[2] or found[1]))


def _globs(globs: str, given: Given) -> Given:
    """There blanks part them too."""
    parts = [glob.strip(",") for glob in globs.split()]
    if len(parts) < 2:
        return {"glob": globs} if parts else {}
    if len({part.startswith("!") for part in parts}) > 1:
        raise ValueError("Give either globs to search or globs to leave out, not both")
    # A part with no wildcard may be the start of a name with a blank in it.
    parts += [globs.strip()] * any("*" not in part for part in parts)
    return {"glob": ",".join((parts[0], *(part.removeprefix("!") for part in parts[1:])))}


def _profile(name: str, given: Given) -> Given:
    return {"profile": our_profile(name)}


def _wait(most: float, given: Given) -> Given:
    return {} if given.get("block") is False else {"wait": most / 1000}


_FILE = Argument("file_path", "path", required=True)
_AGENT = (
    Argument("description", "label", description="A few words that the user sees."),
    Argument("subagent_type", "profile", convert=_profile),
    Argument("resume", "thread", description="An earlier sub-agent's thread, to go on with."),
    unsupported("model", "Choose a profile with subagent_type."),
    unsupported("run_in_background", "Start several in one reply, and they run side by side."),
)
_WHOLE_PAGE = {NOTE: "This is the page itself: `prompt` was not applied to it."}

FORMS = (
    Form(
        "Bash",
        "bash",
        (
            milliseconds("timeout", "timeout", "Milliseconds until it is killed."),
            Argument("run_in_background", "background", SWITCH),
            label("description", listed=True),
            RESTART,
        ),
        f"{shells.KEEPS} {shells.JOBS}\n\n{shells.BOUNDARY}",
        borrows=("command", "escalate"),
        keeps_shell=True,
    ),
    Form(
        "Read",
        "read",
        (_FILE, Argument("pages", None, convert=_pages, listed=False)),
        borrows=("offset", "limit", "raw", "encoding"),
    ),
    Form("Write", "write", (_FILE,), borrows=("content", "encoding")),
    Form("Edit", "edit", (_FILE,), borrows=("old_string", "new_string", "replace_all", "encoding")),
    Form("MultiEdit", "multi_edit", (_FILE,), borrows=("edits", "encoding")),
    Form("Glob", "glob", borrows=("pattern", "path", "limit", "include_ignored")),
    Form(
        "Grep",
        "grep",
        (
            *GREP_FLAGS,
            Argument("glob", "glob", convert=_globs, description="Such as *.py or src/**/*.{ts,tsx}."),
        ),
        "Search the text of files for a regular expression, line by line. It lists the files that match; "
        "output_mode content gives PATH:LINE:TEXT. head_limit and offset count matches or files.",
        borrows=("pattern", "path", "offset", "include_ignored"),
        defaults={"output": "files"},
    ),
    Form("TodoWrite", "todo_write", (todos("todos", "content", ("activeForm", "id", "priority")),)),
    Form(
        "WebFetch",
        "fetch",
        (Argument("prompt", convert=lambda prompt, given: _WHOLE_PAGE, listed=False),),
        borrows=("url", "offset", "raw"),
    ),
    Form(
        "WebSearch",
        "web_search",
        (
            unsupported("allowed_domains", "Put site:DOMAIN in the query."),
            unsupported("blocked_domains", "Put -site:DOMAIN in the query."),
        ),
        borrows=("query",),
    ),
    Form("Agent", "agent", _AGENT, borrows=("prompt",)),
    Form(
        "Skill",
        "skill",
        (Argument("skill", "name", required=True), unsupported("args", "Load the skill without them.")),
        borrows=("file",),
    ),
    Form("Task", "agent", _AGENT, listed=False),
    Form("LS", "ls", listed=False),
    Form("BashOutput", "job_output", (unsupported("filter", "Leave it out."),), listed=False),
    Form(
        "TaskOutput",
        "job_output",
        (switch("block", {}, {"wait": 0}), Argument("timeout", "wait", NUMBER, _wait)),
        defaults={"wait": _USUAL_WAIT},
        listed=False,
    ),
    *(Form(name, "job_kill", listed=False) for name in ("KillShell", "KillBash", "TaskStop")),
)
