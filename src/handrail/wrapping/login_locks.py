"""Takes turns at refreshing a login, with other runs of `wrap` and with the person's unwrapped agent."""

import errno
import fcntl
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from handrail.core.errors import Failed
from handrail.core.logins import LoginSettings

PATIENCE_SECONDS = 25.0
_ABANDONED_SECONDS = 60
_TOUCH_SECONDS = 1
_READ_ONLY = (errno.EACCES, errno.EPERM, errno.EROFS)


@contextmanager
def turn_to_refresh(path: str, settings: LoginSettings) -> Iterator[None]:
    with ExitStack() as held:
        with _explained(path):
            # The file itself is replaced at each refresh, and its lock would go with it.
            _hold(held, os.path.dirname(os.path.realpath(path)), os.O_DIRECTORY)
            if settings.lock_folder:
                folder = os.path.join(os.path.dirname(path), settings.lock_folder)
                _wait_for(partial(_make, folder))
                held.enter_context(_kept_fresh(folder))
        yield


@contextmanager
def turn_to_write(path: str, settings: LoginSettings) -> Iterator[None]:
    with ExitStack() as held:
        if settings.lock_file:
            _hold(held, os.path.join(os.path.dirname(path), settings.lock_file), os.O_CREAT)
        yield


@contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _READ_ONLY:  # There the agent cannot take its own lock either.
            raise Failed(f"Cannot lock the login in {path}: {error.strerror}. Try again later.") from None


def _hold(held: ExitStack, path: str, flags: int) -> None:
    descriptor = os.open(path, os.O_RDONLY | flags, 0o600)
    held.callback(os.close, descriptor)
    _wait_for(partial(fcntl.flock, descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB))
    # A child that is being forked has a copy of the descriptor, so closing would not be enough.
    held.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)


def _wait_for(take: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(BlockingIOError, FileExistsError):
            take()
            return
        time.sleep(0.02)
    raise OSError(errno.EBUSY, "Another program holds its lock")


def _make(folder: str) -> None:
    with suppress(OSError):
        if time.time() - os.stat(folder).st_mtime > _ABANDONED_SECONDS:
            os.rmdir(folder)
    os.mkdir(folder)


@contextmanager
def _kept_fresh(folder: str) -> Iterator[None]:
    done = threading.Event()

    def touch() -> None:
        with suppress(OSError):
            while not done.wait(_TOUCH_SECONDS):
                os.utime(folder)

    try:
        threading.Thread(target=touch, name="handrail-login", daemon=True).start()
        yield
    finally:
        done.set()
        with suppress(OSError):
            os.rmdir(folder)
