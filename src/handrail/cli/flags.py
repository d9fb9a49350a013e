"""The flags that every command takes, and what can be opened with them. It does not need click."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from handrail.core.errors import ConfigError
from handrail.session.opening import find_workspace, overrides_from

if TYPE_CHECKING:
    from handrail.config.load import Loaded
    from handrail.core.settings import Settings
    from handrail.session.boundary import Boundary
    from handrail.toolbox import Toolbox

SOURCE = "the command line"
_SINGLE = {"--workspace": "root", "--mode": "mode", "--sandbox": "sandbox", "--config": "config"}
_REPEATED = {"--allow": "allow", "--ask": "ask", "--deny": "deny"}


class Options(NamedTuple):
    root: str = "."
    mode: str | None = None
    allow: tuple[str, ...] = ()
    ask: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    sandbox: str | None = None
    config: str | None = None

    @property
    def workspace(self) -> str:
        return find_workspace(self.root)

    def settings(self) -> Settings:
        return self._load().settings

    def boundary(self, **more: Any) -> Boundary:
        from handrail.session.boundary import Boundary

        return Boundary(self.workspace, self._load(), **more)

    def toolbox(self, **more: Any) -> Toolbox:
        from handrail.toolbox import Toolbox

        return Toolbox(**self._asdict() | more, source=SOURCE)

    def idle_toolbox(self, settings: Mapping[str, Any] | None = None) -> Toolbox:
        """For a command that only looks: it keeps no history, so it copies nothing."""
        return self.toolbox(settings={"history": {"enabled": False}, **(settings or {})})

    def _load(self) -> Loaded:
        from handrail.config.load import load_settings

        overrides = overrides_from(None, self.mode, self.allow, self.ask, self.deny, self.sandbox)
        return load_settings(self.workspace, self.config, overrides, SOURCE)


def parse_flags(argv: Sequence[str]) -> tuple[Options, list[str]]:
    """Take out the common flags. `--`, or the first word that is no flag's value, ends them."""
    given: dict[str, Any] = {}
    rest: list[str] = []
    words = iter(argv)
    for word in words:
        flag, equals, value = word.partition("=")
        if flag in _SINGLE or flag in _REPEATED:
            found = value if equals else next(words, None)
            if found is None:
                raise ConfigError(f"{flag} needs a value. See `handrail exec --help`.")
            name = _SINGLE.get(flag) or _REPEATED[flag]
            given[name] = found if flag in _SINGLE else (*given.get(name, ()), found)
            continue
        rest.append(word)
        if word == "-c":
            rest += [script] if (script := next(words, None)) is not None else []
        elif word == "--" or not word.startswith("-"):
            rest += words
    return Options(**given), rest
