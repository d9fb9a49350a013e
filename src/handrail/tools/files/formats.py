"""Files that are not read as plain text: images, PDFs and notebooks."""

import inspect
import json
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType
from typing import Any, BinaryIO

from handrail.core.errors import Failed
from handrail.core.wording import clipped, how_to_install

_IMAGES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a.{0,800}\0",
    "image/webp": rb"RIFF.{4}WEBP",
}
_LONGEST_OUTPUT = 2000


@dataclass(frozen=True)
class Parts:
    """A document that is paged by something other than lines."""

    noun: str
    total: int
    text_of: Callable[[int], str]


def image_type(head: bytes) -> str | None:
    return next((kind for kind, start in _IMAGES.items() if re.match(start, head, re.DOTALL)), None)


class ExtractionStopped(BaseException):
    """Not an `Exception`, which pypdf would catch and go on."""


@contextmanager
def _stoppable(must_stop: Callable[[], bool]) -> Iterator[None]:
    """pypdf is pure Python and can be slow for minutes, so this thread asks at each call whether to go on."""

    def check(frame: FrameType, event: str, argument: object) -> None:
        # Raised in a finalizer or a closing generator, the error would be dropped, and this hook with it.
        if (
            event == "call"
            and must_stop()
            and frame.f_globals.get("__name__", "").startswith("pypdf")
            and not frame.f_code.co_flags & inspect.CO_GENERATOR
        ):
            raise ExtractionStopped

    earlier = sys.getprofile()
    try:
        sys.setprofile(check)
        yield
    finally:
        sys.setprofile(earlier)


def pdf_pages(file: BinaryIO, name: str, must_stop: Callable[[], bool]) -> Parts:
    """It raises `ExtractionStopped` once `must_stop`, and so does asking for a page."""
    try:
        from pypdf import PdfReader
    except ImportError:
        raise Failed(f"{name} is a PDF, and its reader is missing. {how_to_install('pdf')}") from None

    # pypdf raises errors of nearly every type on a damaged file.
    try:
        with _stoppable(must_stop):
            reader = PdfReader(file)
            if reader.is_encrypted and not reader.decrypt(""):
                raise Failed(f"{name} is a PDF that needs a password. Decrypt it with a command first.")
            total = len(reader.pages)
    except Failed:
        raise
    except Exception as error:
        raise Failed(
            f"{name} is a PDF that cannot be opened ({error}). Try a command such as pdftotext."
        ) from None

    def text_of(index: int) -> str:
        try:
            with _stoppable(must_stop):
                text = reader.pages[index].extract_text().strip() or "(No text. The page may be a scan.)"
        except Exception as error:
            text = f"(This page cannot be read: {error})"
        return f"--- page {index + 1} ---\n{text}"

    return Parts("page", total, text_of)


def notebook_cells(content: bytes) -> Parts | None:
    """None if it is not a notebook after all."""
    try:
        cells = json.loads(content)["cells"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    if not isinstance(cells, list) or not all(isinstance(cell, dict) for cell in cells):
        return None
    return Parts("cell", len(cells), lambda index: _cell(index + 1, cells[index]))


def _cell(number: int, cell: dict[str, Any]) -> str:
    lines = [f"--- cell {number} ({cell.get('cell_type', 'unknown')}) ---", _joined(cell.get("source"))]
    outputs = cell.get("outputs")
    if isinstance(outputs, list) and outputs:
        shown = "\n".join(_output(output) for output in outputs if isinstance(output, dict))
        lines += ("--- output ---", clipped(shown, _LONGEST_OUTPUT))
    return "\n".join(lines)


def _output(output: dict[str, Any]) -> str:
    if "ename" in output:
        return f"{output['ename']}: {output.get('evalue', '')}"
    data = output.get("data")
    if not isinstance(data, dict):
        return _joined(output.get("text"))
    others = [f"[{kind} not shown]" for kind in data if kind != "text/plain"]
    return "\n".join(filter(None, (_joined(data.get("text/plain")), *others)))


def _joined(text: object) -> str:
    """A notebook holds text as one string, or as a list of lines."""
    return "".join(map(str, text)).rstrip("\n") if isinstance(text, Sequence) else ""
