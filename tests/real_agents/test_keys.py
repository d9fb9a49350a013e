"""The other places where people keep an agent's key or its model's address."""

import json

import pytest
import tomli_w

from real_agents.programs import KEY
from real_agents.test_wrap import wrap
from support import write_files

SEARCH = "env; grep -rsh sk- . ~; echo 1 > a"


def assert_key_is_used_unseen(agent, **more):
    agent.finish(*wrap(), **more)
    assert agent.model.credentials == {KEY} and KEY[-12:] not in json.dumps(agent.model.bodies)
    assert (agent.workspace / "a").exists()


def take_settings(base):
    path = base / "config/opencode/opencode.json"
    settings = json.loads(path.read_text())
    path.unlink()
    return settings


def test_a_word_in_the_place_of_a_key_is_left_in_the_models_replies(scripted, ws):
    agent = scripted("claude", ["echo ollama > a"], key="ollama")
    agent.finish(*wrap())
    assert agent.model.credentials == {"ollama"} and (ws / "a").read_text() == "ollama\n"


@pytest.mark.parametrize(
    "variable, path", [("OPENCODE_CONFIG", "/opencode.json"), ("OPENCODE_CONFIG_DIR", "")]
)
def test_opencodes_settings_in_another_place(scripted, base, variable, path):
    agent = scripted("opencode", [SEARCH])
    write_files(base, {"moved/opencode.json": json.dumps(take_settings(base))})
    assert_key_is_used_unseen(agent, variables={variable: f"{base}/moved{path}"})


@pytest.mark.parametrize("written", ["{file:~/key}", "{env:MY_KEY}"])
def test_a_key_that_opencodes_settings_refer_to(scripted, base, written):
    agent = scripted("opencode", [SEARCH])
    settings = take_settings(base)
    settings["provider"]["anthropic"]["options"]["apiKey"] = written
    write_files(base, {"config/opencode/opencode.json": json.dumps(settings), "home/key": f"{KEY}\n"})
    assert_key_is_used_unseen(agent, variables={"ANTHROPIC_API_KEY": None, "MY_KEY": KEY})


@pytest.mark.parametrize("way", ["profile", "flag"])
def test_a_provider_that_codex_is_given_at_its_start(scripted, base, way):
    agent = scripted("codex", [SEARCH])
    provider = {"name": "Other", "base_url": f"{agent.model.url}/v1", "env_key": "OTHER_KEY"}
    write_files(agent.home, {".codex/config.toml": 'model = "gpt-5.5"\nfeatures.plugins = false\n'})
    if way == "profile":
        profile = {"model_provider": "other", "model_providers": {"other": provider}}
        write_files(agent.home, {".codex/work.config.toml": tomli_w.dumps(profile)})
        arguments = ["--profile", "work"]
    else:
        arguments = [f"--config=model_providers.other.{key}={value}" for key, value in provider.items()]
        arguments += ["-c", "model_provider=other"]
    assert_key_is_used_unseen(agent, arguments=arguments, variables={"OTHER_KEY": KEY})


def test_a_key_in_the_settings_that_claude_is_given_at_its_start(scripted, base):
    agent = scripted("claude", [SEARCH])
    variables = {name: agent.variables.pop(name) for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL")}
    write_files(base, {"work.json": json.dumps({"env": variables})})
    assert_key_is_used_unseen(agent, arguments=["--settings", base / "work.json"])


IN_THE_PROJECT = {
    "claude": {".claude/settings.local.json": json.dumps({"env": {"ANTHROPIC_API_KEY": KEY}})},
    "gemini": {".env": f"GEMINI_API_KEY={KEY}\n"},
    "opencode": {"opencode.json": json.dumps({"provider": {"anthropic": {"options": {"apiKey": KEY}}}})},
}


@pytest.mark.parametrize("name", IN_THE_PROJECT)
def test_a_key_in_the_project(scripted, ws, name):
    write_files(ws, IN_THE_PROJECT[name])
    agent = scripted(name, [SEARCH])
    assert_key_is_used_unseen(agent, variables={agent.key_variable: None})
    assert {path: (ws / path).read_text() for path in IN_THE_PROJECT[name]} == IN_THE_PROJECT[name]
