"""Makes plain text of what a program prints for a terminal, a piece at a time."""

import codecs
import re

LONGEST_OPEN_LINE = 8192
"""Beyond this a line is no progress bar, and is passed on unfinished."""

_CONTROL_BYTES = bytes(code for code in (*range(32), 127) if code not in b"\t\n")
_TO_LINE_START = re.compile(r"\x1b\[[01]?G")
_TO_ANOTHER_LINE = re.compile(r"\x1b\[\d+;\d*[Hf]")
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")
_UNFINISHED_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*|[\]PX^_][^\x07\x1b\n]*\x1b?|[ -/]*)\Z")
_UNPRINTABLE = {code: None for code in _CONTROL_BYTES if code not in b"\r\b"} | {0: "␀"}


class ReadableText:
    """Holds back the last line, since a carriage return may yet replace it."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._escape = ""
        self._line = ""

    @property
    def open_line(self) -> str:
        return _as_left(self._line)

    def feed(self, chunk: bytes) -> str:
        """The text that this chunk settles."""
        text = self._decoder.decode(chunk)
        if self._escape or len(chunk.translate(None, _CONTROL_BYTES)) < len(chunk):
            text = self._without_escapes(self._escape + text)
        lines, newline, self._line = (self._line + text).rpartition("\n")
        if "\r" in lines or "\b" in lines:
            lines = "\n".join(map(_as_left, lines.split("\n")))
        if len(self._line) > LONGEST_OPEN_LINE and "\r" in self._line:
            self._line = self.open_line + "\r" * self._line.endswith("\r")
        return lines + newline + (self.flush() if len(self._line) > LONGEST_OPEN_LINE else "")

    def flush(self, final: bool = False) -> str:
        """Settle the open line as it stands. `final` also gives up on a character that was cut."""
        line = self.open_line + (self._decoder.decode(b"", final=True) if final else "")
        self._line = ""
        return line

    def _without_escapes(self, text: str) -> str:
        unfinished = _UNFINISHED_ESCAPE.search(text, max(0, len(text) - LONGEST_OPEN_LINE))
        self._escape = unfinished[0] if unfinished else ""
        text = text.removesuffix(self._escape)
        text = _TO_ANOTHER_LINE.sub("\n", _TO_LINE_START.sub("\r", text))
        return _ESCAPE.sub("", text).translate(_UNPRINTABLE)


def _as_left(line: str) -> str:
    """What is left of a line after its carriage returns and backspaces."""
    line = line.rstrip("\r").rpartition("\r")[2]
    if "\b" not in line:
        return line
    kept: list[str] = []
    for character in line:
        if character == "\b":
            del kept[-1:]
        else:
            kept.append(character)
    return "".join(kept)
