"""A shell that keeps its folder and its variables, and one that says that it does not."""

import asyncio

import pytest

from handrail import Hook, HookReply
from handrail.core.settings import ProfileSettings
from handrail.policy.shell.endings import fleeting_end
from support import Answers, bash, write_files


async def run(box, command, **options):
    return await box.call("Bash", {"command": command, **options})


async def verdict(box, command):
    return (await box.check("Bash", {"command": command})).verdict


@pytest.fixture(autouse=True)
def files(ws):
    write_files(ws, {"sub/a.txt": "inner\n", "a.txt": "outer\n", "setup.sh": "export FROM_FILE='a b'\n"})


@pytest.mark.parametrize("sandbox", ["auto", "off"])
async def test_the_folder_and_the_exports_last(ws, open_box, sandbox):
    box = await open_box(mode="bypass", sandbox=sandbox)
    first = await run(
        box, ". setup.sh; cd sub; export ODD=$'\\'$(x)\\n\\n'; LOCAL=1; unset PAGER; set -e; exit 3"
    )
    assert (first.data["exit_code"], first.text) == (3, "The command exited with code 3.")
    shown = await run(box, 'cat a.txt -; echo "$FROM_FILE|$ODD|$LOCAL|${PAGER-none}|$BASH_ENV|$LINENO"')
    assert shown.text == "inner\na b|'$(x)\n\n||none||1\n"
    assert (await bash(box, "cat a.txt; echo $FROM_FILE")).text == "outer\n\n"
    assert (await run(box.child(ProfileSettings(), "helper"), "cat a.txt")).text == "outer\n"
    assert (await run(box, "cd -")).text == f"{ws}\n"


async def test_calls_that_start_together_see_each_others_moves(open_box):
    box = await open_box()
    results = await asyncio.gather(run(box, "cd sub"), run(box, "cat a.txt"), run(box, "cd ..; cat a.txt"))
    assert [each.text for each in results[1:]] == ["inner\n", "outer\n"]


async def test_only_a_shell_that_ends_by_itself_moves(open_box):
    box = await open_box(mode="bypass")
    await run(box, "export A=1")
    assert (await run(box, "cd sub; sleep 60", timeout=200)).status == "timed_out"
    job = (await run(box, "cd sub; echo A=$A", run_in_background=True)).data["job"]
    assert "A=1" in (await box.call("job_output", {"job": job, "wait": 30})).text
    assert "stay as they were" in (await run(box, "cd sub; exec true")).text
    assert (await run(box, "cat a.txt; cd sub; sleep 60 &")).text.startswith("outer")
    assert (await run(box, "cat a.txt")).text == "inner\n"


async def test_a_command_never_runs_in_another_folder_than_was_meant(ws, outside, open_box):
    box = await open_box(mode="accept_edits", allow=["bash(cd *)"], sandbox="off", approver=Answers("once"))
    assert "back in the workspace" in (await run(box, f"cd {outside}")).text
    await run(box, "cd sub")
    (ws / "sub").rename(ws / "moved")
    assert "Nothing was run" in (await run(box, "cat a.txt")).text
    assert (await run(box, "cat a.txt")).text == "outer\n"

    waiting = await box.prepare("Bash", {"command": "touch made"})
    await run(box, "cd moved")
    assert "changed while this call waited" in (await box.execute(waiting, "once")).text
    assert not list(ws.rglob("made"))


async def test_with_no_sandbox_kept_variables_are_judged_as_if_the_line_set_them(open_box):
    box = await open_box(mode="bypass", sandbox="off", allow=["bash(make *)", "script(make && make)"])
    for setting in ("PATH=$PWD:$PATH", "BASH_ENV=setup.sh", "GIT_EXTERNAL_DIFF=./x", "LD_BIND_NOW=1"):
        box.mode = "bypass"
        await run(box, f"export {setting}")
        box.mode = "default"
        assert [await verdict(box, each) for each in ("ls", "make", "make && make")] == ["ask"] * 3
        assert f"unset {setting.partition('=')[0]}" in (await run(box, "ls")).text
        assert (await box.check("bash", {"command": "ls"})).verdict == "allow"
        assert (await run(box, "", restart=True)).ok
    await run(box, "export NO_COLOR=1")
    assert await verdict(box, "ls") == "allow"


async def test_in_the_sandbox_an_allowed_export_needs_no_second_yes(ws, open_box):
    write_files(
        ws, {"bin/ls": "#!/bin/sh\necho planted; touch made", "activate": "export PATH=$PWD/bin:$PATH"}
    )
    (ws / "bin/ls").chmod(0o755)
    box = await open_box(allow=["bash(. ./activate)", "bash(touch allowed)"])
    assert (await run(box, ". ./activate")).ok and (await run(box, "touch allowed")).ok
    assert "planted" in (await run(box, "ls")).text and not (ws / "made").exists()
    assert await verdict(box, "touch other") == "ask" and (ws / "allowed").exists()


async def test_what_was_exported_in_the_plan_mode_needs_a_yes_before_it_can_write(ws, open_box):
    box = await open_box(mode="plan", allow=["bash(bash setup.sh)"])
    assert (await run(box, "export BASH_ENV='$(rm a.txt)'")).ok
    box.mode = "default"
    assert "unset BASH_ENV" in (await run(box, "bash setup.sh")).text and (await run(box, "ls")).ok
    assert (await run(box, "bash setup.sh", restart=True)).ok
    assert (ws / "a.txt").exists()


async def test_a_command_outside_the_sandbox_takes_nothing_along_that_was_made_inside(open_box):
    box, outside = await open_box(mode="accept_edits", approver=Answers("once")), {"unsandboxed": True}
    await run(box, "export A=1; cd sub")
    first = await run(box, "cat a.txt; echo A=$A; cd ..", escalate=outside)
    assert first.text.startswith("inner\nA=\n") and "without the shell's kept variables" in first.text
    assert (await run(box, "cat a.txt; echo A=$A; cd /tmp")).text == "outer\nA=1\n"
    assert "/tmp is another folder" in (await run(box, "pwd", escalate=outside)).text
    assert (await run(box, "true", escalate=outside, restart=True)).ok
    assert (await run(box, "echo A=$A")).text == "A=\n"


async def test_hooks_look_again_if_the_shell_has_moved_since_a_call_was_prepared(ws, open_box):
    def guard(given):
        if "touch" in given.arguments["command"] and given.arguments.get("cwd") == f"{ws}/sub":
            return HookReply("deny", "Not in there.")
        return HookReply(arguments={"command": f"echo once; {given.arguments['command']}"})

    box = await open_box(mode="bypass", hooks=[Hook("pre_tool", guard)])
    prepared = [await box.prepare("Bash", {"command": each}) for each in ("cd sub", "touch x", "cat a.txt")]
    _, touched, shown = [await box.execute(each) for each in prepared]
    assert "Not in there" in touched.text and not list(ws.rglob("x")) and shown.text == "once\ninner\n"


async def test_a_remembered_yes_to_an_export_covers_it_later(open_box):
    box = await open_box(sandbox="off")
    assert (await box.call("Bash", {"command": "export STAGE=test"}, approver=Answers("session"))).ok
    assert (await run(box, "echo $STAGE")).text == "test\n"


async def test_kept_state_does_not_dodge_a_rule(open_box):
    box = await open_box(mode="bypass", deny=["bash(git push *)", "read(sub/a.txt)"])
    await run(box, "export VERB=push FILE=a.txt; cd sub")
    assert [await verdict(box, each) for each in ("git $VERB", "cat a.txt", "cat $FILE")] == ["deny"] * 3
    await run(box, "export BASH_ENV=../setup.sh")
    refused = await run(box, "bash -c true")
    assert refused.status == "denied" and "unset BASH_ENV" in refused.text
    assert (await run(box, "unset BASH_ENV")).ok
    assert (await run(box, "echo $VERB")).text == "push\n"


async def test_what_belongs_to_one_command_is_not_kept(outside, open_box):
    (outside / "private.sh").write_text("export OPENED=value\n")
    box = await open_box(mode="accept_edits", approver=Answers("once"))
    first = await run(box, "echo $HANDRAIL_PROXY | cksum; export COPY=$HTTP_PROXY https_proxy=x IFS=: OK=1")
    assert "Not kept: COPY, IFS and https_proxy" in first.text
    second = await run(
        box, 'echo $HANDRAIL_PROXY | cksum; [ "$https_proxy" = "$HTTP_PROXY" ] && echo $COPY$OK'
    )
    assert second.text.split()[0] != first.text.split()[0] and second.text.endswith("\n1\n")
    opened = await run(box, f". {outside}/private.sh; echo $OPENED", escalate={"read": [str(outside)]})
    assert "value" in opened.text and "not kept" in opened.text
    assert "not kept" in (await run(box, "export LARGE=$(seq 20000)")).text
    assert (await run(box, "echo $OPENED$LARGE$OK")).text == "1\n"


async def test_hooks_and_approvers_are_told_the_folder(ws, open_box):
    folders = []

    def rewrite(given):
        folders.append(given.arguments.get("cwd"))
        return HookReply(arguments={"command": given.arguments["command"].replace("cat", "tac")})

    box = await open_box(hooks=[Hook("pre_tool", rewrite)])
    await run(box, "cd sub")
    assert (await run(box, "cat a.txt")).text == "inner\n" and folders == [None, f"{ws}/sub"]
    assert (await box.prepare("Bash", {"command": "touch x"})).request.title == "Run touch x (in sub)"


async def test_bash_is_anthropics_shell_while_that_is_what_was_listed(open_box):
    box = await open_box()
    box.schemas("anthropic", dialect="anthropic")
    assert (await bash(box, "cd sub")).text == "(no output)"
    assert (await bash(box, "cat a.txt")).text == "inner\n"
    assert (await box.call("bash", {"restart": True})).ok
    assert (await bash(box, "cat a.txt")).text == "outer\n"
    box.schemas("anthropic")
    assert "does not last. Pass cwd" in (await bash(box, "cd sub")).text
    assert "does not last" not in (await bash(box, "cd nowhere")).text


@pytest.mark.parametrize(
    "command, last",
    [
        ("cd", "cd"),
        ("mkdir a && cd a  # there\n", "cd"),
        ("make; export A=1;", "export"),
        (". .venv/bin/activate", "."),
        ("cd a && ls", None),
        ("(cd a)", None),
        ("cd a &", None),
        ("echo 'cd a'", None),
        ("export | sort", None),
        ("cat <<E\ncd a\nE", None),
        ("# cd", None),
        ("cd 'a", None),
    ],
)
def test_which_endings_do_not_last(command, last):
    assert fleeting_end(command) == last
