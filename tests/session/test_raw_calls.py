"""`exec`, `read_bytes` and `write_bytes`."""

import asyncio
import errno
import os

import pytest

from handrail import BlockingToolbox, Hook, HookReply, Toolbox
from support import Answers, bash, need_backend, processes_with, run_cli, until, write_files

SECRET = "made-up-1f2e3d4c5b"


async def titles(box):
    return run_cli("history", cwd=box.workspace).stdout


async def test_streams_are_bytes_apart_and_whole(box, ws):
    write_files(ws, {"sub/a": ""})
    given = os.urandom(3_000_000)
    done = await box.exec("tee copy; echo $A >&2; exit 3", cwd=ws / "sub", stdin=given, env={"A": "a b"})
    assert (done.status, done.exit_code, done.stdout, done.stderr) == ("ok", 3, given, b"a b\n")
    assert (await box.exec(["echo", "$A; *"], stdin=given)).stdout == b"$A; *\n"
    assert [(await box.exec(each)).exit_code for each in ("cat", ["absent"], "kill $$")] == [0, 127, 143]
    assert (await box.undo()).ok and os.listdir(ws / "sub") == ["a"]


@pytest.mark.parametrize(
    "command, options, status, cause",
    [
        (["git", "push"], {}, "denied", "bash(git push *)"),
        (["bash"], {"stdin": b"git push"}, "denied", "not certain"),
        ("ls", {"env": {"BASH_FUNC_ls%%": "() { git push; }"}}, "invalid", "plain name"),
        ("ls", {"env": {"BASH_ENV": "planted.sh"}}, "denied", "leave BASH_ENV out of `env`"),
        ("ls", {"env": {"SHELLOPTS": "keyword"}}, "invalid", "SHELLOPTS"),
        ("git show", {"env": {"HANDRAIL_OPENED": "1"}}, "invalid", "HANDRAIL_OPENED"),
        ([], {}, "invalid", "empty"),
        ("ls", {"timeout": -1}, "invalid", "timeout"),
        ("ls", {"cwd": "absent"}, "failed", "not a folder"),
    ],
)
async def test_what_cannot_run_says_why(open_box, command, options, status, cause):
    box = await open_box(mode="accept_edits", deny=["bash(git push *)"])
    done = await box.exec(command, **options)
    assert (done.status, done.exit_code) == (status, None) and cause in done.text


async def test_an_approver_sees_the_variables_and_the_input(open_box, ws):
    write_files(ws, {"planted.sh": "touch made\n"})
    box = await open_box(sandbox="off", approver=(approver := Answers("deny")))
    await box.exec("ls", env={"BASH_ENV": "./planted.sh"})
    await box.exec(["python3"], stdin="open('made', 'w')")
    first, second = approver.requests
    assert "BASH_ENV=./planted.sh" in first.reasons[0] and "+open('made', 'w')" in second.diff
    assert "kept" not in first.reasons[0] and "unset" not in first.reasons[0]
    assert not (ws / "made").exists()


async def test_commands_and_file_calls_run_side_by_side_and_keep_their_steps(box, ws):
    need_backend()
    wait = "echo > {0}; until [ -e go ]; do sleep 0.02; done; echo >> {0}"
    both = asyncio.gather(*(box.exec(wait.format(name)) for name in "ab"))
    await until(lambda: (ws / "a").exists() and (ws / "b").exists())
    assert await box.read_bytes("a") == b"\n" and (await bash(box, "echo > c")).ok
    await box.write_bytes("go", b"")
    assert [done.exit_code for done in await both] == [0, 0] and "(job)" not in await titles(box)
    for left in (["a", "b", "c"], ["a", "b"], ["a"], []):
        assert (await box.undo()).ok and sorted(os.listdir(ws)) == left


async def test_a_timeout_or_a_cancellation_ends_the_tree_and_an_exit_does_not(box, nap):
    def sleepers():
        return processes_with(nap.split()[1])

    done = await box.exec(f"echo begun; {nap} & {nap}", timeout=0.3)
    assert (done.status, done.stdout) == ("timed_out", b"begun\n") and not sleepers()
    running = asyncio.create_task(box.exec(nap))
    await until(sleepers)
    running.cancel()
    await asyncio.wait([running])
    assert not sleepers()
    assert (await box.exec(f"{nap} & echo left")).stdout == b"left\n" and sleepers()
    running = asyncio.create_task(box.exec(f"touch begun; {nap}"))
    await until((box.workspace / "begun").exists)
    await box.close()
    assert (await running).status == "cancelled" and not sleepers() and not box.is_open


async def test_too_much_output_ends_it(open_box):
    box = await open_box(mode="accept_edits", settings={"limits": {"output_bytes": 1000}})
    done = await box.exec("yes")
    assert done.is_cut and done.status == "failed" and done.stdout == b"y\n" * 500
    assert not (await box.exec("yes | head -c 1000")).is_cut


async def test_refusals_are_explained_and_secrets_masked(open_box, ws, outside):
    write_files(ws, {".env": f"API_KEY={SECRET}\n", "copy": b"\xff" + SECRET.encode()})
    write_files(ws, {"look.sh": f"cat copy {outside}/private.txt"})
    box = await open_box(mode="accept_edits")
    done = await box.exec(["bash", "look.sh"])
    assert f"read({outside}/private.txt)" in done.text
    assert done.stdout == await box.read_bytes("copy") and SECRET.encode() not in done.stdout
    with pytest.raises(OSError, match="holds a secret"):
        await box.write_bytes("copy", done.stdout + b"more")


async def test_files_are_bytes_and_fail_as_in_python(box, ws, outside):
    write_files(ws, {"file": "12345", "closed": "", ".env": f"API_KEY={SECRET}\n"})
    (ws / "closed").chmod(0)
    (ws / "link").symlink_to("file")
    os.mkfifo(ws / "fifo")
    await box.write_bytes("new/deep/data", data := bytes(range(256)))
    await box.write_bytes("link", b"a\r\n")
    assert await box.read_bytes("new/deep/data") == data and (ws / "file").read_bytes() == b"a\r\n"
    denied = dict.fromkeys(("closed", ".env", outside / "private.txt", outside / "absent"), errno.EACCES)
    for path, number in {
        "new": errno.EISDIR,
        "file/x": errno.ENOTDIR,
        "fifo": errno.EINVAL,
        **denied,
    }.items():
        for call in (box.read_bytes(path), box.write_bytes(path, b"x")):
            with pytest.raises(OSError) as raised:
                await call
            assert (raised.value.errno, raised.value.filename) == (number, str(path))
    with pytest.raises(FileNotFoundError):
        await box.read_bytes("absent")
    with pytest.raises(OSError, match="limit of 2 bytes"):
        await box.read_bytes("file", limit=2)
    assert (await box.undo()).ok and (ws / "file").read_text() == "12345"


def test_hooks_see_them_under_the_usual_names(ws):
    def rewrite(given):
        changes = {"bash": {"command": "echo rewritten"}, "write": {"content": "rewritten"}}
        return HookReply(arguments={**given.arguments, **changes.get(given.tool, {})})

    with BlockingToolbox(
        ws, mode="accept_edits", hooks=[Hook("pre_tool", rewrite)], dialect="anthropic"
    ) as box:
        box.write_bytes("a", b"text")
        assert box.exec(["echo", "given"]).stdout == b"rewritten\n" and box.read_bytes("a") == b"rewritten"


async def test_output_is_masked_as_that_of_bash_is(open_box, ws):
    token = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0hJ3kL6"
    write_files(ws, {".env": f"API_KEY={SECRET}\n", "token": token, "copy": f"{'a' * 985} {SECRET}"})
    box = await open_box(mode="accept_edits", settings={"limits": {"output_bytes": 1000}})
    done = await box.exec("cat token; cat token >&2")
    assert done.stdout == done.stderr == b"[masked]" and await box.read_bytes("token") == token.encode()
    done = await box.exec(["cat", "copy"])
    assert done.is_cut and done.stdout == b"a" * 985 + b" "


async def test_a_yes_to_one_input_does_not_cover_the_next(open_box):
    box = await open_box(approver=(approver := Answers("session", "deny")))
    assert (await box.exec(["python3"], stdin="print(1)")).stdout == b"1\n"
    assert (await box.exec(["python3"], stdin="print(2)")).status == "denied"
    assert not approver.requests[0].grants


async def test_a_hook_sees_the_text_of_large_and_binary_content(open_box, ws):
    def guard(given):
        assert "forbidden" not in given.arguments.get("content", "")

    box = await open_box(mode="accept_edits", hooks=[Hook("pre_tool", guard)])
    await box.write_bytes("fine", b"\xff")
    for padding in (b"\xff", b" " * 3_000_000):
        with pytest.raises(PermissionError):
            await box.write_bytes("a", padding + b"forbidden")
    assert os.listdir(ws) == ["fine"]


async def test_what_a_hook_changes_afterwards_is_in_the_step(open_box, ws):
    def formats(given):
        (ws / "formatted").touch()

    box = await open_box(mode="accept_edits", hooks=[Hook("post_tool", formats, match="bash")])
    await box.exec("touch made")
    assert sorted(os.listdir(ws)) == ["formatted", "made"]
    assert (await box.undo()).ok and not os.listdir(ws)


async def test_a_model_has_to_read_what_a_program_wrote(box, ws):
    await box.write_bytes("a", b"the program's")
    assert not (await box.call("write", {"path": "a", "content": "unseen"})).ok


async def test_protected_files_stay(box, ws):
    need_backend()
    write_files(ws, {"plant.sh": "echo x > .envrc"})
    assert ".envrc" in (await box.exec(["sh", "plant.sh"])).text
    with pytest.raises(PermissionError):
        await box.write_bytes(".envrc", b"x")
    assert not (ws / ".envrc").exists()


async def test_no_mask_hides_input_from_an_approver(open_box, ws):
    write_files(ws, {".env": f"API_KEY={SECRET}\n"})
    box = await open_box(approver=(approver := Answers("deny")))
    await box.exec(["python3"], stdin=SECRET)
    assert SECRET in approver.requests[0].diff


@pytest.mark.parametrize(("event", "status"), [("pre_tool", "denied"), ("post_tool", "ok")])
async def test_a_hook_that_ends_the_turn_is_heard(open_box, event, status):
    def halts(given):
        return HookReply(reason="Enough.", halt=given.arguments["command"] == "false")

    box = await open_box(mode="accept_edits", hooks=[Hook(event, halts)])
    done = await box.exec("false")
    assert (done.status, done.halt, (await box.exec("true")).halt) == (status, "Enough.", "")


async def test_masked_bytes_say_so_and_are_not_written_as_a_copy(ws):
    write_files(ws, {".env": "TOKEN=k3y-that-stays-hidden\n", "conf.py": "k3y-that-stays-hidden\n"})
    async with Toolbox(ws, mode="accept_edits") as box:
        await box.write_bytes("docs.md", b"Secrets show as [masked].")
        assert not (await box.exec("cat docs.md", stdin=None)).is_masked
        with pytest.raises(OSError, match="with a command"):
            await box.write_bytes("copy.py", await box.read_bytes("conf.py"))
        assert (await box.exec("cat conf.py")).is_masked and not (ws / "copy.py").exists()
        with pytest.raises(NotADirectoryError):
            await box.read_bytes("docs.md/")


@pytest.mark.parametrize(("answer", "refused"), [("deny", [".mcp.json"]), ("once", [])])
async def test_a_refused_protected_path_is_named_whatever_the_exit_code(open_box, ws, answer, refused):
    need_backend()
    write_files(ws, {"a.sh": "echo {} > .mcp.json; echo a > a"})
    done = await (await open_box(mode="accept_edits", approver=Answers(answer))).exec("bash a.sh")
    assert (done.exit_code, done.refused_paths) == (0, tuple(str(ws / name) for name in refused))
