"""Picks the files to show a server that looks only at open ones."""

import os
from collections.abc import Iterator, Sequence

from handrail.lsp.positions import Source
from handrail.lsp.project import ProjectFiles


def nearest_first(paths: Sequence[str], origin: str) -> list[str]:
    above = [origin[: index + 1] for index, character in enumerate(origin) if character == "/"]
    return sorted(paths, key=lambda path: (-sum(map(path.startswith, above)), path))


def mentioning(
    project: ProjectFiles, paths: Sequence[str], words: Sequence[str]
) -> Iterator[tuple[str, Source]]:
    for path in paths:
        source = project.source_or_none(path)
        if source and any(word in source.text for word in words):
            yield path, source


def import_name(path: str) -> str:
    """The word by which other files are likely to refer to this one."""
    folder, name = os.path.split(path)
    stem = name.partition(".")[0] or name
    return os.path.basename(folder) if stem in ("__init__", "index", "mod") else stem
