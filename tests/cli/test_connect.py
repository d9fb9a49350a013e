"""`handrail connect`, on settings files as people keep them. tests/real_agents runs the clients."""

import json
import os
import stat
import subprocess
import sys
import tomllib
from functools import reduce
from operator import getitem

import pytest
from mcp import Client, StdioServerParameters

from handrail.cli.app import run_app
from handrail.config.connecting import jsonc
from support import snapshot, write_files

FILES = {
    "claude": "home/.claude.json",
    "codex": "home/.codex/config.toml",
    "gemini": "home/.gemini/settings.json",
    "opencode": "config/opencode/opencode.json",
    "cursor": "home/.cursor/mcp.json",
    "vscode": "config/Code/User/mcp.json",
    "zed": "config/zed/settings.json",
}
TABLES = {"codex": "mcp_servers", "opencode": "mcp", "vscode": "servers", "zed": "context_servers"}
GEMINI = """\
// Mine.
{
\t"mcpServers": {
\t\t"notes": {"command": "notes", "args": ["http://a/*b*/", ",]"]}, // Keep.
\t\t/* "old": {} */
\t},
\t"tools": {
\t\t"exclude": [
\t\t\t"save_memory" // Größe
\t\t]
\t},
\t"ratio": 1.50e+2,
}
"""
CODEX = """\
# Mine.
model   = 'large'   # Größe

[mcp_servers.notes]
command = "notes"

# Experiments.
[features]
  plugins = false
"""


@pytest.fixture(autouse=True)
def home(base, ws, monkeypatch):
    monkeypatch.setenv("HOME", str(base / "home"))
    monkeypatch.chdir(ws)
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    return base / "home"


def write(client, *flags):
    return run_app(["connect", client, "--write", *flags])


def settings(base, client):
    text = (base / FILES[client]).read_text("utf-8-sig")
    return tomllib.loads(text) if client == "codex" else jsonc.parse(text)


def entry(base, client):
    return settings(base, client)[TABLES.get(client, "mcpServers")]["handrail"]


def argv(base, client):
    found = entry(base, client)
    return found["command"] if client == "opencode" else [found["command"], *found["args"]]


def only_adds(old, new):
    rest = iter(new)
    return all(byte in rest for byte in old)


@pytest.mark.parametrize("client", FILES)
def test_it_prints_what_it_would_write_and_a_second_write_changes_nothing(base, capsys, client):
    before = snapshot(base)
    assert run_app(["connect", client, "--mode", "plan"]) == 0 and snapshot(base) == before
    printed = capsys.readouterr()
    assert write(client, "--mode", "plan") == 0
    path, written = base / FILES[client], snapshot(base)
    assert printed.out.startswith(path.read_text()) and str(path) in printed.err
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    inode = path.stat().st_ino
    assert write(client, "--mode", "plan") == 0 and snapshot(base) == written and path.stat().st_ino == inode
    assert write(client, "--deny", "bash(rm *)") == 0
    assert "plan" not in argv(base, client) and "bash(rm *)" in argv(base, client)


def test_it_passes_on_every_flag_with_absolute_paths(base, ws):
    write_files(ws, {"team.toml": ""})
    flags = ["--mode", "plan", "--sandbox", "landlock", "--config", "team.toml", "--dialect", "claude"]
    flags += ["--allow", 'bash(echo "é")', "--allow", "net(a.test)", "--ask", "read(a)", "--deny", "read(b)"]
    assert write("cursor", *flags, "--workspace", ".") == 0
    flags[5] = str(ws / "team.toml")
    assert argv(base, "cursor") == [
        sys.executable,
        "-P",
        "-m",
        "handrail",
        "mcp",
        *flags,
        "--workspace",
        str(ws),
    ]


@pytest.mark.parametrize("client", FILES)
def test_without_a_workspace_it_follows_the_clients_project(base, client):
    write(client)
    assert argv(base, client)[5:] == (
        ["--workspace", "${workspaceFolder}"] * (client in ("cursor", "vscode"))
    )


async def test_the_entry_keeps_the_users_rules_for_a_client_that_passes_on_no_variables(base, ws):
    write_files(base, {"config/handrail/config.toml": 'rules.deny = ["bash(touch *)"]'})
    write("zed")
    server = StdioServerParameters(**entry(base, "zed"), cwd=ws)
    async with Client(server) as client:
        result = await client.call_tool("bash", {"command": "touch a"})
    assert "bash(touch *)" in result.content[0].text and (base / "state/handrail/workspaces").is_dir()


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("bom", ["", "\ufeff"])
@pytest.mark.parametrize(("client", "text"), [("gemini", GEMINI), ("codex", CODEX)], ids=["json", "toml"])
def test_it_only_adds_to_a_file(base, client, text, bom, line_end):
    old = (bom + text.replace("\n", line_end)).encode()
    write_files(base, {FILES[client]: old})
    assert write(client) == 0
    new = (base / FILES[client]).read_bytes()
    assert only_adds(old, new) and new.startswith(old[:8]) and argv(base, client)[-1] == "mcp"
    assert new.count(line_end.encode()) == new.count(b"\n") and (b"\r" in new) == ("\r" in line_end)
    assert write(client) == 0 and (base / FILES[client]).read_bytes() == new


def test_new_json_is_laid_out_as_its_neighbours(base):
    write_files(base, {FILES["gemini"]: GEMINI})
    write("gemini")
    text = (base / FILES["gemini"]).read_text()
    assert '// Keep.\n\t\t/* "old": {} */\n\t\t"handrail": {\n\t\t\t"command"' in text
    assert '\t\t},\n\t},\n\t"tools"' in text and '"save_memory", // Größe\n\t\t\t"ShellTool",\n' in text


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# Only a comment",
        'features.plugins = false\nmcp_servers.notes.command = "notes"\nmodel = "large"\n',
        'features = { plugins = false }\nmcp_servers = { notes = { command = "notes" } }\nmodel = "large"',
        '[mcp_servers.a]\ncommand = "a"\n[tui]\nx = 1\n[mcp_servers.b]\ncommand = "b"\n',
        '[mcp_servers]\nnotes = { command = "notes" }\nother.command = "other"\n',
        '[mcp_servers.handrail]\ncwd = "/"\n[tui]\nx = 1\n[mcp_servers.handrail.env]\nA = "1"\n',
        'mcp_servers.handrail.startup_timeout_sec = 5\nmodel = "large"\n',
        'notes = """\n[features]\n"""\nwhen = 2020-01-01\nx = nan\n[[skills.config]]\npath = "a"\n',
        'model = "large"\r\n[tui]\nx = 1\r\n',
    ],
)
def test_any_layout_of_toml(base, text):
    write_files(base, {FILES["codex"]: text})
    assert write("codex") == 0
    new = (base / FILES["codex"]).read_bytes()
    assert only_adds(text.encode(), new) and entry(base, "codex")["required"]
    assert settings(base, "codex")["features"]["shell_tool"] is False
    assert write("codex") == 0 and (base / FILES["codex"]).read_bytes() == new


@pytest.mark.parametrize(
    "text",
    ["", " \n", "// Only a comment", "{}", "{ /* none */ }", '{"a":1}', '{"mcpServers":{},}', '{"a": NaN}'],
)
def test_any_layout_of_json(base, text):
    write_files(base, {FILES["cursor"]: text})
    assert write("cursor") == 0 and entry(base, "cursor")["type"] == "stdio"
    assert only_adds(text, (base / FILES["cursor"]).read_text())


def test_an_old_entry_keeps_the_users_additions_and_loses_what_is_stale(base, monkeypatch):
    old = """
        [mcp_servers.handrail]
        url = "http://127.0.0.1:8765/mcp"
        env_vars = ["GITHUB_TOKEN"]
        tool_timeout_sec = 5
        enabled = false
        env = { MINE = "1", XDG_STATE_HOME = "/gone" }
    """
    write_files(base, {FILES["codex"]: old})
    monkeypatch.delenv("XDG_STATE_HOME")
    write("codex")
    new = entry(base, "codex")
    assert new["env_vars"] == ["GITHUB_TOKEN", "XDG_CONFIG_HOME", "XDG_STATE_HOME"]
    assert new["env"]["MINE"] == "1" and new["env"]["XDG_CONFIG_HOME"] == str(base / "config")
    assert (
        new["tool_timeout_sec"] == 5
        and not {"url", "enabled"} & set(new)
        and "XDG_STATE_HOME" not in new["env"]
    )


def test_it_says_which_values_it_replaced_and_keeps_their_comments(base, capsys):
    old = (
        '# Top.\napproval_policy = "never" # Quiet.\nmodel = "large"\n[features]\nshell_tool = true # Why.\n'
    )
    write_files(base, {FILES["codex"]: old})
    write("codex")
    said, new = capsys.readouterr().out, (base / FILES["codex"]).read_text()
    assert '`approval_policy` was "never".' in said and "`features.shell_tool` was true." in said
    assert new.startswith("# Top.\napproval_policy = {") and '} # Quiet.\nmodel = "large"' in new
    assert "shell_tool = false # Why." in new


@pytest.mark.parametrize(
    ("client", "path", "keys", "old", "start"),
    [
        ("claude", "home/.claude/settings.json", "permissions.deny", ["Bash(rm *)", "Read"], "Bash"),
        ("gemini", FILES["gemini"], "mcp.allowed", ["notes"], "handrail"),
    ],
)
def test_lists_keep_the_users_items(base, client, path, keys, old, start):
    table, key = keys.split(".")
    write_files(base, {path: json.dumps({table: {key: old}})})
    write(client)
    new = reduce(getitem, (table, key), json.loads((base / path).read_text()))
    assert new[: len(old) + 1] == [*old, start] and len(set(new)) == len(new)


@pytest.mark.parametrize("permission", ['"ask"', '{"bash": {"git *": "allow"}, "*": "ask"}'])
def test_opencodes_denials_come_after_the_users_wildcard(base, permission):
    path = base / f"{FILES['opencode']}c"
    write_files(base, {path: f'{{"permission": {permission}}}'})
    write("opencode")
    assert list(json.loads(path.read_text())["permission"].items())[:2] == [("*", "ask"), ("bash", "deny")]
    assert not (base / FILES["opencode"]).exists()


def test_a_link_and_the_files_mode_stay(base, home):
    write_files(base, {"dotfiles/mcp.json": "{}", "home/.cursor/other": ""})
    (base / "dotfiles/mcp.json").chmod(0o664)
    (home / ".cursor/mcp.json").symlink_to("../../dotfiles/mcp.json")
    assert write("cursor") == 0 and (home / ".cursor/mcp.json").is_symlink() and entry(base, "cursor")
    assert stat.S_IMODE((base / "dotfiles/mcp.json").stat().st_mode) == 0o664
    assert os.listdir(base / "dotfiles") == ["mcp.json"]


@pytest.mark.parametrize(
    ("client", "path", "content", "cause"),
    [
        ("gemini", FILES["gemini"], '{\n// A comment.\n"a": 1 "b": 2}', "line 3 column 8"),
        ("gemini", FILES["gemini"], '{"a": [,]}', "not valid JSON"),
        ("gemini", FILES["gemini"], "{} /* open", "not valid JSON"),
        ("gemini", FILES["gemini"], "[]", "should be a table"),
        ("gemini", FILES["gemini"], '{"mcpServers": []}', "`mcpServers` in"),
        ("gemini", FILES["gemini"], '{"tools": {"exclude": "glob"}}', "should be a list"),
        ("gemini", FILES["gemini"], "{}".encode("utf-16"), "Save it as UTF-8"),
        ("codex", FILES["codex"], "a = 1\nb = \n", "line 2"),
        ("codex", FILES["codex"], "[a]\nb = 1\nb = 2\n", "not valid TOML"),
        ("opencode", FILES["opencode"], '{"permission": 1}', "`permission` in"),
        ("claude", "home/.claude/settings.json", "{", "not valid JSON"),
        ("zed", f"{FILES['zed']}/inside", "", "not a regular file"),
    ],
)
def test_a_file_that_cannot_be_used_leaves_all_as_it_was(base, capsys, client, path, content, cause):
    write_files(base, {path: content})
    before = snapshot(base)
    assert write(client) == 1 and snapshot(base) == before
    message = capsys.readouterr().err
    assert cause in message and str(base / path.removesuffix("/inside")) in message


def test_a_read_only_file_is_not_replaced(base, capsys):
    write_files(base, {FILES["cursor"]: "{}"})
    (base / FILES["cursor"]).chmod(0o444)
    assert write("cursor") == 1 and (base / FILES["cursor"]).read_text() == "{}"
    assert "read-only" in capsys.readouterr().err


def test_a_write_that_fails_half_way_leaves_the_old_file(base):
    write_files(base, {FILES["cursor"]: "{}"})
    program = "import resource, runpy; resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50)); "
    program += "runpy.run_module('handrail')"
    command = [sys.executable, "-B", "-c", program, "connect", "cursor", "--write"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and "Cannot write" in done.stderr
    assert {path.name: path.read_text() for path in (base / "home/.cursor").iterdir()} == {"mcp.json": "{}"}


@pytest.mark.parametrize(
    ("client", "flags", "cause"),
    [
        ("zed", ["--deny", "bash(rm"], "not valid"),
        ("zed", ["--workspace", "missing"], "not a folder"),
        ("zed", ["--config", "missing.toml"], "Cannot read"),
        ("zed", ["--config", "/dev/null"], "a file that stays"),
        ("gemini", ["--deny", "bash(echo $HOME)"], "would replace the `$HOME`"),
        ("opencode", ["--deny", "bash(echo {env:A})"], "would replace"),
    ],
)
def test_flags_that_would_not_work_are_refused(base, capsys, client, flags, cause):
    assert write(client, *flags) == 1 and cause in capsys.readouterr().err
    assert not (base / FILES[client]).exists()


@pytest.mark.parametrize(
    ("client", "variable", "platform", "paths"),
    [
        ("claude", "CLAUDE_CONFIG_DIR", "linux", ["moved/.claude.json", "moved/settings.json"]),
        ("codex", "CODEX_HOME", "linux", ["moved/config.toml"]),
        ("gemini", "GEMINI_CLI_HOME", "linux", ["moved/.gemini/settings.json"]),
        ("opencode", "XDG_CONFIG_HOME", "darwin", ["moved/opencode/opencode.json"]),
        ("vscode", "XDG_CONFIG_HOME", "darwin", ["home/Library/Application Support/Code/User/mcp.json"]),
        ("zed", "XDG_CONFIG_HOME", "darwin", ["home/.config/zed/settings.json"]),
    ],
)
def test_where_the_settings_are(base, monkeypatch, client, variable, platform, paths):
    with monkeypatch.context() as patch:
        patch.setenv(variable, str(base / "moved"))
        patch.setattr(sys, "platform", platform)
        assert write(client) == 0
    written = sorted(str(path.relative_to(base)) for path in base.rglob("*") if path.is_file())
    assert written == [*paths, f"state/handrail/connected/{client}.json"]


def test_a_comment_stays_above_its_table(base):
    write_files(base, {FILES["codex"]: CODEX})
    assert write("codex") == 0 and "# Experiments.\n[features]" in (base / FILES["codex"]).read_text()


def test_flags_that_a_second_run_drops_are_printed(capsys):
    assert write("zed", "--deny", "bash(rm *)") == 0 and "bash(rm *)" not in capsys.readouterr().out
    assert write("zed") == 0 and "bash(rm *)" in capsys.readouterr().out


def test_import_takes_the_users_rules_and_none_that_connect_wrote(home, capsys):
    write_files(home, {".claude/settings.json": '{"permissions": {"deny": ["WebFetch", "Bash(rm:*)"]}}'})
    assert write("claude") == write("claude") == 0 and capsys.readouterr()
    assert run_app(["import", str(home / ".claude/settings.json")]) == 0
    rules = tomllib.loads(capsys.readouterr().out)["rules"]
    assert rules == {"deny": ["tool(fetch)", "tool(download)", "bash(rm *)"]}
