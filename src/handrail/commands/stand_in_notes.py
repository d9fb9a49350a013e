"""Tells a command's reader which of the values that it got were not the real ones."""

from collections.abc import Iterable

from handrail.core.paths import name_of, shown_from
from handrail.core.wording import count, listed, visible
from handrail.secrets.known import SessionSecrets

_MOST_FILES = 3
_REMEDY = (
    "If a program needs a real value, ask the user to add [secrets.NAME] to Handrail's config, with "
    'hosts = ["HOST"] to send it only there, or with visible = true.'
)


def notes_on_stand_ins(read: Iterable[str], secrets: SessionSecrets, workspace: str) -> list[str]:
    sentences, lacks_some = [], False
    for path in sorted(set(read) & secrets.stand_ins.keys())[:_MOST_FILES]:
        file, shown = secrets.stand_ins[path], shown_from(workspace, path)
        sent = {swap.stand_in: swap.hosts for swap in secrets.swaps}
        keys = [
            f"{key} (real in requests to {listed(sent[value], 3)})" if value in sent else key
            for key, value in file.replaced.items()
        ]
        lacks_some |= not set(file.replaced.values()) <= sent.keys()
        if keys:
            sentences.append(f"In {shown}, the command got stand-ins for {listed(keys, 30)}.")
        if keys and name_of(path) == ".npmrc":
            sentences.append("To be named, a token there has to be written as ${NAME}.")
        if file.left_out:
            sentences.append(f"Of {shown} it did not get {count(file.left_out, 'line')} with no KEY=VALUE.")
    return [visible(" ".join(sentences + [_REMEDY] * lacks_some))] if sentences else []
