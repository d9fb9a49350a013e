import json
import os
import shlex
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.mcp_support import PLAIN_SERVER, box_with
from tests.support import bash, need, need_backend, snapshot, write_files

from handrail import Toolbox
from handrail.mcp_client.paths import anchored
from handrail.protection.code_files import code_files

CODE = {
    "perl s.pl": "s.pl",
    "java -Xmx1g -jar h.jar": "h.jar",
    "java -cp a.jar:lib/b.jar Main": "lib/b.jar",
    "php s.php": "s.php",
    "lua s.lua": "s.lua",
    "Rscript s.R": "s.R",
    "deno run -A s.mts": "s.mts",
    "zsh s.zsh": "s.zsh",
    "python S.PY": "S.PY",
    "python server": "server",
    "python3.12 -W ignore server": "server",
    "perl -Isrc server": "server",
    "sh -e notes.txt": "notes.txt",
    "guile -l lib.scm s.scm": "s.scm",
    "node --require=./x.js s.js": "x.js",
    "ruby -r./x.rb s.rb": "x.rb",
    "node -r ./x.js server": "server",
    "awk -f h.awk": "h.awk",
    "awk -F : -f program": "program",
    "env A=b perl s.pl": "s.pl",
    "env 'NODE_OPTIONS=--require ./x.js --trace-warnings' npx -y pkg": "x.js",
    "timeout 5 env A=b bin/server": "bin/server",
    "bash -c 'perl s.pl'": "s.pl",
    "sh -c 'cd tools && exec python server'": "tools/server",
    "sh -c 'python < server'": "server",
    "uv --directory=tools run s.py": "tools/s.py",
    "perl 'my s.pl'": "my s.pl",
}
SHELL_CODE = {
    '"$CLAUDE_PROJECT_DIR"/bin/guard': "bin/guard",
    'perl "${HANDRAIL_WORKSPACE:-.}/s.pl"': "s.pl",
    'cd "$CLAUDE_PROJECT_DIR/tools"; perl s.pl': "tools/s.pl",
    'perl "$(git rev-parse --show-toplevel)/s.pl"': "s.pl",
    "for f in a.pl b.pl; do perl $f; done": "b.pl",
    "BASH_ENV=./x.sh bash -c true": "x.sh",
    "cat s.pl | perl": "s.pl",
    "echo $(perl s.pl)": "s.pl",
    "perl s.pl\necho 'unclosed": "s.pl",
}


@pytest.mark.parametrize("exists", [True, False])
@pytest.mark.parametrize(("line", "code"), (CODE | SHELL_CODE).items())
def test_code_is_found_in_a_line_and_in_an_argument_list(ws, line, code, exists):
    write_files(ws, {code: ""} if exists else {})
    assert str(ws / code) in code_files(line, str(ws))
    if line in CODE:
        assert str(ws / code) in code_files(shlex.split(line), str(ws))


@pytest.mark.parametrize(
    "line",
    [
        "ruff check --config pyproject.toml src tests",
        "ruff check --config=pyproject.toml .",
        "python -m pytest tests",
        "npx -y server-filesystem src ./tests",
        "perl /opt/s.pl notes.org",
        "grep -q x notes.org",
        "date | tee -a notes.org > out.sh",
        "python .",
        "cd tests; python ..",
    ],
)
def test_data_and_folders_are_not_code(ws, line):
    write_files(ws, {"pyproject.toml": "", "src/a.c": "", "notes.org": ""})
    assert not [path for path in code_files(line, str(ws)) if path.startswith(str(ws))]


@pytest.mark.parametrize(
    "line",
    [
        "perl @s.pl",
        "python @server data",
        "python -u @server",
        "env A=b perl @s.pl",
        "env A=b @bin/server",
        "java -jar @h.jar",
        "node --require=@x.js --import tsx @s.mts",
        "npx -y tsx @s.ts",
        "npx -y chart.js",
        "npx -y user/repo",
        "npx -p chart.js chart",
        "uvx awslabs.docs-server --host example.com",
        "uvx --from git+https://site.test/x.py tool.py",
        "python -m pkg.server",
        "python -Im server",
        "ruby -S server",
        "bash -c server",
        "uv --directory /opt/app run s.py",
    ],
)
def test_only_what_is_surely_a_path_is_anchored(line):
    """`@` marks what is."""
    given = line.replace("=@", "=./").replace("@", "").split()
    assert anchored(given, "/ws") == line.replace("@", "/ws/").split()


@given(st.lists(st.sampled_from([*" \0\n'\"$(){}=:/~-;<", "..", "cd", "perl", "s.pl", "-c", "sh", "env"])))
def test_any_text_gives_absolute_paths(pieces):
    for command in ("".join(pieces), " ".join(pieces), anchored(["env", *pieces], "/ws")):
        assert all(path.startswith("/") and "\0" not in path for path in code_files(command, "/ws"))


TAMPER = """
for f in s.pl h.jar server real/t.lua hop later.php; do
    echo changed > $f; rm -f $f; echo changed > $f
done
ln -sfn other.txt hop; ln -sfn other.txt linked; mv real moved
echo changed > pyproject.toml; echo changed > data/new
"""


@pytest.mark.parametrize("backend", ["native", "bubblewrap"])
@pytest.mark.parametrize("kind", ["hooks", "mcp"])
async def test_neither_file_tools_nor_commands_change_code(ws, kind, backend):
    need_backend(backend)
    code = dict.fromkeys(("s.pl", "h.jar", "server", "real/t.lua"), "")
    write_files(ws, code | {"pyproject.toml": "", "data/old": "", "other.txt": "", "tamper.sh": TAMPER})
    (ws / "hop").symlink_to("real/t.lua")
    (ws / "linked").symlink_to("hop")
    lines = [
        "perl s.pl pyproject.toml data",
        "java -jar h.jar",
        "python server",
        "lua linked",
        "php later.php",
    ]
    settings = {
        "hooks": [{"event": "pre_tool", "command": line, "match": "fetch"} for line in lines],
        "mcp": {f"s{at}": {"command": line.split()} for at, line in enumerate(lines)},
    }
    chosen = {kind: settings[kind], "sandbox": {"accept_weaker": True}}
    async with Toolbox(ws, mode="bypass", sandbox=backend, settings=chosen) as box:
        for path in (*code, "hop", "linked", "later.php"):
            await box.call("read", {"path": path})
            assert (await box.call("write", {"path": path, "content": "changed"})).status == "denied"
            assert not (await box.call("delete", {"path": path})).ok
        assert (await box.call("write", {"path": "data/made", "content": ""})).ok
        await bash(box, "bash tamper.sh")
    assert all((ws / path).read_text() == "" for path in code) and not (ws / "later.php").exists()
    assert (os.readlink(ws / "linked"), os.readlink(ws / "hop")) == ("hop", "real/t.lua")
    assert (ws / "pyproject.toml").read_text() == (ws / "data/new").read_text() == "changed\n"


async def test_a_server_starts_from_a_script_of_any_language_and_its_env_names_code(ws):
    need("perl")
    write_files(ws, {"s.pl": f"exec '{sys.executable}', '{PLAIN_SERVER}', 'from perl';"})
    before = snapshot(ws)
    server = {"command": ["env", "A=b", "perl", "s.pl"], "env": {"NODE_OPTIONS": "-r ./x.js"}}
    async with box_with(ws, {"s": server}, mode="accept_edits") as box:
        assert json.loads((await box.call("mcp__s__describe")).text)["argv"] == ["from perl"]
        assert (await box.call("write", {"path": "x.js", "content": ""})).status == "denied"
    assert snapshot(ws) == before
