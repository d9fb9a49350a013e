"""Explains the paths that a command's errors name, where the sandbox really does close them."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from handrail.core.decision import Confinement, Verdict
from handrail.core.effects import Read, Write
from handrail.core.paths import Target, is_within, shown_from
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
_READ_ONLY = re.compile(r"read-only file ?system|erofs|resource busy|ebusy|readonly database", re.I)
_REFUSED = re.compile(r"permission denied|not permitted|eacces|eperm|access ?denied", re.I)
_MISSING = re.compile(
    r"no such file|enoent|nonexistent|not found|does not exist|(?:unable to|can't) open", re.I
)
_WRITING = re.compile(
    r"creat|touch|mkdir|writ|remov|unlink|renam|\bmove\b|\btee\b|\block\b|: (?:line )?\d+: [^:]+: [^:]+$",
    re.I,
)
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
    lines = dict.fromkeys(line[:_LONGEST_LINE] for line in output.splitlines())
    errors = [
        line for line in lines if _READ_ONLY.search(line) or _REFUSED.search(line) or _MISSING.search(line)
    ]
    sentences: dict[str, None] = {}
    for line in errors[-_MOST_LINES:]:
        found = (_explain_path(path, line, scene) for path in _paths_in(line, scene))
        if sentence := next(filter(None, found), None):
            sentences[visible(sentence)] = None
    return list(sentences)[:_MOST_REFUSALS]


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
    places = scene.policy.places
    target = scene.facts.resolve(named)
    path, refused = target.path, bool(_READ_ONLY.search(line) or _REFUSED.search(line))
    widen = scene.confinement.widen
    if within_any(path, ("/dev", "/proc", places.private_tmp)) or (widen and within_any(path, widen.write)):
        return None
    if target.real != path:
        return _private_tmp(path, target) if scene.backend.private_tmp else None
    is_ours = within_any(path, (places.private_home, places.outputs))
    masks = scene.masks if scene.backend.hides_files and not is_ours else Masks()
    if holder_in(masks.hidden, path) and not (widen and within_any(path, widen.read)):
        return _closed("read", target, scene) if refused else None
    if refused and (holder_in(masks.read_only, path) or (path in masks.pinned and "busy" in line.lower())):
        return _protected(target, scene)
    if within_any(path, (*scene.reach.writable, places.private_home)):
        return _read_only_run(target) if refused and scene.confinement.read_only else None
    if within_any(path, (*scene.reach.readable, *(widen.read if widen else ()))):
        is_write = _READ_ONLY.search(line) or (refused and _WRITING.search(line))
        return _closed("write", target, scene) if is_write and not (widen and widen.write_all) else None
    return _outside(target, line, refused, scene)


def _outside(target: Target, line: str, refused: bool, scene: Scene) -> str | None:
    """A path that the host lacks too is no refusal, unless the command meant to make it."""
    writes = bool(_READ_ONLY.search(line) or _WRITING.search(line.replace(target.named, "PATH")))
    if os.path.lexists(target.path):
        return _closed("write" if writes else "read", target, scene)
    may_create = writes or refused or line.startswith("FileNotFoundError") or "ENOENT" in line
    folder = parent_of(target.path)
    if may_create and os.path.isdir(folder) and (refused or folder != "/"):
        return _closed("write", target, scene)
    return None


def _closed(kind: str, target: Target, scene: Scene) -> str:
    effect = Read(target) if kind == "read" else Write(target)
    decision = decide(scene.policy, Query(kind, {}, [effect]), scene.facts)
    opening = f"The sandbox refused a {'read of' if kind == 'read' else 'write to'} {target.shown}."
    if decision.verdict is Verdict.DENY and any(
        found.rule or found.layer == "floor" for found in decision.deciding
    ):
        return " ".join([opening, *decision.reasons, *decision.remedies])
    if asking := next((found.rule for found in decision.deciding if found.layer == "rule"), None):
        return f"{opening} The rule {asking} holds for it. Remove that rule, {_ESCALATE}."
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
    if target.path in scene.masks.pinned:
        return (
            f"The sandbox refused to move {target.shown}, as it holds a masked path. Ask the user to do it."
        )
    return _closed("write", target, scene)


def _read_only_run(target: Target) -> str:
    return (
        f"The sandbox refused a write to {target.shown}: this command ran in the read-only sandbox, as all "
        "do in `plan` mode, and so do those that seem only to read. It may write under /tmp."
    )


def _private_tmp(path: str, target: Target) -> str | None:
    if os.path.lexists(path) and not os.path.lexists(target.real):
        return (
            f"The sandbox has its own /tmp, without the host's {path}. To see it, add the rule read({path})."
        )
    return None
