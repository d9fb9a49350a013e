"""`handrail exec --preview`: show what a command would change, and apply just that."""

import sys
import termios
from collections.abc import Callable
from contextlib import closing

from rich.console import Console

from handrail.cli.exec import tell
from handrail.cli.exec_run import run_judged
from handrail.cli.prompt import coloured_diff
from handrail.cli.terminal import in_foreground
from handrail.commands.overlay import Overlay, OverlayChanges, require_overlays
from handrail.core.changes import Remove, effects_of
from handrail.core.effects import Effect, Execute
from handrail.core.paths import lineage
from handrail.core.wording import clipped, count, listed, visible
from handrail.session.boundary import Boundary


def preview(boundary: Boundary, execute: Execute, yes: bool) -> int:
    require_overlays(boundary.runner)
    with closing(Overlay(boundary.workspace, boundary.folders.scratch)) as overlay:
        code = run_judged(boundary, execute, overlay.folder)
        allowed, refused = _split(overlay.read(boundary.may_read), boundary.direct.allows)
        _show(allowed)
        if refused.entries:
            tell(f"Not applied, being protected or denied: {listed(refused.summary)}.")
        if not allowed.changes:
            tell("There is nothing to apply.")
        elif _wanted(len(allowed.changes), code, yes):
            applied = boundary.direct.commit(allowed.changes, f"exec {clipped(execute.command, 200)}")
            tell(applied.text, *boundary.runner.sweep())
            tell(f"Applied {count(len(allowed.changes), 'change')}. `handrail undo` takes it back.")
    return code


def _split(found: OverlayChanges, allows: Callable[[Effect], bool]) -> tuple[OverlayChanges, OverlayChanges]:
    """What may be applied, and what may not. An entry that has to stay keeps the folders around it."""
    allowed, refused = [], []
    untouched: set[str] = set()
    occupied: set[str] = set()
    for entry in found.entries:
        path = entry.target.path
        blocked = not untouched.isdisjoint(lineage(path)) or (
            isinstance(entry.change, Remove) and path in occupied
        )
        if blocked or (entry.change and not all(map(allows, effects_of(entry.change)))):
            refused.append(entry)
            untouched.add(path)
            occupied.update(lineage(path))
        else:
            allowed.append(entry)
    return OverlayChanges(tuple(allowed)), OverlayChanges(tuple(refused))


def _show(found: OverlayChanges) -> None:
    if diff := found.diff():
        if sys.stdout.isatty():
            Console(soft_wrap=True).print(coloured_diff(diff))
        else:
            print(visible(diff), end="", flush=True)
    for line in found.summary:
        print("  " + visible(line).replace("\n", "\\n"), file=sys.stderr)


def _wanted(changes: int, code: int, yes: bool) -> bool:
    if code:
        tell(f"The command exited with code {code}.")
    if yes and not code:
        return True
    if yes or not in_foreground():
        tell(
            "Nothing was changed."
            if yes
            else "Nothing was changed. Add --yes to apply it without a terminal."
        )
        return False
    termios.tcflush(0, termios.TCIFLUSH)  # What was typed before the question is no answer to it.
    print(f"Apply {count(changes, 'change')}? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
