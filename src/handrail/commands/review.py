"""Judges what commands want to do to protected paths, and has the committer make what may be made."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from handrail.core.decision import Finding, Layer, Verdict
from handrail.core.errors import HandrailError
from handrail.core.paths import holder_in, within_any
from handrail.core.ports.history import Followed, Follower
from handrail.core.ports.sandbox import Masks
from handrail.core.wording import listed, on_one_line, visible
from handrail.files.disk import LARGEST_VERSION
from handrail.files.session_folders import SessionFolders
from handrail.policy.decide import Query
from handrail.policy.limits import PROTECTED
from handrail.protection.expected import Expected
from handrail.protection.held_back import HeldBack
from handrail.protection.proposals import Proposal
from handrail.protection.quarantine import keep_in_quarantine, make_parent_writable
from handrail.protection.vouching import Vouching

Ask = Callable[[Query, str, str], str | None]
"""Given a title and a diff too. Gives a refusal, which is empty for a yes, or None if it was withdrawn."""
Remask = Callable[[Collection[str]], Masks]
"""Brings the masks up to date. Those paths are protected too, for as long as commands run."""

TOOL = "protected"
"""The name under which these questions are audited."""

_APPROVED = Finding(
    Verdict.ALLOW, Layer.MODE, "change files", "The command that makes this change was allowed."
)
_CHANGED = "A file that was shown with it has changed since. Try again."
_UNASKED = "The call had ended, so no one was asked."


@dataclass
class Outcome:
    landed: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    undecided: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass
class Review:
    """It blocks, also for a person, so its caller holds no lock that other calls need."""

    folders: SessionFolders
    vouching: Vouching
    held_back: HeldBack
    expected: Expected
    history: Follower
    ask: Ask
    remask: Remask
    own: tuple[str, ...]

    def vouched(self, proposal: Proposal) -> frozenset[str]:
        return self.vouching.vouched(proposal.fresh_edits(), proposal.whole)

    def settle(
        self, proposal: Proposal, command: Followed | None, *, may_ask: bool = True, may_wait: bool = False
    ) -> Outcome:
        """With `may_wait`, a question that is withdrawn leaves everything undecided."""
        vouched = self.vouched(proposal) if may_ask else frozenset()
        outcome, accepted, refused = Outcome(), [], []
        for paths in filter(None, (sorted(vouched), sorted(proposal.edits.keys() - vouched))):
            refusal = self._ask(proposal, paths, vouched) if may_ask else None
            if refusal is None and may_wait:
                return Outcome(undecided=list(proposal.versions))
            if refusal == "":
                accepted += paths
            else:
                refused += paths
                outcome.notes.append(self._refused(proposal, paths, refusal or _UNASKED))
        try:
            self._land(proposal, accepted, command)
            outcome.landed = accepted
            if asked := [path for path in accepted if path not in vouched]:
                outcome.notes.append(f"The user approved the change to {self._names(proposal, asked)}.")
        except HandrailError as error:
            refused += accepted
            outcome.notes.append(self._refused(proposal, accepted, str(error)))
        for path in outcome.landed:
            self.vouching.note_landed(path, proposal.edits[path])
        if proposal.edits:
            self.held_back.update(set(refused).intersection(proposal.by_git), outcome.landed)
        if may_ask:
            self.remask(())
        outcome.refused = [*refused, *proposal.unreadable]
        outcome.notes += too_large([proposal.shown(path) for path in proposal.unreadable])
        return outcome

    def _ask(self, proposal: Proposal, paths: list[str], vouched: frozenset[str]) -> str | None:
        if why := proposal.why_unsafe(paths, self.own):
            return why
        arguments = {"paths": list(map(proposal.shown, paths))}
        protected = {path: path in vouched for path in paths}
        query = Query(TOOL, arguments, proposal.effects(paths), _APPROVED, protected=protected)
        hidden, folders = self.remask(()).hidden, self.folders
        writable = (folders.workspace, folders.home, folders.tmp)

        def may_show(file: str) -> bool:
            return within_any(file, writable) and holder_in(hidden, file) is None

        led_to, names = proposal.led_to(paths, may_show), self._names(proposal, paths)
        title = f"A command wants to change {names}"
        if proposal.is_in_quarantine:
            title = f"Keep the change to {names}, made while a command ran"  # It may be the user's.
        refusal = self.ask(query, title, proposal.diff(paths, led_to))
        if refusal != "" or not (leads := proposal.leads(paths)):
            return refusal
        # Protected first, so that nothing slips in between this look and the change.
        self.remask(leads)
        is_the_same = proposal.led_to(paths, may_show) == led_to and proposal.leads(paths) == leads
        return "" if is_the_same and vouched.intersection(paths) <= self.vouched(proposal) else _CHANGED

    def _land(self, proposal: Proposal, accepted: Collection[str], command: Followed | None) -> None:
        if changes := proposal.changes(accepted):
            contents = {change.target.path: b"" for change in changes}
            contents |= {path: after.content for path in accepted if (after := proposal.edits[path][1])}
            self.expected.announce(contents)
            for blank in contents.keys() & set(proposal.blanks):
                make_parent_writable(blank)
            self.history.land(changes, command)

    def _refused(self, proposal: Proposal, paths: list[str], why: str) -> str:
        are = "is" if len(paths) == 1 else "are"
        lines = (line for line in why.removeprefix("Denied. ").split("\n") if PROTECTED.why not in line)
        opening = f"{self._names(proposal, paths)} {are} protected, and {are} left unchanged."
        said = " ".join((opening, *lines))
        wanted = {proposal.shown(path): after.content for path in paths if (after := proposal.edits[path][1])}
        if any(path in proposal.by_git and "/.git/" not in path for path in paths):
            said += " Git shows the difference as an edit, which `git add` and `git commit` leave out here."
        elif wanted and not proposal.is_in_quarantine:
            place = keep_in_quarantine(wanted, self.folders.quarantine)
            said += f" The command's version is in quarantine: {place}"
        return visible(said)

    def _names(self, proposal: Proposal, paths: list[str]) -> str:
        def name(path: str) -> str:
            settings = self.vouching.risky_settings(path, *proposal.edits[path])
            return proposal.shown(path) + (f" ({listed(settings, 5)})" if settings else "")

        return on_one_line(listed(list(map(name, paths)), 5))


def too_large(shown: list[str]) -> list[str]:
    why = f"A protected file is judged only if it is an ordinary one of up to {LARGEST_VERSION >> 20} MiB"
    return [visible(f"Not changed: {listed(shown, 5)}. {why}. Ask the user to do it.")] if shown else []
