"""What a session tells a model about itself."""

from collections.abc import Callable, Mapping
from typing import Any

from handrail.commands.runner import Runner
from handrail.core.version import VERSION
from handrail.core.wording import listed
from handrail.pipeline.session_policy import SessionPolicy
from handrail.policy.policy import Policy
from handrail.session.recent_log import RecentLog


class SessionFacts:
    """Implements `Introspection`. Each of `reports` gives a line per server of one kind."""

    def __init__(
        self,
        policy: SessionPolicy,
        runner: Runner,
        log: RecentLog,
        reports: Mapping[str, Callable[[], list[str]]],
    ) -> None:
        self._runner = runner
        self._policy = policy
        self._log = log
        self._reports = reports

    def describe(self) -> dict[str, Any]:
        policy, runner = self._policy.current, self._runner
        masked = runner.secrets.known.masker.hide_in_record
        return {
            "version": VERSION,
            "workspace": policy.places.workspace,
            "mode": policy.mode.value,
            "rules": [masked(f"{rule.verdict} {rule} (from {rule.source})") for rule in policy.rules],
            "hooks": [masked(f"{h.event} on {h.match}: {h.shown}") for h in policy.settings.hooks],
            "sandbox": runner.backend.name,
            "unenforced": runner.unenforced(),
            **{name: [masked(line) for line in report()] for name, report in self._reports.items()},
        }

    def recent_log(self) -> list[str]:
        return list(map(self._runner.secrets.known.masker.hide_in_record, list(self._log.lines)))


def boundary_briefing(policy: Policy) -> str:
    """What a model has to know in order not to run into the boundary."""
    lines = [
        f"The workspace is {policy.places.workspace}, and relative paths start there. "
        f"The permission mode is {policy.mode}.",
        "Read a file before you change it, and prefer the file and search tools to shell commands.",
    ]
    if policy.settings.sandbox.backend != "off":
        lines.append(
            "Commands run in a sandbox. They can write the workspace, /tmp and a private home, and read "
            "system folders and toolchains. They reach only the hosts that the user has allowed."
        )
    for name, secret in policy.settings.secrets.items():
        if secret.hosts:
            lines.append(
                f"${name} is a stand-in. "
                f"In a header or query sent to {listed(secret.hosts)} it works as the real value."
            )
    lines.append(
        "A refusal says why, and what would allow the call. Do not look for a way around it: "
        "ask the user, or run the command again with escalate."
    )
    return "\n".join(lines)
