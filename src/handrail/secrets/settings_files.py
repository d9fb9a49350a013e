"""The stand-in for a file of settings. It is written anew, so what was not understood is left out."""

import io
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import unquote

from handrail.secrets.signs import TOKEN, looks_random, names_a_secret
from handrail.secrets.stand_ins import as_url, is_harmless, shaped_stand_in, stand_in

_KEY = re.compile(r"[A-Za-z_][\w.-]{0,127}", re.ASCII)
_REFERENCE = re.compile(r"\$\{(\w+)\}")
_VARIABLE = re.compile(r"\$\{[A-Z][A-Z_]*\d?\}")
_QUOTED = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
_NPM_KEY = re.compile(r"[\w-]+(?:\[\])?|(?:@[\w.-]+|//[\w.:/@-]+):[\w-]+")
_LONGEST_VALUE = 4096


class Entry(NamedTuple):
    key: str
    value: str
    is_exported: bool = False
    is_named_secret: bool = False
    """By its own key, or by one that its value refers to."""
    spelled: str | None = None
    """The value as it was written, unless that refers to others. Loaders differ on escapes."""


@dataclass(frozen=True)
class SettingsFile:
    entries: tuple[Entry, ...] = ()
    left_out: int = 0
    """How many statements were not understood."""
    is_npmrc: bool = False

    @property
    def values(self) -> dict[str, str]:
        return {entry.key: entry.value for entry in self.entries}

    def secrets(self) -> dict[str, str]:
        """By key, what surely is one and would not stand in another text by chance."""
        found = {}
        for key, value, _, is_named_secret, _ in self.entries:
            url = as_url(value)
            if url and "@" in url.netloc and looks_random(login := url.password or url.username or ""):
                found[key] = login
            elif TOKEN.fullmatch(value) or (is_named_secret and looks_random(value)):
                found[key] = value
        return {key: value for key, value in found.items() if len(value) <= _LONGEST_VALUE}


@dataclass(frozen=True)
class StandInFile:
    text: str
    replaced: Mapping[str, str]
    """The keys whose values are stand-ins, each with its stand-in."""
    left_out: int


def parse_dotenv(text: str) -> SettingsFile:
    from dotenv.parser import parse_stream  # slow to load, and many workspaces have no such file

    entries: list[Entry] = []
    earlier: dict[str, Entry] = {}
    left_out, follows_a_fault = 0, False
    for key, value, original, error in parse_stream(io.StringIO(text, newline=None)):
        if key is None and not error:
            continue
        if key is None or value is None or not _is_statement(key, value, follows_a_fault):
            left_out, follows_a_fault = left_out + 1, True
            continue
        entry = Entry(key, value, original.string.split()[0] == "export", names_a_secret(key))
        quoted = _QUOTED.match(original.string.partition("=")[2].lstrip(" \t"))
        spelled = quoted[0] if quoted else value
        is_literal = spelled.startswith("'") or "${" not in spelled
        earlier[key] = entry._replace(spelled=spelled) if is_literal else _expanded(entry, earlier)
        follows_a_fault = False
        entries.append(earlier[key])
    return SettingsFile(tuple(entries), left_out)


def parse_npmrc(text: str) -> SettingsFile:
    lines = (line.strip() for line in text.splitlines())
    pairs = [re.split(r"\s*=\s*", line, maxsplit=1) for line in lines if line and line[0] not in "#;"]
    entries = tuple(
        Entry(pair[0], re.split(r"\s[#;]", pair[1])[0].strip("\"' "), False, names_a_secret(pair[0]))
        for pair in pairs
        if pair[1:] and pair[1].strip("=") and _NPM_KEY.fullmatch(pair[0]) and not _has_random_part(pair[0])
    )
    return SettingsFile(entries, len(pairs) - len(entries), is_npmrc=True)


def stand_in_file(
    file: SettingsFile, is_public: Callable[[Entry], bool], given: Mapping[str, str]
) -> StandInFile:
    """`given` has the stand-ins that are settled. Equal values get equal stand-ins, so that logins fit."""
    stand_ins, replaced, lines = dict(given), {}, []
    for entry in file.entries:
        key, value, is_exported, is_named_secret, spelled = entry
        stays = (
            is_public(entry)
            or _VARIABLE.fullmatch(value)
            or (not is_named_secret and _is_harmless_in(file, value))
        )
        if value and (not stays or any(secret in value for secret in given)):
            value = replaced[key] = _stand_in_for(value.strip() or value, key, stand_ins)
        if value != entry.value or spelled is None or not is_public(entry):
            spelled = value if file.is_npmrc else _quoted(value)
        lines.append(f"{'export ' * is_exported}{key}={spelled}\n")
    # Never empty, since the kernel tells only of a read that got something.
    return StandInFile("".join(lines) or "\n", replaced, file.left_out)


def _expanded(entry: Entry, earlier: Mapping[str, Entry]) -> Entry:
    """A few lines that each refer to the last many times could fill any memory, so those stay as written."""
    sources = [earlier[name] for name in _REFERENCE.findall(entry.value) if name in earlier]
    if not sources or sum(len(source.value) for source in sources) > _LONGEST_VALUE:
        return entry
    value = _REFERENCE.sub(
        lambda found: earlier[found[1]].value if found[1] in earlier else found[0], entry.value
    )
    return entry._replace(
        value=value, is_named_secret=any(each.is_named_secret for each in (entry, *sources))
    )


def _is_statement(key: str, value: str, follows_a_fault: bool) -> bool:
    """The last line of a key in Base64, as in `c2VjcmV0MQ==`, reads as a name with no value."""
    if not _KEY.fullmatch(key) or value.startswith("="):
        return False
    words = re.split(r"[_.-]+", key)
    is_worded = all(re.fullmatch(r"(?:[A-Z]{0,14}|[a-z]{0,14})\d{0,3}[A-Z]?", word) for word in words)
    return bool(value) or (is_worded and not follows_a_fault)


def _is_harmless_in(file: SettingsFile, value: str) -> bool:
    """Without its registries and folders npm would install other packages."""
    if file.is_npmrc and not (re.search(r"://[^/]*@|\?", value) or _has_random_part(value)):
        return True
    return is_harmless(value)


def _has_random_part(text: str) -> bool:
    """Some registries take the token as a part of their address."""
    return any(
        len(re.findall(r"[a-z][A-Z\d]|\d[A-Za-z]", part)) > 2 for part in re.findall(r"[\w-]{12,}", text)
    )


def _stand_in_for(value: str, key: str, stand_ins: dict[str, str]) -> str:
    if value not in stand_ins:
        url = as_url(value)
        password = unquote(url.password or "") if url else ""
        if password and password not in stand_ins:
            stand_ins[password] = stand_in(password, key)
        stand_ins[value] = shaped_stand_in(value, key, stand_ins.get(password))
    return stand_ins[value]


def _quoted(value: str) -> str:
    """As a shell and the loaders all read it, where there is such a way."""
    if re.fullmatch(r"[\w./:@,+=-]*", value) or _VARIABLE.fullmatch(value):
        return value
    if "'" not in value:
        return f"'{value}'"
    return '"' + re.sub(r'(["\\`$])', r"\\\1", value) + '"'
