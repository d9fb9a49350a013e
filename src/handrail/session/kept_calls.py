"""What the adapters need beyond tickets, to take a framework's run on in another process."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from handrail.core.effects import Effect, Read, Write
from handrail.core.errors import HandrailError
from handrail.core.offload import offload
from handrail.core.result import Result
from handrail.files.sealed import SealedRecords
from handrail.pipeline.parts import Agent
from handrail.pipeline.prepared import Prepared
from handrail.pipeline.tickets import store
from handrail.pipeline.tickets.binding import Resumption
from handrail.session.session import Session


@dataclass(frozen=True)
class KeptCalls:
    session: Session
    agent: Agent

    @property
    def records(self) -> SealedRecords:
        return self.session.parts.records

    def hand_over(self, prepared: Prepared) -> None:
        self.session.prepared.hand_over(prepared)

    async def refusal_for_changed_files(self, ticket: str) -> Result | None:
        try:
            found = store.find(self.records, ticket)
            if found.shown:
                call = self.session.new_call(found.sent.tool, {}, self.agent)
                await offload(Resumption(call, found.shown, found.made).ensure_same_files)
        except HandrailError as error:
            return error.to_result()
        return None

    def reads_of(self, effects: Iterable[Effect]) -> dict[str, Any]:
        """What the agent has read of the files that these name, for `restore_reads`."""
        paths = (each.target.path for each in effects if isinstance(each, Read | Write))
        return self.agent.view.export_reads(paths)

    def restore_reads(self, reads: dict[str, Any]) -> None:
        self.agent.view.import_reads(reads)
