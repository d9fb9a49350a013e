"""Conversations on disk: one file of JSON lines each, a header and then a line for each message.

Each session that adds to a thread first adds a line with its name in the history.
"""

import base64
import fcntl
import json
import os
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, BinaryIO

from handrail.agent.model import Message, Reply, ToolCall, ToolMessage, Usage, UserMessage
from handrail.core.errors import ConfigError, Failed
from handrail.core.result import Image, Status
from handrail.core.wording import clipped, listed
from handrail.files.state import private_folder, workspace_state, workspace_state_path

FORMAT = 2
LATEST = "latest"
UNANSWERED = "The run ended before this call had a result. It may or may not have taken effect, so check."

_FOLDER = "threads"
_DAY = 24 * 60 * 60
_ROLES = {UserMessage: "user", Reply: "assistant", ToolMessage: "tool"}


@dataclass(frozen=True)
class Header:
    id: str
    title: str = ""
    profile: str | None = None
    """Set for a thread that an agent started."""
    model: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None


class Thread:
    """Its file is made with the first message, and stays locked until `close`."""

    def __init__(self, path: Path, header: Header, session: str) -> None:
        self.id = header.id
        self._header = header
        self.messages: list[Message] = []
        self.sessions: list[str] = []
        """The history's names for the sessions that have worked on it."""
        self.has_unnamed_sessions = False
        """Format 1 did not name them."""
        self._session = session
        self._path = path
        self._file: BinaryIO | None = None

    @property
    def unfinished(self) -> bool:
        """Whether the model has something to answer."""
        return bool(self.messages) and not isinstance(self.messages[-1], Reply)

    @property
    def last_request(self) -> str:
        return next((each.request for each in reversed(self.messages) if isinstance(each, UserMessage)), "")

    @property
    def last_words(self) -> str:
        """What the model has last said in answer to the latest request."""
        for message in reversed(self.messages):
            if isinstance(message, UserMessage):
                break
            if isinstance(message, Reply) and message.text:
                return message.text
        return ""

    def add(self, message: Message) -> None:
        joining = [self._session] * (self._session not in self.sessions)
        records = [*({"session": session} for session in joining), _encoded(message)]
        try:
            self._file = self._file or self._open()
            if not self._file.tell():
                title = clipped(" ".join(message.text[:400].split()), 80)
                records.insert(0, {"format": FORMAT, **asdict(self._header), "title": title})
            self._file.write("".join(json.dumps(record) + "\n" for record in records).encode())
            self._file.flush()
        except OSError as error:
            raise Failed(
                f"Cannot save the thread to {self._path}: {error.strerror}. Check the disk."
            ) from None
        self.sessions += joining
        self.messages.append(message)

    def settle(self) -> None:
        """Put the last reply's results in the order of its calls, with one for any call that has none."""
        results = {}
        while self.messages and isinstance(last := self.messages[-1], ToolMessage):
            results[last.call_id] = last
            self.messages.pop()
        if self.messages and isinstance(reply := self.messages[-1], Reply):
            self.messages += [
                results.get(call.id) or ToolMessage(call.id, call.name, Status.CANCELLED, UNANSWERED)
                for call in reply.calls
            ]

    def load(self) -> None:
        self._file = file = self._open()
        file.seek(0)
        # A process that is killed may leave half a line, which the next one would be joined to.
        whole = file.read().rpartition(b"\n")[0]
        for number, line in enumerate(whole.split(b"\n")[1:], 2):
            try:
                if "session" in (record := json.loads(line)):
                    self.sessions.append(str(record["session"]))
                    continue
                message = _decoded(record)
            except (ValueError, TypeError, KeyError, AttributeError):
                self.close()
                raise ConfigError(
                    f"Line {number} of {self._path} is damaged. Remove it, or start a new thread."
                ) from None
            self.has_unnamed_sessions |= not self.sessions
            if not isinstance(message, ToolMessage):
                self.settle()
            self.messages.append(message)
        self.settle()
        if file.tell() > len(whole) + 1:
            file.seek(file.truncate(len(whole) + 1))

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None

    def _open(self) -> BinaryIO:
        file = open(self._path, "a+b", opener=lambda path, flags: os.open(path, flags, 0o600))  # noqa: SIM115
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            raise Failed(f"The thread {self.id} is in use by another run. End that one first.") from None
        return file


class ThreadStore:
    """The threads of one workspace."""

    def __init__(self, workspace: str, session: str = "", state_dir: str | None = None) -> None:
        """`session` is the history's name for the session that is to add to them."""
        self._session = session
        self._folder = Path(private_folder(workspace_state(workspace, state_dir), _FOLDER))

    def new(self, **header: Any) -> Thread:
        name = secrets.token_hex(5)
        return Thread(self._path(name), Header(name, **header), self._session)

    def open(self, header: Header) -> Thread:
        thread = Thread(self._path(header.id), header, self._session)
        thread.load()
        return thread

    def find(self, name: str) -> Header:
        """By its id, or `latest`: the one that a person last worked in."""
        if re.fullmatch("[0-9a-f]{1,32}", name) and self._path(name).exists():
            return _header_of(self._path(name))
        own = [header for header, _ in self.recent() if header.profile is None]
        if name == LATEST and own:
            return own[0]
        if not own:
            raise Failed("This workspace has no such saved thread. Start one without resuming.")
        others = listed([f"{header.id} ({clipped(header.title, 30)})" for header in own], 3)
        raise Failed(f"This workspace has no thread `{clipped(name, 40)}`. Its latest are {others}.")

    def recent(self) -> Iterator[tuple[Header, float]]:
        """Each thread that can be read, with when it last changed, the newest first."""
        for changed, path in sorted(self._files(), reverse=True):
            with suppress(ConfigError, OSError):
                yield _header_of(path), changed

    def prune(self, keep_days: float) -> None:
        """Delete those that have been left alone for longer, unless a run has them open."""
        for changed, path in self._files():
            if changed < time.time() - keep_days * _DAY:
                with suppress(OSError), path.open("rb") as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    path.unlink()

    def _files(self) -> Iterator[tuple[float, Path]]:
        for path in self._folder.glob("*.jsonl"):
            with suppress(FileNotFoundError):  # Another session may be pruning.
                yield path.stat().st_mtime, path

    def _path(self, name: str) -> Path:
        return self._folder / f"{name}.jsonl"


def threads_of(workspace: str) -> Iterator[tuple[Header, float]]:
    """As `ThreadStore.recent`, but it makes no state for a folder that has none."""
    if os.path.isdir(os.path.join(workspace_state_path(workspace), _FOLDER)):
        yield from ThreadStore(workspace).recent()


def _header_of(path: Path) -> Header:
    try:
        with path.open("rb") as file:
            record = json.loads(file.readline())
        if (version := record.pop("format")) > FORMAT:
            raise ConfigError(f"{path} was written by a newer Handrail (format {version}). Upgrade Handrail.")
        return Header(**record | {"id": path.stem})
    except (ValueError, TypeError, KeyError, AttributeError):
        raise ConfigError(f"{path} does not start as a thread does. Start a new thread.") from None


def _encoded(message: Message) -> dict[str, Any]:
    record = {"role": _ROLES[type(message)], **message._asdict()}
    if isinstance(message, Reply):
        calls = [call._asdict() for call in message.calls]
        return record | {"calls": calls, "usage": message.usage._asdict()}
    return record | {"images": [(kind, base64.b64encode(data).decode()) for kind, data in message.images]}


def _decoded(record: dict[str, Any]) -> Message:
    role = record.pop("role")
    if role == "assistant":
        calls = tuple(ToolCall(**call) for call in record.pop("calls"))
        return Reply(calls=calls, usage=Usage(**record.pop("usage")), **record)
    record["images"] = tuple(Image(kind, base64.b64decode(data)) for kind, data in record["images"])
    if role == "user":
        return UserMessage(**record)
    record["status"] = Status(record["status"])
    record["loaded"] = tuple(record.get("loaded", ()))
    return ToolMessage(**record)
