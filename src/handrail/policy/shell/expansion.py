"""Turns a word as it was typed into the words that a program gets, as far as the text tells."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, starmap

from handrail.policy.shell.model import Word
from handrail.policy.shell.syntax import Part, RawWord

Variables = Mapping[str, Part]
Parts = Sequence[Part]

PIPE_PATH = "/dev/fd/63"
MAX_BRACE_WORDS = 128
_MAX_BRACE_LENGTH = 512
_MAX_VALUE_LENGTH = 256
_SPECIAL = frozenset("*?[{~")


def expand(word: RawWord, variables: Variables) -> list[Word]:
    """Expand braces, `~` and known variables, and split the result as bash does for an argument."""
    if (text := word.bare) and _SPECIAL.isdisjoint(text):
        return [Word(text)]
    return [
        _join(field) for parts in _braces(word.parts) for field in _fields(_tilde(parts), variables) if field
    ]


def expand_whole(word: RawWord, variables: Variables) -> Word:
    """Expand without splitting or patterns, as for an assignment or a here-document."""
    parts = [part._replace(quoted=True) for part in _tilde(word.parts)]
    return _join(next(_fields(parts, variables)))


def value_of(word: Word) -> Part | None:
    """What a variable that is set to `word` expands to, if that is known and stays true after a `cd`."""
    if word.computed or word.found or word.splits or len(word.text) > _MAX_VALUE_LENGTH:
        return None
    if word.home:
        return None if word.glob else Part("text", word.text[1:], name="HOME")
    if word.glob:
        return Part("match", word.pattern)
    return None if word.pattern else Part("text", word.text)


def escape(text: str) -> str:
    """A pattern that matches just `text`."""
    return text.replace("[", "[[]").replace("*", "[*]").replace("?", "[?]")


def _is_bare(part: Part) -> bool:
    return part.kind == "text" and not part.quoted


def _tilde(parts: Parts) -> Parts:
    if not parts or not _is_bare(parts[0]) or not parts[0].text.startswith("~"):
        return parts
    user, slash, rest = parts[0].text[1:].partition("/")
    if not slash and len(parts) > 1:
        return parts
    name = {"": "HOME", "+": "PWD"}.get(user)
    if user.isidentifier():
        home = "/root" if user == "root" else f"/home/{user}"
        return [Part("text", home + slash + rest), *parts[1:]]
    head = Part("variable", "~", True, name) if name else Part("computed", f"~{user}", True)
    return [head, Part("text", slash + rest), *parts[1:]]


def _fields(parts: Parts, variables: Variables) -> Iterator[list[Part]]:
    field: list[Part] = []
    for part in parts:
        value = variables.get(part.name) if part.kind == "variable" else None
        if part.name == "IFS" and not part.quoted:
            value = Part("text", " ")
        if value is None:
            field.append(part)
        elif value.kind == "match":
            field.append(value._replace(quoted=part.quoted))
        else:
            if value.name:
                field.append(Part("variable", "~", True, value.name))
            pieces = [value.text] if part.quoted else re.split(r"[ \t\n]+", value.text)
            for position, piece in enumerate(pieces):
                if position:
                    yield field
                    field = []
                if piece or part.quoted:
                    field.append(Part("text", piece, part.quoted))
    yield field


def _join(parts: Parts) -> Word:
    parts = [part for part in parts if part.text]
    if len(parts) == 1 and parts[0].kind == "pipe":
        return Word(parts[0].text, pattern=PIPE_PATH)
    anchor = ""
    if parts and parts[0].name in ("HOME", "PWD") and (len(parts) == 1 or parts[1].text.startswith("/")):
        anchor = parts[0].name
        parts = [Part("text", "~" if anchor == "HOME" else ".", True), *parts[1:]]
    text = "".join(part.text for part in parts)
    computed = any(part.kind not in ("text", "match") for part in parts)
    bare = "".join(part.text for part in parts if _is_bare(part))
    wild = "*" in bare or "?" in bare or "]" in bare.partition("[")[2]
    glob = wild or any(part.kind == "match" for part in parts)
    if not (computed or glob):
        return Word(text, home=anchor == "HOME", pattern=text if anchor == "PWD" else "")
    pattern = re.sub(r"\*\*+", "*", "".join(map(_as_pattern, parts))).replace("[^", "[!")
    if "[" in pattern:
        pattern = "/".join(map(_without_classes, pattern.split("/")))
    splits = any(part.kind != "text" and (not part.quoted or part.name == "@") for part in parts)
    return Word(text, computed, glob, anchor == "HOME", pattern, splits, single=glob and not wild)


def _without_classes(name: str) -> str:
    """Widen a pattern such as `a[[:alpha:]]`, which `fnmatch` would misread."""
    if not (":]" in name or "=]" in name or ".]" in name) or name.count("[") < 2:
        return name
    return f"{name.partition('[')[0]}*{name.rpartition(']')[2]}"


def _as_pattern(part: Part) -> str:
    if part.kind == "text":
        return escape(part.text) if part.quoted else part.text
    return part.text if part.kind == "match" else "*"


def _braces(parts: Parts) -> list[Parts]:
    if not any(_is_bare(part) and "{" in part.text for part in parts):
        return [parts]
    bare = "".join(part.text for part in parts if _is_bare(part))
    commas = any("," in part.text for part in parts if part.kind == "text")
    if "," not in bare and (".." not in bare or not (commas or re.search(r"\{[^{}.]*+\.\.", bare))):
        return [parts]
    unknown: list[Parts] = [[Part("computed", "".join(part.text for part in parts))]]
    if len(bare) + len(parts) > _MAX_BRACE_LENGTH or any(starmap(_extends_name, pairwise(parts))):
        return unknown
    atoms: list[str | Part] = []
    for part in parts:
        atoms += part.text if _is_bare(part) else [part]
    done: list[Parts] = []
    pending = [atoms]
    while pending:
        atoms = pending.pop()
        choices = _first_choice(atoms)
        if choices is None or len(done) + len(pending) + len(choices) > MAX_BRACE_WORDS:
            return unknown
        pending += reversed(choices)
        if not choices:
            done.append(_regroup(atoms))
    return done


def _extends_name(part: Part, following: Part) -> bool:
    """Bash expands braces first, so in `$a{b,c}` they change which variable is meant."""
    open_ended = part.text == "$" or (part.text == f"${part.name}" and not part.quoted)
    return open_ended and _is_bare(following) and following.text.startswith(("{", ",", "}"))


def _first_choice(atoms: list[str | Part]) -> list[list[str | Part]] | None:
    """Expand the first pair of braces: no words if there is none, and None for an irregular one."""
    if "{" not in atoms:
        return []
    cuts, level = [atoms.index("{")], 0
    for position in range(cuts[0], len(atoms)):
        atom = atoms[position]
        level += (atom == "{") - (atom == "}")
        if level == 0 or (level == 1 and atom == ","):
            cuts.append(position)
        if level == 0:
            break
    if level:
        return None
    choices: Sequence[Sequence[str | Part]] | None
    choices = [atoms[cuts[n] + 1 : cuts[n + 1]] for n in range(len(cuts) - 1)]
    if len(choices) == 1:
        choices = _sequence("".join(atom if isinstance(atom, str) else "?" for atom in choices[0]))
    if choices is None:
        return None
    return [[*atoms[: cuts[0]], *choice, *atoms[cuts[-1] + 1 :]] for choice in choices]


def _sequence(text: str) -> list[str] | None:
    if found := re.fullmatch(r"([0-9]{1,9})\.\.([0-9]{1,9})", text):
        first, last = map(int, found.groups())
        padded = any(len(end) > 1 and end[0] == "0" for end in found.groups())
        spelling = f"0{max(map(len, found.groups()))}d" if padded else "d"
    elif re.fullmatch(r"[a-z]\.\.[a-z]|[A-Z]\.\.[A-Z]", text):
        first, last, spelling = ord(text[0]), ord(text[-1]), "c"
    else:
        return None
    step = 1 if first <= last else -1
    if abs(last - first) >= MAX_BRACE_WORDS:
        return None
    return [format(number, spelling) for number in range(first, last + step, step)]


def _regroup(atoms: list[str | Part]) -> list[Part]:
    parts: list[Part] = []
    for atom in atoms:
        if isinstance(atom, Part):
            parts.append(atom)
        elif parts and _is_bare(parts[-1]):
            parts[-1] = Part("text", parts[-1].text + atom)
        else:
            parts.append(Part("text", atom))
    return parts
