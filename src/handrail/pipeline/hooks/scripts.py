"""Hook scripts. They speak Claude Code's protocol: JSON on stdin, and exit code 2 blocks."""

import json
import os
import re
import shlex
from collections.abc import Callable, Mapping
from typing import Any

from handrail.core.decision import Confinement
from handrail.core.effects import Escalate
from handrail.core.errors import Failed
from handrail.core.hooks import Hook, HookInput, HookReply
from handrail.core.ports.programs import Programs
from handrail.core.settings import HookSettings
from handrail.core.wording import clipped
from handrail.files.resolver import follow_outer_links
from handrail.pipeline.hooks.claude import PatchReader
from handrail.pipeline.hooks.imported import ImportedHook
from handrail.pipeline.hooks.replies import reply_of
from handrail.pipeline.session_policy import SessionPolicy
from handrail.protection.code_files import named_files

_EVENT_NAMES = {"pre_tool": "PreToolUse", "post_tool": "PostToolUse", "post_decision": "PostDecision"}
_PROJECT_VARIABLES = ("HANDRAIL_WORKSPACE", "CLAUDE_PROJECT_DIR")
_REAL_HOME = "HANDRAIL_USER_HOME"
_BARE_SHELL = re.compile(r"(\S*/)?(ba|da|a|z|k|fi)?sh")
_INNER_SHELL = re.compile(
    r"""(?<![^\s;&|(])(?:/\S+/)?(?:ba|da|(?P<z>z))?sh(?P<options>(?: +[-+\w]+)*? +-\w*c\w* +)"""
    r"""(?P<script>(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.)+)(?![^\s;&|)])"""
)
# Bash expands the local variable, and hands the exported one to programs.
_AT_HOME = f'_hook() {{ local +x HOME="${_REAL_HOME}"; ', '\n}; _hook "$@"'


def script_hook(
    settings: HookSettings,
    programs: Programs,
    policy: SessionPolicy,
    pristine: Callable[[], Mapping[str, str]],
    read_patch: PatchReader,
) -> Hook:
    """`pristine` gives the variables that keep dotfiles, which the agent can plant, from bearing on it."""

    async def ask(payload: dict[str, Any], given: HookInput) -> HookReply:
        if not settings.args and _BARE_SHELL.fullmatch(settings.command.strip()):
            raise Failed(
                "a shell with no script would run the call's text. Give it `args`, or import it again"
            )
        finished = await programs.run(
            _argv(settings.runs, given.workspace),
            stdin=json.dumps(payload, default=str).encode(),
            env={
                **(pristine() if settings.sandbox else {}),
                **dict.fromkeys(_PROJECT_VARIABLES, given.workspace),
                _REAL_HOME: os.path.expanduser("~"),
            },
            confinement=_confinement(settings, given.workspace, policy),
            timeout=settings.timeout + 1,
        )
        return reply_of(finished, settings)

    imported = ImportedHook(settings, ask, read_patch) if settings.dialect == "claude" else None

    async def run(given: HookInput) -> HookReply:
        return await (imported.run if imported else ask)(_payload(given), given)

    return Hook(
        settings.event,
        run,
        match="*" if imported else settings.match,
        timeout=settings.timeout,
        sub_agents=settings.sub_agents,
        block_on_error=settings.blocks_on_error,
        name=clipped(settings.shown, 80),
    )


def _argv(runs: str | tuple[str, ...], workspace: str) -> list[str]:
    if isinstance(runs, str):
        return ["bash", "-c", _with_real_home(runs)]
    placeholder = rf"\$\{{({'|'.join(_PROJECT_VARIABLES)})\}}"
    return [re.sub(placeholder, lambda _: workspace, word) for word in runs]


def _with_real_home(script: str) -> str:
    """In the sandbox `~` is the private home, but a hook's author means their own."""

    def inner(shell: re.Match[str]) -> str:
        if not re.search("~|HOME", shell["script"]):
            return shell[0]
        name = "zsh" if shell["z"] else "bash"
        return name + shell["options"] + shell["script"].join(map(shlex.quote, _AT_HOME))

    return _INNER_SHELL.sub(inner, script).join(_AT_HOME) if re.search("~|HOME", script) else script


def _confinement(settings: HookSettings, workspace: str, policy: SessionPolicy) -> Confinement:
    if not settings.sandbox:
        return Confinement(widen=Escalate(unsandboxed=True))
    needed = []
    for file in named_files(settings.runs, workspace):
        # A script is protected, so a link there is the user's. The agent can aim the workspace's others.
        path = (
            os.path.realpath(file.path)
            if file.is_script
            else follow_outer_links(os.path.normpath(file.path), workspace)
        )
        # A hook may run the agent's code, such as its tests, which could copy whatever the hook can read.
        if file.is_started or not policy.is_hidden(path, False):
            needed.append(path)
    closed = tuple(path for path in dict.fromkeys(needed) if _is_closed_file(path, policy))
    return Confinement(widen=Escalate(read=closed) if closed else None)


def _is_closed_file(path: str, policy: SessionPolicy) -> bool:
    if not os.path.isfile(path) or path != os.path.realpath(path):
        return False
    # To the policy /tmp is the private one, so it cannot speak for a script in the host's.
    return path.startswith("/tmp/") or not policy.may_read(path)


def _payload(given: HookInput) -> dict[str, Any]:
    payload = {
        "hook_event_name": _EVENT_NAMES[given.event],
        "session_id": given.session_id,
        "turn_id": given.turn_id,
        "tool_use_id": given.call_id,
        "cwd": given.workspace,
        "permission_mode": given.mode,
        "depth": given.depth,
        "tool_name": given.tool,
        "tool_input": dict(given.arguments),
    }
    if given.decision:
        payload["decision"] = given.decision.to_dict()
    if given.result:
        payload["tool_response"] = given.result.to_dict()
    return payload
