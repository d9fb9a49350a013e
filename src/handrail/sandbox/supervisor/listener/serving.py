"""Receives the stopped calls of one spawner's commands, and answers them one at a time."""

from __future__ import annotations

import _socket
import _thread
import errno
import os
import select
import time

from .. import kernel, wire
from ..masks import Mask
from ..saved.records import RECORDED
from . import stop as stops
from .answer import Answer
from .calls import CALLS
from .drafting import Question, ask_host
from .keeping import NotYet
from .opening import LATER
from .saving import Call, Saver
from .setting import Setting
from .stop import Again, Stop

CRASHED = 255
_MOST_TRIES = 50
_PAUSE_SECONDS = 0.002


class Server:
    def __init__(
        self, setting: Setting, logs: str | None, connections: _socket.socket, questions: _socket.socket
    ) -> None:
        self._setting, self._logs, self._connections, self._questions = setting, logs, connections, questions
        numbers = kernel.call_numbers(kernel.MACHINE)
        self._calls = {
            numbers[name]: (getattr(Answer, method), arrange)
            for name, (method, arrange) in CALLS.items()
            if name in numbers
        }
        self._savers: dict[int, Saver] = {}
        self._waiting: list[Stop] = []
        self._answering, self._state = _thread.allocate_lock(), _thread.allocate_lock()
        self.alarm, self._ring = os.pipe()
        """Becomes readable when there is something to `tidy`, unless `is_tidying` is set."""
        self.is_tidying = False
        self.answered = 0

    def start(self, listener: int, spawner: int) -> None:
        """A signal fails a call that no one has received yet. So while one thread works, another receives."""
        self._listener, self._spawner = listener, spawner
        stops.prepare(listener)
        for _ in range(2):
            _thread.start_new_thread(self._serve, ())

    def on_remask(self, masks: dict[str, Mask], stand_ins: dict[str, str], protected: list[str]) -> None:
        with self._state:
            self._setting.holes.apply(masks, stand_ins)
            self._setting.protected.apply(protected)

    def on_check_seen(self, since: float, only_creating: bool) -> None:
        """Fails if a call can have changed an entry unseen since then."""
        with self._state:
            if self._setting.unseen.is_possible(since, only_creating):
                raise stops.failure(errno.EBUSY)

    def on_check_written(self, path: str) -> None:
        """Fails unless the file is as a command has made it."""
        with self._state:
            if not any(saver.has_written(path) for saver in self._savers.values()):
                raise stops.failure(errno.ENOENT)

    def on_cut(self, mark: int, name: str) -> None:
        with self._state:
            if saver := self._savers.get(mark):
                self._savers[mark] = saver.cut(f"{self._logs}/{name}")
            else:
                self._savers[mark] = Saver(f"{self._logs}/{name}", self._setting.lands_later)
            if not self.is_tidying:
                self.is_tidying = True
                os.write(self._ring, b"!")

    def tidy(self) -> bool:
        """Note what commands have finished with. True if something is left for another round."""
        for mark, saver in self._savers.copy().items():
            try:
                self._tidy(mark, saver)
            except OSError:
                continue  # The disk is full. The host will take the files as it finds them.
        self._setting.opener.interrupt_needless_waits()
        with self._state:
            is_busy = any(saver.is_busy() for saver in self._savers.values())
            self.is_tidying = self._setting.unseen.tidy() or is_busy or bool(self._setting.opener.waiting)
            return self.is_tidying

    def count_unsettled(self) -> int:
        return sum(len(saver.unsettled) for saver in self._savers.copy().values())

    def _tidy(self, mark: int, saver: Saver) -> None:
        with self._state:
            if not os.fstat(saver.keeper.log).st_nlink:
                self._savers.pop(mark).close()
                return
            saver.follow_moves()
            saver.forget_threads()
            unsettled = list(saver.unsettled)
            if unsettled:
                os.utime(saver.keeper.log)  # After a crash, this tells until when they were the command's.
        for known in unsettled:
            with self._state:
                saver.settle(known)
                if not os.fstat(saver.keeper.log).st_nlink:
                    return

    def _serve(self) -> None:
        try:
            while self._receive():
                while self._waiting and self._answering.acquire(False):
                    self._answer_next()
        except BaseException as error:
            os.write(2, repr(error).encode())
            os._exit(CRASHED)

    def _receive(self) -> bool:
        """False once no process is left that could be stopped."""
        try:
            self._waiting.append(Stop(self._listener, stops.receive(self._listener)))
        except (FileNotFoundError, InterruptedError):
            poller = select.poll()
            poller.register(self._listener, select.POLLHUP)
            return not poller.poll(0)
        return True

    def _answer_next(self) -> None:
        """The locks are free before the answer goes, since the caller may then run in this thread's place."""
        stop = self._waiting.pop(0) if self._waiting else None
        if not stop or stop.thread == self._spawner or stop.number not in self._calls:
            self._answering.release()
            if stop and stop.thread == self._spawner:
                stop.answer(None)
            elif stop:
                wire.send(self._connections, bytes(stop.notice), [self._listener])
            return
        answer = Answer(stop, self._setting, self._saver_of)
        with self._state:
            self.answered += 1
            result, error = self._work_out(stop, answer)
            if result is None and not error and not self._setting.makes_all:
                answer.call = answer.call or Call(stop.thread)
                self._setting.unseen.note(answer.call, answer.creates)
            is_news = (answer.call or result == LATER) and not self.is_tidying
            self.is_tidying |= bool(is_news)
        self._answering.release()
        if result != LATER:
            stop.answer(result, error)
            wire.close_all(stop.handed)
        if answer.call:
            answer.call.is_answered = True
        if is_news:
            os.write(self._ring, b"!")

    def _answer_later(self, stop: Stop, question: Question | None) -> None:
        try:
            if question:
                self._ask(stop, question)
            else:
                time.sleep(_PAUSE_SECONDS)
        except OSError as error:
            stop.answer(None, error.errno or errno.EIO)
            return
        self._waiting.append(stop)
        while self._waiting and self._answering.acquire(False):
            self._answer_next()

    def _ask(self, stop: Stop, question: Question) -> None:
        mark, drafting = stops.mark_of(stop.thread), self._setting.protected.drafting
        drafting.add(mark)
        if not ask_host(self._questions, stop, mark, question) and question.request[0] == "judge":
            drafting.discard(mark)

    def _work_out(self, stop: Stop, answer: Answer) -> tuple[int | None, int]:
        method, arrange = self._calls[stop.number]
        for _ in range(_MOST_TRIES):
            try:
                return method(answer, *arrange(*stop.arguments)), 0
            except Again:
                continue
            except (NotYet, Question) as wait:
                _thread.start_new_thread(
                    self._answer_later, (stop, wait if isinstance(wait, Question) else None)
                )
                return LATER, 0
            except Exception as error:
                return None, getattr(error, "errno", None) or errno.EIO  # What is not understood is refused.
            finally:
                answer.close()
        return None, errno.EAGAIN

    def _saver_of(self, thread: int) -> Saver | None:
        if self._logs is None:
            return None
        mark = stops.mark_of(thread)
        if mark >> 62 != 1:
            raise stops.failure(errno.EROFS)  # It bears no mark of ours, so it has no log.
        if not mark & RECORDED:
            return None
        if mark not in self._savers:
            try:
                self._savers[mark] = Saver(f"{self._logs}/{mark:x}", self._setting.lands_later)
            except OSError:
                raise stops.failure(errno.EROFS) from None
        saver = self._savers[mark]
        if saver.must_wait():
            raise NotYet
        saver.begin_call(thread)
        return saver
