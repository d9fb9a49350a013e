"""Adds up changes and renames that followed each other, to what they come to in the end."""

from collections.abc import Callable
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
        self.size: int | None = None
        self.step = 0
        """The last that changed it."""

    def has_moved_whole(self) -> bool:
        """Otherwise what it held is known, path by path."""
        if (self.parent, self.name) == self.home or self.origin is None:
            return False
        return self.delta is None or all(map(is_folder, self.delta)) or self.delta.keeps_content


class Tally:
    def __init__(self, is_same: Callable[[str, Delta], bool] = lambda key, delta: False) -> None:
        """`is_same` may excuse a difference between what one step left and what the next found."""
        self._is_same = is_same
        self.at = TallyEntry().at
        self._changed: dict[TallyEntry, None] = {}
        self._moved: dict[TallyEntry, None] = {}
        self._gaps: dict[TallyEntry, list[Delta]] = {}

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
        whole = [entry for entry in self._moved if entry.has_moved_whole()]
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
        sizes = {entry.origin: entry.size for entry in whole}
        parts = [Part(inside, at, targets.get(at, ""), sizes.get(at)) for at, inside in deltas.items()]
        return parts if targets or deltas[""] else []

    def add(self, parts: Parts, step: int = 0, since: int | None = None) -> None:
        """The next step. With `since`, it ran beside the steps after that one."""
        # What moves is lifted out, so that no order of the moves can put one in another's way.
        aside = {part.source: f"\0{at}" for at, part in enumerate(parts) if part.source}
        for source in sorted(aside, reverse=True):
            self.move(source, aside[source])
        for part in parts:
            for key, delta in part.deltas.items():
                entry = self.at(aside.get(part.source, "") + key[len(part.target) :])
                ran_beside = since is not None and since < entry.step
                self.put(entry, self._joined(entry, key, delta, ran_beside))
                entry.step, entry.size = step, None
        for part in sorted(parts[1:], key=lambda part: part.target):
            self.at(aside[part.source]).size = part.size
            self.move(aside[part.source], part.target)

    def _joined(self, entry: TallyEntry, key: str, delta: Delta, ran_beside: bool) -> Delta:
        """A command becomes a step when it ends, so an earlier step may have built on its work."""
        so_far = entry.delta
        if not (so_far and so_far.is_change):
            return delta
        if same(*(between := Delta(so_far.after, delta.before))) or self._is_same(key, between):
            return Delta(so_far.before, delta.after)
        gaps = self._gaps.setdefault(entry, [])
        for gap in gaps:
            if same(gap.before, delta.before) and _made(delta, gap.after):
                gaps.remove(gap)
                return so_far
        if _made(delta, so_far.before):
            return Delta(delta.before, so_far.after)
        if ran_beside and _wrote_in_turns(so_far, delta):
            gaps[:] = [rest for gap in gaps for rest in _not_covered(gap, delta)]
            gaps += _gaps_among(Delta(delta.after, so_far.before))
            before, after = zip(so_far, delta, strict=True)
            return Delta(min(before, key=_time), max(reversed(after), key=_time))
        gaps.append(between)
        return Delta(so_far.before, delta.after)


def combined(*steps: Parts) -> Parts:
    changing = [parts for parts in steps if parts]
    if len(changing) == 1:
        return changing[0]
    tally = Tally()
    for parts in changing:
        tally.add(parts)
    return tally.parts()


def _time(node: Node | None) -> int:
    return node.version if node else 0


def _not_covered(gap: Delta, delta: Delta) -> list[Delta]:
    if _time(delta.after) < _time(gap.before) or _time(gap.after) < _time(delta.before):
        return [gap]
    return _gaps_among(Delta(gap.before, delta.before), Delta(delta.after, gap.after))


def _gaps_among(*spans: Delta) -> list[Delta]:
    return [span for span in spans if _time(span.before) < _time(span.after) and not same(*span)]


def _made(delta: Delta, file: Node | None) -> bool:
    """Whether it wrote that very version, and not a later one like it."""
    return bool(file and file.is_file) and same(delta.after, file) and _time(delta.after) <= _time(file)


def _wrote_in_turns(first: Delta, second: Delta) -> bool:
    """Then the order of their steps is not that of the file's versions, of which two can have one time."""
    if not (first.before and first.after and second.before and second.after):
        return False
    return first.before.inode == second.before.inode and _time(second.before) <= _time(first.after)
