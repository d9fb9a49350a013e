"""The parts of a session that need no event loop: policy, sandbox, history and audit log."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

from handrail.commands.runner import Runner
from handrail.config.grants import GrantStore
from handrail.config.load import Loaded
from handrail.core.decision import Finding
from handrail.core.places import Places
from handrail.core.ports.network import HostJudge, Network
from handrail.core.ports.sandbox import Sandbox
from handrail.files.session_folders import SessionFolders
from handrail.files.view import FileView
from handrail.files.watcher import WorkspaceWatcher
from handrail.history.history import History
from handrail.mcp_client.paths import server_scripts
from handrail.network.ports import NetworkPorts
from handrail.pipeline.audit import AuditLog
from handrail.pipeline.direct import Direct
from handrail.pipeline.hooks.files import hook_scripts
from handrail.pipeline.host_rules import HostRules
from handrail.pipeline.session_policy import LivePolicy, SessionPolicy
from handrail.policy.compile import mask_for
from handrail.policy.decide import is_hidden
from handrail.policy.policy import Policy
from handrail.protection.places import find_places
from handrail.sandbox.launch import Prelaunched

MOST_NOTICES = 50


class Boundary:
    """The sandbox and the history start when they are first used, or when told to."""

    def __init__(
        self,
        workspace: str,
        loaded: Loaded,
        prelaunched: Prelaunched | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> None:
        self.workspace = workspace
        self.settings = settings = loaded.settings
        self.notices: deque[str] = deque(loaded.notices, MOST_NOTICES)
        self.notify = self.notices.append
        self.has_jobs: Callable[[], bool] = lambda: False
        with ExitStack() as opened:
            self.folders = opened.enter_context(closing(SessionFolders(workspace)))
            self.grants = opened.enter_context(closing(GrantStore(workspace)))
            self.audit = opened.enter_context(closing(AuditLog(workspace, settings.audit)))
            self.watcher = opened.enter_context(closing(WorkspaceWatcher(workspace)))
            self.places = self._find_places(loaded.files)
            live = LivePolicy(Policy(settings, self.places, self.grants.load()), self.grants.add)

            self.view = FileView(
                workspace,
                settings.limits,
                self.may_read,
                self._private_tmp,
                self._is_hidden,
                self._hidden_under,
            )
            self.history = History(
                workspace, settings.history, self.watcher, self.notify, progress, self._is_guarded
            )
            opened.callback(lambda: self.history.close(jobs_running=self.has_jobs()))
            self.runner = Runner(
                settings,
                self.folders,
                lambda: live.current,
                self.watcher,
                self._network,
                self.notify,
                self.view.resolve,
                prelaunched,
            )
            opened.callback(self.runner.close)

            self.policy = SessionPolicy(live, self.runner.facts)
            self.host_rules = HostRules(self.policy, self.audit, self.folders.id)
            self.host_judge: HostJudge = self.host_rules
            self.direct = Direct(self.folders.id, self.policy, self.audit, self.history, self._ask_pre_hooks)
            self._closing = opened.pop_all()

    def may_read(self, path: str, is_folder: bool = False) -> bool:
        return self.policy.may_read(path, is_folder)

    def close(self) -> None:
        self._closing.close()

    def __enter__(self) -> Boundary:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _find_places(self, config_files: tuple[str, ...]) -> Places:
        settings, workspace = self.settings, self.workspace
        places = find_places(workspace, self.folders, settings, config_files)
        scripts = hook_scripts(settings.hooks, workspace) + server_scripts(settings.mcp.values(), workspace)
        return replace(places, protected=places.protected + scripts)

    def _ask_pre_hooks(self, arguments: Mapping[str, Any], call_id: str) -> Finding | None:
        if not any(hook.event == "pre_tool" for hook in self.settings.hooks):
            return None
        from handrail.session.hooks import ask_pre_hooks

        return ask_pre_hooks(self.settings, self.runner, self.policy, self.folders.id, call_id, arguments)

    def _network(self, sandbox: Sandbox, host_ports: tuple[int, ...]) -> Network:
        return NetworkPorts(sandbox, host_ports, self.settings.network, self.host_judge, self.notify)

    def _is_guarded(self, path: str) -> bool:
        return mask_for(self.policy.current, self.runner.facts, path, False) is not None

    def _is_hidden(self, path: str, is_folder: bool) -> bool:
        return is_hidden(self.policy.current, self.runner.facts, path, is_folder)

    def _hidden_under(self, folder: str) -> list[str]:
        return self.runner.facts.hidden_under(folder)

    def _private_tmp(self, path: str) -> str | None:
        shared = self.runner.backend.private_tmp and not self.policy.current.names_path(path)
        return self.folders.tmp if shared else None
