"""Keeps Handrail's latest log lines in memory, for the `logs` tool."""

import logging
import time
from collections import deque
from contextvars import ContextVar

KEPT_LINES = 500

_session: ContextVar["RecentLog | None"] = ContextVar("session", default=None)


class RecentLog(logging.Handler):
    """One session's share of the `handrail` logger: what is logged where it was last claimed."""

    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self.lines: deque[str] = deque(maxlen=KEPT_LINES)
        logging.getLogger("handrail").addHandler(self)

    def claim(self) -> None:
        _session.set(self)

    def emit(self, record: logging.LogRecord) -> None:
        if _session.get() is self:
            cause = f": {record.exc_info[1]!r}" if record.exc_info else ""
            self.note(f"{record.levelname.lower()}: {record.getMessage()[:2000]}{cause}")

    def note(self, line: str) -> None:
        self.lines.append(f"{time.strftime('%H:%M:%S')} {line}")

    def close(self) -> None:
        logging.getLogger("handrail").removeHandler(self)
        super().close()
