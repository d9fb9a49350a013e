"""A session's language servers."""

from handrail.commands.runner import Runner
from handrail.core.errors import ConfigError
from handrail.core.ports.programs import Programs
from handrail.core.view import WorkspaceView
from handrail.files.watcher import WorkspaceWatcher
from handrail.lsp.launching import LanguageServerLauncher
from handrail.lsp.pool import Pool
from handrail.pipeline.session_policy import SessionPolicy
from handrail.policy.language_servers import objection_to_server
from handrail.protection.installations import Installations


def language_servers(
    policy: SessionPolicy,
    runner: Runner,
    programs: Programs,
    view: WorkspaceView,
    installations: Installations,
    watcher: WorkspaceWatcher,
) -> Pool | None:
    """None if they are switched off. Each starts when it is first needed."""
    settings = policy.current.settings
    if not settings.features.code:
        return None
    launcher = LanguageServerLauncher(
        programs,
        view,
        installations,
        lambda: runner.environment,
        lambda name: policy.facts.settle(lambda facts: objection_to_server(policy.current, facts, name)),
    )
    pool = Pool(settings, launcher, watcher)
    for name, spec in pool.choices.configured.items():
        if not spec.extensions:
            raise ConfigError(f'`lsp.{name}` needs `extensions`, such as [".py"].')
    return pool
