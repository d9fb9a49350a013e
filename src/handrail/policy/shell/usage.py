"""What one program does with its arguments, and helpers for saying so."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from handrail.policy.shell.model import Access, PathUse, Word
from handrail.policy.shell.options import tail
from handrail.policy.shell.state import path_of

HERE = Word(".")
UNKNOWN = Word("{}", computed=True, pattern="*", splits=True)
_MAX_PATH_LENGTH = 4096


@dataclass(frozen=True)
class InnerCommand:
    """A command that a program starts."""

    words: Sequence[Word]
    folder: Word = HERE


@dataclass(frozen=True)
class ProgramUsage:
    read_only: bool = False
    paths: Sequence[PathUse] = ()
    runs_code: bool = False
    folders: Sequence[Word] = ()
    """Folders that it enters, one after the other, before it looks at `paths`."""
    launches: Sequence[InnerCommand] = ()
    lists: Sequence[Word] = ()
    """If all that it prints is names of files, words that stand for those files."""
    filters: bool = False
    """It only drops or reorders the lines of its input."""
    opaque: str = ""


def paths(
    words: Iterable[Word],
    access: Access = "read",
    *,
    recursive: bool = False,
    certain: bool = True,
    names_only: bool = False,
    follows_links: bool = False,
) -> list[PathUse]:
    return [
        PathUse(
            path_of(word),
            # Deleting what a search picks out is not deleting the folder that was searched.
            "write" if access == "delete" and word.found == "some" else access,
            recursive=recursive or bool(word.found),
            glob=word.glob or word.computed,
            certain=certain,
            computed=word.computed,
            names_only=names_only,
            follows_links=follows_links,
        )
        for word in words
        if word.text and (word.text != "-" or access != "read")
    ]


def patterns(words: Iterable[Word], names_only: bool = False) -> list[PathUse]:
    """The files that the shell puts in place of words that were not meant as paths."""
    matched = (w for w in words if (w.glob or w.found) and not w.computed and not w.text.startswith("-"))
    return paths(matched, certain=False, names_only=names_only)


def possible_paths(words: Iterable[Word]) -> list[PathUse]:
    """Whatever could be a path among the arguments of a program that is not known."""
    candidates = []
    for word in words:
        text = word.text
        if "\n" in text or len(text) > _MAX_PATH_LENGTH or (word.computed and "/" not in word.pattern):
            continue
        if "=" in text:
            word = tail(word, text.index("=") + 1)
        elif text.startswith("-"):
            word = tail(word, 2 if text[2:3] in ("/", ".", "@") else len(text))
        for prefix in ("@", "file://"):
            word = tail(word, len(prefix)) if word.text.startswith(prefix) else word
        if "://" not in word.text:
            candidates.append(word)
    return paths(candidates, certain=False)


def below(roots: Iterable[Word], everything: bool = False) -> list[Word]:
    """Words that stand for the files that a search of `roots` finds."""
    return [
        root._replace(text="{}", pattern=root.pattern or root.text, found="all" if everything else "some")
        for root in roots
    ]
