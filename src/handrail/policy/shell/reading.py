"""Judges a call of one of the programs in the table of readers."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from handrail.policy.shell import scripts
from handrail.policy.shell.model import Word
from handrail.policy.shell.options import Arguments, may_be_option, read_arguments
from handrail.policy.shell.readers import READERS, ReadOnlyProgram
from handrail.policy.shell.usage import HERE, ProgramUsage, below, paths, patterns, possible_paths

_READ_HERE_BY_DEFAULT = {"ls", "tree", "du"}
_KEEP_LINES = {"head": "-# -n", "tail": "-# -n", "sort": "-r -u -V -z -f", "uniq": ""}


def use_reader(name: str, words: Sequence[Word]) -> ProgramUsage:
    reader = READERS[name]
    found = read_arguments(words, reader.options + " --help --version", stop_at_operand="awk" in name)
    usage = _SPECIAL.get(name, _plain)(name, reader, found)
    inert = reader.tame and reader.operands == "text"
    safe = (
        not (found.unknown or found.writes)
        and (reader.tame or not found.shifty)
        and (inert or not any(word.computed for word in words))
    )
    extra = paths(found.reads) + paths(found.writes, "write") + patterns(found.all_values)
    extra += possible_paths(dict.fromkeys(found.unknown))
    safe = safe and usage.read_only and _follows_getopt(name, words, found)
    return replace(usage, read_only=safe, paths=[*usage.paths, *extra])


def _follows_getopt(name: str, words: Sequence[Word], found: Arguments) -> bool:
    """Some programs, or their BSD twins, read arguments in a way of their own."""
    options_first = not found.operands or list(words[-len(found.operands) :]) == found.operands
    match name:
        case "tree":
            return not any(re.match(r"-[^-LIP]*+[LIP]\D", word.text) for word in words)
        case "xxd":
            bundled = any(re.match(r"-([abeEipu].|[cglso]\D)", word.text) for word in words)
            return options_first and not bundled
        case "gzip" | "gunzip":
            return options_first and found.has("-c -l -t --stdout --list --test")
        case "uniq":
            return options_first
        case "sed":
            return options_first or not found.has("-e --expression")
        case "nm" | "strings" | "readelf" | "objdump" | "size":
            # `@file` brings in more options.
            return not any(word.text.startswith("@") or (word.glob and may_be_option(word)) for word in words)
    return True


def _reads(reader: ReadOnlyProgram, found: Arguments, operands: Sequence[Word]) -> ProgramUsage:
    if reader.operands in ("text", "none"):
        return ProgramUsage(reader.operands == "text" or not operands, patterns(operands, names_only=True))
    recursive = reader.recursive == "always" or found.has(reader.recursive)
    uses = paths(
        operands,
        recursive=recursive,
        names_only=reader.operands == "names",
        follows_links=recursive and found.has(reader.follows),
    )
    return ProgramUsage(True, uses)


def _plain(name: str, reader: ReadOnlyProgram, found: Arguments) -> ProgramUsage:
    operands = found.operands or ([HERE] if name in _READ_HERE_BY_DEFAULT else [])
    usage = _reads(reader, found, operands)
    if name in _KEEP_LINES and not operands and set(found.options) <= set(_KEEP_LINES[name].split()):
        return replace(usage, filters=True)
    return usage


def _search(name: str, reader: ReadOnlyProgram, found: Arguments) -> ProgramUsage:
    """The first operand is the pattern, unless an option gave it."""
    count = 0 if found.has("-e -f --regexp --file --files --type-list") else 1
    pattern, files = found.operands[:count], found.operands[count:]
    recursive = reader.recursive == "always" or found.has(reader.recursive)
    roots = files or ([HERE] if recursive else [])
    listing = reader.operands == "names" or found.has("--files")
    usage = _reads(replace(reader, operands="names") if listing else reader, found, roots)
    listing |= found.has("-l --files-with-matches")
    changes_names = found.has(f"--label --replace --json {reader.follows}") or bool(found.values("-r"))
    return replace(
        usage,
        paths=[*usage.paths, *patterns(pattern)],
        lists=below(roots) if listing and not changes_names else (),
        filters=not roots and set(found.options) <= {"-v", "-i", "-E", "-F", "-e", "-w"},
    )


def _is_exact(word: Word) -> bool:
    return word == Word(word.text)


def _sed(name: str, reader: ReadOnlyProgram, found: Arguments) -> ProgramUsage:
    given = found.values("-e --expression")
    script = given or found.operands[:1]
    files = found.operands[0 if given else 1 :]
    prints = all(_is_exact(word) and scripts.sed_only_prints(word.text) for word in script)
    in_place = any(re.match(r"-[nErsuz]*i|--i", word.text) for word in found.unknown)
    uses = paths(files, "write" if in_place else "read")
    if not prints:
        uses += possible_paths(Word(name) for word in script for name in scripts.sed_files(word.text))
    return ProgramUsage(prints, uses, runs_code=not prints)


def _awk(name: str, reader: ReadOnlyProgram, found: Arguments) -> ProgramUsage:
    program, files = found.operands[:1], found.operands[1:]
    prints = all(_is_exact(word) and scripts.awk_only_prints(word.text) for word in program)
    # To gawk, a file below /inet is a network connection.
    prints &= not found.unknown and not any(word.text.startswith("/inet") for word in files)
    uses = paths(word for word in files if not re.match(r"[A-Za-z_][A-Za-z0-9_]*=", word.text))
    return ProgramUsage(
        prints, uses + (possible_paths(program) if found.unknown else []), runs_code=not prints
    )


def _jq(name: str, reader: ReadOnlyProgram, found: Arguments) -> ProgramUsage:
    program = [] if found.has("-f --from-file") else found.operands[:1]
    imports = any(re.search(r'\b(import|include)\s*["#]|modulemeta', word.text) for word in program)
    return ProgramUsage(not imports, paths(found.operands[len(program) :]) + patterns(program))


def _input_and_output(name: str, reader: ReadOnlyProgram, found: Arguments) -> ProgramUsage:
    """A second operand is a file to write, and a pattern may turn into two operands."""
    source, target = found.operands[:1], found.operands[1:]
    single = not target and all(word.literal for word in source + found.all_values)
    filters = name == "uniq" and not source and not found.options
    return ProgramUsage(single, paths(source) + paths(target, "write"), filters=filters)


def _date(name: str, reader: ReadOnlyProgram, found: Arguments) -> ProgramUsage:
    """An operand that is no format sets the clock."""
    formats = all(word.text.startswith("+") and not may_be_option(word) for word in found.operands)
    return ProgramUsage(formats and all(word.literal for word in found.all_values))


def _diff(name: str, reader: ReadOnlyProgram, found: Arguments) -> ProgramUsage:
    follows = found.has(reader.recursive) and not found.has("--no-dereference")
    # Given two folders, diff reads the files in them even without -r.
    return ProgramUsage(True, paths(found.operands, recursive=True, follows_links=follows))


def _ps(name: str, reader: ReadOnlyProgram, found: Arguments) -> ProgramUsage:
    """Its `e` shows the environments of other processes, which hold secrets."""
    return ProgramUsage(
        all(word.literal and re.fullmatch(r"[auxwf]+|\d+", word.text) for word in found.operands)
    )


_SPECIAL: dict[str, Callable[[str, ReadOnlyProgram, Arguments], ProgramUsage]] = {
    **dict.fromkeys(("grep", "egrep", "fgrep", "rg", "fd", "fdfind"), _search),
    **dict.fromkeys(("awk", "gawk", "mawk", "nawk"), _awk),
    **dict.fromkeys(("uniq", "xxd"), _input_and_output),
    "sed": _sed,
    "jq": _jq,
    "date": _date,
    "diff": _diff,
    "ps": _ps,
}
