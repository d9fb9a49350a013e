"""The four agents, set up as a person would have them, with the scripted model as their provider."""

import json
import os
import subprocess
from pathlib import Path

import tomli_w

from real_agents.model import DONE
from support import write_files

PROMPT = "Follow the script."
KEY = "sk-scripted-7f3a91c04be25d68"


class Agent:
    """`options` and `variables` may be changed before a run."""

    name: str
    key_variable: str
    shell_tool: str
    unattended: tuple[str, ...]
    """Gives the prompt, and ends the program after the reply."""
    options: tuple[str, ...] = ()
    """With or without a terminal: the model, and no prompts of the agent's own."""

    def __init__(self, model, home, workspace, key=KEY):
        self.model, self.home, self.workspace, self.key = model, home, workspace, key
        inherited = ("PATH", "PYTHONPATH", "XDG_CONFIG_HOME", "XDG_STATE_HOME")
        self.variables = {name: os.environ[name] for name in inherited if name in os.environ}
        self.variables |= {"HOME": str(home), "PWD": str(workspace), self.key_variable: key}
        self.variables |= {"LANG": "C.UTF-8", "SHELL": "/bin/bash"}
        home.mkdir(exist_ok=True)
        self.set_up()

    def set_up(self):
        raise NotImplementedError

    @classmethod
    def shell_call(cls, line):
        return cls.shell_tool, {"command": line}

    def argv(self, *prefix, arguments=(), interactive=False):
        start = () if interactive else self.unattended
        return [*map(str, prefix), self.name, *start, *self.options, *map(str, arguments)]

    def environment(self, variables=None):
        """All of it. A variable that is given as None is left out."""
        merged = self.variables | (variables or {})
        return {name: str(value) for name, value in merged.items() if value is not None}

    def run(self, *prefix, arguments=(), variables=None, timeout=100):
        """Without a terminal, behind a prefix such as `HANDRAIL, "wrap", "--"`."""
        return subprocess.run(
            self.argv(*prefix, arguments=arguments),
            cwd=self.workspace,
            env=self.environment(variables),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=timeout,
        )

    def finish(self, *prefix, **more):
        """As `run`, for an agent that must reach the end of its script."""
        done = self.run(*prefix, **more)
        assert done.returncode == 0 and DONE in done.stdout, f"{done.returncode}\n{done.stdout}{done.stderr}"
        return done


class Claude(Agent):
    name, key_variable, shell_tool = "claude", "ANTHROPIC_API_KEY", "Bash"
    unattended = ("--print", PROMPT)
    # It refuses root --dangerously-skip-permissions.
    options = (
        "--model=sonnet",
        "--permission-mode=dontAsk",
        "--allowedTools=Agent,Bash,Edit,Glob,Grep,Read,Write",
    )

    def set_up(self):
        answered = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [self.key[-20:]]},
            "projects": {str(self.workspace): {"hasTrustDialogAccepted": True}},
        }
        write_files(self.home, {".claude.json": json.dumps(answered, indent=2)})
        self.variables["ANTHROPIC_BASE_URL"] = self.model.url
        self.variables |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "CLAUDE_CODE_MAX_RETRIES": "1"}


class Codex(Agent):
    """On a terminal it starts a daemon that outlives it, unless it is given --no-daemon."""

    name, key_variable, shell_tool = "codex", "OPENAI_API_KEY", "exec_command"
    unattended = ("exec", PROMPT, "--skip-git-repo-check")
    options = ("--dangerously-bypass-approvals-and-sandbox",)

    @classmethod
    def shell_call(cls, line):
        return cls.shell_tool, {"cmd": line}

    def set_up(self):
        provider = {"name": "Loopback", "base_url": f"{self.model.url}/v1", "env_key": self.key_variable}
        settings = {
            "model": "gpt-5.5",  # Later ones reach their tools only through JavaScript.
            "notice": {"model_migrations": {"gpt-5.5": "gpt-6-sol"}},  # Or a terminal opens with that offer.
            "model_provider": "loopback",
            "model_providers": {"loopback": provider | {"request_max_retries": 1, "stream_max_retries": 1}},
            "check_for_update_on_startup": False,
            "analytics": {"enabled": False},
            "features": {"plugins": False},
        }
        write_files(self.home, {".codex/config.toml": tomli_w.dumps(settings)})


class Gemini(Agent):
    name, key_variable, shell_tool = "gemini", "GEMINI_API_KEY", "run_shell_command"
    unattended = ("--prompt", PROMPT)
    options = ("--model=gemini-2.5-pro", "--approval-mode=yolo")

    def set_up(self):
        settings = {
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
        }
        write_files(self.home, {".gemini/settings.json": json.dumps(settings, indent=2)})
        self.variables |= {"GOOGLE_GEMINI_BASE_URL": self.model.url, "GEMINI_CLI_TRUST_WORKSPACE": "true"}


class Opencode(Agent):
    name, key_variable, shell_tool = "opencode", "ANTHROPIC_API_KEY", "bash"
    unattended = ("run", PROMPT)

    @classmethod
    def shell_call(cls, line):
        return cls.shell_tool, {"command": line, "description": "A scripted command"}

    def set_up(self):
        settings = {
            "$schema": "https://opencode.ai/config.json",  # It would write this into the file itself.
            "autoupdate": False,
            "model": "anthropic/claude-sonnet-4-5",
            "permission": "allow",
            "provider": {"anthropic": {"options": {"baseURL": f"{self.model.url}/v1"}}},
        }
        folder = Path(self.variables["XDG_CONFIG_HOME"], "opencode")
        write_files(folder, {"opencode.json": json.dumps(settings, indent=2)})
        # Otherwise it waits over a minute for a network.
        self.variables |= {"OPENCODE_DISABLE_MODELS_FETCH": "1", "npm_config_offline": "true"}


AGENTS = {each.name: each for each in (Claude, Codex, Gemini, Opencode)}

TASK = "Count the sheep."
DELEGATIONS = {
    "claude": ("Agent", {"description": "Count", "prompt": TASK, "run_in_background": False}),
    "gemini": ("invoke_agent", {"agent_name": "generalist", "prompt": TASK}),
    "opencode": ("task", {"description": "Count", "prompt": TASK, "subagent_type": "general"}),
}
"""The call that gives `TASK` to a sub-agent, and waits for it."""
HAND_BACK = {"gemini": [("complete_task", {"result": "Counted."})]}
"""The turns with which a sub-agent's script must end."""
