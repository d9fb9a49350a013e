import json
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail import Toolbox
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
        ("deny", "Bash", "bash(*) ; tool(bash)"),
        ("deny", "Bash(timeout:*)", "bash(timeout *) ; tool(bash timeout=*)"),
        ("deny", "Bash(npm run db:drop)", "bash(npm run db:drop)"),
        ("deny", "Bash(psql -c 'drop *')", "bash(psql -c 'drop '*'')"),
        ("allow", "Bash(* --help *)", "bash(* --help **)"),
        ("ask", "Bash(run_in_background : true)", "tool(bash background=true)"),
        ("deny", "Grep(-i:true)", "tool(grep ignore_case=true)"),
        ("deny", "Skill(skill:ship)", "tool(skill name=ship)"),
        ("deny", "Skill(kit:ship *)", "tool(skill name=kit:ship)"),
        ("deny", "Read(keys/**)", "read(**/keys/**)"),
        ("allow", "Edit(keys/**)", "write(keys/**)"),
        ("deny", "Read(/keys/**)", "read(./keys/**)"),
        ("deny", "Read(app/keys/**)", "read(app/keys/**)"),
        ("deny", "Read(~/**)", "read(~/**)"),
        ("deny", "Read(../**)", "read(../**)"),
        ("allow", "Write", "tool(write)"),
        ("deny", "*", "tool(*)"),
        ("ask", "Web*", "tool(fetch) ; tool(download) ; tool(web_search)"),
        ("deny", "mcp__*", "mcp(*:*)"),
        ("deny", "mcp__*__drop_*", "mcp(*:drop_*) ; mcp(*:*__drop_*)"),
        ("deny", "*drop*", "mcp(*drop*:*) ; mcp(*:*drop*)"),
        ("allow", "mcp__notes__get_*", "mcp(notes:get_*)"),
        ("deny", "mcp__db__v2__*", "mcp(db:v2__*) ; mcp(db__v2:*)"),
        ("deny", "Read(//srv/keys/**)", "read(/srv/keys/**)"),
        ("deny", "Read(/keys)", "read(./keys)"),
        ("deny", "Read(~/notes)", "read(~/notes)"),
        ("deny", "Read(*.pem)", "read(*.pem)"),
        ("ask", "Edit(./db/**)", "write(**/db/**)"),
        ("allow", "Edit", "write(**)"),
        ("deny", "Write", "tool(write)"),
        ("allow", "WebFetch(domain:*.example.com)", "net(*.example.com)"),
        ("allow", "WebFetch", "tool(fetch)"),
        ("deny", "WebSearch", "tool(web_search)"),
        ("deny", "Task(Explore)", "tool(agent profile=Explore) ; tool(create_thread profile=Explore)"),
        (
            "deny",
            "Agent(general-purpose)",
            "tool(agent profile=default) ; tool(create_thread profile=default)",
        ),
        ("allow", "mcp__my_notes__add_note", "mcp(my_notes:add_note)"),
        ("allow", "mcp__notes", "mcp(notes:*)"),
        ("deny", "mcp__notes__*", "mcp(notes:*)"),
    ],
)
def test_rules(verdict, theirs, ours):
    assert translate_rule(Verdict(verdict), theirs) == ours.split(" ; ")


@pytest.mark.parametrize(
    ("verdict", "theirs", "why"),
    [
        *(("allow", glob, "skips") for glob in ("*", "B*", "mcp__*", "mcp__no*", "mcp__*__get")),
        ("allow", "mcp__notes__add(*)", "brackets"),
        ("deny", "mcp__notes__add(title:x)", "brackets"),
        ("allow", "Write(docs/**)", "Edit(docs/**)"),
        ("allow", "Bash(run_in_background:true)", "only deny and ask"),
        ("deny", "Agent(model:big)", "`model`"),
        ("deny", "Bash(timeout:5000)", "`timeout`"),
        ("deny", "Bash(command:rm *)", "ignores"),
        ("deny", "Read(file_path:*.key)", "ignores"),
        ("deny", "WebSearch(query:a b=c)", "no pattern"),
        ("deny", "Read(!sample.env)", "no exception"),
        ("deny", "Notebook*", "no tool"),
    ],
)
def test_a_rule_that_would_mean_something_else_is_left_out(imported, verdict, theirs, why):
    found = imported({"permissions": {verdict: [theirs]}})
    (line,) = found.left_out
    assert "rules" not in found.table and theirs in line and why in line


async def test_imported_limits_hold(imported, ws):
    deny = ["Read(keys/**)", "Bash(dangerouslyDisableSandbox:true)", "Bash(run_in_background:true)"]
    settings = imported({"permissions": {"deny": [*deny, 'Bash(psql -c "drop *")']}}).table
    write_files(ws, {"app/keys/a": "x"})
    async with Toolbox(ws, mode="bypass", settings={"rules": settings["rules"]}) as box:
        assert (await box.check("read", {"path": "app/keys/a"})).verdict == "deny"
        assert (await box.check("bash", {"command": "psql -c 'drop table t'"})).verdict == "deny"
        for more in ({"background": True}, {"escalate": {"unsandboxed": True}}, {"background": False}):
            verdict = (await box.check("bash", {"command": "make", **more})).verdict
            assert verdict == ("allow" if more == {"background": False} else "deny")


def hook_settings(matcher="Bash", **fields):
    return {"hooks": {"PreToolUse": [{"matcher": matcher, "hooks": [{"command": "guard", **fields}]}]}}


def test_a_hook_keeps_each_of_its_parts(imported, load):
    fields = {"args": [], "if": "Bash(git *)", "onFailure": "block", "async": False, "statusMessage": "Wait"}
    found = imported(hook_settings(**fields))
    (hook,) = load(given=to_toml(found.table)).settings.hooks
    assert (hook.runs, hook.when, hook.blocks_on_error, hook.timeout) == (
        ("guard",),
        "Bash(git *)",
        True,
        600,
    )
    assert not found.left_out and "statusMessage" in found.differences[-1]


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"async": True}, "async"),
        ({"asyncRewake": True}, "asyncRewake"),
        ({"shell": "powershell"}, "powershell"),
        ({"unless": "x"}, "unless"),
        ({"args": "-v"}, "args"),
        ({"args": ["${CLAUDE_PLUGIN_ROOT}/a.js"]}, "plugin"),
        ({"onFailure": "retry"}, "retry"),
        ({"if": ["Bash"]}, "not a string"),
        ({"if": ""}, "not of the form"),
        ({"if": "Edit(*.ts)|Write(*.ts)"}, "several"),
        ({"if": "Bash(curl * | sh)"}, "pipe"),
        ({"if": "Agent(model:big)"}, "parameter"),
        ({"matcher": "ExitPlanMode"}, "no tool"),
        ({"matcher": ["Bash"]}, "match"),
        ({"matcher": "(Bash"}, "regular expression"),
    ],
)
def test_a_hook_is_never_kept_without_one_of_its_parts(imported, fields, why):
    found = imported(hook_settings(**fields))
    (line,) = found.left_out
    assert "hooks" not in found.table and "`guard`" in line and why in line


@pytest.mark.parametrize(("folder", "start"), [("home/.claude", "~/.claude"), ("ws/.claude", ".")])
def test_paths_start_where_the_settings_belong(base, monkeypatch, folder, start):
    monkeypatch.setenv("HOME", str(base / "home"))
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    document = {
        "permissions": {"allow": ["Edit(/plans/**)"], "additionalDirectories": ["../a[1]"]},
        "sandbox": {"filesystem": {"allowWrite": ["out", "/srv/out"]}},
    }
    write_files(base, {f"{folder}/settings.json": json.dumps(document)})
    assert import_file(str(base / folder / "settings.json")).table["rules"]["allow"] == [
        f"write({start}/plans/**)",
        r"read(../a\[1]/**)",
        f"write({start}/out)",
        "write(/srv/out)",
    ]


def test_what_the_settings_turn_off_stays_off(imported):
    permissions = {"defaultMode": "bypassPermissions", "disableBypassPermissionsMode": "disable"}
    found = imported({"permissions": permissions, "disabledMcpjsonServers": ["db"]})
    assert found.table == {"version": 1, "rules": {"deny": ["mcp(db:*)"]}}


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
        "my.notes": {"command": "run", "args": ["-v", "-v"], "env": {"KEY": "${KEY}"}, "timeout": 9000},
        "guarded": {"type": "http", "url": "https://a.example/mcp", "headersHelper": "./token.sh"},
        "far": {"type": "http", "url": "https://a.example/mcp", "headers": {"X-Team": "a"}},
        "old": {"type": "sse", "url": "https://a.example/sse"},
    }
    found = imported(wrap(servers))
    table, left_out = found.table, found.left_out
    loaded = load(given=to_toml(table)).settings.mcp
    assert (loaded["my.notes"].command, loaded["my.notes"].env) == (("run", "-v", "-v"), {"KEY": "${KEY}"})
    assert (loaded["far"].url, loaded["far"].headers) == ("https://a.example/mcp", {"X-Team": "a"})
    assert len(loaded) == 2 and "headersHelper" in left_out[0] and "sse" in left_out[1]
    assert loaded["my.notes"].timeout == 9 and "cwd" in found.differences[0]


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
