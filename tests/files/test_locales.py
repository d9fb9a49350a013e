"""Names are UTF-8 in a Python that was started in another locale."""

import json
import os
import subprocess
import sys

import pytest

from support import need, write_files

PROGRAM = """
import json, sys
from handrail import BlockingToolbox

assert sys.getfilesystemencoding() != "utf-8"
rules, calls = json.load(sys.stdin)
with BlockingToolbox(".", mode="accept_edits", deny=rules) as box:
    json.dump([box.call(*call).text for call in calls], sys.stdout)
"""


@pytest.fixture(params=["ANSI_X3.4-1968", "ISO-8859-1"])
def in_locale(request, base, ws):
    variables = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    if request.param == "ISO-8859-1":
        need("localedef")
        made = subprocess.run(
            ["localedef", "-i", "POSIX", "-f", request.param, base / "latin"], capture_output=True
        )
        if not (base / "latin/LC_CTYPE").exists():
            pytest.skip(f"localedef has no sources: {made.stderr[:200]!r}")
        variables |= {"LC_ALL": "", "LANG": "C", "LC_CTYPE": "latin", "LOCPATH": str(base)}

    def run(*arguments, stdin=""):
        argv, env = [sys.executable, *arguments], os.environ | variables
        done = subprocess.run(argv, cwd=ws, env=env, input=stdin, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_the_library(ws, in_locale):
    write_files(
        ws, {"été/茶.txt": "thé vert\n", "clé": "thé secret\n", "déjà": "thé\n", ".gitignore": "déjà\n"}
    )
    wanted = [
        (["grep", {"pattern": "thé"}], "été/茶.txt:1:thé vert\n\n"),
        (["grep", {"pattern": "(?<=é )v", "path": "été", "glob": "été/茶*"}], "été/茶.txt:1:thé vert\n\n"),
        (["glob", {"pattern": "été/*"}], "été/茶.txt"),
        (["ls", {}], ".gitignore\nété/\n\n"),
        (["edit", {"path": "été/茶.txt", "old_string": "vert", "new_string": "noir"}], "Edited été/茶.txt"),
        (["write", {"path": "été/über", "content": "x"}], "Created été/über"),
        (["bash", {"command": "cp été/茶.txt ñ; cat ñ"}], "thé noir\n\nChanged 1 path: ñ."),
        (["read", {"path": "clé"}], "Denied"),
    ]
    texts = json.loads(
        in_locale("-c", PROGRAM, stdin=json.dumps([["read(clé)"], [call for call, _ in wanted]]))
    )
    assert [text[: len(start)] for text, (_, start) in zip(texts, wanted, strict=True)] == [
        s for _, s in wanted
    ]
    assert (ws / "été/über").read_text() == "x"


def test_the_command_line(ws, in_locale):
    write_files(ws, {"été/茶.txt": "thé\n"})
    call = json.dumps({"tool": "ls", "arguments": {"path": "été"}}, ensure_ascii=False)
    assert json.loads(in_locale("-m", "handrail", "call", stdin=call))["text"] == "茶.txt"
    assert "Denied" in in_locale("-m", "handrail", "call", "--deny", "read(été)", stdin=call)
