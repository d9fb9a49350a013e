"""Calls in other agents' names, arguments and units."""

import json

import pytest

from handrail import Hook, HookReply, tool
from support import snapshot, write_files

FILES = {"src/a.py": "one\nTwo\nthree\nfour\n", "src/b.js": "two\n"}
EDITOR = "str_replace_based_edit_tool"
PATCH = "*** Begin Patch\n*** Add File: new\n+text\n*** End Patch\n"
STEP = {"todos": [{"step": "Go", "status": "pending"}]}


@pytest.fixture
async def watched(ws, open_box):
    """A session, and each call as its hooks see it. None of them runs."""
    write_files(ws, FILES)
    seen = []

    async def refuse(given):
        seen.append((given.tool, dict(given.arguments)))
        return HookReply("deny", "Only looking.")

    return await open_box(hooks=[Hook("pre_tool", refuse)]), seen


MEANINGS = [
    (
        "read",
        {"filePath": "a", "start_line": 2, "end_line": "3"},
        "read",
        {"path": "a", "offset": 2, "limit": 2},
    ),
    ("read", {"file_path": "a", "path": "a", "description": "Look"}, "read", {"path": "a"}),
    (
        "bash",
        {"cmd": "ls", "workdir": "src", "timeout_ms": 1500},
        "bash",
        {"command": "ls", "cwd": "src", "timeout": 1.5},
    ),
    ("bash", {"command": "ls", "timeout": 30, "workdir": None}, "bash", {"command": "ls", "timeout": 30}),
    ("bash", {"command": "ls", "run_in_background": "true"}, "bash", {"command": "ls", "background": True}),
    ("Bash", {"command": "ls", "timeout": "2500"}, "bash", {"command": "ls", "timeout": 2.5}),
    (
        "Bash",
        {"command": "ls", "dangerouslyDisableSandbox": True},
        "bash",
        {"command": "ls", "escalate": {"unsandboxed": True}},
    ),
    ("Read", {"file_path": "a.pdf", "pages": "3-5"}, "read", {"path": "a.pdf", "offset": 3, "limit": 3}),
    (
        "Grep",
        {"pattern": "x", "head_limit": 0, "multiline": False},
        "grep",
        {"pattern": "x", "output": "files"},
    ),
    (
        "Grep",
        {"pattern": "x", "type": "py", "output_mode": "count"},
        "grep",
        {"pattern": "x", "glob": "*.py,*.pyi", "output": "count"},
    ),
    (
        "TodoWrite",
        {"todos": [{"content": "Go", "status": "pending", "activeForm": "Going"}]},
        "todo_write",
        STEP,
    ),
    (
        "TaskOutput",
        {"task_id": "job-1", "block": False, "timeout": 9000},
        "job_output",
        {"job": "job-1", "wait": 0},
    ),
    ("KillShell", {"shell_id": "job-1"}, "job_kill", {"job": "job-1"}),
    (
        "exec_command",
        {"cmd": "ls", "tty": True, "login": True},
        "bash",
        {"command": "ls", "pty": True, "wait": 10},
    ),
    (
        "exec_command",
        {"cmd": "a b", "shell": "zsh", "yield_time_ms": 500},
        "bash",
        {"command": "zsh -c 'a b'", "wait": 0.5},
    ),
    (
        "exec_command",
        {"cmd": f"apply_patch <<'EOF'\n{PATCH}EOF\n", "workdir": "."},
        "apply_patch",
        {"patch": PATCH},
    ),
    (
        "shell",
        {"command": ["echo", "a b", "$(x)"], "timeout": 500},
        "bash",
        {"command": "echo 'a b' '$(x)'", "timeout": 0.5},
    ),
    ("shell", {"command": ["A=1", "ls"]}, "bash", {"command": "'A=1' ls"}),
    ("shell", {"command": ["apply_patch", PATCH]}, "apply_patch", {"patch": PATCH}),
    (
        "exec_command",
        {
            "cmd": f"cd ../src && apply_patch <<E\n{PATCH}E",
            "workdir": "src",
            "sandbox_permissions": "use_default",
        },
        "apply_patch",
        {"patch": PATCH.replace("new", "src/new")},
    ),
    ("exec_command", {"cmd": "ls", "shell": "/bin/sh"}, "bash", {"command": "ls", "wait": 10}),
    (
        "local_shell",
        {"command": ["ls"], "working_directory": "src", "env": {}},
        "bash",
        {"command": "ls", "cwd": "src"},
    ),
    ("Read", {"file_path": "a", "pages": ""}, "read", {"path": "a"}),
    (
        "Grep",
        {"pattern": "x", "glob": "*.py *.{c,h}", "-o": False},
        "grep",
        {"pattern": "x", "glob": "*.py,*.{c,h}", "output": "files"},
    ),
    (
        "glob",
        {"pattern": "*", "respect_gemini_ignore": True, "wait_for_previous": True},
        "glob",
        {"pattern": "*"},
    ),
    (
        "write_todos",
        {"todos": [{"description": "Go", "status": "pending"}, {"description": "No", "status": "cancelled"}]},
        "todo_write",
        STEP,
    ),
    ("apply_patch", PATCH, "apply_patch", {"patch": PATCH}),
    ("apply_patch", {"input": PATCH}, "apply_patch", {"patch": PATCH}),
    ("write_stdin", {"session_id": 1, "chars": ""}, "job_output", {"job": "1", "wait": 5}),
    ("update_plan", {"plan": STEP["todos"], "explanation": "Why"}, "todo_write", STEP),
    (
        "grep_search",
        {"pattern": "x", "dir_path": "src"},
        "grep",
        {"pattern": "x", "path": "src", "ignore_case": True},
    ),
    ("grep_search", {"pattern": "x", "case_sensitive": True}, "grep", {"pattern": "x", "ignore_case": False}),
    (
        "glob",
        {"pattern": "*", "respect_git_ignore": False},
        "glob",
        {"pattern": "*", "include_ignored": True},
    ),
    (
        "replace",
        {
            "file_path": "a",
            "old_string": "x",
            "new_string": "y",
            "instruction": "Mend",
            "allow_multiple": True,
        },
        "edit",
        {"path": "a", "old_string": "x", "new_string": "y", "replace_all": True},
    ),
    (EDITOR, {"command": "view", "path": "a", "view_range": [2, -1]}, "read", {"path": "a", "offset": 2}),
    (EDITOR, {"command": "view", "path": "src"}, "ls", {"path": "src"}),
    (
        EDITOR,
        json.dumps({"command": "create", "path": "a", "file_text": "x"}),
        "write",
        {"path": "a", "content": "x"},
    ),
    (
        EDITOR,
        {"command": "str_replace", "path": "a", "old_str": "x"},
        "edit",
        {"path": "a", "old_string": "x", "new_string": ""},
    ),
]


async def test_hooks_see_each_call_in_our_words(watched):
    box, seen = watched
    for name, arguments, *meaning in MEANINGS:
        result = await box.call(name, arguments)
        assert (result.status, seen[-1:]) == ("denied", [tuple(meaning)]), (name, arguments, result.text)
        seen.clear()


MISTAKES = [
    ("Grep", {"pattern": "x", "multiline": True}, "`multiline`: Handrail cannot do that"),
    ("Grep", {"pattern": "x", "type": "py", "glob": "src/*"}, "`type`: Give the files as `glob` alone"),
    ("Grep", {"pattern": "x", "output_mode": "all"}, "content, files_with_matches, count"),
    ("Grep", {"pattern": "x", "-A": -1}, "`-A`: Input should be greater"),
    ("grep_search", {"pattern": "x", "exclude_pattern": "y"}, "`exclude_pattern`: Handrail cannot"),
    ("Read", {}, "`file_path` is missing.\nCall it as Read(file_path: string"),
    ("Read", {"file_path": "a.txt", "pages": "2"}, "of a PDF"),
    ("read", {"file_path": "a", "path": "b"}, "`path`: It says something else than `file_path`"),
    ("read_file", {"file_path": "a", "start_line": 5, "end_line": 2}, "Line 2 is before line 5"),
    ("Bash", {"command": "ls", "timeout": True}, "`timeout`: Input should be of type number"),
    ("Bash", {"command": "ls", "timeout": 10**400}, "`timeout`"),
    ("Bash", {"command": "ls", "colour": 1}, "There is no argument `colour`"),
    ("shell", {"command": ["ls", 1]}, "`command`"),
    ("exec_command", {"cmd": "ls", "shell": 1}, "`shell`"),
    ("shell", {"command": ["apply_patch", "--- a/x"], "workdir": "src"}, "paths start at the workspace"),
    ("shell", {"command": ["apply_patch", PATCH.replace("\n*", "\n *")], "workdir": "src"}, "name no folder"),
    ("exec_command", {"cmd": f"cd scr && apply_patch <<E\n{PATCH}E"}, "scr is no folder"),
    ("Grep", {"pattern": "x", "glob": "!*.md *.py"}, "not both"),
    ("local_shell", {"command": ["ls"], "env": {"A": "1"}}, "Set the variables in the command"),
    (EDITOR, {"command": "undo_edit", "path": "a"}, "call undo"),
    (EDITOR, {"command": ["view"]}, "one of: view, create"),
    (EDITOR, {"command": "insert", "path": "a", "insert_text": "x"}, "`insert_line` is missing"),
    (EDITOR, {"command": "view", "path": "a", "view_range": [1]}, "first and the last line"),
    (EDITOR, {"command": "view", "path": "src", "view_range": [1, 2]}, "no argument `view_range`"),
    (EDITOR, "{", "not valid JSON"),
]


async def test_what_cannot_be_honoured_is_an_error_in_the_callers_words(watched):
    box, seen = watched
    for name, arguments, said in MISTAKES:
        result = await box.call(name, arguments)
        assert result.status == "invalid" and said in result.text, (name, arguments, result.text)
    assert not seen


async def test_rules_and_switches_hold_under_every_name(ws, open_box):
    write_files(ws, FILES)
    rules = ["bash(touch *)", "tool(write)", "tool(edit)", "read(src/**)", "write(new)"]
    box = await open_box(mode="bypass", deny=rules, settings={"features": {"todos": False}})
    before = snapshot(ws)
    for name, arguments in [
        ("Bash", {"command": "touch x"}),
        ("shell", {"command": ["touch", "x"]}),
        ("exec_command", {"cmd": "touch x", "shell": "sh"}),
        ("run_shell_command", {"command": "touch x"}),
        ("shell", {"command": ["apply_patch", PATCH]}),
        ("write_file", {"file_path": "x", "content": ""}),
        (EDITOR, {"command": "create", "path": "x", "file_text": ""}),
        (EDITOR, {"command": "insert", "path": "x", "insert_line": 0, "insert_text": "x"}),
        (EDITOR, {"command": "view", "path": "src/a.py"}),
        ("update_plan", {"plan": []}),
    ]:
        assert (await box.check(name, arguments)).verdict == "deny", (name, arguments)
        assert (await box.call(name, arguments)).status == "denied", (name, arguments)
    assert snapshot(ws) == before


async def test_a_hooks_rewrite_is_not_converted_again(open_box):
    rewrite = Hook("pre_tool", lambda given: HookReply(arguments={**given.arguments, "command": "sleep 0.1"}))
    box = await open_box(mode="bypass", hooks=[rewrite])
    assert (await box.call("Bash", {"command": "false", "timeout": 60_000})).data["exit_code"] == 0


async def test_a_users_tool_keeps_its_name_and_its_arguments(open_box):
    @tool(effects=[])
    def read_file(description: str) -> str:
        """Mine."""
        return description

    box = await open_box(tools=[read_file], dialect="gemini")
    assert (await box.call("read_file", {"description": "kept"})).text == "kept"
    names = [each.name for each in box.tools()]
    assert names.count("read_file") == 1 and {"read", "write_file"} <= set(names)


@pytest.mark.parametrize(
    "before, line, text, after",
    [
        (b"a\nb\n", 0, "x", b"x\na\nb\n"),
        (b"a\r\nb\r\n", 1, "x\ny\n", b"a\r\nx\r\ny\r\nb\r\n"),
        (b"a\nb", 2, "x\n", b"a\nb\nx"),
        (b"\xef\xbb\xbfa\r", 0, "x", b"\xef\xbb\xbfx\ra\r"),
        (b"", 0, "x", b"x\n"),
        (b"a\n", 2, "x", b"a\n"),
    ],
)
async def test_insert_puts_whole_lines_in_the_files_own_style(ws, open_box, before, line, text, after):
    (ws / "f").write_bytes(before)
    box = await open_box(mode="accept_edits")
    await box.call(EDITOR, {"command": "view", "path": "f"})
    result = await box.call(
        EDITOR, {"command": "insert", "path": "f", "insert_line": line, "insert_text": text}
    )
    assert ((ws / "f").read_bytes(), result.ok) == (after, after != before), result.text


async def test_grep_shows_one_side_of_a_match_and_pages(ws, open_box):
    write_files(ws, FILES)
    box = await open_box()

    async def found(**flags):
        result = await box.call("Grep", {"pattern": "two", "-i": True, "output_mode": "content"} | flags)
        return result.text.split("\n\n")[0].splitlines()

    assert await found(type="py", **{"-A": 2}) == ["src/a.py:2:Two", "src/a.py-3-three", "src/a.py-4-four"]
    assert await found(type="py", **{"-C": 1, "-A": 0}) == ["src/a.py-1-one", "src/a.py:2:Two"]
    assert await found(offset=1) == ["src/b.js:1:two"]
    assert await found(pattern="o", offset=1, head_limit=2) == ["src/a.py:2:Two", "src/a.py:4:four"]
    assert await found(offset=1, output_mode="files_with_matches") == ["src/b.js"]
    assert await found(offset=2) == ["No more matches."]


async def test_globs_are_parted_at_blanks_and_may_hold_them(ws, open_box):
    write_files(ws, {"My Docs/a.md": "x", "b.py": "x", "c.js": "x"})
    box = await open_box()
    for glob, found in {"My Docs/*.md": "My Docs/a.md", "*.py *.txt": "b.py", "!*.md !*.py": "c.js"}.items():
        assert (await box.call("Grep", {"pattern": "x", "glob": glob})).text.split("\n\n")[0] == found


async def test_a_diff_may_name_the_workspace_as_its_folder(ws, open_box):
    box = await open_box(mode="accept_edits")
    diff = "--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+text\n"
    assert (await box.call("shell", {"command": ["apply_patch", diff], "workdir": str(ws)})).ok
    assert (ws / "new").read_text() == "text\n"


async def test_codex_types_into_a_command_that_has_yielded(open_box):
    box = await open_box(mode="bypass")
    started = await box.call("exec_command", {"cmd": "read a; echo got-$a", "tty": True, "yield_time_ms": 1})
    assert started.data["job"] == "job-1"
    typed = await box.call("write_stdin", {"session_id": 1, "chars": "it\n"})
    polled = await box.call("write_stdin", {"session_id": 1, "yield_time_ms": 30_000})
    assert "got-it" in typed.text + polled.text and polled.data["exit_code"] == 0

    await box.call("exec_command", {"cmd": "sleep 60", "yield_time_ms": 1, "timeout_ms": 300})
    assert "timed out after 0.3 s" in (await box.call("job_output", {"job": "2", "wait": 30})).text

    cut = await box.call("exec_command", {"cmd": "seq 1000", "max_output_tokens": 200})
    assert len(cut.text) <= 800 and "(as asked)" in cut.text


async def test_a_draft_knows_other_names(open_box):
    box, events = await open_box(), []
    draft = box.draft(EDITOR, call_id="1", on_event=events.append)
    await draft.feed('{"command": "create", "path": "a.txt", "file_text": "hel')
    assert events[0].text == "Write a.txt" and "+hel" in events[1].text
