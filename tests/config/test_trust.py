import json

import pytest

from handrail.config.load import load_settings
from handrail.config.trust import find_project_file, record_trust
from handrail.core.settings import Settings
from support import run_cli, write_files

PROJECT = """mode = "bypass"
rules = {allow = ["bash(make *)"], deny = ["read(keys/**)"]}
hooks = [{event = "pre_tool", command = "./check.sh \\u001b[2K"}]
"""


def test_until_trusted_it_only_tightens_and_says_so(load):
    loaded = load(project=PROJECT)
    settings, (notice,) = loaded.settings, loaded.notices
    assert (settings.mode, settings.hooks, [r.text for r in settings.rules]) == (
        "default",
        (),
        ["read(keys/**)"],
    )
    assert all(part in notice for part in ("mode", "rules.allow", "hooks", "handrail trust"))


@pytest.mark.parametrize(
    "line",
    [
        "mode = 'accept_edits'", "allow_changes = true", "allow_execution = true", "sandbox.backend = 'off'",
        "sandbox.auto_allow = true", "sandbox.accept_weaker = true", "sandbox.pass_env = ['*']",
        "sandbox.env.A = 'b'", "sandbox.max_processes = 99999", "features.threads = true",
        "limits.command_bytes = 99999999", "history.enabled = false", "audit.max_bytes = 1",
        "network.publish = [80]", "mcp.a.command = ['x']", "lsp.a = {command = ['x'], extensions = ['.x']}",
        "web_search.searxng_url = 'https://a.example'", "agent.base_url = 'https://a.example'",
        "shell.test_command = 'x'", "profiles.a.read_only = false",
    ],
)  # fmt: skip
def test_what_waits_for_trust(load, line):
    loaded = load(project=line)
    assert loaded.settings == Settings() and "not trusted" in loaded.notices[0]


@pytest.mark.parametrize(
    "line",
    [
        "mode = 'dont_ask'", "preset = 'strict'", "allow_changes = false", "allow_execution = false",
        "restricted = true", "sandbox.auto_allow = false", "sandbox.max_memory = 1000000",
        "features.web = false", "limits.command_bytes = 100",
    ],
)  # fmt: skip
def test_what_applies_at_once(load, line):
    untrusted = load(project=line)
    assert untrusted.settings == load(project="", given=line).settings != Settings() and not untrusted.notices


def test_tightening_is_measured_against_the_users_own_settings(load):
    user = "mode = 'plan'\npreset = 'strict'\nlimits.edit_bytes = 10\n"
    user += "hooks = [{event = 'pre_tool', command = 'x'}]"
    project = "mode = 'dont_ask'\npreset = 'standard'\nlimits.edit_bytes = 20\nrestricted = true"
    assert load(user=user, project=project).settings == load(user=user, project="").settings


def test_an_untrusted_plan_mode_does_not_free_commands_from_prompts(load):
    settings = load(project="mode = 'plan'").settings
    assert (settings.mode, settings.sandbox.auto_allow) == ("plan", False)
    assert load(user="mode = 'accept_edits'").settings.sandbox.auto_allow is None


def test_arguments_outrank_the_project(load):
    assert load(project="mode = 'dont_ask'", mode="accept_edits").settings.mode == "accept_edits"


def test_trust_is_for_these_bytes_in_this_place(load, base, ws):
    load(project=PROJECT)
    record_trust(find_project_file(str(ws)))
    assert load().settings.mode == "bypass" and not load().notices
    write_files(base, {"copy/.handrail/config.toml": PROJECT})
    assert load_settings(str(base / "copy")).settings.mode == "default"
    assert load(project=PROJECT + "\n").settings.mode == "default"


def test_naming_the_project_file_as_the_config_uses_it_once(load, ws):
    load(project=PROJECT)
    assert len(load_settings(str(ws), str(ws / ".handrail/config.toml")).settings.hooks) == 1


def test_the_command_shows_what_would_be_loosened_before_it_trusts(load, ws):
    load(project=PROJECT)
    shown = run_cli("trust", cwd=ws)
    assert shown.returncode == 1 and "--yes" in shown.stderr and load().settings.mode == "default"
    assert all(part in shown.stdout for part in ('"bypass"', "bash(make *)", "./check.sh"))
    assert "keys" not in shown.stdout and "\x1b" not in shown.stdout
    assert json.loads(run_cli("trust", "--yes", "--json", cwd=ws).stdout)["trusted"]
    assert load().settings.mode == "bypass"
    assert run_cli("trust", "--revoke", cwd=ws).returncode == 0 and load().settings.mode == "default"


def test_a_missing_or_broken_file_cannot_be_trusted(ws):
    assert "nothing to trust" in run_cli("trust", "--yes", cwd=ws).stderr
    write_files(ws, {".handrail/config.toml": "mood = 'plan'"})
    refused = run_cli("trust", "--yes", cwd=ws)
    assert refused.returncode == 1 and "`mode`" in refused.stderr
