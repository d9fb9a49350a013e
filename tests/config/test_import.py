import json
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.config.importing.claude import import_file
from handrail.config.importing.rules import translate_rule
from handrail.config.writing import to_toml, toml_value
from handrail.core.decision import Verdict
from handrail.core.errors import ConfigError
from support import run_cli, write_files


@pytest.fixture
def imported(base):
    def run(document):
        write_files(base, {"in.json": document if isinstance(document, str) else json.dumps(document)})
        return import_file(str(base / "in.json"))

    return run


@pytest.mark.parametrize(
    ("verdict", "theirs", "ours"),
    [
        ("allow", "Bash(cargo test:*)", "bash(cargo test *)"),
        ("allow", "Bash(cargo test *)", "bash(cargo test *)"),
        ("allow", "Bash(make docs)", "bash(make docs)"),
        ("allow", "Bash(cd web && make)", "script(cd web && make)"),
        ("deny", "Bash", "bash(*)"),
        ("deny", "Read(//srv/keys/**)", "read(/srv/keys/**)"),
        ("deny", "Read(/keys)", "read(./keys)"),
        ("deny", "Read(~/notes)", "read(~/notes)"),
        ("deny", "Read(*.pem)", "read(*.pem)"),
        ("ask", "Edit(./db/**)", "write(./db/**)"),
        ("allow", "Edit", "write(**)"),
        ("deny", "Write", "tool(write)"),
        ("allow", "WebFetch(domain:*.example.com)", "net(*.example.com)"),
        ("allow", "WebFetch", "tool(fetch)"),
        ("deny", "WebSearch", "tool(web_search)"),
        ("deny", "Task(Explore)", "tool(agent profile=Explore)"),
        ("allow", "mcp__my_notes__add_note", "mcp(my_notes:add_note)"),
        ("allow", "mcp__notes", "mcp(notes:*)"),
        ("deny", "mcp__notes__*", "mcp(notes:*)"),
    ],
)
def test_rules(verdict, theirs, ours):
    assert translate_rule(Verdict(verdict), theirs) == [ours]


def test_settings_load_and_what_is_left_out_is_listed(base, ws, load):
    hook = {"type": "command", "command": '"$CLAUDE_PROJECT_DIR"/lint.sh', "timeout": 5}
    document = {
        "model": "some-model",
        "env": {"CI": 1},
        "permissions": {
            "defaultMode": "acceptEdits",
            "allow": ["Bash(make:*)", "Edit:*"],
            "deny": ["Bash(curl * | sh)", "Teleport"],
            "additionalDirectories": ["../docs/"],
        },
        "sandbox": {"enabled": True, "network": {"allowedDomains": ["a.example"]}, "excludedCommands": ["x"]},
        "hooks": {
            "PreToolUse": [{"matcher": "Edit|Write", "hooks": [hook, {"type": "prompt", "prompt": "Safe?"}]}],
            "Stop": [{"hooks": [hook]}],
        },
    }
    write_files(base, {"settings.json": b"\xef\xbb\xbf" + json.dumps(document).encode()})
    done = run_cli("import", base / "settings.json", cwd=ws)
    settings = load(given=done.stdout).settings
    assert [rule.text for rule in settings.rules] == ["bash(make *)", "write(../docs/**)", "net(a.example)"]
    assert (settings.mode, dict(settings.sandbox.env)) == ("accept_edits", {"CI": "1"})
    assert [(h.event, h.match, h.command, h.timeout, h.dialect) for h in settings.hooks] == [
        ("pre_tool", "Edit|Write", hook["command"], 5, "claude")
    ]
    left = (
        "model",
        "Edit:*",
        "deny rule Bash(curl * | sh)",
        "Teleport",
        "excludedCommands",
        "prompt",
        "Stop",
    )
    assert done.returncode == 0 and all(part in done.stderr for part in left)


@pytest.mark.parametrize("wrap", [lambda servers: {"mcpServers": servers}, lambda servers: servers])
def test_mcp_servers(imported, load, wrap):
    servers = {
        "my.notes": {"command": "run", "args": ["-v", "-v"], "env": {"KEY": "${KEY}"}},
        "far": {"type": "http", "url": "https://a.example/mcp", "headers": {"X-Team": "a"}},
        "old": {"type": "sse", "url": "https://a.example/sse"},
    }
    found = imported(wrap(servers))
    table, left_out = found.table, found.left_out
    loaded = load(given=to_toml(table)).settings.mcp
    assert (loaded["my.notes"].command, loaded["my.notes"].env) == (("run", "-v", "-v"), {"KEY": "${KEY}"})
    assert (loaded["far"].url, loaded["far"].headers) == ("https://a.example/mcp", {"X-Team": "a"})
    assert len(loaded) == 2 and "sse" in left_out[0]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"permissions": {', "line 1"),
        ("[]", "must be an object"),
        ('{"permissions": {"deny": "Bash"}}', "permissions.deny must be a list"),
        ('{"permissions": {"deny": ["Bash"], "deny": []}}', "given twice"),
        ('{"hooks": {"PreToolUse": [{"matcher": "Bash"}]}}', "must be a list"),
    ],
)
def test_a_broken_file_is_an_error(imported, text, said):
    with pytest.raises(ConfigError, match=said):
        imported(text)


TEXT = st.text(max_size=6)
LEAVES = TEXT | st.booleans() | st.integers(0, 99) | st.lists(TEXT, max_size=30)
FLAT = st.dictionaries(TEXT, LEAVES, min_size=1, max_size=3)


@given(st.dictionaries(TEXT, LEAVES | FLAT | st.lists(FLAT, max_size=2), max_size=4))
def test_written_toml_reads_back(table):
    text, line = to_toml(table), toml_value(table)
    assert tomllib.loads(text) == table == tomllib.loads(f"a = {line}")["a"]
    assert text.replace("\n", "").isprintable() and line.isprintable()
