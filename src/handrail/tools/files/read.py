import os
import time
from typing import BinaryIO

from pydantic import Field

from handrail.core.context import Context
from handrail.core.cutting import start_of
from handrail.core.effects import Read
from handrail.core.encodings import UTF8, Encoding, detect_encoding, named_encoding
from handrail.core.errors import Failed
from handrail.core.offload import QUICK_BYTES, offload
from handrail.core.paths import Target
from handrail.core.plan import Plan
from handrail.core.result import Image, Result
from handrail.core.tool import Kind, ToolInput, tool
from handrail.core.view import Page, WorkspaceView
from handrail.core.wording import count, encodable, size
from handrail.tools.files.formats import ExtractionStopped, Parts, image_type, notebook_cells, pdf_pages
from handrail.tools.files.paging import CHUNK_BYTES, TextStream, page
from handrail.tools.files.planning import EncodingName

_ROOM_FOR_NOTES = 400
_PDF = b"%PDF-"


class ReadInput(ToolInput):
    path: str
    offset: int = Field(1, ge=0)
    limit: int | None = Field(None, ge=1)
    raw: bool = Field(False, description="Show a notebook's JSON, which is what edit matches.")
    encoding: EncodingName = None


@tool(kind=Kind.READ)
async def read(args: ReadInput, view: WorkspaceView) -> Plan:
    target = view.resolve(args.path)

    async def run(context: Context) -> Result:
        with context.files.open(target) as file:
            reading = _Reading(args, target, file, context)
            slow = reading.length > QUICK_BYTES or file.read(len(_PDF)) == _PDF
            return await offload(reading.result, slow=slow)

    return Plan.running(f"Read {target.shown}", run, Read(target))


class _Reading:
    def __init__(self, args: ReadInput, target: Target, file: BinaryIO, context: Context) -> None:
        self.length = os.fstat(file.fileno()).st_size
        self._args = args
        self._first = max(args.offset, 1)
        self._target = target
        self._name = target.shown
        self._file = file
        self._view = context.files
        self._limits = self._view.limits
        self._room = max(self._limits.result_characters - _ROOM_FOR_NOTES, 100)
        self._cancelled = context.cancelled.is_set
        self._is_clipped = False

    def result(self) -> Result:
        self._file.seek(0)
        # Asking for no more than is there spares a small file a large buffer. /proc's files claim size 0.
        wanted = min(self.length + 1, CHUNK_BYTES) if self.length else CHUNK_BYTES
        head = self._file.read(wanted)
        if len(head) < wanted:
            result = self._shown(head)
            self._view.note_read(self._target, head, self._page_of(result))
            return result
        # A large file is hashed in a second pass. If it changed meanwhile, only its head is known.
        stamp = self._stamp()
        result = self._shown(head + self._file.readline(CHUNK_BYTES))
        if not self._cancelled():
            self._view.note_read(self._target, page=self._page_of(result))
            if self._stamp() != stamp:
                self._view.note_read(self._target, head, self._page_of(result))
        return result

    def _page_of(self, result: Result) -> Page:
        following = result.data.get("next_offset")
        return Page(result.data.get("first", 1), following and following - 1, self._is_clipped)

    def _stamp(self) -> object:
        found = self._view.stat(self._target)
        return found and (found.st_ino, found.st_size, found.st_ctime_ns)

    def _shown(self, head: bytes) -> Result:
        if media_type := image_type(head):
            return self._image(head, media_type)
        if head.startswith(_PDF) and not self._args.raw:
            return self._pdf()
        is_notebook = self._name.endswith(".ipynb") and not self._args.raw
        if is_notebook and self.length <= self._limits.edit_bytes:
            cells = notebook_cells(self._view.read_bytes(self._target))
            if cells:
                return self._parts(cells)
        return self._text(head)

    def _image(self, head: bytes, media_type: str) -> Result:
        most = self._limits.image_bytes
        if self.length > most:
            raise Failed(
                f"{self._name} is an image of {size(self.length)}, over the limit of {size(most)} "
                "(limits.image_bytes). Make a smaller copy with a command, and read that."
            )
        image = Image(media_type, head + self._file.read(most))
        data = {"path": self._name, "media_type": media_type}
        return Result(f"{self._name} is an image ({media_type}, {size(self.length)}).", data, images=(image,))

    def _pdf(self) -> Result:
        seconds = self._limits.search_seconds
        deadline = time.monotonic() + seconds
        try:
            return self._parts(
                pdf_pages(self._file, self._name, lambda: self._cancelled() or time.monotonic() > deadline)
            )
        except ExtractionStopped:
            raise Failed(
                f"{self._name} is a PDF that takes over {seconds:g} s to read (limits.search_seconds). "
                "Set limit to read fewer pages, or use a command such as pdftotext."
            ) from None

    def _parts(self, parts: Parts) -> Result:
        shown: list[str] = []
        room = self._room
        for index in range(self._first - 1, parts.total)[: self._args.limit]:
            text = encodable(parts.text_of(index))
            if self._cancelled() or (shown and len(text) > room):
                break
            self._is_clipped |= len(text) > room
            shown.append(
                text if len(text) <= room else f"{start_of(text, room)}… [A command can extract the rest.]"
            )
            room -= len(text) + 1
        return self._paged(shown, parts.noun, parts.total)

    def _text(self, head: bytes) -> Result:
        label = self._args.encoding
        encoding = named_encoding(label, head, self._name) if label else detect_encoding(head)
        if encoding is None:
            raise Failed(
                f"{self._name} is a binary file of {size(self.length)}, not text. "
                "Inspect it with a command such as file or xxd."
            )
        stream = TextStream(self._file, head, encoding, self._cancelled)
        limit = min(self._args.limit or self._limits.read_lines, self._limits.read_lines)
        lines, clipped, total = page(stream, self._first, limit, self._limits, self._room)
        notes = []
        if clipped:
            self._is_clipped = True
            notes.append(f"[{count(clipped, 'long line')} clipped. A command such as cut shows the rest.]")
        if len(lines) == limit < (self._args.limit or 0) and total != self._first + limit - 1:
            notes.append(f"[A page has at most {count(limit, 'line')} (limits.read_lines).]")
        if stream.encoding != UTF8:
            notes.append(f"[Encoding: {stream.encoding}. {_advice(stream.encoding)}]")
        return self._paged(lines, "line", total).extended("\n".join(notes), encoding=stream.encoding.name)

    def _paged(self, shown: list[str], noun: str, total: int | None) -> Result:
        first, last = self._first, self._first + len(shown) - 1
        data = {"path": self._name, "first": first, "last": last, "total": total}
        if total == 0:
            return Result(f"{self._name} is empty.", data)
        if not shown:
            raise Failed(f"{self._name} has {count(total or 0, noun)}, so offset {first} is past its end.")
        result = Result("\n".join(shown), data)
        if last == total:
            return result
        whole = f"{total:,}" if total else f"a file of {size(self.length)}"
        note = f"[{noun.capitalize()}s {first} to {last} of {whole}. To go on, read with offset={last + 1}.]"
        return result.extended(note, next_offset=last + 1)


def _advice(encoding: Encoding) -> str:
    if encoding.doubtful:
        return "If the text looks wrong, read with another `encoding`. To add non-ASCII text, pass one."
    return "Pass the same `encoding` with an edit." if encoding.named else "Edits keep it."
