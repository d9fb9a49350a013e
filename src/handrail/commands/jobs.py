"""The commands of a session that outlive their call."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from handrail.commands.command import RunningCommand
from handrail.core.errors import Failed
from handrail.core.events import Notify
from handrail.core.ports.shell import Ending, Job, State
from handrail.core.wording import clipped, listed

FINISHED_JOBS_KEPT = 100


@dataclass
class RunningJob:
    job: Job
    command: RunningCommand
    attended: int = 0
    """How many calls are about to report on it, so that its end needs no notice."""

    def __str__(self) -> str:
        return str(self.job)


class Jobs:
    def __init__(self, notify: Notify, sweep: Callable[[], Awaitable[list[str]]]) -> None:
        self._notify = notify
        self._sweep = sweep
        self._entries: dict[str, RunningJob] = {}
        self._followers: set[asyncio.Task[None]] = set()
        self._started = 0

    def running(self) -> list[RunningJob]:
        return [entry for entry in self._entries.values() if not entry.command.is_gone()]

    def next_id(self) -> str:
        self._started += 1
        return f"job-{self._started}"

    def add(self, job: Job, command: RunningCommand, timeout: float | None, spent: float) -> None:
        finished = [name for name, entry in self._entries.items() if entry.command.is_gone()]
        for name in finished[:-FINISHED_JOBS_KEPT]:
            del self._entries[name]
        self._entries[job.id] = entry = RunningJob(job, command)
        follower = asyncio.create_task(self._follow(entry, timeout, spent))
        self._followers.add(follower)
        follower.add_done_callback(self._followers.discard)

    def find(self, name: str) -> RunningJob:
        if entry := self._entries.get(name) or self._entries.get(f"job-{name}"):
            return entry
        known = listed([str(entry) for entry in reversed(self._entries.values())])
        advice = f"This session has {known}." if known else "Start one with bash and background=true."
        raise Failed(f"There is no job `{clipped(name, 60)}`. {advice}")

    async def close(self) -> None:
        await asyncio.gather(*self._followers, return_exceptions=True)

    async def _follow(self, entry: RunningJob, timeout: float | None, spent: float) -> None:
        command = entry.command
        if not await command.wait(command.is_gone, timeout and timeout - spent):
            await command.stop(State(Ending.TIMEOUT, timeout=timeout))
        if entry.attended:
            return
        unread = " Its output waits in job_output." if command.transcript.unread else ""
        self._notify(f"Job {entry} {command.state}.{unread}")
        for sentence in await self._sweep():
            self._notify(sentence)
