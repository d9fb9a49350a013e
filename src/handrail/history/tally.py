"""Adds up changes and renames that followed each other, to what they come to in the end."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Self

from handrail.core.paths import holder_in
from handrail.history.nodes import Delta, Deltas, Node, Part, Parts, is_folder, same
from handrail.sandbox.supervisor.saved.tree import Branch


class TallyEntry(Branch):
    def __init__(self, parent: Self | None = None, name: str = "") -> None:
        super().__init__(parent, name)
        self.origin: str | None = name
        """Its path at the start. None in a place that something else has left since."""
        if parent and parent.parent:
            self.origin = None if parent.origin is None else f"{parent.origin}/{name}"
        self.home = (parent, name)
        self.delta: Delta | None = None

    def has_moved_whole(self) -> bool:
        """Otherwise what it held is known, path by path."""
        if (self.parent, self.name) == self.home or self.origin is None:
            return False
        return self.delta is None or all(map(is_folder, self.delta)) or self.delta.keeps_content


class Tally:
    def __init__(self) -> None:
        self.at = TallyEntry().at
        self._changed: dict[TallyEntry, None] = {}
        self._moved: dict[TallyEntry, None] = {}
        self._gaps: dict[TallyEntry, list[Delta]] = {}

    @classmethod
    def of(cls, steps: Iterable[Parts], is_same: Callable[[str, Delta], bool] | None = None) -> "Tally":
        """The oldest step comes first. `is_same` may excuse a difference between two of them."""
        tally = cls()
        for parts in steps:
            tally._add(parts, is_same or (lambda key, delta: False))
        return tally

    def put(self, entry: TallyEntry, delta: Delta) -> None:
        entry.delta, self._changed[entry] = delta, None

    def move(self, source: str, target: str, exchange: bool = False) -> None:
        moving, other = self.at(source), self.at(target)
        if not exchange:
            other = other.vacate()
            other.origin = None
        moving.trade_places(other)
        self._moved |= {moving: None, other: None}

    def gaps(self) -> set[str]:
        """The paths that someone else changed between two of the steps."""
        return {path for entry, gaps in self._gaps.items() if gaps and (path := entry.path())}

    def parts(self) -> Parts:
        whole = (entry for entry in self._moved if entry.has_moved_whole())
        targets = {entry.origin or "": path for entry in whole if (path := entry.path())}
        sources = {target: source for source, target in targets.items()}
        befores: dict[tuple[str, str], Node] = {}
        afters: dict[tuple[str, str], Node] = {}
        for entry in self._changed:
            before, after = entry.delta or (None, None)
            if before and (origin := entry.origin):
                source = (targets and holder_in(targets, origin)) or ""
                befores[source, targets.get(source, "") + origin[len(source) :]] = before
            if after and (path := entry.path()):
                afters[sources.get((sources and holder_in(sources, path)) or "", ""), path] = after
        deltas: dict[str, Deltas] = {source: {} for source in ("", *targets)}
        for place in befores | afters:
            if (delta := Delta(befores.get(place), afters.get(place))).is_change:
                deltas[place[0]][place[1]] = delta
        parts = [Part(inside, source, targets.get(source, "")) for source, inside in deltas.items()]
        return parts if targets or deltas[""] else []

    def _add(self, parts: Parts, is_same: Callable[[str, Delta], bool]) -> None:
        """What moves is lifted out, so that no order of the moves can put one in another's way."""
        aside = {part.source: f"\0{at}" for at, part in enumerate(parts) if part.source}
        for source in sorted(aside, reverse=True):
            self.move(source, aside[source])
        for part in parts:
            for key, delta in part.deltas.items():
                entry = self.at(aside.get(part.source, "") + key[len(part.target) :])
                self.put(entry, self._joined(entry, delta, partial(is_same, key)))
        for part in sorted(parts[1:], key=lambda part: part.target):
            self.move(aside[part.source], part.target)

    def _joined(self, entry: TallyEntry, delta: Delta, is_same: Callable[[Delta], bool]) -> Delta:
        """A command becomes a step when it ends, so an earlier step may have built on its work."""
        so_far = entry.delta
        if not (so_far and so_far.is_change):
            return delta
        if not same(so_far.after, delta.before) and not is_same(between := Delta(so_far.after, delta.before)):
            gaps = self._gaps.setdefault(entry, [])
            for gap in gaps:
                if same(gap.before, delta.before) and _made(delta, gap.after):
                    gaps.remove(gap)
                    return so_far
            if _made(delta, so_far.before):
                return Delta(delta.before, so_far.after)
            gaps.append(between)
        return Delta(so_far.before, delta.after)


def _made(delta: Delta, file: Node | None) -> bool:
    """Whether it wrote that very version, and not one like it."""
    before, after = delta
    if not (after and file and file.is_file and same(after, file)):
        return False
    return (before.modified if before else 0) <= after.modified == file.modified


def combined(*steps: Parts) -> Parts:
    changing = [parts for parts in steps if parts]
    return changing[0] if len(changing) == 1 else Tally.of(changing).parts()
