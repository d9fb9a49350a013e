"""Other agents, as the tools that start them see them."""

from collections.abc import Mapping
from typing import Protocol

from handrail.core.context import Context
from handrail.core.effects import Spawn
from handrail.core.result import Result
from handrail.core.settings import ProfileSettings


class Agents(Protocol):
    def profiles(self) -> Mapping[str, ProfileSettings]:
        """By name, each with the name of the model that it would run on."""

    def spawn(self, profile: str) -> Spawn:
        """What starting this profile amounts to. Raises `Invalid` if there is no such profile."""

    async def delegate(
        self, context: Context, spawn: Spawn, prompt: str, label: str, thread: str | None
    ) -> Result:
        """Run a sub-agent to its conclusion, in a new thread or in one that it had before."""

    def start_thread(self, context: Context, spawn: Spawn, prompt: str, label: str) -> str:
        """Start an agent that no one waits for, and give its thread's id."""
