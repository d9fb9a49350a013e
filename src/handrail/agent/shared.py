"""What the agents of one session share: tools, models, threads and labels."""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Any, Protocol

from handrail.agent.model import Model
from handrail.agent.provider import ProviderModel
from handrail.agent.threads import Thread, ThreadStore
from handrail.core.errors import ConfigError
from handrail.core.events import Listener
from handrail.core.offload import offload, outlast
from handrail.core.result import Result
from handrail.core.settings import ProfileSettings, Settings
from handrail.pipeline.drafts import Draft
from handrail.pipeline.parts import Agent

NO_MODEL = "No model is set. Give one, such as anthropic:NAME or openai:NAME, or set agent.model."


class Tools(Protocol):
    """What the loop needs from a `Toolbox`, which lies in a higher layer."""

    @property
    def settings(self) -> Settings: ...

    def schemas(self, style: str, *, everything: bool = False) -> list[dict[str, Any]]: ...

    def instructions(self) -> str: ...

    async def mcp_offers(self) -> Mapping[str, object]: ...

    def new_turn(self, user_request: str) -> str: ...

    def draft(self, tool: str, *, call_id: str, on_event: Listener | None) -> Draft: ...

    async def call(
        self, tool: str, arguments: Mapping[str, Any] | str, *, call_id: str, on_event: Listener | None
    ) -> Result: ...


@dataclass
class SharedByAgents:
    workspace: str
    history_session: str
    settings: Settings
    given_model: Model | str | None
    tools_of: Callable[[Agent], Tools]
    child_of: Callable[[Agent, ProfileSettings, str], Agent]
    state_dir: str | None = None
    labels: set[str] = field(default_factory=set)
    conversations: list[Thread] = field(default_factory=list)
    independent: set[asyncio.Task[None]] = field(default_factory=set)
    _models: dict[str, ProviderModel] = field(default_factory=dict)

    @cached_property
    def store(self) -> ThreadStore:
        return ThreadStore(self.workspace, self.history_session, self.state_dir)

    def model(self, name: str | None = None) -> Model:
        """By default, the session's."""
        chosen = self.given_model
        if name and name != getattr(chosen, "name", None):
            chosen = name
        if chosen is None:
            raise ConfigError(NO_MODEL)
        if not isinstance(chosen, str):
            return chosen
        return self._models.setdefault(chosen, ProviderModel(chosen, self.settings.agent))

    @contextmanager
    def label(self, wanted: str) -> Iterator[str]:
        """One that no agent at work has."""
        names = (wanted if number == 1 else f"{wanted} {number}" for number in count(1))
        self.labels.add(label := next(name for name in names if name not in self.labels))
        try:
            yield label
        finally:
            self.labels.remove(label)

    async def close(self) -> None:
        for task in list(self.independent):
            task.cancel()
            await outlast(task)
        if "store" in vars(self):
            await offload(lambda: self.store.prune(self.settings.agent.keep_days))
        for thread in self.conversations:
            thread.close()
        for model in self._models.values():
            await model.close()
