"""Sentences that the pipeline adds to a result."""

from collections.abc import Sequence

from handrail.core.wording import count, listed, visible


def changed_files_note(changed: Sequence[str]) -> str:
    """Git's own files are many and say little, so each repository counts as one entry."""
    names = list(dict.fromkeys(map(_outside_git, changed)))
    shown = [visible(name).replace("\n", "\\n") for name in names[:20]] + names[20:]
    return f"Changed {count(len(names), 'path')}: {listed(shown, 20)}."


def _outside_git(path: str) -> str:
    before, found, _ = f"/{path}/".partition("/.git/")
    return f"{before}/.git/"[1:] if found else path
