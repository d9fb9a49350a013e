"""The paths that a command names in its arguments and redirects."""

from dataclasses import replace
from posixpath import normpath

from handrail.core.decision import Layer, Mode, Verdict
from handrail.core.errors import Failed, Invalid
from handrail.core.paths import Target, is_within, join, shown_from
from handrail.core.wording import clipped
from handrail.policy.compile import opens_sandbox
from handrail.policy.effects.case import Case
from handrail.policy.effects.files import (
    GIT_REMOVAL,
    find_allowance,
    find_limit,
    limit_on_removing_git,
    limit_on_stored,
    report_limit,
    rule_for,
    zone,
)
from handrail.policy.effects.surroundings import Surroundings
from handrail.policy.effects.unmasked import Unmasked
from handrail.policy.limits import ACCOUNTS, ENV_FILE, KEY_FILE, PROTECTED, Limit, Zone
from handrail.policy.secret_files import secret_kind
from handrail.policy.shell.expansion import escape
from handrail.policy.shell.model import Access, Analysis, Command, PathUse

_DEVICES = frozenset(
    f"/dev/{name}"
    for name in ("null", "zero", "full", "random", "urandom", "tty", "stdin", "stdout", "stderr")
)
_SANDBOX_OWN = ("/proc/", "/dev/shm/", "/dev/pts/", "/dev/tcp/", "/dev/udp/")
_HOOKS_STAY = "(a command cannot remove its hooks and config; the delete tool removes all of it)"
_MOST_MATCHES = 200
"""A pattern with more matches is also judged as a read of its whole folder, in case the list was cut."""


class CommandPaths:
    def __init__(self, case: Case, around: Surroundings, cwd: str, analysis: Analysis) -> None:
        self._case = case
        self._analysis = analysis
        self._around = around
        self._cwd = cwd
        self._unmasked = Unmasked(case, around)
        self._seen: set[PathUse] = set()

    def judge(self, command: Command) -> None:
        is_rm = bool(command.words) and command.words[0].text.rpartition("/")[2] == "rm"
        for use in command.paths:
            if (use in self._seen and not is_rm) or _is_device(use.path):
                continue
            self._seen.add(use)
            is_anchored = use.path.startswith("/") or _is_under_home(use.path)
            if use.computed or (use.folders is None and not is_anchored):
                self._judge_unknown(use)
            for folder in ("/",) if is_anchored else self._folders(use):
                self._judge_in(folder, use, is_rm)

    def _judge_in(self, folder: str, use: PathUse, is_rm: bool) -> None:
        try:
            if use.stored:
                self._judge_stored(use, folder)
            elif use.glob:
                self._judge_pattern(use, folder, is_rm)
            else:
                self._judge_path(use, self._absolute(use.path, folder), is_rm)
        except (Failed, Invalid):
            # It cannot be resolved. Mostly it is no path at all, but a long message or program.
            if use.certain:
                self._judge_unknown(use)

    def _folders(self, use: PathUse) -> list[str]:
        folders = [self._absolute(folder, self._cwd) for folder in use.folders or ()]
        # `cd link/..` goes back by name, and with -P by the link's target.
        return list(dict.fromkeys(folders + [normpath(f) for f in folders if ".." in f]))

    def _absolute(self, path: str, folder: str) -> str:
        if _is_under_home(path):
            places = self._case.policy.places
            home = places.private_home if self._around.backend.confines else places.home
            return (home or places.home) + path[1:]
        if path == ".":
            return folder
        return path if path.startswith("/") else join(folder, path)

    def _resolve(self, path: str, use: PathUse) -> Target:
        folder, _, name = path.rpartition("/")
        # Removing a link leaves what it points to alone.
        keeps_link = use.access == "delete" and name not in ("", ".", "..")
        target = self._case.facts.resolve((folder or "/") if keeps_link else path)
        if target.real != target.path and not self._around.backend.private_tmp:
            on_host = self._case.facts.real_path(target.named)
            target = target._replace(path=on_host, real=on_host)
        return target.child(name) if keeps_link else target

    def _judge_path(self, use: PathUse, path: str, is_rm: bool = False) -> None:
        case, target = self._case, self._resolve(path, use)
        subject, writes = _subject(use, target), use.access != "read"
        if use.access == "delete" and use.recursive and self._holds_home(target):
            case.floor(subject, "that would remove the root or the home folder")
            return
        limit = self._limit(use, target, is_rm)
        if (
            not use.certain
            and limit is not ACCOUNTS
            and (target.path == "/" or not case.facts.exists(target))
        ):
            return
        if limit and self._gets_stand_in(use, target, limit):
            case.allow(subject, f"The command gets a stand-in, which holds no secret: {subject}.")
        elif limit:
            self._judge_limited(use, target, limit)
        elif allowed := find_allowance(case, target, writes):
            case.cite(allowed.rule, subject)
            if self._zone(target) != "workspace" and not opens_sandbox(case.policy, case.facts, allowed):
                case.granted.add_path(target.path, writes)
        else:
            self._judge_by_zone(use, target)
        if use.recursive and not self._around.backend.hides_files and case.facts.is_folder(target):
            self._unmasked.judge_tree(use, subject, target)

    def _limit(self, use: PathUse, target: Target, is_rm: bool) -> Limit | None:
        limit = find_limit(self._case, target, use.access != "read")
        if use.access == "delete" and target.path.endswith("/.git"):
            return limit_on_removing_git(self._case, target, limit)
        if is_rm and use.recursive and self._case.facts.exists(repository := target.child(".git")):
            self._judge_path(use, repository.path)
        return None if limit in (ENV_FILE, KEY_FILE) and use.names_only else limit

    def _gets_stand_in(self, use: PathUse, target: Target, limit: Limit) -> bool:
        """A line that only reads is there to see the real file. One that writes such a file may copy it."""
        if limit not in (ENV_FILE, KEY_FILE) or use.access != "read" or self._analysis.read_only:
            return False
        written = (each.path for each in self._analysis.paths if each.access != "read")
        if any(map(secret_kind, written)) or not self._around.backend.stands_in:
            return False
        return self._case.facts.has_stand_in(target.path)

    def _judge_stored(self, use: PathUse, folder: str) -> None:
        """An old version of a file is as hidden as the file, also when that is gone."""
        case = self._case
        for path in case.facts.stored_as(self._resolve(folder, use).path, use.path):
            target = Target(path, path, path, shown_from(case.policy.places.workspace, path))
            if limit := limit_on_stored(case, target):
                report_limit(case, limit, _subject(use, target), target, writes=False)
                if limit.verdict is Verdict.ASK:
                    self._open(target, writes=False)

    def _judge_limited(self, use: PathUse, target: Target, limit: Limit) -> None:
        case, subject, writes = self._case, _subject(use, target), use.access != "read"
        if limit is PROTECTED and self._around.backend.confines:
            # The question comes when there is a diff to show.
            self._judge_by_zone(use, target)
            return
        is_masked = use.access != "delete" and self._around.backend.hides_files and case.facts.exists(target)
        if limit.layer is Layer.BUILT_IN and case.policy.mode is Mode.BYPASS and is_masked:
            case.allow(subject, f"The bypass mode opens no path, so the command will fail to {subject}.")
            return
        if limit is GIT_REMOVAL and self._around.backend.hides_files:
            # Opening its hooks would let the same line plant one instead.
            report_limit(case, replace(limit, why=f"{limit.why} {_HOOKS_STAY}"), subject, target, writes)
            return
        report_limit(case, limit, subject, target, writes)
        if limit.verdict is Verdict.ASK:
            self._open(target, writes)

    def _judge_by_zone(self, use: PathUse, target: Target) -> None:
        subject, where = _subject(use, target), self._zone(target)
        if use.access == "read" and where != "outside":
            self._case.allow(subject, f"No rule stands against this, and reading is free: {subject}.")
        elif where in ("outside", "readable"):
            self._judge_outside(subject, target, use.access != "read")
        elif not use.redirect:
            self._case.allow(subject, f"The verdict on its command covers this: {subject}.")
        elif not self._around.lets_run(subject):
            self._around.ask(subject, rule_for(self._case, target, True))

    def _judge_outside(self, subject: str, target: Target, writes: bool) -> None:
        case, confined = self._case, self._around.backend.confines
        if case.policy.mode is Mode.BYPASS:
            outcome = (
                "opens no path, so the sandbox will refuse" if confined else "has no sandbox, and allows"
            )
            case.allow(subject, f"The bypass mode {outcome} this: {subject}.")
        elif not case.is_vouched_for(subject, by_tool_rule=False):
            # With no sandbox to keep the path closed, the classifier's yes would open it.
            layer = Layer.MODE if confined else Layer.BUILT_IN
            reason = f"It needs approval to {subject}, which is outside the workspace."
            case.ask(layer, subject, reason, rule_for(case, target, writes))
            self._open(target, writes)

    def _judge_pattern(self, use: PathUse, folder: str, is_rm: bool) -> None:
        """Judge the folder that the pattern starts in, and its matches where the sandbox would not."""
        fixed, wild = _split_pattern(use.path)
        start = self._absolute(fixed or ".", folder)
        access: Access = "read" if use.access == "read" else "write"
        on_folder = use._replace(access=access, recursive=False, names_only=True)
        empties_it = use.access == "delete" and use.recursive and not use.computed and not wild.strip("*./")
        if empties_it and self._holds_home(self._resolve(f"{start}/", use)):
            self._case.floor(f"delete {use.path}", "that would empty the root or the home folder")
            return
        if fixed or not use.computed:
            self._judge_path(on_folder, f"{start}/")
        is_guarded = use.access == "read" and (use.names_only or self._around.backend.hides_files)
        if use.computed or (is_guarded and is_within(normpath(start), self._case.policy.places.workspace)):
            return
        matches = self._case.facts.expand(join(escape(start), wild))
        for match in matches:
            if use.access != "read":
                self._judge_path(use, match, is_rm)
            elif not use.names_only:
                self._judge_match(use, match)
        if len(matches) > _MOST_MATCHES and use.access == "read" and not use.names_only:
            self._unmasked.judge_read(f"read {use.path}", self._resolve(start, use).path)

    def _judge_match(self, use: PathUse, path: str) -> None:
        """A file that a pattern reads was not named, so a rule against it asks rather than denies."""
        target = self._resolve(path, use)
        limit = find_limit(self._case, target, writes=False)
        if limit is None or limit.layer is Layer.FLOOR:
            self._judge_path(use, path)
        elif not self._around.backend.hides_files:
            self._unmasked.ask(f"read {clipped(use.path, 200)}", [target.path])

    def _judge_unknown(self, use: PathUse) -> None:
        """A path that is known only at run time. Nothing but a sandbox can keep it in bounds."""
        case, subject = self._case, f"{use.access} {clipped(use.path, 200)}"
        if use.access == "read" and use.certain and not use.names_only:
            self._unmasked.judge_read(subject, case.policy.places.workspace)
        if use.access != "read" and use.redirect:
            if not self._around.lets_run(subject):
                self._around.ask(subject, None)
        elif use.certain and not self._around.backend.confines and not self._around.lets_run(subject):
            reason = f"A path is known only at run time, and no sandbox confines it: {subject}."
            case.ask(Layer.MODE, subject, reason, None, "spell the path out, or use the mode bypass")

    def _zone(self, target: Target) -> Zone:
        where = zone(self._case, target)
        is_sandbox_own = where == "outside" and f"{target.named}/".startswith(_SANDBOX_OWN)
        return "private" if is_sandbox_own and self._around.backend.private_tmp else where

    def _holds_home(self, target: Target) -> bool:
        places = self._case.policy.places
        return is_within(places.home, target.path) or target.path == places.private_home

    def _open(self, target: Target, writes: bool) -> None:
        if self._around.backend.confines:
            self._case.opens.add_path(target.path, writes and not self._case.ceiling)


def _subject(use: PathUse, target: Target) -> str:
    return f"{use.access} {clipped(target.shown, 300)}"


def _is_device(path: str) -> bool:
    return path in _DEVICES or (path.startswith("/dev/fd/") and path[8:].isdigit())


def _is_under_home(path: str) -> bool:
    return path == "~" or path.startswith("~/")


def _split_pattern(pattern: str) -> tuple[str, str]:
    """The folder before the first wildcard, and the rest."""
    first = min((index for special in "*?[" if (index := pattern.find(special)) >= 0), default=len(pattern))
    cut = pattern.rfind("/", 0, first) + 1
    return pattern[:cut], pattern[cut:]
