"""Finds out that an agent's hooks do not run, before it gets a call that they would have denied."""

import re
from collections.abc import Callable

from handrail.core.decision import Verdict
from handrail.core.errors import Denied
from handrail.core.wording import listed
from handrail.policy.policy import Policy
from handrail.policy.protected import AGENT_SETTINGS
from handrail.secrets.lent import LentKeys

_BY_HOOKS_ALONE = ("bash", "script", "tool", "mcp")
# In the APIs of Anthropic, OpenAI and Google. In a model's text, the quotes would be escaped.
_TOOL_CALL = re.compile(
    r'"type":\s*"(?:tool_use|function_call|custom_tool_call|local_shell_call)"'
    r'|"functionCall":\s*\{|"tool_calls":\s*\[\s*\{'
)
_LONGEST_MATCH = 200


class WatchedKeys(LentKeys):
    """An agent announces its start, so a model's call that comes before any hook shows them to be off."""

    def __init__(self) -> None:
        super().__init__()
        self.must_withhold: Callable[[], bool] = lambda: False
        self.has_seen_call = self.has_withheld = False
        self._last = ""

    def watch_reply(self, text: str) -> None:
        if self.has_seen_call and not self.must_withhold():
            return
        text, self._last = self._last + text, (self._last + text)[-_LONGEST_MATCH:]
        if _TOOL_CALL.search(text):
            self.has_seen_call = True
            if self.must_withhold():
                self.has_withheld = True
                raise Denied("The agent's hooks do not answer, so its model's calls are withheld.")


def is_agents_own(name: str) -> bool:
    """Whether an agent may change this path of the workspace as it starts, with no call."""
    return name.partition("/")[0] in (".git", *AGENT_SETTINGS)


def denials_that_need_hooks(policy: Policy) -> str:
    """Those that the kernel does not enforce, in words. Empty if there are none."""
    settings = policy.settings
    found = [
        f"the deny rule {rule.brief}"
        for rule in policy.rules
        if rule.verdict is Verdict.DENY and rule.kind in _BY_HOOKS_ALONE
    ]
    found += ["the strict preset"] * (settings.preset == "strict")
    found += [
        f"the hook `{hook.shown}`"
        for hook in settings.hooks
        if hook.event == "pre_tool" and hook.blocks_on_error
    ]
    return listed(found, 3) if found else ""
