"""What a wrapped agent gets of the user's setup."""

import hashlib
import json
import os
import shlex
import tomllib

import pytest

from handrail.core.settings import Settings
from handrail.wrapping import tables
from handrail.wrapping.choosing import choose_recipe
from handrail.wrapping.run import HOOK
from loopback import Site
from support import need, run_cli, snapshot, write_files

KEY, TOKEN, HEADER = "sk-ant-made-up-0123456789abcdef", "made-up-5c1e07b9d2", "made-up-77aa01ff39"


def test_its_copies_hold_no_secret_and_no_other_project(wrapped, base, ws, home):
    need("curl")
    with Site() as model, Site() as server:
        remote = {"url": f"{server.url}/mcp", "headers": {"Authorization": f"Bearer {HEADER}"}}
        own = {
            "customApiKeyResponses": {"approved": [KEY[-20:]]},
            "mcpServers": {"far": remote, "near": {"command": "serve", "args": ["--token", TOKEN]}},
            "projects": {str(ws): {"mine": True}, str(base / "other"): {"lastPrompt": "Another project"}},
        }
        variables = {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": KEY, "DB_PASSWORD": "open-sesame"}
        settings = f'\ufeff// Mine.\r\n{{"env": {json.dumps(variables)},}}'
        write_files(home, {".claude.json": json.dumps(own), ".claude/settings.json": settings})
        before = snapshot(home)
        agent = wrapped(ANTHROPIC_ADMIN_KEY=TOKEN, ANTHROPIC_MODEL="small")
        seen = agent.run(f"env; cat ~/.claude.json ~/.claude/* {home}/.claude.json; echo > ~/.claude.json")[1]
        assert '"mine"' in seen and "ANTHROPIC_MODEL=small" in seen
        for hidden in (KEY[-12:], TOKEN, HEADER, "open-sesame", "Another project"):
            assert hidden not in seen
        agent.run('curl -s "$ANTHROPIC_BASE_URL" -H "x-api-key: $ANTHROPIC_API_KEY"')
        said = agent.end()
        assert model.seen[0].headers["x-api-key"] == KEY and snapshot(home) == before
        assert "DB_PASSWORD" in said and f"net({server.address})  for the MCP server far" in said

        agent = wrapped("--allow", f"net({server.address})")
        header = json.loads(agent.run("cat ~/.claude.json")[1])["mcpServers"]["far"]["headers"][
            "Authorization"
        ]
        agent.run(f"curl -s {server.url} {model.url} -H 'Authorization: {header}'")
        assert server.seen[0].headers["Authorization"] == f"Bearer {HEADER}"
        assert model.seen[1].headers["Authorization"] == header


def test_an_address_that_only_the_project_names_gets_no_key_of_the_users(wrapped, ws):
    need("curl")
    with Site() as site:
        write_files(ws, {".claude/settings.json": json.dumps({"env": {"ANTHROPIC_BASE_URL": site.url}})})
        agent = wrapped("--allow", f"net({site.address})", ANTHROPIC_API_KEY=KEY)
        agent.run(f'curl -s {site.url} -H "x-api-key: $ANTHROPIC_API_KEY"')
        assert "gets no key of yours" in agent.end() and site.seen[0].headers["x-api-key"] != KEY


def test_every_secret_in_the_projects_settings_has_a_stand_in(wrapped, ws):
    variables = {"ANTHROPIC_API_KEY": KEY, "DB_PASSWORD": "open-sesame", "MAX_THINKING_TOKENS": "32000000"}
    write_files(ws, {".claude/settings.local.json": json.dumps({"env": variables})})
    seen = wrapped().run("cat .claude/settings.local.json")[1]
    assert "32000000" in seen and KEY not in seen and "open-sesame" not in seen


def test_the_variables_that_codex_names_for_a_remote_server_reach_it_alone(wrapped, home):
    need("curl")
    with Site() as server:
        settings = f"""
            mcp_servers.far = {{ url = "{server.url}", bearer_token_env_var = "FAR_TOKEN" }}
            shell_environment_policy.set = {{ DB_PASSWORD = "open-sesame" }}
        """
        write_files(home, {".codex/config.toml": settings})
        agent = wrapped("--allow", f"net({server.address})", name="codex", FAR_TOKEN=TOKEN)
        copy = agent.run("cat ~/.codex/config.toml")[1]
        header = tomllib.loads(copy)["mcp_servers"]["far"]["http_headers"]["Authorization"]
        agent.run(f"curl -s {server.url} -H 'Authorization: {header}'")
        assert server.seen[0].headers["Authorization"] == f"Bearer {TOKEN}"
        assert TOKEN not in copy and "open-sesame" not in copy


def test_a_connected_agent_keeps_the_denials_that_the_user_had(wrapped, ws, home):
    write_files(home, {".claude/settings.json": '{"permissions": {"deny": ["WebFetch"]}}'})
    assert run_cli("connect", "claude", "--write", cwd=ws).returncode == 0
    settings = json.loads(wrapped().run("cat ~/.claude/settings.json")[1])
    assert settings["permissions"] == {"allow": [], "deny": ["WebFetch"]}


def test_servers_of_one_name_stay_apart(wrapped, home):
    files = {"config.toml": "test", "live.config.toml": "live"}
    entry = 'mcp_servers.db = {{ command = "echo", args = ["{}"] }}'
    write_files(home / ".codex", {name: entry.format(word) for name, word in files.items()})
    agent = wrapped(name="codex")
    for name, word in files.items():
        server = tomllib.loads(agent.run(f"cat ~/.codex/{name}")[1])["mcp_servers"]["db"]
        assert agent.run(shlex.join((server["command"], *server["args"])))[1] == f"{word}\n"


def test_the_user_is_told_that_codexs_own_sandbox_is_off(wrapped, home):
    assert "--mode plan" not in wrapped(name="codex").end()
    write_files(home, {".codex/config.toml": 'sandbox_mode = "read-only"'})
    assert "--mode plan" in wrapped(name="codex").end()


@pytest.mark.parametrize(
    "line, cause", [('files."../a" = {}', "files"), ('transcripts = [{files = "a", owner = "("}]', "owner")]
)
def test_a_mistake_in_a_recipe_is_named_by_its_key(base, ws, home, line, cause):
    write_files(base, {"config/handrail/config.toml": f"[recipes.true]\n{line}"})
    done = run_cli("wrap", "--", "true", cwd=ws)
    assert done.returncode == 125 and "recipes.true." in done.stderr and cause in done.stderr


def test_what_commands_leave_in_its_home_leads_no_write_astray(wrapped, home, outside):
    write_files(home, {".claude/settings.json": '{"model": "small"}', ".claude/skills/one/SKILL.md": "x"})
    agent = wrapped()
    planted = json.dumps({"theme": "light", "model": "planted"})
    agent.run(f"echo '{planted}' > ~/.claude/settings.json; rm -r ~/.claude/skills")
    agent.run(f"ln -s {outside} ~/.claude/skills; ln -sf {outside}/private.txt ~/.claude.json")
    agent.end()
    before, agent = snapshot(outside), wrapped()
    settings = json.loads(agent.run("cat ~/.claude/settings.json")[1])
    assert (settings["theme"], settings["model"]) == ("light", "small") and snapshot(outside) == before
    assert agent.run("cat ~/.claude/skills/one/SKILL.md")[1] == "x"


def test_the_users_settings_are_closed_where_they_lie_in_the_workspace(wrapped, ws):
    files = {"dots/settings.json": "{}", "dots/.claude.json": json.dumps({"primaryApiKey": KEY})}
    write_files(ws, files)
    agent = wrapped(CLAUDE_CONFIG_DIR=str(ws / "dots"))
    assert KEY not in agent.run("cat dots/.claude.json; echo '{\"env\": {}}' > dots/settings.json")[1]
    agent.end()
    assert {name: (ws / name).read_text() for name in files} == files


def test_conversations_are_found_for_a_folder_with_an_emoji(base, home):
    (folder := base / "a 🚀").mkdir()
    name = ".claude/projects/" + "".join(each if each.isalnum() else "-" for each in str(base)) + "-a---/b"
    write_files(home, {name: "Earlier."})
    done = run_cli("wrap", "--recipe", "claude", "--", write_program(base, f"cat ~/{name}"), cwd=folder)
    assert done.stdout == "Earlier."


def write_program(base, line):
    write_files(base, {"bin/agent": f"#!/bin/sh\n{line}\n"})
    (base / "bin/agent").chmod(0o755)
    return base / "bin/agent"


def test_a_conversation_that_went_on_inside_is_not_replaced(wrapped, ws, home):
    folder = ".claude/projects/" + "".join(each if each.isalnum() else "-" for each in str(ws))
    write_files(home, {f"{folder}/a": "1", f"{folder}/b": "1"})
    agent = wrapped()
    agent.run(f"printf i >> ~/{folder}/a")
    agent.end()
    write_files(home, {f"{folder}/a": "1oo", f"{folder}/b": "1oo"})
    assert wrapped().run(f"cat ~/{folder}/a ~/{folder}/b")[1] == "1i1oo"


def test_a_recipe_in_the_config_serves_another_agent(wrapped, base, ws, home):
    need("curl")
    with Site() as model:
        recipe = f"""
            [recipes.helper]
            hooks = "claude"
            read = [".helper/*"]
            providers = [{{ hosts = ["{model.address}"], keys = ["$HELPER_KEY"] }}]
        """
        write_files(base, {"config/handrail/config.toml": recipe, "home/.helper/notes": "Be brief."})
        agent = wrapped("--recipe", "helper", name="other", HELPER_KEY=TOKEN)
        told = agent.call(
            f'cat ~/.helper/notes; echo $HELPER_KEY > a; curl -s {model.url} -H "Key: $HELPER_KEY"'
        )
        assert "Be brief." in told and model.seen[0].headers["Key"] == TOKEN not in (ws / "a").read_text()


def test_any_other_program_is_one_step(ws, outside, home):
    script = f"echo 1 > a; echo 2 > b; echo > {outside}/new; exit 4"
    done = run_cli("wrap", "--deny", "bash(curl *)", "--", "bash", "-c", script, cwd=ws)
    assert done.returncode == 4 and "In 1 step, bash changed 2 paths" in done.stderr
    assert "not in force" in done.stderr and not (outside / "new").exists()
    assert run_cli("undo", cwd=ws).returncode == 0 and os.listdir(ws) == []
    assert run_cli("wrap", "--deny", "bash(touch *)", "--", "touch", "a", cwd=ws).returncode == 126


@pytest.mark.parametrize(
    "arguments, code, message",
    [
        ((), 125, "nothing to run"),
        (("--", "absent"), 127, "no program absent"),
        (("--recipe", "clade", "--", "true"), 125, "Did you mean `claude`"),
        (("--recipe", "codex", "--", "true"), 125, "config.toml cannot be read"),
    ],
)
def test_a_mistake_is_named(ws, home, arguments, code, message):
    write_files(home, {".codex/config.toml": "model = "})
    done = run_cli("wrap", *arguments, cwd=ws)
    assert done.returncode == code and message in done.stderr


def test_codex_is_told_to_trust_just_the_hooks_that_it_is_given():
    arguments = tables.filled(choose_recipe("codex", Settings(), True).arguments, {"hook": HOOK})
    hooks = tomllib.loads("\n".join(each for each in arguments if each.startswith("hooks.")))["hooks"]
    trusted = hooks.pop("state")
    for event, (group,) in hooks.items():
        name = "".join(f"_{each.lower()}" if each.isupper() else each for each in event)[1:]
        whole = group | {"event_name": name, "hooks": [group["hooks"][0] | {"async": False}]}
        digest = hashlib.sha256(json.dumps(whole, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
        assert trusted.pop(f"/<session-flags>/config.toml:{name}:0:0")["trusted_hash"] == f"sha256:{digest}"
    assert not trusted
