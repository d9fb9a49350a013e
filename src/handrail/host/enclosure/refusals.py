"""Explains the paths that a command's errors name, where the sandbox really does close them."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from handrail.core.decision import Confinement, Layer, Verdict
from handrail.core.effects import Escalate, Read, Write
from handrail.core.paths import Target, is_within, shown_from
from handrail.core.places import Places
from handrail.core.ports.sandbox import Backend, Masks
from handrail.core.wording import visible
from handrail.host.enclosure.disk import holder_in, name_of, parent_of, within_any
from handrail.host.enclosure.repository import CONFIG_NAMES
from handrail.policy.compile import Reach
from handrail.policy.decide import Query, decide
from handrail.policy.facts import Facts
from handrail.policy.policy import Policy

_MOST_REFUSALS = 5
_MOST_LINES = 60
_LONGEST_LINE = 2000
_READ_ONLY = ("read-only file", "erofs", "resource busy", "ebusy", "readonly database")
_REFUSED = (*_READ_ONLY, "denied", "not permitted", "eacces", "eperm")
_ERRORS = (*_REFUSED, "no such file", "enoent", "nonexistent", "not found", "not exist", "to open", "t open")
_WRITING = re.compile(r"creat|touch|mkdir|writ|remov|unlink|renam|\bmove\b|\btee\b|\block\b", re.I)
# The shell and most languages use the same words whether they meant to read or to write.
_EITHER = re.compile(r": (?:line )?\d+: [^:]+: [^:]+$|\[Errno \d+\]|ENOENT|EACCES")
_QUOTED = re.compile(r"""(?<!\w)['"‘`]([^'"‘’`]+)['"’`]""")
_WORD = re.compile(r"""[^\s'"‘’`:,;()\[\]<>=]+""")
_ESCALATE = "or call bash again with escalate"


class Scene(NamedTuple):
    """The sandbox as one command met it."""

    policy: Policy
    facts: Facts
    backend: Backend
    reach: Reach
    masks: Masks
    confinement: Confinement
    cwd: str


def explain(output: str, scene: Scene) -> list[str]:
    if not _says(output, _ERRORS):
        return []
    lines = dict.fromkeys(line[:_LONGEST_LINE] for line in output.splitlines())
    errors = [line for line in lines if _says(line, _ERRORS)]
    sentences: dict[str, None] = {}
    for line in errors[-_MOST_LINES:]:
        found = (_explain_path(path, line, scene) for path in _paths_in(line, scene))
        if sentence := next(filter(None, found), None):
            sentences[visible(sentence)] = None
    return list(sentences)[:_MOST_REFUSALS]


def _says(text: str, phrases: tuple[str, ...]) -> bool:
    text = text.lower()
    return any(phrase in text for phrase in phrases)


def _paths_in(line: str, scene: Scene) -> Iterator[str]:
    """The likeliest first: what is quoted, then a whole field, which may hold spaces, then single words."""
    fields = line.replace("\0", "").split(": ")
    # An error begins with the name of the program, which is not what was refused.
    text = ": ".join(fields[len(fields) > 2 :])
    whole = [
        field for field in text.split(": ") if field.startswith("/") or "/" not in field.partition(" ")[2]
    ]
    names = _QUOTED.findall(text)[::-1] + [field for field in whole if field.startswith("/")]
    for name in dict.fromkeys([*names, *(word.rstrip(".") for word in _WORD.findall(text)), *whole]):
        if not name or name.startswith("//"):
            continue
        # Git names its files from the top of the working tree, wherever it was started.
        for folder in (scene.cwd, scene.policy.places.workspace):
            path = os.path.normpath(os.path.join(folder, name))
            if (
                "/" in name
                or os.path.lexists(path)
                or (scene.confinement.read_only and name in (*names, *fields[-2:-1]))
            ):
                yield path


def _explain_path(named: str, line: str, scene: Scene) -> str | None:
    places, widen = scene.policy.places, scene.confinement.widen or Escalate()
    target = scene.facts.resolve(named)
    path, refused = target.path, _says(line, _REFUSED)
    if within_any(path, ("/dev", "/proc", places.private_tmp, places.outputs, *widen.write)):
        return None
    if target.real != path:
        return _private_tmp(path, target) if scene.backend.private_tmp else None
    if masked := refused and _masked(target, line, scene):
        return masked
    if within_any(path, (*scene.reach.writable, places.private_home)):
        if not refused:
            return _private_home(path, places)
        return _read_only_run(target) if scene.confinement.read_only else None
    words = line.replace(target.named, "PATH")
    writes = _says(line, _READ_ONLY) or bool(_WRITING.search(words))
    if within_any(path, (*scene.reach.readable, *widen.read)):
        is_refusal = refused and (writes or _EITHER.search(words)) and not widen.write_all
        return _closed("write", target, scene) if is_refusal else None
    return None if widen.write_all else _outside(target, writes, bool(_EITHER.search(words)), refused, scene)


def _masked(target: Target, line: str, scene: Scene) -> str | None:
    path, widen = target.path, scene.confinement.widen or Escalate()
    if (cover := holder_in(scene.masks.hidden, path)) and not within_any(cover, widen.read):
        return _closed("write" if _says(line, _READ_ONLY) else "read", target, scene)
    if not scene.backend.hides_files:
        return None
    if holder_in(scene.masks.read_only, path):
        return _protected(target, scene)
    if path in scene.masks.pinned and "busy" in line.lower():
        return (
            f"The sandbox refused to move {target.shown}, which holds a masked path. Ask the user to do it."
        )
    return None


def _outside(target: Target, writes: bool, may_write: bool, refused: bool, scene: Scene) -> str | None:
    """A path that the host lacks too is no refusal, unless the command meant to make it."""
    if not os.path.lexists(target.path):
        folder = parent_of(target.path)
        could_make = os.path.isdir(folder) and (writes or may_write) and folder != "/"
        return _closed("write", target, scene) if refused or could_make else None
    if writes:
        return _closed("write", target, scene)
    sentence = _closed("read", target, scene)
    if may_write and _ESCALATE in sentence:
        sentence += f" To write it, add the rule write({_pattern('write', target, scene)})."
    return sentence


def _closed(kind: str, target: Target, scene: Scene) -> str:
    effect = Read(target) if kind == "read" else Write(target)
    findings = decide(scene.policy, Query(kind, {}, [effect]), scene.facts).findings
    opening = f"The sandbox refused a {'read of' if kind == 'read' else 'write to'} {target.shown}."
    for found in findings:
        # No allow rule outranks these, so offering one would mislead.
        if found.layer in (Layer.FLOOR, Layer.RULE) and found.verdict is not Verdict.ALLOW:
            return " ".join(filter(None, (opening, found.reason, found.remedy)))
    return f"{opening} To allow it, add the rule {kind}({_pattern(kind, target, scene)}), {_ESCALATE}."


def _pattern(kind: str, target: Target, scene: Scene) -> str:
    places = scene.policy.places
    path, ending = target.path, "/**" if os.path.isdir(target.path) else ""
    # Programs write a file by making another beside it, so a rule for writing needs the folder.
    is_narrow = not is_within(places.home, parent_of(path)) and not is_within(path, places.workspace)
    if kind == "write" and not ending and is_narrow:
        path, ending = parent_of(path), "/**"
    return re.sub(r"([\\*?\[])", r"\\\1", shown_from(places.workspace, path)) + ending


def _protected(target: Target, scene: Scene) -> str:
    if name_of(target.path) in CONFIG_NAMES and ".git/" in target.path:
        return (
            f"The sandbox refused a write to {target.shown}, which is protected: it can make git run code "
            "later, so no rule opens it. Give a setting for one command with `git -c`, or a URL in place of "
            'a remote. To store it, ask the user, or call bash again with escalate={"unsandboxed": true}.'
        )
    return _closed("write", target, scene)


def _read_only_run(target: Target) -> str:
    return (
        f"The sandbox refused a write to {target.shown}: this command ran in the read-only sandbox, as all "
        "do in `plan` mode, and so do those that seem only to read. It may write under /tmp."
    )


def _private_home(path: str, places: Places) -> str | None:
    real = places.home + path[len(places.private_home) :]
    if is_within(path, places.private_home) and os.path.lexists(real) and not os.path.lexists(path):
        return f"In the sandbox, ~ is a private home. To read the user's file, name it in full: {real}"
    return None


def _private_tmp(path: str, target: Target) -> str | None:
    if os.path.lexists(path) and not os.path.lexists(target.real):
        return (
            f"The sandbox has its own /tmp, without the host's {path}. To see it, add the rule read({path})."
        )
    return None
