"""The files that a configured command runs as code. The agent may neither change nor supply them."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from handrail.files.disk import spellings
from handrail.policy.shell import Command, analyse, analyse_argv

_CODE_SUFFIX = re.compile(
    r"(?i)\.((ba|z|k|fi)?sh|py[cwz]?|[cm]?[jt]s|[jt]sx|rb|pl|php|phar|lua|r|awk|jar|wasm|ps1)\Z"
)
_DATA_SUFFIX = re.compile(
    r"(?i)\.(toml|json[l5c]?|ndjson|ya?ml|ini|cfg|conf|config|properties|env|lock|xml|html?|css|txt|md|rst"
    r"|[ct]sv|log|out|pid|sock|db|sqlite3?|duckdb|parquet|pdf|xlsx|png|svg|pem|crt)\Z"
)
_ANY_SUFFIX = re.compile(r"[^/]\.[A-Za-z]\w{0,5}\Z")
_SHELL = re.compile(r"(ba|da|a|z|k|fi)?sh|source|\.")
_INTERPRETER = re.compile(r"(python|pypy|node|nodejs|ruby|perl|php|lua|luajit|Rscript)[\d.]*")
_WITHOUT_SCRIPT = r"-|-m.*|-[a-zA-Z]?[a-z]?[cem]|-[a-z]{3}e|--eval|--run"
_TAKES_F = ("awk", "gawk", "mawk", "sed", "make")
_PACKAGE_RUNNERS = ("npx", "bunx", "uvx")
_PACKAGE_OPTIONS = ("-p", "--package", "--from", "--with", "--python")
_ENTERS = ("cd", "pushd", "-C", "--chdir", "--directory", "--cwd")
_HOME = re.compile(r"\A\$(HOME\b|\{HOME\})")
_COMPUTED_START = re.compile(r"\A\$(\w+|\{[^}]*\}|\([^)]*\))(?=/|\Z)")


@dataclass(frozen=True)
class NamedFile:
    path: str
    """Absolute, with links unresolved."""
    is_code: bool
    is_script: bool
    """Its spelling alone says that it is code, so it has been protected whatever lay there."""
    is_started: bool = False
    """It is a script, and is not just read or sourced."""


def code_files(command: str | Sequence[str], folder: str) -> tuple[str, ...]:
    """For a line of bash or an argument list that starts in `folder`, with each link on the way to them."""
    paths = (file.path for file in named_files(command, folder) if file.is_code)
    return tuple(dict.fromkeys(spelling for path in paths for spelling in spellings(path)))


def named_files(command: str | Sequence[str], folder: str) -> Iterator[NamedFile]:
    """The files that it names and that exist, and the code that it names even if that does not."""
    folders = [folder]
    for each in (analyse(command) if isinstance(command, str) else analyse_argv(command)).commands:
        written = {use.path for use in each.paths if use.access != "read" and use.certain}
        only_reads = each.read_only or any(words[:1] in ((".",), ("source",)) for words in each.spellings)
        for value in dict.fromkeys(value for words in each.spellings for _, value in _entered(words)):
            entered = (_absolute(value, start, folder) for start in (folder, folders[-1]))
            folders = list(dict.fromkeys([*folders, *entered]))
        for word, is_code, is_script in _judged_words(each):
            if word in written or "\0" in word:
                continue
            is_plain = not set(_COMPUTED_START.sub("", word)) & set("$*?=\n")
            for path in dict.fromkeys(_absolute(word, start, folder) for start in folders):
                if os.path.isfile(path):
                    may_run = not os.path.splitext(path)[1] or os.access(path, os.X_OK)
                    is_sure = is_script and is_plain
                    yield NamedFile(path, is_code or may_run, is_sure, is_sure and not only_reads)
                elif is_code and is_plain and not any(map(os.path.exists, (path, os.path.normpath(path)))):
                    yield NamedFile(path, True, is_script)


def script_words(argv: Sequence[str]) -> set[str]:
    """The arguments that are surely code in the starting folder, by spelling alone. None is a package."""
    argv = argv[: next((at + 1 for at, _ in _entered(argv)), None)]
    scripts: set[str] = set()
    packages: set[str] = set()
    for words in (words for each in analyse_argv(argv).commands[:1] for words in each.spellings):
        scripts.update(word for word in words[1:] if _CODE_SUFFIX.search(word))
        scripts.update(word for word in words[:1] if "/" in word)
        if len(candidates := _script_operands(words)) == 1:
            scripts.update(candidates)
        if os.path.basename(words[0]) in _PACKAGE_RUNNERS:
            for option, word in pairwise(words):
                packages.add(word)
                if not word.startswith("-") and option not in _PACKAGE_OPTIONS:
                    break
    return {word for word in scripts - packages if not re.search(r"\A[-@]|[\s:=]", word)}


def _judged_words(command: Command) -> Iterator[tuple[str, bool, bool]]:
    """Each word that may be a path, with whether it is code and whether it is plainly a script."""
    fed = [use.path for use in command.paths if use.redirect and use.access == "read"]
    for program, *arguments in filter(None, command.spellings):
        if "/" in program and "=" not in program:
            yield program, True, True
        parts = [part for word in (*arguments, *fed) for part in _parts(word)]
        code = _script_operands([program, *arguments, *fed])
        # Any program may be an interpreter, so the first kind of file that it gets is code, if not data.
        unknown = [part for part in parts if _ANY_SUFFIX.search(part) and not _DATA_SUFFIX.search(part)]
        if not command.read_only:
            code += [part for part in unknown if part.endswith(os.path.splitext(unknown[0])[1])]
        for part in (*parts, *(_parts(program) if "=" in program else ())):
            is_script = bool(_CODE_SUFFIX.search(part))
            yield part, is_script or part in code, is_script


def _script_operands(words: Sequence[str]) -> list[str]:
    """The words that may stand where an interpreter takes its script: an option's value looks the same."""
    name = os.path.basename(words[0])
    if name in _TAKES_F:
        return [word for option, word in pairwise(words) if option in ("-f", "--file")]
    if not (_SHELL.fullmatch(name) or _INTERPRETER.fullmatch(name)):
        return []
    without_script = r"-[a-z]*c" if _SHELL.fullmatch(name) else _WITHOUT_SCRIPT
    found: list[str] = []
    for before, word in pairwise(words):
        if re.fullmatch(without_script, word) or (name, word) in (("ruby", "-S"), ("perl", "-S")):
            return []
        if not word.startswith("-"):
            found.append(word)
            is_loaded = before in ("-r", "--require", "--import")
            if not before.startswith("-") or (_CODE_SUFFIX.search(word) and not is_loaded):
                break
    return found


def _entered(words: Sequence[str]) -> Iterator[tuple[int, str]]:
    """The folders that the words tell a program to enter, each with its position."""
    for at, (before, word) in enumerate(pairwise(words), 1):
        option, _, value = word.partition("=")
        if before in _ENTERS or (value and option in _ENTERS):
            yield at, word if before in _ENTERS else value


def _parts(word: str) -> list[str]:
    """The word, and the paths in such forms as `--require=./x.js`, `-r./x.rb` and `a.jar:b.jar`."""
    if "://" in (word := word.replace("file://", "")):
        return []
    inner = re.split(r"\A-\w(?=\.*/)|[=:](?![^{]*\})", word)
    if re.match(r"\w+=", word):  # As in NODE_OPTIONS="--require ./x.js".
        inner += (piece for part in inner[1:] for piece in part.split())
    return [part for part in dict.fromkeys((*inner, word)) if part and not part.startswith("-")]


def _absolute(word: str, folder: str, project: str) -> str:
    """A computed start, such as `$CLAUDE_PROJECT_DIR` or `$(pwd)`, is taken for the project's folder."""
    word = _COMPUTED_START.sub(lambda _: project, _HOME.sub("~", word))
    return os.path.join(folder, word if "\0" in word else os.path.expanduser(word))
