"""A file that calls add unique lines to, so that a lost, doubled or unreported change shows."""

from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks.load.trial import Trial, succeeded
from handrail import Result

EMPTY = "start\nEND\n"


class Ledger:
    def __init__(self, trial: Trial, workspace: Path, name: str) -> None:
        self.name = name
        self._trial = trial
        self._path = workspace / name
        self._results: dict[str, tuple[str, Result]] = {}
        self._path.write_text(EMPTY)

    def addition(self, *tools: str) -> tuple[str, str, dict[str, Any]]:
        """A new line, and a call of one of these tools that adds it."""
        line, tool = self._trial.unique("line"), self._trial.random.choice(tools)
        patch = f"*** Begin Patch\n*** Update File: {self.name}\n@@\n+{line}\n END\n*** End Patch"
        arguments = {
            "edit": {"path": self.name, "old_string": "END", "new_string": f"{line}\nEND"},
            "apply_patch": {"patch": patch},
            "bash": {"command": f"echo {line} >> {self.name}"},
        }
        return line, tool, arguments[tool]

    async def add(self, box: Any, *tools: str, stop_after: float | None = None) -> Result:
        line, tool, arguments = self.addition(*tools)
        if tool == "edit":
            await self._trial.call(box, "read", {"path": self.name, "limit": 1})
        return self.note(line, tool, await self._trial.call(box, tool, arguments, stop_after))

    def note(self, line: str, tool: str, result: Result) -> Result:
        self._results[line] = tool, result
        return result

    def verify(self) -> int:
        """Gives the number of lines that were added."""
        held = Counter(self._path.read_text().split())
        for line, (tool, result) in self._results.items():
            # A command that is cut short may have done its work or not. A file tool must know.
            possible = (
                (1,)
                if succeeded(result) or f"had already changed {self.name}" in result.text
                else (0, 1)
                if tool == "bash"
                else (0,)
            )
            self._trial.require(
                held[line] in possible,
                f"{line} is {held[line]} times in {self.name} after {tool}: {result!r}",
            )
        return sum(held[line] for line in self._results)
