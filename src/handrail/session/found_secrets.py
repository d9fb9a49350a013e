"""The secrets that a session has found, by name, and what commands get for each."""

from collections.abc import Iterator
from typing import NamedTuple

from handrail.core.paths import is_within, shown_from
from handrail.core.wording import listed
from handrail.policy.secret_files import secret_kind
from handrail.session.session import Session

_REAL = "the real value"


class FoundSecret(NamedTuple):
    name: str
    """Of a variable, or the path of a file."""
    source: str
    commands_get: str


def list_secrets(session: Session) -> Iterator[FoundSecret]:
    runner, known, workspace = session.runner, session.secrets, session.workspace
    masks, exposed = runner.masks(), set(runner.unmasked())
    for name, secret in known.named.items():
        given = (
            f"a stand-in, and the proxy sends {_REAL} to {listed(secret.hosts)}" if secret.hosts else _REAL
        )
        sources = [shown_from(workspace, source) for source in known.sources_of(name)]
        if name in known.problems():
            given = "nothing, and do not run"
        yield FoundSecret(name, listed(sources) or "the config", given)
    for path, file in sorted(known.stand_ins.items()):
        given = "a stand-in" if runner.backend.stands_in else _REAL if path in exposed else "an error"
        keys = (key for key in file.replaced if key not in known.named)
        yield from (FoundSecret(key, shown_from(workspace, path), given) for key in keys)
    for path in sorted(masks.hidden - masks.stand_ins.keys()):
        if secret_kind(path) and is_within(path, workspace):
            given = "the real file" if path in exposed else "an error"
            yield FoundSecret(shown_from(workspace, path), "the workspace", given)
    if runner.secrets.has_logins:
        yield FoundSecret("A remote's login", "git's config", f"{_REAL}, which is masked in what they print")
