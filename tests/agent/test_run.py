import json
import os
import pty
import re
import select
import shlex
import signal
import subprocess
import termios
import time
from contextlib import contextmanager

import pytest

from handrail import BlockingToolbox
from handrail.testing import call
from model_server import ModelServer, never, refusal
from support import HANDRAIL, need_modules, run_cli, snapshot, write_files

need_modules("pydantic_ai", "openai")

WRITE = call("write", path="new.txt", content="new\n")


@contextmanager
def started(ws, *arguments, **streams):
    streams = streams or {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "100", "LINES": "40"}
    with subprocess.Popen([HANDRAIL, "run", *arguments], cwd=ws, env=environment, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(descriptor, wanted):
    seen, deadline = b"", time.monotonic() + 90
    while wanted.encode() not in seen:
        assert select.select([descriptor], [], [], max(deadline - time.monotonic(), 0))[0], seen
        piece = os.read(descriptor, 1)
        assert piece, seen
        seen += piece
    return seen.decode()


def test_a_task_is_shown_and_summed_up_and_its_undo_command_works(ws):
    write_files(ws, {"a.txt": "old\n"})
    before = snapshot(ws)
    edit = call("edit", path="a.txt", old_string="old", new_string="new")
    turns = [
        call("read", path="a.txt"),
        edit,
        call("bash", command="seq 1 3 | tee b.txt"),
        call("read", path=".env"),
    ]
    with ModelServer(turns, "All done.") as server:
        done = run_cli("run", "Go", *server.flags, "--mode", "accept_edits", cwd=ws)
    assert (done.returncode, done.stderr) == (0, "") and "\x1b" not in done.stdout
    for shown in ("│ -old\n  │ +new", "│ 3", "All done.", "Changed  a.txt and b.txt", "2,000 in, 100 out"):
        assert shown in done.stdout
    assert "no one to ask" in server.results()["c1_3"]
    undo = shlex.split(re.search("Undo +handrail (.*)", done.stdout)[1])
    assert run_cli(*undo, cwd=ws).returncode == 0 and snapshot(ws) == before


def test_diff_shows_what_a_thread_comes_to_over_its_runs_and_nothing_else(ws):
    write_files(ws, {"a.txt": "one\n"})
    turns = [
        call("bash", command=command) for command in ("echo two > a.txt", "echo three > a.txt; touch gone")
    ]
    with ModelServer(turns[0], "Done.", turns[1], call("bash", command="rm gone"), WRITE, "Done.") as server:
        flags = (*server.flags, "--mode", "accept_edits")
        assert "has changed no file" in run_cli("run", *flags, cwd=ws, stdin="/diff\nGo\n").stdout
        with BlockingToolbox(ws, mode="accept_edits") as box:
            assert box.call("write", {"path": "other", "content": "other"}).ok
        done = run_cli("run", *flags, "--json", "--resume", cwd=ws, stdin="Go on\n/diff\n/undo\n/diff\n")
    both, one = (e["text"] for e in map(json.loads, done.stdout.splitlines()) if e["type"] == "changes")
    assert one == "--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-one\n+three\n"
    assert both.startswith(one) and both.endswith("+new\n")


def test_json_events_and_a_piped_conversation_that_ends_at_a_limit(ws):
    with ModelServer("First.", WRITE) as server:
        flags = (*server.flags, "--json", "--max-turns", "1")
        done = run_cli("run", *flags, cwd=ws, stdin="\ufeffone\r\n\n/mode accept_edits\ntwo\nthree\n")
    events = [json.loads(line) for line in done.stdout.splitlines()]
    assert {"text", "call", "diff", "decision", "result", "usage"} <= {event["type"] for event in events}
    assert [event["stop"] for event in events if event["type"] == "stop"] == ["done", "max_turns"]
    assert (events[-1]["type"], events[-1]["changed"]) == ("summary", ["new.txt"])
    assert [message["content"] for message in server.requests[1]["messages"][1:]] == ["one", "First.", "two"]
    assert done.returncode == 1 and re.fullmatch("handrail: Stopped at the limit of 1 turn.*\n", done.stderr)


def test_a_thread_goes_on_after_ctrl_c_and_after_a_kill(ws):
    # Only a command that writes waits for `ls`, whose result is then saved before the signal comes.
    slow = [call("ls"), call("bash", command="touch made; echo begun; sleep 600"), WRITE]
    with ModelServer(slow, slow, refusal(400, "Bad \x1b[2J")) as server:
        for arguments, number in ((("Go", *server.flags), signal.SIGINT), (("--resume",), signal.SIGKILL)):
            with started(ws, *arguments, "--mode", "accept_edits") as process:
                read_until(process.stdout.fileno(), "│ begun")
                process.send_signal(number)
                _, errors = process.communicate()
            expected = (130, b"handrail: Interrupted.\n") if number == signal.SIGINT else (-9, b"")
            assert (process.returncode, errors) == expected
        done = run_cli("run", "--resume", "and then this", cwd=ws)
    results = server.results()
    assert list(results) == [f"c{turn}_{place}" for turn in (1, 2) for place in range(3)]
    assert (
        "begun" in results["c1_1"] and "may or may not" in results["c2_1"] and "ended" not in results["c2_0"]
    )
    assert server.requests[-1]["messages"][-1]["content"] == "and then this"
    assert (done.returncode, done.stderr) == (1, "handrail: The model's server answered 400: Bad \\x1b[2J.\n")


def test_a_conversation_in_a_terminal(ws):
    ours, theirs = pty.openpty()
    modes = termios.tcgetattr(theirs)
    with (
        ModelServer(WRITE, "Written.", never) as server,
        started(ws, *server.flags, stdin=theirs, stdout=theirs, stderr=theirs) as process,
    ):

        def answer(prompt, line):
            seen = read_until(ours, prompt)
            os.write(ours, line)
            return seen

        answer("> ", b"Write it\n")
        assert "\x1b[32m+new" in answer("ne[v]er > ", b"y\n")
        read_until(ours, "Written.")
        answer("\n\x1b[?2004h> ", b"Think\n")
        read_until(ours, "Working")
        process.send_signal(signal.SIGINT)
        read_until(ours, "Interrupted.")
        assert (ws / "new.txt").exists()
        answer("> ", b"/undo\n")
        answer("> ", b"\x04")
        assert "handrail undo --to 0" in read_until(ours, "handrail run --resume")
        assert process.wait() == 0 and not (ws / "new.txt").exists()
    assert termios.tcgetattr(theirs) == modes
    for descriptor in (ours, theirs):
        os.close(descriptor)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["Go"], "No model is set. Give --model"),
        (["Go", "--model", "anthropic:m"], "Set the environment variable ANTHROPIC_API_KEY"),
        (["Go", "--model", "m", "--base-url", "localhost"], "starts with http://"),
        (["--model", "m", "--base-url", "http://127.0.0.1"], "No task was given"),
        (["Go", "--resume", "abc"], "no such saved thread"),
    ],
)
def test_a_run_that_cannot_start_says_why_in_one_line(ws, arguments, said):
    done = run_cli("run", *arguments, cwd=ws)
    assert done.returncode == 1 and said in done.stderr and done.stderr.count("\n") == 1
