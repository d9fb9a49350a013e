"""An undo or a redo: who may force one, and which of its writes the floor lets pass."""

from collections.abc import Sequence
from itertools import islice

from handrail.core.decision import Finding, Layer, Verdict
from handrail.core.effects import Effect, Restore, Write
from handrail.core.paths import ancestors, parent_of, shown_from
from handrail.core.places import Places
from handrail.policy.effects.case import Case
from handrail.policy.protected import is_protected


def judge_restore(case: Case, effect: Restore) -> None:
    if effect.forced and not case.query.by_person:
        reason = "Only the user may force an undo. Ask them to run `handrail undo --force`."
        case.add(Finding(Verdict.DENY, Layer.FLOOR, str(effect), reason))


def without_whole_repositories(workspace: str, effects: Sequence[Effect]) -> list[Effect]:
    """A git folder that goes or returns whole is judged by its other files.

    Its hooks and config are protected against being changed. Here they only vanish, or come back as they
    were, and otherwise no `git init` or `git clone` could be undone.
    """
    whole = {e.target.path for e in effects if type(e) is Write and e.action != "modify"}
    by_name_alone = Places(workspace, "")

    def git_depth(path: str) -> int:
        """How many names lead from the outermost `.git` to the path, with both counted."""
        names = shown_from(workspace, path).split("/")
        return len(names) - names.index(".git") if ".git" in names else 0

    def goes_with_its_repository(write: Write) -> bool:
        path = write.target.path
        if (depth := git_depth(path)) == 1:
            return write.action == "create" and (f"{path}/HEAD" in whole or parent_of(path) in whole)
        if not (depth and is_protected(by_name_alone, write.target.real)):
            return False
        return any(top in whole and f"{top}/HEAD" in whole for top in islice(ancestors(path), depth - 1))

    return [e for e in effects if not (type(e) is Write and goes_with_its_repository(e))]
