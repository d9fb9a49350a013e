"""Explains the paths that a command's errors name, where the sandbox really does close them."""

import logging
import os
import re
from dataclasses import dataclass

from handrail.commands.error_paths import Complaint, complaints_in
from handrail.core.decision import Confinement, Layer, Verdict
from handrail.core.effects import Escalate, Read, Write
from handrail.core.paths import Target, holder_in, is_within, parent_of, shown_from, within_any
from handrail.core.places import Places
from handrail.core.ports.sandbox import Backend, Masks
from handrail.core.wording import visible
from handrail.files.disk import look
from handrail.policy.compile import Reach
from handrail.policy.decide import Query
from handrail.policy.policy import Policy
from handrail.protection.facts import FactCollector

log = logging.getLogger(__name__)

_MOST_REFUSALS = 5
_SIGNAL_REFUSED = (
    "The sandbox refused a signal: that process is Handrail's own, or was started with other rights."
)
_LOCAL_REMOTE = re.compile(
    r"unable to access '.{,500}: Failed to connect to (?:localhost|127\.0\.0\.1)(?: port |:)(\d+)"
)


@dataclass(frozen=True)
class Scene:
    """The sandbox as one command met it."""

    policy: Policy
    facts: FactCollector
    backend: Backend
    reach: Reach
    masks: Masks
    confinement: Confinement
    cwd: str
    for_model: bool
    """A person at the command line has no tools to call."""


def explain(output: str, scene: Scene) -> list[str]:
    sentences = dict.fromkeys(_explain(complaint, scene) for complaint in complaints_in(output))
    if remote := _LOCAL_REMOTE.search(output):
        sentences[_own_loopback(remote[1], scene)] = None
    return [visible(sentence) for sentence in sentences if sentence][:_MOST_REFUSALS]


def _explain(complaint: Complaint, scene: Scene) -> str | None:
    if complaint.is_about_a_signal:
        return _SIGNAL_REFUSED + " End a job with job_kill." * scene.for_model
    # Git names its files from the top of the working tree, wherever it was started.
    paths = complaint.paths((scene.cwd, scene.policy.places.workspace), scene.confinement.read_only)
    return next(filter(None, (_try_path(path, complaint, scene) for path in paths)), None)


def _own_loopback(port: str, scene: Scene) -> str:
    """Whether the host has such a server is not for a command to learn."""
    escalating = ", or run it again with escalate" * scene.for_model
    return (
        "The sandbox has a localhost of its own. If that remote runs outside it, add the rule "
        f"net(localhost:{port}){escalating}."
    )


def _try_path(named: str, complaint: Complaint, scene: Scene) -> str | None:
    """A command can print anything, such as a loop of links or a name that no file can have."""
    try:
        return _explain_path(named, complaint, scene)
    except Exception:
        log.debug("A path in a command's errors could not be explained", exc_info=True)
        return None


def _explain_path(named: str, complaint: Complaint, scene: Scene) -> str | None:
    places, widen = scene.policy.places, scene.confinement.widen or Escalate()
    target = scene.facts.resolve(named)
    path = target.path
    if path in widen.write and complaint.refused and complaint.removes:
        return f"The sandbox opened {target.shown}, but not its folder. To remove it, {_deleting(scene)}."
    if within_any(path, ("/dev", "/proc", places.private_tmp, places.outputs, *widen.write)):
        return None
    if target.real != path:
        return _private_tmp(path, target) if scene.backend.private_tmp else None
    if complaint.refused and (masked := _masked(target, complaint, scene)) is not None:
        return masked
    if within_any(path, (*scene.reach.writable, places.private_home)):
        if not complaint.refused:
            return _private_home(path, places)
        return _read_only_run(target) if scene.confinement.read_only else _another_users(target)
    if widen.write_all:
        return None
    if within_any(path, (*scene.reach.readable, *widen.read)):
        is_refusal = complaint.refused and (complaint.writes(named) or complaint.may_write(named))
        return _closed("write", target, scene) if is_refusal else None
    return _outside(target, complaint, scene)


def _masked(target: Target, complaint: Complaint, scene: Scene) -> str | None:
    path, widen = target.path, scene.confinement.widen or Escalate()
    if (cover := holder_in(scene.masks.hidden, path)) and not within_any(cover, widen.read):
        writes = complaint.read_only or (cover in scene.masks.stand_ins and scene.backend.stands_in)
        return _closed("write" if writes else "read", target, scene)
    if not scene.backend.hides_files:
        return None
    is_shown = within_any(path, (*scene.reach.readable, *scene.reach.writable, *widen.read, *widen.write))
    if is_shown and (cover := holder_in(scene.masks.read_only, path)):
        if cover in scene.masks.protected and not scene.confinement.read_only:
            # A no to its draft has a note of its own.
            return "" if "not permitted" in complaint.line else _protected(cover, complaint, scene)
        return _closed("write", target, scene)
    if path in scene.masks.pinned and "busy" in complaint.line.lower():
        return (
            f"The sandbox refused to move {target.shown}, which holds a masked path. Ask the user to do it."
        )
    return None


def _outside(target: Target, complaint: Complaint, scene: Scene) -> str | None:
    """A path that the host lacks too is no refusal, unless the command meant to make it."""
    writes, may_write = complaint.writes(target.named), complaint.may_write(target.named)
    if not os.path.lexists(target.path):
        folder = parent_of(target.path)
        could_make = os.path.isdir(folder) and (writes or may_write) and folder != "/"
        if complaint.refused and is_within(target.path, "/tmp") and not scene.backend.private_tmp:
            return f"The sandbox refused a write to {target.shown}. Here, temporary files go in $TMPDIR."
        return _closed("write", target, scene) if complaint.refused or could_make else None
    return _closed("write" if writes else "read", target, scene, offer_writing=may_write and not writes)


def _closed(kind: str, target: Target, scene: Scene, offer_writing: bool = False) -> str:
    query = Query(kind, {}, [Read(target) if kind == "read" else Write(target)])
    findings = scene.facts.decide(scene.policy, query).findings
    opening = f"The sandbox refused a {'read of' if kind == 'read' else 'write to'} {target.shown}."
    for found in findings:
        # No allow rule outranks these, so offering one would mislead.
        if found.layer in (Layer.FLOOR, Layer.RULE) and found.verdict is not Verdict.ALLOW:
            return " ".join(filter(None, (opening, found.reason, found.remedy)))
    escalating = ", or run it again with escalate" * scene.for_model
    writing = f" To write it, add the rule write({_pattern('write', target, scene)})." * offer_writing
    rule = f"{kind}({_pattern(kind, target, scene)})"
    return f"{opening} To allow it, add the rule {rule}{escalating}.{writing}"


def _pattern(kind: str, target: Target, scene: Scene) -> str:
    places = scene.policy.places
    path, ending = target.path, "/**" if os.path.isdir(target.path) else ""
    # Programs write a file by making another beside it, so a rule for writing needs the folder.
    is_narrow = not is_within(places.home, parent_of(path)) and not is_within(path, places.workspace)
    if kind == "write" and not ending and is_narrow:
        path, ending = parent_of(path), "/**"
    return re.sub(r"([\\*?\[])", r"\\\1", shown_from(places.workspace, path)) + ending


def _protected(cover: str, complaint: Complaint, scene: Scene) -> str:
    shown = shown_from(scene.policy.places.workspace, cover)
    if complaint.removes and "/.git/" in cover:
        folder = shown[: shown.index(".git/") + len(".git")]
        return f"The sandbox keeps the hooks and config of {folder}. To remove it all, {_deleting(scene)}."
    way = "use a file tool, and the user is asked" if scene.for_model else "do that outside the sandbox"
    return f"The sandbox refused this change to {shown}, which is protected. To change it, {way}."


def _deleting(scene: Scene) -> str:
    return "use the delete tool" if scene.for_model else "do that outside the sandbox"


def _another_users(target: Target) -> str | None:
    found = look(target.real) or look(parent_of(target.real))
    if os.geteuid() != 0 or found is None or found.st_uid == 0:
        return None
    return (
        f"In the sandbox root obeys file modes, and {target.shown} or its folder belongs to user "
        f"{found.st_uid}. Handrail should be run as that user."
    )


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
