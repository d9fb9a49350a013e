"""What one command has printed, as readable text that is handed out once."""

from collections.abc import Callable

from handrail.commands.excerpt import Excerpt
from handrail.commands.masked_text import MaskedText
from handrail.core.ports.shell import Highlighter, Window
from handrail.core.settings import Limits
from handrail.secrets.masking import Masker

ROOM_FOR_NOTES = 5000
SHOWN_OF_SUCCESS = 1200
LAST_LINES_OF_SUCCESS = 12
SHOWN_BESIDE_FAILURES = 6000


class Transcript:
    def __init__(
        self, limits: Limits, folder: str, masker: Masker, highlight: Highlighter | None, share: float = 1
    ) -> None:
        """`share` is how much of a result the output may fill."""
        self.listener: Callable[[str], None] | None = None
        self.received = 0
        most = limits.result_characters
        self._characters = max(1, int((most - min(ROOM_FOR_NOTES, most // 3)) * share))
        self._folder = folder
        self._disk_room = limits.output_bytes
        self._highlight = highlight
        self._text = MaskedText(masker)
        self._streamed_of_line = ""
        self._unread = self._new_excerpt()

    @property
    def unread(self) -> str:
        """Both ends of what the next `take` gives."""
        return self._unread.ends + self._text.open_line if self.received else ""

    def feed(self, chunk: bytes) -> None:
        self.received += len(chunk)
        settled = self._text.feed(chunk)
        self._add(settled)
        if self.listener:
            self._stream(self.listener, settled, self._text.sure_of_open_line)

    def end_stream(self) -> None:
        """No more will come, so what was held back is no secret."""
        if self.listener and self.received:
            self._stream(self.listener, "", self._text.open_line)

    def take(self, window: Window, final: bool, succeeded: bool) -> tuple[str, str | None, tuple[str, ...]]:
        """The text to show, the file that holds more, and the highlights."""
        if not self.received:
            return "", None, ()
        taken = self._unread
        self._add(rest := self._text.flush(final))
        if self.listener and rest:
            self._stream(self.listener, rest, "")
        highlights = self._highlight.take(succeeded) if self._highlight else ()
        if not self._highlight or window != Window():
            shown = taken.shown(window)
        elif succeeded:
            is_long = taken.length > SHOWN_OF_SUCCESS
            shown = taken.shown(Window(0, LAST_LINES_OF_SUCCESS) if is_long else window, SHOWN_OF_SUCCESS)
        else:
            shown = taken.shown(window, SHOWN_BESIDE_FAILURES if highlights else None)
        stored = taken.spill.written if taken.spill else 0
        self._disk_room -= stored
        self._unread = self._new_excerpt()
        self._streamed_of_line = ""
        return shown, taken.spill.path if taken.spill and stored else None, highlights

    def _add(self, text: str) -> None:
        self._unread.add(text)
        if self._highlight:
            self._highlight.feed(text)

    def _new_excerpt(self) -> Excerpt:
        return Excerpt(self._characters, self._folder, self._disk_room)

    def _stream(self, listener: Callable[[str], None], settled: str, line: str) -> None:
        """A line that grows is streamed as it grows. One that is redrawn comes again when it has ended."""
        text = settled + line
        if text.startswith(self._streamed_of_line):
            text = text[len(self._streamed_of_line) :]
        elif settled:
            text = f"\n{text}"
        else:
            return
        self._streamed_of_line = line
        if text:
            listener(text)
