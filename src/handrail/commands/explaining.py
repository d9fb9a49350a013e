"""Tells a command's reader what the sandbox kept from it: closed paths, and the real values of secrets."""

from collections.abc import Callable
from dataclasses import dataclass

from handrail.commands.refusals import Scene, explain
from handrail.commands.stand_in_notes import notes_on_stand_ins
from handrail.core.decision import Confinement
from handrail.core.ports.sandbox import Backend, Masks
from handrail.protection.facts import FactCollector
from handrail.protection.masks import MaskTracker
from handrail.protection.workspace_secrets import WorkspaceSecrets


@dataclass(frozen=True)
class Explainer:
    masking: MaskTracker
    facts: FactCollector
    secrets: WorkspaceSecrets
    backend: Callable[[], Backend]
    workspace: str

    def after_command(
        self, confinement: Confinement, cwd: str, masks: Masks, output: str, for_model: bool
    ) -> list[str]:
        """`masks` are those with which it started."""
        read = self.stand_ins_read() if self.backend().confines else []
        return self._closed_paths(confinement, cwd, masks, output, for_model) + read

    def closed_paths(self, output: str, cwd: str) -> list[str]:
        """Those in the output of a program that cannot `escalate`."""
        return self._closed_paths(Confinement(), cwd, self.masking.masks, output, for_model=False)

    def stand_ins_read(self) -> list[str]:
        """A note on those that commands have read since the last call."""
        return notes_on_stand_ins(self.secrets.folder.take_read(), self.secrets.known, self.workspace)

    def _closed_paths(
        self, confinement: Confinement, cwd: str, masks: Masks, output: str, for_model: bool
    ) -> list[str]:
        if not (output and (backend := self.backend()).confines):
            return []
        masking = self.masking
        scene = Scene(masking.policy, self.facts, backend, masking.reach, masks, confinement, cwd, for_model)
        return explain(output, scene)
