"""Attributes that keep git from printing a hidden file, in any version, and from storing a stand-in."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from shlex import quote

from handrail.core.paths import is_within, shown_from
from handrail.policy.policy import Policy
from handrail.policy.secret_files import DEPENDENCY_FOLDERS, NAMES, TEMPLATE_WORDS, SecretKind
from handrail.protection.gitconfig import Setting

_ID = """id=$(git hash-object --no-filters -- "$1" 2> /dev/null)"""
# The id makes two versions differ, so that a diff still names the file.
_HIDING = 'echo "[hidden by Handrail]" $id'
_LIKE_A_SECRET = (
    "PRIVATE KEY|PuTTY-User-Key|AGE-SECRET|^[[:alnum:]+/=_-]{32,}.?$|://[^/ ]*:[^/ $]+@|_auth[a-z]* *= *[^$ ]"
    '|(secret|token|passw|auth|key)[a-z_-]*.? *[=: ] *[^ $<{]*[0-9]|password *[= ] *[^ $<{"]'
)


def drivers(open_blobs: str) -> list[Setting]:
    """That file lists the ids of what the open files hold today, such as a committed test key."""
    is_public = (
        f"""grep -qsxF "$id" {quote(open_blobs)} || {{ grep -aqiE '{_LIKE_A_SECRET}' "$1"; test $? = 1; }}"""
    )
    judging = f"""f() {{ {_ID}; {is_public} && cat "$1" || {_HIDING}; }}; f"""
    return [
        Setting("diff", "handrail", "textconv", f"f() {{ {_ID}; {_HIDING}; }}; f"),
        Setting("diff", "handrail", "binary", "true"),
        Setting("diff", "handrail-gone", "textconv", judging),
        Setting("diff", "handrail-gone", "binary", "true"),
        Setting("diff", "handrail-open", "textconv", judging),
        Setting(
            "filter", "handrail", "clean", "echo Handrail: %f is a stand-in, so it is left out. >&2; false"
        ),
        Setting("filter", "handrail", "smudge", "cat"),
        Setting("filter", "handrail", "required", "true"),
    ]


def _as_pattern(name: str) -> str:
    """Git is slow at a pattern for any case, so only the names that come in camel case get one."""
    if name.startswith("*") and name.endswith(".json"):
        return re.sub("[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", name[:-5]) + ".json"
    return f"**/{name}" if "/" in name else name


_BY_NAME = [
    *(
        (
            _as_pattern(name),
            "diff=handrail" + "-gone" * (kind not in (SecretKind.DOTENV, SecretKind.STORE)),
        )
        for kind, names in reversed(NAMES.items())
        for name in names
    ),
    ("**/.ssh/**", "diff=handrail"),
    *((f".env*.{word}{rest}", "!diff") for word in TEMPLATE_WORDS for rest in ("", ".*")),
    *((f"**/{folder}/**", "!diff") for folder in DEPENDENCY_FOLDERS),
]


@dataclass(frozen=True)
class TreeFiles:
    """Paths from the top of a working tree."""

    hidden: Iterable[str] = ()
    stood_in_for: Iterable[str] = ()
    harmless: Iterable[str] = ()
    """Their names allow a secret, and they are open. An old version may still hold one."""


def attributes(files: TreeFiles, ruled: Iterable[str]) -> str:
    """A file that is gone is judged by its name, and roughly by its content. The last match decides."""
    lines = [*_BY_NAME, *((f"/{literal(name)}", "diff=handrail-open") for name in files.harmless)]
    hidden = (*ruled, *(f"/{literal(name)}" for name in files.hidden))
    lines += (
        (pattern + inside, "diff=handrail export-ignore") for pattern in hidden for inside in ("", "/**")
    )
    lines += ((f"/{literal(name)}", "filter=handrail") for name in files.stood_in_for)
    return "".join(f'"{_escaped(pattern)}" {setting}\n' for pattern, setting in lines)


def ruled_patterns(policy: Policy, top: str) -> Iterator[str]:
    """The rules against reading, as patterns for the tree with this top."""
    for placed in (each for rules in policy.limiting for each in rules.paths if each.rule.kind == "read"):
        wildcards = placed.pattern.wildcards
        if is_within(placed.base, top) and placed.base != top:
            yield f"/{literal(shown_from(top, placed.base))}/{wildcards}".rstrip("/")
        elif placed.base == top or (is_within(top, placed.base) and (placed.pattern.floats or not wildcards)):
            yield f"/{wildcards or '**'}"


def literal(path: str) -> str:
    """A pattern that matches this path. A line break cannot be written in one."""
    return "".join("?" if char in "\r\n" else f"\\{char}" if char in "\\*?[ " else char for char in path)


def _escaped(pattern: str) -> str:
    return pattern.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "?")
