import json
import subprocess

import pytest

from support import HANDRAIL, run_cli, write_files

READ = json.dumps({"tool": "read", "arguments": {"path": "é.txt"}, "id": 7}, ensure_ascii=False)


def replies_to(ws, given, *flags):
    done = subprocess.run(
        [HANDRAIL, "call", "--sandbox", "off", *flags], cwd=ws, input=given, capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b"")
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize("encoding, line_end", [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_input_is_read_as_people_save_it(ws, encoding, line_end):
    write_files(ws, {"é.txt": "found"})
    replies = replies_to(ws, line_end.join([READ, "", READ]).encode(encoding))
    assert [(reply["id"], "found" in reply["text"]) for reply in replies] == [(7, True)] * 2


def test_each_bad_line_gets_its_own_answer_and_the_session_goes_on(base, ws):
    write_files(base, {"c.toml": "[limits]\nargument_bytes = 200000"})
    lines = {
        b"nonsense": "is not JSON",
        b"[]": "names no tool",
        b'{"tool": "ls", "args": {}}': "unknown key 'args'",
        READ.encode("cp1252"): "not UTF-8",
        b"[" * 100_000: "limits.argument_depth",
        b"x" * 500_000: "limits.argument_bytes",
    }
    *refused, last = replies_to(ws, b"\n".join([*lines, b'{"tool": "ls"}']), "--config", base / "c.toml")
    for number, (reply, advice) in enumerate(zip(refused, lines.values(), strict=True), 1):
        assert reply["status"] == "invalid" and reply["text"].startswith(f"Line {number} ")
        assert advice in reply["text"]
    assert last["status"] == "ok"


@pytest.mark.parametrize(
    "arguments, advice",
    [
        (["docter"], "Did you mean `doctor`?"),
        (["tools", "--workspace", "missing"], "not a folder"),
        (["tools", "--deny", "reed(x)"], "read"),
        (["audit", "--since", "lately"], "30m"),
    ],
)
def test_a_mistake_gets_one_message(ws, arguments, advice):
    done = run_cli(*arguments, cwd=ws)
    assert done.returncode and advice in done.stderr and "Traceback" not in done.stderr


def test_tools_are_listed_for_people_and_programs(ws):
    assert "move †" in run_cli("tools", cwd=ws).stdout
    assert "bash" in {tool["name"] for tool in json.loads(run_cli("tools", "--json", cwd=ws).stdout)}


def test_completion_offers_commands_and_flags(ws):
    script = 'eval "$(handrail completion bash)"; COMP_WORDS=(handrail exec --mode ac); COMP_CWORD=3'
    script += '; _handrail_completion handrail; echo "${COMPREPLY[@]}"'
    assert subprocess.check_output(["bash", "-c", script], cwd=ws, text=True).split() == ["accept_edits"]
