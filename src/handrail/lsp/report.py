"""Diagnostics as text for a model: counts, then a bounded list with the new ones first."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from handrail.core.paths import shown_from
from handrail.core.result import Result
from handrail.core.wording import count, listed, one_line, visible
from handrail.lsp.checking import Findings
from handrail.lsp.diagnostics import SEVERITIES, Diagnostic
from handrail.lsp.project import ProjectFiles


@dataclass(frozen=True)
class ReportEntry:
    path: str
    server: str
    diagnostic: Diagnostic
    new: bool | None
    """None where there is nothing to compare with."""

    def rank(self) -> tuple[bool, int, str, int, int]:
        each = self.diagnostic
        return not self.new, each.severity, self.path, each.line, each.character


@dataclass(frozen=True)
class Room:
    """How many lines a section gets."""

    lines: int
    old_lines: int


AFTER_A_CHANGE = Room(10, 5), Room(10, 3)
ON_REQUEST = Room(50, 50), Room(20, 20)


def without(now: Sequence[Diagnostic], before: Sequence[Diagnostic]) -> list[Diagnostic]:
    """Those of `now` that have no counterpart. Lines move, so the place is the last thing to go by."""
    keys: tuple[Callable[[Diagnostic], object], ...] = (
        lambda each: each,
        lambda each: (each.message, each.code, each.about),
        lambda each: (each.message, each.code),
    )
    for key in keys:
        now, before = _unmatched(now, before, key), _unmatched(before, now, key)
    return list(now)


def _unmatched(
    these: Sequence[Diagnostic], those: Sequence[Diagnostic], key: Callable[[Diagnostic], object]
) -> list[Diagnostic]:
    spare = Counter(map(key, those))
    left = []
    for each in these:
        spare[key(each)] -= 1
        if spare[key(each)] < 0:
            left.append(each)
    return left


class DiagnosticsReport:
    def __init__(
        self, project: ProjectFiles, findings: Sequence[Findings], before: Mapping[str, Findings]
    ) -> None:
        self._root = project.root
        self._source = cache(project.source_or_none)
        self._findings = findings
        self._before = before
        self._entries = sorted(self._compared(), key=ReportEntry.rank)

    def on_files(self, files: Mapping[str, Collection[str]], rooms: tuple[Room, Room]) -> Result:
        """`files` has the paths in question, each with the servers that were asked about it."""
        mine = [entry for entry in self._entries if entry.path in files]
        rest = [entry for entry in self._entries if entry.path not in files]
        lines = []
        if files:
            known = all(
                found.of(path) is not None
                for found in self._findings
                for path, servers in files.items()
                if found.server in servers
            )
            lines += self._section(listed([self._shown(path) for path in files], 3), mine, known, rooms[0])
        lines += self._others("Rest of the project", rest, rooms[1])
        return self._result(lines, mine[: rooms[0].lines] + rest[: rooms[1].lines])

    def on_folder(self, folder: str) -> Result:
        room = ON_REQUEST[0]
        name = "The project" if folder == self._root else self._shown(folder)
        return self._result(self._others(name, self._entries, room), self._entries[: room.lines])

    @property
    def _finished(self) -> bool:
        return not any(found.problem for found in self._findings)

    def _compared(self) -> Iterator[ReportEntry]:
        for found in self._findings:
            earlier = self._before.get(found.server)
            for path, diagnostics in found.files.items():
                before = earlier.of(path) if earlier else None
                new = None if before is None else set(without(diagnostics, before))
                for each in diagnostics:
                    yield ReportEntry(path, found.server, each, None if new is None else each in new)

    def _result(self, lines: list[str], shown: list[ReportEntry]) -> Result:
        for found in self._findings:
            if found.problem:
                lines.append(found.problem)
            elif found.skipped:
                lines.append(
                    f"Unknown: {count(found.skipped, 'other file')} that {found.server} was not shown."
                )
        text = "\n".join([f"Diagnostics ({', '.join(found.server for found in self._findings)}):", *lines])
        totals = Counter(SEVERITIES[entry.diagnostic.severity] for entry in self._entries)
        complete = self._finished and not any(found.skipped for found in self._findings)
        data = {"errors": totals["error"], "warnings": totals["warning"], "complete": complete}
        return Result(text, {**data, "diagnostics": [self._data(entry) for entry in shown]})

    def _others(self, name: str, entries: list[ReportEntry], room: Room) -> list[str]:
        in_part = any(found.skipped for found in self._findings)
        clean = "no problems in what was checked" if in_part else "no problems"
        return self._section(name, entries, self._finished, room, clean)

    def _section(
        self, name: str, entries: list[ReportEntry], known: bool, room: Room, clean: str = "no problems"
    ) -> list[str]:
        if not entries:
            return [f"{name}: {clean if known else 'unknown'}."]
        totals = Counter(entry.diagnostic.severity for entry in entries)
        head = listed(
            [count(totals[severity], noun) for severity, noun in SEVERITIES.items() if totals[severity]]
        )
        if (files := len({entry.path for entry in entries})) > 1:
            head += f" in {files:,} files"
        new = sum(bool(entry.new) for entry in entries)
        if all(entry.new is not None for entry in entries):
            head += f" ({new:,} new)"
        elif new:
            head += f" (at least {new:,} new)"
        surely_old = sum(entry.new is False for entry in entries)
        shown = entries[: min(room.lines, len(entries) - surely_old + room.old_lines)]
        lines = [f"{name}: {head}{'' if known else ', and more may be unknown'}.", *map(self._line, shown)]
        if len(shown) < len(entries):
            lines.append(f"  and {len(entries) - len(shown):,} more. Call diagnostics on a file or folder.")
        return lines

    def _line(self, entry: ReportEntry) -> str:
        said = self._data(entry)
        origin = f"{entry.server} {said['code']}".strip()
        place = f"{said['path']}:{said['line']}:{said['column']}"
        return f"  {'new ' if entry.new else ''}{said['severity']} {place} {said['message']} [{origin}]"

    def _data(self, entry: ReportEntry) -> dict[str, Any]:
        each, source = entry.diagnostic, self._source(entry.path)
        return {
            "path": self._shown(entry.path),
            "line": each.line + 1,
            "column": (source.column(each.line, each.character) if source else each.character) + 1,
            "severity": SEVERITIES[each.severity],
            "message": one_line(each.message),
            "code": one_line(each.code, 60),
            "server": entry.server,
        }

    def _shown(self, path: str) -> str:
        return visible(shown_from(self._root, path))
