"""Gives a session its language servers, and each agent its own access to them."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from handrail.core.errors import ConfigError
from handrail.core.ports.code import Code
from handrail.lsp.launching import LanguageServerLauncher
from handrail.lsp.pool import Pool
from handrail.lsp.review import ChangeReviewer
from handrail.policy.language_servers import objection_to_server
from handrail.tools.code import TOOLS

if TYPE_CHECKING:
    from handrail.pipeline.parts import Agent
    from handrail.session.assembly import Assembly


def add_language_servers(assembly: Assembly) -> None:
    boundary = assembly.boundary
    if taken := {tool.name for tool in TOOLS} & {tool.name for tool in assembly.tools}:
        raise ConfigError(f"There is a tool named {min(taken)} already. Give yours another name=.")
    # Listed even when switched off, so that the catalog can say why a call is refused.
    assembly.tools += TOOLS
    if not boundary.settings.features.code:
        return
    runner = boundary.runner
    launcher = LanguageServerLauncher(
        assembly.programs,
        boundary.view,
        assembly.installations,
        runner.environment["TMPDIR"],
        lambda name: objection_to_server(boundary.policy.current, runner.facts, name),
    )
    pool = Pool(boundary.settings, launcher, boundary.watcher)
    for name, spec in pool.choices.configured.items():
        if not spec.extensions:
            raise ConfigError(f'`lsp.{name}` needs `extensions`, such as [".py"].')
    assembly.equip.append(partial(_equip, pool))
    assembly.reports["language_servers"] = pool.report
    assembly.closing.push_async_callback(pool.close)


def _equip(pool: Pool, agent: Agent) -> None:
    def code() -> Code:
        from handrail.lsp.code import ServedCode

        return ServedCode(pool, agent.view)

    if all(profile.code for profile in agent.policy.profiles):
        agent.ports.provide(Code, code)
        agent.reviewer = ChangeReviewer(pool, agent.view)
