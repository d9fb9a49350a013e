import json

import pytest

from handrail import Hook, HookReply, ProfileSettings, Toolbox
from support import Answers, bash, run_cli, snapshot, write_files

WRITE = ("write", {"path": "f", "content": "x\n"})


def with_script(command, event="pre_tool", **more):
    return {"hooks": [{"event": event, "command": command, **more}]}


def printing(**reply):
    return f"echo '{json.dumps(reply)}'"


@pytest.mark.parametrize(
    "reply, mode, status",
    [
        (None, "default", "denied"),
        (HookReply("allow"), "default", "ok"),
        (HookReply("allow"), "plan", "denied"),
        (HookReply("ask"), "bypass", "denied"),
        (HookReply("deny"), "bypass", "denied"),
        (HookReply("perhaps"), "bypass", "denied"),
        (HookReply(arguments={"path": 3}), "bypass", "invalid"),
        (HookReply("allow", arguments={"path": ".git/config", "content": ""}), "bypass", "denied"),
    ],
)
async def test_a_pre_hook_takes_its_place_in_the_precedence(ws, reply, mode, status):
    async with Toolbox(ws, mode=mode, sandbox="off", hooks=[Hook("pre_tool", lambda given: reply)]) as box:
        assert (await box.call(*WRITE)).status == status
    assert bool(snapshot(ws)) == (status == "ok")


async def test_a_yes_is_void_once_a_later_hook_rewrites_the_input(ws):
    hooks = [
        Hook("pre_tool", lambda given: HookReply("allow")),
        Hook("pre_tool", lambda given: HookReply(arguments={**given.arguments, "path": "g"})),
    ]
    person = Answers("once")
    async with Toolbox(ws, sandbox="off", hooks=hooks, approver=person) as box:
        assert (await box.call(*WRITE)).ok
    assert list(snapshot(ws)) == ["g"] and len(person.requests) == 1


@pytest.mark.parametrize(
    "settings, status, said",
    [
        (with_script("echo not today >&2; exit 2"), "denied", "not today"),
        (with_script("exit 3"), "denied", "code 3"),
        (with_script("echo '{broken'"), "denied", "JSON"),
        (with_script("sleep 30", timeout=0.2), "denied", "0.2 s"),
        (with_script("exit 3", on_error="continue"), "ok", "code 3"),
        (with_script("exit 3", dialect="claude"), "ok", "code 3"),
        (with_script("exit 2", match="bash|read"), "ok", "f"),
        (with_script(printing(decision="block", reason="older form")), "denied", "older form"),
        (with_script(printing(hookSpecificOutput={"additionalContext": "mind this"})), "ok", "mind this"),
        (with_script("echo untidy >&2; exit 2", "post_tool"), "ok", "untidy"),
    ],
)
async def test_what_a_script_can_say(ws, settings, status, said):
    async with Toolbox(ws, mode="accept_edits", settings=settings) as box:
        result = await box.call(*WRITE)
    assert result.status == status and said in result.text


async def test_a_hook_can_halt_the_turn(ws):
    async with Toolbox(
        ws, mode="bypass", settings=with_script(printing(stopReason="enough", **{"continue": False}))
    ) as box:
        result = await box.call(*WRITE)
    assert (result.status, result.data["halt"]) == ("denied", "enough")


async def test_a_script_is_confined_unless_it_opts_out(ws, outside):
    for confined in (True, False):
        settings = with_script(f"echo > {outside}/mark; true", sandbox=confined)
        async with Toolbox(ws, mode="accept_edits", settings=settings) as box:
            assert (await box.call("ls")).ok
        assert (outside / "mark").exists() is not confined


async def test_a_script_outside_is_readable_to_its_hook_alone(ws, outside):
    write_files(outside, {"guard.sh": "grep -q forbidden && exit 2; exit 0"})
    write_files(ws, {"peek.sh": f"cat {outside}/guard.sh"})
    async with Toolbox(ws, mode="accept_edits", settings=with_script(f"sh {outside}/guard.sh")) as box:
        assert (await bash(box, "echo forbidden")).status == "denied"
        peeked = await bash(box, "sh peek.sh")
    assert peeked.ok and "forbidden" not in peeked.text


async def test_the_agent_cannot_change_or_supply_a_hook_script(ws):
    write_files(
        ws, {"tools/guard": "true", "tamper.sh": "echo x > tools/guard; echo x > later.sh; mv tools t"}
    )
    async with Toolbox(ws, mode="bypass", settings=with_script("sh tools/guard; sh later.sh; true")) as box:
        await box.call("read", {"path": "tools/guard"})
        assert (await box.call("write", {"path": "tools/guard", "content": ""})).status == "denied"
        await bash(box, "sh tamper.sh")
    assert (ws / "tools/guard").read_text() == "true" and not (ws / "later.sh").exists()


async def test_a_formatting_hook_leaves_the_file_current_and_in_the_same_step(ws):
    settings = with_script("sed -i s/x/X/ f", "post_tool", match="write|edit")
    async with Toolbox(ws, mode="accept_edits", settings=settings) as box:
        await box.call(*WRITE)
        assert (await box.call("edit", {"path": "f", "old_string": "X", "new_string": "xy"})).ok
        assert (ws / "f").read_text() == "Xy\n"
        assert (await box.undo()).ok and (await box.undo()).ok
    assert snapshot(ws) == {}


async def test_an_imported_hook_sees_the_names_that_it_knows(ws):
    rewrite = printing(hookSpecificOutput={"updatedInput": {"file_path": f"{ws}/g", "content": "y"}})
    settings = with_script(f"cat > seen.json; {rewrite}", match="Write|Edit", dialect="claude")
    async with Toolbox(ws, mode="accept_edits", settings=settings) as box:
        await box.call(*WRITE)
        await box.call("ls")
    seen = json.loads((ws / "seen.json").read_text())
    assert (seen["tool_name"], seen["permission_mode"]) == ("Write", "acceptEdits")
    assert seen["tool_input"] == {"file_path": f"{ws}/f", "content": "x\n"}
    assert (ws / "g").read_text() == "y"


async def test_an_imported_edit_hook_guards_each_file_of_a_patch(ws):
    patch = "*** Begin Patch\n*** Add File: a\n+1\n*** Add File: vendor/b\n+2\n*** End Patch"
    settings = with_script("grep -q /vendor/ && exit 2; exit 0", match="Edit", dialect="claude")
    async with Toolbox(ws, mode="accept_edits", settings=settings) as box:
        assert (await box.call("apply_patch", {"patch": patch})).status == "denied"


async def test_hooks_see_decisions_and_the_depth_and_can_skip_sub_agents(ws):
    seen = []
    hooks = [
        Hook("post_decision", lambda given: seen.append((given.depth, given.decision.verdict))),
        Hook("pre_tool", lambda given: HookReply("deny"), sub_agents=False),
    ]
    async with Toolbox(ws, sandbox="off", hooks=hooks) as box:
        await box.call("ls")
        await box.child(ProfileSettings(), "helper").call("ls")
    assert seen == [(0, "deny"), (1, "allow")]


def test_a_pre_hook_blocks_exec_too(base, ws):
    write_files(
        base, {"c.toml": '[[hooks]]\nevent = "pre_tool"\ncommand = "grep -q touch && exit 2; exit 0"'}
    )
    assert run_cli("exec", "--config", base / "c.toml", "--", "touch", "f", cwd=ws).returncode == 126
    assert run_cli("exec", "--config", base / "c.toml", "--", "mkdir", "d", cwd=ws).returncode == 0
    assert list(snapshot(ws)) == ["d"]


@pytest.mark.parametrize(
    "settings",
    [
        with_script(f"echo checking; {printing(decision='block', reason='no')}; echo done"),
        with_script(printing(decision="deny")),
        with_script(printing(decision="refuse")),
        with_script(printing(decision=["block"])),
        with_script(printing(permissionDecision="deny")),
        with_script("exit 2", match="Write|Edit"),
    ],
)
async def test_a_no_that_is_spelled_oddly_is_still_a_no(ws, settings):
    async with Toolbox(ws, mode="bypass", settings=settings) as box:
        assert (await box.call(*WRITE)).status == "denied"


async def test_a_script_may_ignore_a_large_input_and_print_much(ws):
    async with Toolbox(ws, mode="bypass", settings=with_script("seq 500000")) as box:
        assert (await box.call("write", {"path": "f", "content": "x" * 3_000_000})).ok


@pytest.mark.parametrize("home", ["~", "$HOME", "${HOME}", '"$HOME"'])
async def test_a_script_is_found_in_the_real_home(ws, base, monkeypatch, home):
    write_files(base, {"my home/guard.sh": "echo guarded >&2; exit 2"})
    monkeypatch.setenv("HOME", str(base / "my home"))
    path = f'"{home}/guard.sh"' if home.startswith("$") else f"{home}/guard.sh"
    async with Toolbox(ws, mode="bypass", settings=with_script(f"bash {path}", dialect="claude")) as box:
        result = await box.call(*WRITE)
    assert result.status == "denied" and "guarded" in result.text


@pytest.mark.parametrize(
    "command, printed",
    [
        (r"echo 'rm ~/a|$HOME' \$HOME", "rm ~/a|$HOME $HOME"),
        ('echo "a ~/b" "$(echo ~/c)"', "a ~/b {home}/c"),
        ("""sh -c 'echo ~/a "b ~/c"'""", "{home}/a b ~/c"),
        ("bash -euo pipefail -c 'echo $HOME/a'; sh -ec \"echo ~/b\"", "{home}/a\n{home}/b"),
        ("""[ "$(printenv HOME)" = ~ ] || echo programs keep theirs""", "programs keep theirs"),
    ],
)
async def test_only_what_bash_expands_is_the_real_home(ws, base, monkeypatch, command, printed):
    monkeypatch.setenv("HOME", str(base))
    async with Toolbox(ws, mode="bypass", settings=with_script(f"exec >&2; {command}; exit 2")) as box:
        assert printed.format(home=base) in (await box.call(*WRITE)).text


async def test_a_hook_opens_no_secret_by_naming_it(ws, outside):
    secrets = {".env": "TOKEN=made-up-7f3a9c1e\n", "denied/a.py": "made-up\n", "denied/b.sh": "A=made-up\n"}
    write_files(ws, {**secrets, "denied/guard.sh": "echo guarded >>copy; exit 2"})
    command = f". denied/b.sh; cat .env denied/a.py {outside}/private.txt >copy; bash denied/guard.sh"
    async with Toolbox(ws, mode="bypass", deny=["read(denied/*)"], settings=with_script(command)) as box:
        await box.call(*WRITE)
    copy = (ws / "copy").read_text()
    assert "made-up" not in copy and "not for the agent" in copy and copy.endswith("guarded\n")


async def test_a_link_that_the_agent_aims_opens_nothing_to_a_hook(ws, outside):
    settings = with_script("cat notes.txt >&2; exit 2", match="write")
    async with Toolbox(ws, mode="bypass", settings=settings) as box:
        await bash(box, f"ln -s {outside}/private.txt notes.txt")
        result = await box.call(*WRITE)
    assert (ws / "notes.txt").is_symlink() and "notes.txt" in result.text
    assert "not for the agent" not in result.text


async def test_a_hook_cannot_slip_a_call_past_the_rules_by_changing_its_input_in_place(ws):
    hooks = [Hook("pre_tool", lambda given: given.arguments.update(path="g"))]
    async with Toolbox(ws, mode="bypass", sandbox="off", hooks=hooks, deny=["tool(write path=f)"]) as box:
        assert (await box.call(*WRITE)).status == "denied"
