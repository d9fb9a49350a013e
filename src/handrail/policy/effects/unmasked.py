"""Commands that cover whole trees, where no mask stands between them and what lies inside."""

from collections.abc import Sequence

from handrail.core.decision import Layer, Mode
from handrail.core.errors import HandrailError
from handrail.core.paths import Target, is_within, shown_from
from handrail.core.wording import listed
from handrail.policy.effects.case import Case
from handrail.policy.effects.files import find_limit, zone
from handrail.policy.effects.surroundings import Surroundings
from handrail.policy.shell import PathUse

_OTHER_WAY = "name the files, or use the grep tool, which leaves hidden files out"


class Unmasked:
    def __init__(self, case: Case, around: Surroundings) -> None:
        self._case = case
        self._around = around

    def judge_tree(self, use: PathUse, subject: str, target: Target) -> None:
        if use.access == "delete":
            self._judge_removal(subject, target)
        elif use.access == "read" and not use.names_only:
            self.judge_read(subject, target.path)
        if (
            use.follows_links
            and not self._around.backend.confines
            and self._case.policy.mode is not Mode.BYPASS
            and not self._links_are_harmless(target)
        ):
            reason = (
                f"It needs approval to {subject}: it follows links out of there, and no sandbox confines it."
            )
            self._case.ask(Layer.MODE, subject, reason, None, "drop the option that follows links")

    def judge_read(self, subject: str, folder: str) -> None:
        if self._around.backend.hides_files:
            return
        own = [path for path in self._case.policy.places.own if is_within(path, folder)]
        if hidden := self._case.facts.hidden_under(folder) or own:
            self.ask(subject, hidden)

    def ask(self, subject: str, covered: Sequence[str], way: str = _OTHER_WAY) -> None:
        self._around.refuse_unenforced_denials(subject)
        backend = self._around.backend
        names = listed([shown_from(self._case.policy.places.workspace, path) for path in covered], 3)
        gap = f"the {backend.name} backend cannot mask" if backend.confines else "no sandbox masks"
        reason = f"It needs approval to {subject}: that covers {names}, which {gap}."
        self._case.ask(Layer.BUILT_IN, subject, reason, None, way)

    def _links_are_harmless(self, folder: Target) -> bool:
        """Whether each link under it leads to what is judged with the folder, or to a file that is free."""
        case = self._case
        if (links := case.facts.links_under(folder)) is None:
            return False
        try:
            return all(
                is_within(target.path, folder.path)
                or not (
                    case.facts.is_folder(target)
                    or zone(case, target) == "outside"
                    or find_limit(case, target, False)
                )
                for target in map(case.facts.resolve, links)
            )
        except HandrailError:
            return False

    def _judge_removal(self, subject: str, target: Target) -> None:
        """Removing or moving a folder takes along what rules guard in it."""
        policy, facts = self._case.policy, self._case.facts
        inside = [
            path
            for path in dict.fromkeys((*policy.ruled_places, *policy.places.protected, *policy.places.own))
            if path != target.path and is_within(path, target.path) and facts.exists(facts.resolve(path))
        ]
        if inside and not target.path.endswith("/.git"):
            self.ask(subject, inside, "name only what no rule guards")
