"""The secrets that a session knows: those that its settings name, and those in the workspace's files."""

import re
from collections.abc import Collection, Container, Iterable, Mapping

from handrail.core.errors import ConfigError
from handrail.core.paths import name_of, parent_of
from handrail.core.settings import SecretSettings
from handrail.secrets.lent import SHORTEST_STAND_IN, LentKeys, Swap
from handrail.secrets.masking import SHORTEST_SECRET, Masker
from handrail.secrets.replacing import Replacer
from handrail.secrets.settings_files import Entry, SettingsFile, StandInFile, stand_in_file
from handrail.secrets.signs import looks_random
from handrail.secrets.stand_ins import stand_in

_ENVIRONMENT = "Handrail's environment"
_MOST_VALUES = 8


class SessionSecrets:
    """One thread tells it of the files, and any may ask."""

    def __init__(
        self, named: Mapping[str, SecretSettings], variables: Mapping[str, str], lent: LentKeys | None = None
    ) -> None:
        self.named = named
        self.lent = lent or LentKeys()
        self.hosts = (*(host.strip() for each in named.values() for host in each.hosts), *self.lent.hosts)
        """Those to which the proxy ends TLS."""
        self._given = {name: variables[name] for name in named if variables.get(name, "").strip()}
        self.stand_ins: Mapping[str, StandInFile] = {}
        """By the path of the real file."""
        self.take_in({}, {}, {}, ())

    def take_in(
        self,
        files: Mapping[str, SettingsFile],
        hidden: Mapping[str, str],
        stood_in_for: Mapping[str, SettingsFile],
        logins: Iterable[str],
    ) -> None:
        """Of the files, `hidden` has some with their real paths, and `stood_in_for` with their examples."""
        self._files, problems = files, {}
        chosen: dict[str, str] = {}
        swaps: list[Swap] = []
        for name, settings in self.named.items():
            values = self._values_of(name, files, hidden)
            if problem := _problem_with(name, settings, values):
                problems[name] = problem
            elif settings.hosts:
                for number, value in enumerate(filter(_can_be_sent, values)):
                    same = next((each.stand_in for each in swaps if each.value == value), "")
                    shown = same or _stand_in_to_send(name, number, value)
                    swaps.append(Swap(name, settings.hosts, shown, value))
                    chosen.setdefault(name, shown)
            elif name in self._given or len(values) == 1:
                chosen[name] = next(iter(values))
        self._named_swaps, self._chosen, self._problems = tuple(swaps), chosen, problems
        self._to_stand_ins = Replacer({swap.value: swap.stand_in for swap in self.swaps if swap.is_sought})
        self.stand_ins = {path: self._stand_in(files[path], stood_in_for[path]) for path in stood_in_for}
        self._always = [*logins, *self._to_stand_ins.replacements]
        self._by_file = {
            real: self._secrets_in(files[path], stood_in_for.get(path)) for path, real in hidden.items()
        }
        self.masker = self._masker(())

    @property
    def swaps(self) -> tuple[Swap, ...]:
        return self.lent.swaps + self._named_swaps

    def masker_for(self, opened: Iterable[str]) -> Masker:
        """For a call that may read these files."""
        exempt = self._by_file.keys() & opened if self._by_file else None
        return self._masker(exempt) if exempt else self.masker

    def sources_of(self, name: str) -> list[str]:
        files = [path for path, file in self._files.items() if file.values.get(name)]
        return [_ENVIRONMENT] * (name in self._given) + files

    def problems(self) -> Mapping[str, str]:
        """For each named secret that cannot be used, why, and the next step."""
        return self._problems

    def require_all(self) -> None:
        if self._problems:
            raise ConfigError(" ".join(self._problems.values()))

    def in_environment(self, variables: Mapping[str, str]) -> Mapping[str, str]:
        """A command's variables, with the named secrets, and with no value that only its hosts may get."""
        if not (self.named or self.lent.swaps):
            return variables
        return {
            name: self._to_stand_ins.replace(value)
            for name, value in (dict(variables) | self._chosen).items()
        }

    def _values_of(
        self, name: str, files: Mapping[str, SettingsFile], hidden: Container[str]
    ) -> dict[str, str]:
        """Each with its source, the one that counts first. The others are for whoever loads them."""
        found = {path: value for path in sorted(files, key=_rank) if (value := files[path].values.get(name))}
        overridden = {f"{parent_of(path)}/.env" for path in found if name_of(path) == ".env.local"}
        found = {path: found[path] for path in found if path in hidden} or found
        values: dict[str, str] = {self._given[name]: _ENVIRONMENT} if name in self._given else {}
        if not self.named[name].hosts:
            return values or {found[path]: path for path in found if path not in overridden}
        values = {value.strip(): source for value, source in values.items()}
        for path, value in found.items():
            # A placeholder such as `test` would be swapped wherever a reply has that word.
            is_real = not values or (path in hidden and looks_random(value.strip()))
            if is_real and not _is_stand_in(name, value):
                values.setdefault(value.strip(), path)
        return values

    def _stand_in(self, file: SettingsFile, example: SettingsFile) -> StandInFile:
        examples = example.values

        def is_public(entry: Entry) -> bool:
            is_as_in_example = examples.get(entry.key) == entry.value and not entry.is_named_secret
            return is_as_in_example or self._is_visible(entry.key)

        return stand_in_file(file, is_public, self._to_stand_ins.replacements)

    def _secrets_in(self, file: SettingsFile, example: SettingsFile | None) -> list[str]:
        """What the example holds stands in the project's other files too."""
        public = set(example.secrets().values()) if example else set()
        found = file.secrets()
        public |= {found[key] for key in found if self._is_visible(key)}
        return [value for value in found.values() if value not in public]

    def _is_visible(self, name: str) -> bool:
        return name in self.named and self.named[name].visible

    def _masker(self, opened: Collection[str]) -> Masker:
        in_files = (values for path, values in self._by_file.items() if path not in opened)
        shown = [value for file in self.stand_ins.values() for value in file.replaced.values()]
        shown += (*self._chosen.values(), *self._to_stand_ins.replacements.values())
        return Masker([*self._always, *(value for values in in_files for value in values)], shown)


def _rank(path: str) -> tuple[int, bool, bool, str]:
    return path.count("/"), name_of(path) != ".env.local", name_of(path) != ".env", path


def _stand_in_to_send(name: str, number: int, value: str) -> str:
    return stand_in(value, f"{name} {number}", SHORTEST_STAND_IN)


def _is_stand_in(name: str, value: str) -> bool:
    """A command may have copied one to a file. A stand-in has its value's shape, and so is its own."""
    return any(value == _stand_in_to_send(name, number, value) for number in range(_MOST_VALUES))


def _can_be_sent(value: str) -> bool:
    return len(value) >= SHORTEST_SECRET and not re.search(r"[\x00-\x1f\x7f]", value)


def _problem_with(name: str, settings: SecretSettings, values: Mapping[str, str]) -> str:
    if not values:
        return (
            f"The secret {name} is not set. Set it in Handrail's environment or in a .env file of the "
            f"workspace, or remove [secrets.{name}] from the config."
        )
    value, source = next(iter(values.items()))
    if settings.hosts and not _can_be_sent(value):
        return (
            f"The secret {name} cannot be sent in a request: it has to be one line of at least "
            f"{SHORTEST_SECRET} characters. Check its value in {source}."
        )
    return f"The secret {name} has a NUL character. Check its value in {source}." if "\0" in value else ""
