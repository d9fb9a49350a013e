"""Searches files as ripgrep would, and prints what it would. It runs as a process, so it can be killed.

It is started with `python -I -S -c`, and so has only the standard library. Its job comes as JSON on stdin.
"""

import io
import json
import os
import re
import sys
from collections import deque
from collections.abc import Iterator
from typing import Any, TextIO

BLOCK = 1 << 20
# As for `read`, a lone CR ends a line only in a file that has no LF in so many characters.
SAMPLE = 1 << 20
POSIX_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": r" \t",
    "digit": "0-9",
    "lower": "a-z",
    "punct": r"!-/:-@\[-`{-~",
    "space": r" \t\n\r\f\v",
    "upper": "A-Z",
    "word": "0-9A-Za-z_",
    "xdigit": "0-9A-Fa-f",
}


def in_python_syntax(pattern: str) -> str:
    def translated(found: re.Match[str]) -> str:
        if found[1]:
            return POSIX_CLASSES.get(found[1], found[0])
        if found[2]:
            return f"\\U{found[2]:0>8}"
        return {r"\z": r"\Z", "(?<": "(?P<"}.get(found[0], found[0])

    return re.sub(r"\[:(\w+):\]|\\x\{(\w+)\}|\\.|\(\?<(?![=!])", translated, pattern)


def open_text(path: str, encoding: str | None) -> TextIO:
    file = open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb")  # noqa: SIM115
    if encoding is None and file.peek(2)[:2] in (b"\xff\xfe", b"\xfe\xff"):
        encoding = "utf-16"
    errors = "replace" if encoding else "surrogateescape"
    text = io.TextIOWrapper(file, encoding or "utf-8-sig", errors, newline="\n")
    head = text.readline(SAMPLE)
    text.seek(0)
    if "\r" in head and "\n" not in head:
        text.reconfigure(newline="\r")
    return text


def may_match(file: TextIO, regex: re.Pattern[str], job: dict[str, Any]) -> bool:
    """One quick pass, which also rules out binary files."""
    possible = bool(re.search(r"\\[AZB]|\(\?(?:<?!|>)|[*+?}]\+", regex.pattern))  # these differ across lines
    while block := file.read(BLOCK) + file.readline():
        if "\0" in block and not job["text"]:
            return False
        possible = possible or ("\r" in block and "\n" not in block)
        possible = possible or bool(regex.search(block.replace("\r\n", "\n") if job["crlf"] else block))
    file.seek(0)
    return possible


def rows(file: TextIO, regex: re.Pattern[str], job: dict[str, Any]) -> Iterator[tuple[int, str, str]]:
    context, most, hidden = job["context"], job["most"], "\r" * job["crlf"]
    before: deque[tuple[int, str, str]] = deque(maxlen=context)
    after = hits = 0
    for number, line in enumerate(file, 1):
        line = line.removesuffix("\n").removesuffix(hidden)
        if hits != most and regex.search(line):
            yield from before
            yield number, ":", line
            before.clear()
            after, hits = context, hits + 1
        elif after:
            yield number, "-", line
            after -= 1
        elif hits == most:
            return
        else:
            before.append((number, "-", line))


def report(path: str, encoding: str | None, regex: re.Pattern[str], job: dict[str, Any]) -> Iterator[str]:
    with open_text(path, encoding) as file:
        if not may_match(file, regex, job):
            return
        if not job["counting"]:
            for number, mark, line in rows(file, regex, job):
                yield f"{path}\0{number}{mark}{line[: job['columns']]}\n"
        elif hits := sum(mark == ":" for _, mark, _ in rows(file, regex, job)):
            yield f"{path}\0{hits}\n"


def main() -> int:
    job = json.load(sys.stdin)
    pattern = re.escape(job["pattern"]) if job["literal"] else in_python_syntax(job["pattern"])
    try:
        regex = re.compile(pattern, re.MULTILINE | (re.IGNORECASE if job["ignore_case"] else 0))
    except (re.error, RecursionError, OverflowError) as error:
        print(f"regex parse error: {error}", file=sys.stderr)
        return 2
    for path, encoding in job["files"]:
        try:
            sys.stdout.buffer.writelines(map(os.fsencode, report(path, encoding, regex, job)))
            sys.stdout.flush()
        except OSError as error:
            print(f"{path}: {error.strerror} (os error {error.errno})", file=sys.stderr)
    return 0


if __name__ == "__main__":
    sys.exit(main())
